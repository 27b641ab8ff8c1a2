"""Set aside the inline media that redaction takes out, for the tasks that keep it.

A sidecar has no tasks, so it asks its destinations with an empty request. Only a hub that has the
same redaction key can sign the answer, and only such a one is sent media. That goes as log records,
which the hub redacts like any others, and so sets aside in its turn.
"""

import hmac
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
import zstandard

from spangate_collector.otlp.batch import DecodedRequest
from spangate_collector.otlp.signals import LOGS, METRICS, TRACES
from spangate_core.config import Config
from spangate_core.config.values import spelling
from spangate_core.records.media import MEDIA_PLACEHOLDER, CaughtMedia

#: The tasks that keep media, each with its ``match``; ``None`` for one that goes by name alone.
Wishes = Mapping[str, Mapping[str, str] | None]

_SCOPE = "spangate.media"
_STATED = "spangate.task", "task_key"
_SCALARS = "string_value", "int_value", "bool_value"
_LONGEST_LABEL = 512


def wishes_of(config: Config) -> Wishes:
    return {
        name: {key: spelling(value) for key, value in task.match.items()}
        if task.match or task.match_prompt
        else None
        for name, task in config.tasks.items()
        if task.keep_media
    }


def wanted(caught: Sequence[CaughtMedia], wishes: Wishes) -> list[CaughtMedia]:
    """Only curation knows a call's task. Leave out what is known already to be another's."""

    def may_be(media: CaughtMedia, task: str, match: Mapping[str, str] | None) -> bool:
        if stated := next(filter(None, map(media.labels.get, _STATED)), None):
            return stated == task
        if task in media.labels.values():
            return True
        if match is None:
            return not media.is_root
        return all(media.labels.get(key, value) == value for key, value in match.items())

    return [each for each in caught if any(may_be(each, *wish) for wish in wishes.items())]


def caught_in(batch: DecodedRequest, taken_out: Mapping[str, bytes]) -> Iterator[CaughtMedia]:
    """Find the spans and records of a redacted request that these files, by id, were in."""
    signal = batch.signal
    for group in (
        getattr(batch.request, signal.groups) if taken_out and signal is not METRICS else ()
    ):
        for scope in getattr(group, signal.scopes):
            for item in getattr(scope, signal.items):
                named = MEDIA_PLACEHOLDER.findall(item.SerializeToString().decode("latin-1"))
                if ids := sorted(taken_out.keys() & named):
                    labels = _labels(group.resource.attributes) | _labels(item.attributes)
                    is_root = signal is TRACES and not any(item.parent_span_id)
                    trace = item.trace_id.hex()
                    yield from (CaughtMedia(n, taken_out[n], trace, labels, is_root) for n in ids)


def _labels(attributes: Any) -> dict[str, str]:
    values = (
        (each.key, spelling(getattr(each.value, kind)))
        for each in attributes
        if (kind := each.value.WhichOneof("value")) in _SCALARS
    )
    return {key: value for key, value in values if len(value) <= _LONGEST_LABEL}


def carriers(caught: Sequence[CaughtMedia]) -> list[bytes]:
    """Return a compressed request of logs for each file and trace."""
    requests = []
    for each in {(media.id, media.trace_id): media for media in caught}.values():
        body = {"string_value": b"data:;base64," + each.encoded}
        record = {"trace_id": bytes.fromhex(each.trace_id), "body": body}
        scope = {"scope": {"name": _SCOPE}, "log_records": [record]}
        request = LOGS.request(resource_logs=[{"scope_logs": [scope]}])
        requests.append(zstandard.compress(request.SerializeToString(), level=1))
    return requests


def drop_carriers(batch: DecodedRequest) -> None:
    """They are no telemetry, and go no further."""
    groups = batch.request.resource_logs if batch.signal is LOGS else []
    for index in reversed(range(len(groups))):
        if [each.scope.name for each in groups[index].scope_logs] == [_SCOPE]:
            del groups[index]


def signed(wishes: Wishes, key: bytes) -> str:
    return _signed(orjson.dumps(wishes).decode(), key) if wishes else ""


def wishes_in(answer: str, key: bytes) -> Wishes:
    """Return none unless the answer was signed with ``key``."""
    text = answer.split(" ", 2)[-1]
    is_ours = hmac.compare_digest(answer.encode(), _signed(text, key).encode())
    return dict(orjson.loads(text)) if is_ours else {}


def _signed(text: str, key: bytes) -> str:
    signature = hmac.digest(key, f"{_SCOPE}\0{text}".encode(), "sha256").hex()
    return f"{_SCOPE} {signature} {text}"
