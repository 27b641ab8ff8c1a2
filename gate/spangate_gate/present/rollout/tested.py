"""What a gate tested, as a change to the requests that the application sends today."""

import re
from dataclasses import dataclass

from spangate_core.config import RECORDED, Config, Model, Provider
from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.config.slices import is_in
from spangate_core.records.calls import JsonObject, Request, model_family
from spangate_core.records.digest import digest
from spangate_core.store import Connection
from spangate_core.store.cases import billing, calls
from spangate_gate.gates.declaration import Declaration
from spangate_gate.providers import APIS

CANARY_PERCENT = 5
CHAT_APIS = "openai", "azure", "openrouter"
_SAMPLE = 50
_TRIVIAL = Request([{"role": "user", "content": "OK"}])
#: Replay brings these into the candidate's range, or sets them where the candidate needs it.
_FITTED = "temperature", "reasoning_effort"


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment:
    """A model, and where it is served. Its fields are keys of ``rollout --json``."""

    #: The name to send.
    model: str
    #: For a model that is known only from telemetry, the provider that it names, if any.
    api: str
    base_url: str | None = None
    api_key_env: str | None = None
    api_version: str | None = None
    identity: str | None = None
    region: str | None = None
    project: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Tested:
    """Its fields are the keys of ``tested`` in ``rollout --json``."""

    task: str
    where: JsonObject
    current: Deployment
    candidate: Deployment
    #: What the candidate was sent in place of the application's own values.
    params: JsonObject
    #: The application's parameters that it was not sent.
    without: list[str]
    #: Of ``params``, those that the application sets too.
    overridden: list[str]
    #: The name under which the candidate takes the application's output limit.
    limit_field: str
    system_prompt: JsonObject | None
    #: Whatever else replay did to fit recent requests to the candidate.
    adapted: list[str]
    #: The values of ``spangate.arm``, for the current model and the candidate.
    arms: dict[str, str]


def tested_by(connection: Connection, declaration: Declaration, passed_at: float) -> Tested:
    """It goes by the stored terms, since a look may have been taken under another config."""
    terms, requests = declaration.terms["candidate"], _recent(connection, declaration)
    model, provider = _settings(declaration.config, terms)
    sent = [APIS[provider.api].prepare(each, model, provider) for each in requests]
    recorded = {name for each in requests for name in each.params}
    changes = {change for each in sent for change in each.changes}
    limit_field = sent[0].limit_field if provider.api in CHAT_APIS else "max_tokens"

    params = {limit_field if k in LIMIT_FIELDS else k: v for k, v in model.params.items()}
    without = {name for name, value in params.items() if value is None}
    without |= {name for name in recorded if f"{name} dropped" in changes}
    for name in _FITTED:
        first, *others = (each.body.get(name) for each in sent)
        differs = any(each.params.get(name) != first for each in requests)
        if first is not None and differs and all(each == first for each in others):
            params.setdefault(name, first)
    if provider.api == "openrouter":  # Another host may serve other weights.
        params["provider"] = {k: v for k, v in sent[0].body["provider"].items() if k != "max_price"}
    params = {name: value for name, value in params.items() if value is not None}
    if recorded.intersection(LIMIT_FIELDS):
        recorded.add(limit_field)
    return Tested(
        task=declaration.gate.task,
        where=declaration.terms.get("where", {}),
        current=_current(connection, declaration, passed_at),
        candidate=_deployment(model, provider),
        params=params,
        without=sorted(without),
        overridden=sorted(recorded.intersection(params)),
        limit_field=limit_field,
        system_prompt=terms.get("system_prompt"),
        adapted=sorted(changes - {f"{name} dropped" for name in without}),
        arms={arm: f"{slug_of(declaration.name)}-{arm}" for arm in ("current", "candidate")},
    )


def slug_of(name: str) -> str:
    """A name that a router, a shell and a URL all take as it is."""
    slug = "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:48]
    return slug if slug == name else f"{slug}-{digest(name)[:6]}".lstrip("-")


def _recent(connection: Connection, declaration: Declaration) -> list[Request]:
    """Some are sealed, so nothing of them is shown but which parameters they set."""
    scope = declaration.scope(connection)
    found = calls.page(connection, scope, calls.before_last(connection, scope, _SAMPLE), _SAMPLE)
    whole = (each.filed.call for each in found if not each.filed.call.reason)
    return [call.request for call in whole if is_in(call, declaration.gate.where)] or [_TRIVIAL]


def _settings(config: Config, terms: JsonObject) -> tuple[Model, Provider]:
    address = {"api": terms["api"], "base_url": terms["base_url"]}
    own = {k: v for k, v in terms.items() if k not in (*address, "system_prompt")}
    # Several providers may share an address, each with its own key.
    named = [
        config.providers[m.provider] for m in config.models.values() if m.model == own["model"]
    ]
    there = (
        each
        for each in (*named, *config.providers.values())
        if (each.api, each.base_url) == (terms["api"], terms["base_url"])
    )
    return Model.model_construct(provider="", **own), next(
        there, Provider.model_construct(**address)
    )


def _deployment(model: Model, provider: Provider) -> Deployment:
    keys = {"api", "base_url", "api_key_env", "api_version", "identity", "region", "project"}
    return Deployment(model=model.sent_as, **{key: getattr(provider, key) for key in keys})


def _current(connection: Connection, declaration: Declaration, passed_at: float) -> Deployment:
    """What served the calls until the pass. It need not be the gate's reference."""
    config, scope = declaration.config, declaration.scope(connection)
    lines = billing.volume(connection, scope.task, passed_at).within(scope).lines
    kinds = sorted((k for k in lines if k.answered and k.model), key=lambda k: -lines[k].calls)
    others = [kind for kind in kinds if not any(map(declaration.may_be_candidate, kind.families))]
    named = declaration.gate.reference != RECORDED
    if named and (not others or any(declaration.reference_family in k.families for k in others)):
        return _deployment(*_settings(config, declaration.terms["reference"]))
    served = next(iter(others or kinds), billing.CallKind(scope.task, model="unknown"))
    for model in config.models.values():
        if model_family(model.sent_as) in served.families:
            return _deployment(model, config.providers[model.provider])
    return Deployment(model=served.model, api=served.provider)


def for_sdk(tested: Tested) -> JsonObject:
    """The parameters as keyword arguments. An OpenAI client takes only OpenAI's by name."""
    if tested.candidate.api not in CHAT_APIS:
        return tested.params
    extra = {name: value for name, value in tested.params.items() if name not in _BY_NAME}
    named = {name: value for name, value in tested.params.items() if name in _BY_NAME}
    return named | {"extra_body": extra} if extra else named


_BY_NAME = frozenset(
    """max_tokens max_completion_tokens temperature top_p stop seed frequency_penalty
    presence_penalty logit_bias reasoning_effort response_format tool_choice parallel_tool_calls
    service_tier""".split()  # noqa: SIM905
)
