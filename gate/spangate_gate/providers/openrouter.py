"""OpenRouter: Chat Completions, with a say in which host answers and at what price."""

from decimal import Decimal
from typing import Any

from spangate_core.config import Model, Provider
from spangate_core.prices import ceiling
from spangate_core.records.calls import JsonObject, Request
from spangate_core.records.money import cost_in_nanos
from spangate_gate.providers import openai
from spangate_gate.providers.adapt import adapt
from spangate_gate.providers.api import Prepared
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.media import MediaRules
from spangate_gate.providers.values import as_object, overlaid

# Either can be on by default: one cuts the middle out of a long prompt, and the other has a fee.
_PLUGINS = [{"id": "context-compression", "enabled": False}, {"id": "web", "enabled": False}]
# Otherwise a model that cannot read a PDF is given the text of a scan, for a fee.
_OWN_READING = {"id": "file-parser", "pdf": {"engine": "native"}}
_MEDIA = MediaRules(roles=("user",))
_MOST_USD = 10**6

key_header = None


def prepare(request: Request, model: Model, provider: Provider) -> Prepared:
    adapted = adapt(request, model, provider)
    documents = any(each.kind == "document" for turn in adapted.turns for each in turn.media)
    plugins = [*_PLUGINS, _OWN_READING] if documents else _PLUGINS
    body = openai.chat_body(adapted, model, {"plugins": plugins}, stream=provider.stream)
    # Otherwise a host may ignore what it lacks, be that the tools or the output limit.
    routing = {"data_collection": "deny", "require_parameters": True}
    body["provider"] = overlaid(routing, as_object(body.get("provider")))
    if model.host:
        body["provider"] |= {"only": [model.host], "allow_fallbacks": False}
    if most := ceiling(model):
        rates = {"prompt": most.input, "completion": most.output, "request": most.request}
        body["provider"]["max_price"] = {name: float(rate) for name, rate in rates.items()}
    field = provider.max_tokens_field or "max_tokens"
    return adapted.prepared(f"{provider.base_url}/chat/completions", body, field, _MEDIA)


def read_body(body: JsonObject, draft: ReplyDraft) -> None:
    openai.read_body(body, draft)
    _read_cost(body, draft)


def read_event(event: JsonObject, draft: ReplyDraft) -> None:
    openai.read_event(event, draft)
    _read_cost(event, draft)


def _read_cost(body: JsonObject, draft: ReplyDraft) -> None:
    if not (usage := as_object(body.get("usage"))) or not draft.finished:
        return
    cost = _usd(usage.get("cost"))
    if usage.get("is_byok") and cost is not None:
        # With one's own key, `cost` is only OpenRouter's fee, and the host sends its own bill.
        upstream = _usd(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
        cost = cost + upstream if upstream else None
    draft.cost = None if cost is None else cost_in_nanos(cost)


def _usd(value: Any) -> Decimal | None:
    # By its spelling, so that 0.1 is not rounded up from the binary number beside it.
    return Decimal(str(value)) if type(value) in (int, float) and 0 <= value < _MOST_USD else None
