"""Whose fault an error is. The provider's words are read here and go no further."""

import math
import re
import time
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from spangate_core.config.models import LIMIT_FIELDS
from spangate_core.records.calls import JsonObject, Usage
from spangate_gate.providers.api import Blame, Fault, Prepared, Reply
from spangate_gate.providers.endings import BAD_TOOL_CALL, OFF_SCHEMA
from spangate_gate.providers.values import as_object, as_objects, as_text, parse_object

_RATE_LIMIT_SECONDS = 1.0

# A message may quote the prompt, and a question about billing must not pause a provider for good.
# So what is not the case's own fault is told by a code, or by how the message begins.
_OPENING = 120
_NO_CREDIT_CODE = re.compile(r"insufficient_quota|billing_|budget_exceeded")
_NO_CREDIT = "Your credit balance", "You have reached your specified"
_BAD_KEY = (
    "API key not valid",
    "API key expired",
    "Please pass a valid API key",
    "Incorrect API key",
)
_BAD_KEY_CODE = re.compile(r"UnrecognizedClient|ExpiredToken|InvalidSignature|IncompleteSignature")
_BUSY_CODE = re.compile(
    r"rate_?limit|overloaded|throttling|capacity_exceeded|resource_exhausted|servicequota"
    r"|too_?many_?requests|serviceunavailable|\bunavailable\b",
    re.IGNORECASE,
)
_BUSY = re.compile(
    r"(\S*ratelimiterror|rate limit|too many requests|(the )?(\w+ )?(is (currently )?)?overloaded"
    r"|server (is )?busy)",
    re.IGNORECASE,
)
_OVER_THE_PLAN = re.compile(r"Request too large for .*? on (\w+ )?tokens per")
#: What the model wrote could not be parsed, which some servers report as an error.
_MISWRITTEN = {
    BAD_TOOL_CALL: re.compile(
        r"tool_use_failed|output_parse_failed|(error parsing|failed to parse) tool call"
        r"|Model produced invalid sequence as part of ToolUse",
        re.IGNORECASE,
    ),
    OFF_SCHEMA: re.compile("json_validate_failed"),
}
_NEEDS_RESPONSES = re.compile(r"(Function tools|This model is only supported).*v1/responses")
_NEEDS_PROFILE = re.compile(r"Invocation of model ID \S+ with on-demand throughput")
_CONTEXT = re.compile(r"maximum context length is (\d{1,9})")
_NO_MODEL = re.compile(r"\S+ is not a valid model ID|The provided model identifier is invalid")
_RETIRED_CODE = re.compile(r"model_?(decommissioned|deprecated|retired)", re.IGNORECASE)
_NO_TOOLS = re.compile(r'\S+ does not support tools|"auto" tool choice requires|tools param requ')
_NOT_TAKEN = re.compile(
    r"unsupported|not support|deprecated|unknown (name|param)|unrecognized|extra inputs"
    r"|too large|: \d+ > \d+|cannot both",
    re.IGNORECASE,
)
# Azure names the field without quotes.
_UNRECOGNIZED = re.compile(r"Unrecognized request arguments? supplied: ([\w, ]+)")
# pydantic's report, which servers on FastAPI send as JSON or as Python prints it.
_FORBIDDEN = re.compile(
    r"""extra_forbidden['"], ?['"]loc['"]: ?[(\[]['"]body['"], ?['"](\w+)['"][)\]]"""
)
_NO_STREAM = re.compile(
    r"stream(ing)? (mode )?(is )?(currently )?(not |un)(yet )?(supported|implemented|available)"
    r"|(\S+ ){1,2}does(n't| not) support stream",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|input token count"
    r"|maximum prompt length|string_above_max_length",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content[ _](filter|policy)|invalid_prompt|bio_policy", re.IGNORECASE)
_CONTENT_FIELDS = {"model", "messages", "input", "contents", "system", "tools"}
_AT_THE_ROOT = "/chat/completions", "/responses"

NO_SUCH_MODEL = "there is no such model"
_BY_STATUS = {
    401: (Blame.PROVIDER, "the key was refused"),
    402: (Blame.PROVIDER, "there is no credit"),
    403: (Blame.MODEL_OR_CASE, "the key may not use this model"),
    404: (Blame.MODEL, f"{NO_SUCH_MODEL} or path; check model and base_url"),
    405: (Blame.PROVIDER, "there is no such path; check base_url"),
    407: (Blame.PROVIDER, "a proxy wants credentials"),
    410: (Blame.MODEL, f"{NO_SUCH_MODEL} any more"),
}
#: OpenRouter's 404s for a model that exists.
_NO_HOST = {
    "max price": "no host is as cheap as the model's price; state the host's own price",
    "data policy": "no host meets the data policy; see provider.data_collection under params",
    "": "no host takes this request; check host, or set the parameters it lacks to null",
}


def fault_of(status: int, headers: httpx.Headers, body: bytes, prepared: Prepared) -> Fault | Reply:
    """Class a response other than a 2xx."""
    # Gemini wraps its error in a list.
    whole = parse_object(body.strip().removeprefix(b"[").removesuffix(b"]")) or {}
    error = _innermost(whole.get("error") or whole)
    if kind := headers.get("x-amzn-errortype"):
        error = error | {"type": kind}
    return _failed_answer(error) or _classed(status, f"HTTP {status}", error, headers, prepared)


def fault_within(error: Any, headers: httpx.Headers, prepared: Prepared) -> Fault | Reply:
    """Class an error that came inside a 200, by which time the model may have run."""
    code = as_object(error).get("code")
    status = code if type(code) is int and 400 <= code < 600 else 400
    fault = _classed(status, "an error in the reply", _innermost(error), headers, prepared)
    return _failed_answer(_innermost(error)) or replace(fault, billable=True)


def _failed_answer(error: JsonObject) -> Reply | None:
    """It is the model's own answer, to be paid for and kept. A second try would hide it."""
    for failure, sign in _MISWRITTEN.items():
        if sign.match(as_text(error.get("code"))) or sign.match(_message(error)):
            return Reply({"role": "assistant", "content": None}, Usage(), failure)
    return None


def _message(error: JsonObject) -> str:
    # FastAPI's name for it is "detail", and some of AWS's is "Message".
    return as_text(error.get("message") or error.get("detail") or error.get("Message"))


def _classed(
    status: int, seen: str, error: JsonObject, headers: httpx.Headers, prepared: Prepared
) -> Fault:
    message = _message(error)
    kind = f"{error.get('code')} {error.get('type')} {error.get('status')}"
    if _OVER_THE_PLAN.match(message):
        advice = "waiting cannot help, so lower max_tokens under params, or raise the plan"
        cause = f"{seen}: one request is over the account's tokens a minute; {advice}"
        return Fault(Blame.MODEL, cause, billable=False)
    if _NO_CREDIT_CODE.search(kind) or message.startswith(_NO_CREDIT):
        status = 402
    elif message.startswith(_BAD_KEY) or _BAD_KEY_CODE.search(kind):
        status = 401
    elif _NO_MODEL.match(message):
        status = 404
    elif _RETIRED_CODE.search(kind):
        status = 410

    if status != 402 and (status in (429, 529) or _BUSY_CODE.search(kind) or _BUSY.match(message)):
        wait = _retry_after(headers)
        wait = _retry_delay(error) if wait is None else wait
        why = "rate limited" if status == 429 else "overloaded or rate limited"
        return Fault(Blame.MODEL, f"{seen}: {why}", False, wait)
    if status >= 500 or status in (408, 409, 424):
        blame = Blame.PASSING if status == 503 else Blame.UNCLEAR
        # Bedrock has statuses of its own for a model that ran and failed.
        ran = status >= 500 or "ModelTimeout" in kind or "ModelError" in kind
        return Fault(blame, seen, ran, _retry_after(headers))
    if status < 400:
        return Fault(Blame.PROVIDER, f"{seen}: redirects are not followed; check base_url", False)
    if status == 404 and message.startswith(("No endpoints", "No allowed providers")):
        advice = next(advice for sign, advice in _NO_HOST.items() if sign in message)
        return Fault(Blame.MODEL, f"{seen}: {advice}", billable=False)
    if status == 404 and urlsplit(prepared.url).path in _AT_THE_ROOT:
        advice = f"{NO_SUCH_MODEL} or path; check model, and whether base_url lacks /v1"
        return Fault(Blame.MODEL, f"{seen}: {advice}", billable=False)
    if status in _BY_STATUS:
        blame, advice = _BY_STATUS[status]
        return Fault(blame, f"{seen}: {advice}", billable=False)
    if change := _setting_to_change(message, prepared):
        return Fault(Blame.MODEL, f"{seen}: {change}", billable=False)
    if status == 413 or _TOO_LONG.search(f"{kind} {message}"):
        return Fault(Blame.CASE, "context too long", billable=False)
    if _FILTERED.search(f"{kind} {message}"):
        return Fault(Blame.CASE, "filtered", billable=False)
    if _NO_TOOLS.match(message):
        return Fault(Blame.MODEL, f"{seen}: the model is served without tool calling", False)
    if field := _refused_field(error, kind, message[:_OPENING], prepared.body):
        return Fault(Blame.MODEL, f"{seen}: {_advice(field, kind, message)}", billable=False)
    return Fault(Blame.UNCLEAR, seen, billable=False)


def _setting_to_change(message: str, prepared: Prepared) -> str | None:
    if _NEEDS_RESPONSES.match(message):
        return "the model does not take this request in Chat Completions; use api: responses"
    if _NEEDS_PROFILE.match(message):
        return "the model needs an inference profile; put its region, such as us., before its id"
    context = _CONTEXT.search(message[: 2 * _OPENING])
    if context and 2 * prepared.output_limit > int(context[1]):
        return "the output limit takes most of the model's context; lower max_tokens under params"
    return None


def _innermost(error: Any) -> JsonObject:
    if not isinstance(error, dict):
        return {"message": error}
    # OpenRouter passes on its host's error as text.
    raw = as_object(error.get("metadata")).get("raw")
    inner = parse_object(raw) if isinstance(raw, str) else None
    return as_object(as_object(inner).get("error")) or error


def _refused_field(error: JsonObject, kind: str, opening: str, sent: JsonObject) -> str | None:
    """Return the name of a field that was sent, and never a word of the provider's choosing."""
    if "stream" in sent and _NO_STREAM.match(opening):
        return "stream"
    if listed := _UNRECOGNIZED.match(opening) or _FORBIDDEN.search(opening):
        named = set(listed[1].replace(",", " ").split()) - _CONTENT_FIELDS
        return next((field for field in sent if field in named), None)
    coded = kind.startswith(("unsupported_", "unknown_parameter", "integer_below_min"))
    # One case's schema says nothing of the next one's.
    if "Invalid schema" in opening or not (coded or _NOT_TAKEN.search(opening)):
        return None
    param = str(error.get("param")).partition(".")[0]
    for field in (field for field in sent if field not in _CONTENT_FIELDS):
        quoted = any(f"{mark}{field}{mark}" in opening for mark in "'\"`")
        if field == param or quoted or opening.startswith((f"{field}:", f"{field} ")):
            return field
    return None


def _advice(field: str, kind: str, message: str) -> str:
    if field in ("stream", "stream_options"):
        way_out = "set the provider's stream to false"
    elif field in LIMIT_FIELDS and ("too large" in message or " > " in message or "_min" in kind):
        way_out = "give a max_tokens within its range under params"
    elif field in LIMIT_FIELDS:
        way_out = "set the provider's max_tokens_field to the other one"
    elif "/v1/responses" in message:
        way_out = "use api: responses"
    else:
        way_out = "change it under params, or set it to null"
    return f"the model does not take this {field}; {way_out}"


def _retry_after(headers: httpx.Headers) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if (seconds := _number(headers.get("retry-after"))) is not None:
        return seconds
    if (until := _moment(headers.get("retry-after"))) is None:
        return None
    # By the server's own clock where it shows it, so that ours may be wrong.
    return max(until - (_moment(headers.get("date")) or time.time()), 0)


def _retry_delay(error: JsonObject) -> float:
    """Google says it in the body."""
    stated = (as_text(each.get("retryDelay")) for each in as_objects(error.get("details")))
    return next(filter(None, (_number(each.rstrip("s")) for each in stated)), _RATE_LIMIT_SECONDS)


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return max(number, 0) if math.isfinite(number) else None


def _moment(text: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(text or "")
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
