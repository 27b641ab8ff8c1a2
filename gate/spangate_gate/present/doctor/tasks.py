"""What each task with traffic lacks: whole calls, prices and a gate."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import replace

from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.prices import Prices
from spangate_core.records.calls import Call, JsonObject, Usage, model_family
from spangate_core.store.engine.names import OTHER
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.reports.survey import Survey
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity, as_yaml
from spangate_gate.present.doctor.libraries import is_imported
from spangate_gate.present.doctor.makers import BLANK, maker_of
from spangate_gate.present.doctor.reasons import check_reasons
from spangate_gate.present.doctor.removals import check_removals
from spangate_gate.present.doctor.uses import check_uses

PRICE_FIX = "State its own price in place of this one, in USD per million tokens:"
SOME_PRICE = {"input": 1.0, "output": 4.0}
SOME_BUDGET = {"daily_usd": 5, "monthly_usd": 50}
_TASKS_NAMED = 10
_ASK_FOR_USAGE = 'OpenAI counts a stream only when asked: stream_options={"include_usage": True}.'
_STATE_USAGE = "Token counts are read from the `usage` field of each record in the file."


def check_tasks(settings: Settings, survey: Survey) -> Iterator[Notice]:
    config = settings.config
    prices, gated = Prices(config), {OTHER, *(gate.task for gate in config.gates.values())}
    gated |= {name.rpartition("/")[0] for name in gated - survey.calls.keys()}
    ungated = [task for task in survey.calls if task not in gated and survey.cases(task)]
    ungated.sort(key=survey.cases, reverse=True)
    # The task with the snippet leads, since only the first few are printed.
    for task in dict.fromkeys([*ungated[:1], *survey.calls]):
        yield from check_reasons(survey, task)
        yield from check_uses(config, survey, task)
        yield from _costs(settings, prices, task, [each.call for each in survey.recent[task]])
        if task in ungated[:1]:
            yield _no_gate(settings, survey, task, ungated[1:])
    yield from check_removals(survey.tallies[Tally.RETIRED])


def _costs(settings: Settings, prices: Prices, task: str, recent: list[Call]) -> Iterator[Notice]:
    calls = [call for call in recent if not call.error]
    by_origin = Counter(
        is_imported(call.library)
        for call in calls
        if call.usage.input_tokens is None
        or (call.operation == "chat" and call.usage.output_tokens is None)
    )
    for imported, uncounted in by_origin.items():
        yield Notice(
            Code.NO_TOKEN_COUNTS,
            Severity.NOTE,
            f"No token counts came with {uncounted:,} of its newest {counted(len(calls), 'call')}, "
            "so the traffic's cost leaves them out.",
            _STATE_USAGE if imported else _ASK_FOR_USAGE,
            task=task,
            facts={"calls": uncounted},
        )
    # By today's config, and not by the tally, so that the finding goes once a price is stated.
    some = Usage(input_tokens=1, output_tokens=1)
    for model, count in Counter(call.model for call in calls).most_common():
        newest = next(call for call in reversed(calls) if call.model == model)
        if model and prices.cost_of(replace(newest, usage=some)) is None:
            sections: JsonObject = {}
            name = _model(settings, sections, task, model)
            sections.setdefault("models", {}).setdefault(name, {})["price"] = SOME_PRICE
            yield Notice(
                Code.UNPRICED_CALLS,
                Severity.NOTE,
                f'"{model}" served {count:,} of its newest {counted(len(calls), "call")} and has '
                "no known price, so the traffic's cost leaves them out.",
                PRICE_FIX,
                as_yaml(sections),
                task,
                facts={"model": model, "calls": count},
            )


def _no_gate(settings: Settings, survey: Survey, task: str, rest: list[str]) -> Notice:
    config = settings.config
    served = Counter(each.call.model for each in survey.recent[task] if not each.call.reason)
    current = next((model for model, _ in served.most_common() if model), "CURRENT-MODEL")
    sections: JsonObject = {}
    reference = _model(settings, sections, task, current)
    others = [name for name in _allowed(config, task) if name != reference]
    candidate = others[0] if others else _unused("cheaper-model", config.models)
    if not others:
        models = sections.setdefault("models", {})
        provider = models[reference]["provider"] if models else config.models[reference].provider
        models[candidate] = {"provider": provider, "model": "CHEAPER-MODEL"}
    if config.budget == type(config.budget)():
        sections["budget"] = SOME_BUDGET
    name = f"{task[:60]}-{candidate[:60]}"
    sections["gates"] = {name: {"task": task, "candidate": candidate, "reference": reference}}
    edits = ["" if others else " Put the model to try in place of CHEAPER-MODEL."]
    if BLANK.name in sections.get("providers", {}):
        edits.append(" Fill in the provider's OpenAI-compatible base_url and its key's variable.")
    seen = f"It has {counted(survey.cases(task), 'case')} and no gate, so nothing is compared."
    if rest:
        named = ", ".join(f"{each} ({survey.cases(each):,})" for each in rest[:_TASKS_NAMED])
        more = f" and {len(rest) - _TASKS_NAMED:,} more" if rest[_TASKS_NAMED:] else ""
        seen += f" Also with cases and no gate: {named}{more}."
    return Notice(
        Code.NO_GATE,
        Severity.NOTE if config.gates else Severity.BLOCKER,
        seen,
        "`spangate plan` finds cheaper models and writes their gates. To choose one yourself, "
        f"merge this into the config, which is reloaded on save.{''.join(edits)}",
        as_yaml(sections),
        task,
        facts={"cases": {each: survey.cases(each) for each in (task, *rest)}},
    )


def _allowed(config: Config, task: str) -> list[str]:
    allowed = config.task(task).allowed_providers
    return [n for n, m in config.models.items() if allowed is None or m.provider in allowed]


def _model(settings: Settings, sections: JsonObject, task: str, model: str) -> str:
    """Return the config's name for ``model``. If it has none, add what it takes to ``sections``."""
    config, family = settings.config, model_family(model)
    for name in _allowed(config, task):
        if model_family(config.models[name].model) == family:
            return name
    maker, allowed = maker_of(family, settings.environment), config.task(task).allowed_providers
    own = [n for n, each in config.providers.items() if each.base_url.rstrip("/") == maker.base_url]
    provider = next((n for n in (*own, *(allowed or ())) if not allowed or n in allowed), None)
    if provider is None:
        provider = _unused(maker.name, config.providers)
        stated = {"base_url": maker.base_url, "api_key_env": maker.api_key_env}
        sections["providers"] = {provider: stated}
    if maker is not BLANK and (provider in own or not allowed):
        model = model.rpartition("/")[2]  # The maker does not know a router's prefix.
    name = family[:60] or "current"
    name = _unused(name, config.models)
    sections.setdefault("models", {})[name] = {"provider": provider, "model": model}
    return name


def _unused(name: str, taken: Container[str]) -> str:
    return f"{name}-2" if name in taken else name
