"""Redact an OTLP request in place: every field that can hold text, before any is understood."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from spangate_collector.otlp.replacements import Record, Replacements
from spangate_collector.otlp.turns import message_lists
from spangate_core.redact import media
from spangate_core.redact.known import KnownClean, Sightings
from spangate_core.redact.places import ANYWHERE, NAMING, KeyMeaning, Place
from spangate_core.redact.redactor import Redactor
from spangate_core.redact.repeats import Repeats
from spangate_core.redact.replies import QUESTION

_JSON_TYPES = {"string", "number", "integer", "boolean", "object", "array"}
_LABELS = "name", "key"
# A member of an enum is slow to look up.
_PAYLOAD, _MEASURE = KeyMeaning.PAYLOAD, KeyMeaning.MEASURE
_REMEMBERED_BYTES, _REMEMBERED_KEYS = 2**21, 1024
# On a message, a method is looked up only after a search among its fields.
_encoded, _kind_of = KeyValue.SerializeToString, AnyValue.WhichOneof


def points_of(metric: Any) -> Sequence[Any]:
    kind = metric.WhichOneof("data")
    return getattr(metric, kind).data_points if kind else ()


class OtlpRedactor:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor.noting()
        self._findings = Replacements(self._redactor.found)
        self._walk = _Walk(self._redactor, self._findings, KnownClean(_REMEMBERED_BYTES))

    def redact(self, request: Any) -> dict[str, bytes]:
        """Return the inline media that was taken out, in base64 and by id."""
        # A field from a newer protocol could hold anything.
        request.DiscardUnknownFields()
        try:
            self._walk.request(request)
            if self._findings.any:
                self._whole_calls(request)
            return self._findings.media()
        finally:
            self._findings.forget()

    def _whole_calls(self, request: Any) -> None:
        """Replace what was found in one part of a trace in its other parts too."""
        for findings, records in self._findings.by_trace(request):
            replied = self._redactor.replied(message_lists(records)) if QUESTION in findings else []
            if replied and isinstance(records[0], LogRecord) and any(records[0].trace_id):
                self._findings.carry(records[0].trace_id, replied)
            if repeats := self._redactor.repeats(findings + replied):
                walk = _Walk(repeats, self._findings, _Untouched(repeats))
                for record in records:
                    walk.content(record)
        self._findings.mark_respelled()


class _Untouched:
    """The attributes that a second pass leaves alone, which is quicker to see than to remember."""

    def __init__(self, repeats: Repeats) -> None:
        self._may_change = repeats.may_change

    def __contains__(self, encoded: bytes) -> bool:
        return bool(encoded) and not self._may_change(encoded)

    def note(self, encoded: bytes) -> None:
        pass


class _Walk:
    """One pass over every field."""

    def __init__(
        self, redactor: Redactor | Repeats, findings: Replacements, clean: KnownClean | _Untouched
    ) -> None:
        self._places, self._once, self._findings = redactor.places, redactor.once, findings
        self._found = findings.new
        # Most attributes come again and again: the model, the settings, the system prompt.
        self._clean = clean
        # Questions, answers and ids do not, and would push those out.
        self._seen = Sightings()
        # Their keys do. These are the clean ones whose place depends on nothing else.
        self._keys: dict[str, Place] = {}
        # And so do the names of spans and events.
        self._names = {""}

    def request(self, request: Any) -> None:
        if isinstance(request, ExportTraceServiceRequest):
            self._groups(request.resource_spans, "scope_spans", "spans", "name", "trace_state")
        elif isinstance(request, ExportLogsServiceRequest):
            names = "severity_text", "event_name"
            self._groups(request.resource_logs, "scope_logs", "log_records", *names)
        else:
            self._metrics(request)

    def content(self, record: Record) -> None:
        """Redact what a span or a log record says, as opposed to what it is called."""
        self._attributes(record.attributes)
        if isinstance(record, Span):
            if record.HasField("status"):
                self._fields(record.status, "message")
            # Iterating over an empty field ends in an exception, which a slice does not.
            for event in record.events[:]:
                self._findings.event = event.name
                self._record(event, "name")
                self._findings.event = ""
            for link in record.links[:]:
                self._record(link, "trace_state")
        else:
            self._value(record.body, ANYWHERE)
        if self._found or self._findings.pending:
            self._findings.end_record(record)

    def _groups(self, groups: Any, scopes: str, records: str, *names: str) -> None:
        for group in groups:
            self._envelope(group, getattr(group, scopes))
            self._findings.end_envelope()
            for scope in getattr(group, scopes):
                for record in getattr(scope, records):
                    self._fields(record, *names)
                    self.content(record)

    def _metrics(self, request: ExportMetricsServiceRequest) -> None:
        for resource in request.resource_metrics:
            self._envelope(resource, resource.scope_metrics)
            for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
                self._fields(metric, "name", "description", "unit")
                self._attributes(metric.metadata)
                for point in points_of(metric):
                    self._attributes(point.attributes)
                    for exemplar in getattr(point, "exemplars", ()):
                        self._attributes(exemplar.filtered_attributes)

    def _envelope(self, group: Any, scopes: Iterable[Any]) -> None:
        self._fields(group, "schema_url")
        self._record(group.resource)
        for entity in group.resource.entity_refs:
            self._fields(entity, "schema_url", "type")
            for keys in (entity.id_keys, entity.description_keys):
                keys[:] = [self._text(key) for key in keys]
        for scope in scopes:
            self._fields(scope, "schema_url")
            self._record(scope.scope, "name", "version")

    def _record(self, message: Any, *names: str) -> None:
        self._fields(message, *names)
        self._attributes(message.attributes)

    def _text(self, value: str, place: Place = ANYWHERE) -> str:
        raw = value.encode()
        redacted = self._once(raw, place)
        return value if redacted == raw else redacted.decode(errors="replace")

    def _fields(self, message: Any, *names: str) -> None:
        for name in names:
            if (text := getattr(message, name)) in self._names:
                continue
            if (clean := self._text(text)) != text:
                setattr(message, name, clean)
            elif not self._found and len(self._names) < _REMEMBERED_KEYS and len(text) < 200:
                self._names.add(text)

    def _attributes(self, attributes: Any, parent: Place | None = None) -> None:
        known, keys, recurs, once = self._clean, self._keys, self._seen.again, self._once
        label, dropped = "", False
        # A slice wraps all of them in one call.
        for attribute in attributes[:]:
            # Below the top, the same attribute can stand in another place.
            encoded = b"" if parent else _encoded(attribute)
            if encoded in known:
                continue
            key, value = attribute.key, attribute.value
            # What depends on a sibling, or tells one something, is read again each time.
            stands_alone = True
            if parent or not (place := keys.get(key)):
                schema = self._places.has_paths and _is_schema(value)
                place = self._places.below(parent or ANYWHERE, key, label=label, schema=schema)
                if place.role is KeyMeaning.DROPPED:
                    attribute.Clear()
                    dropped = True
                    continue
                if key in _LABELS:
                    label = value.string_value
                stands_alone = key not in _LABELS and key != "value"
                if (clean := self._text(key, NAMING)) != key:
                    attribute.key = clean
                elif (
                    stands_alone and not parent and len(keys) < _REMEMBERED_KEYS and len(key) < 200
                ):
                    keys[key] = place
            if place.role is _PAYLOAD and _may_be_media(value):
                stands_alone = False
                if _has_media_sign(attributes):
                    place = place._replace(role=KeyMeaning.MEDIA)
            # Most are text, and asking for the kind costs as much as reading it.
            if raw := value.string_value.encode():
                if (redacted := once(raw, place)) != raw:
                    value.string_value = redacted.decode(errors="replace")
            else:
                self._value(value, place)
            if self._found and not parent:
                self._findings.end_attribute(key)
                # A question stays as it is, but must be noticed each time.
                stands_alone = False
            if encoded and stands_alone and recurs(encoded) and _encoded(attribute) == encoded:
                known.note(encoded)
        if dropped:
            # Sorted to the end and cut off, since deleting one at a time is quadratic.
            attributes.sort(key=lambda attribute: not attribute.key)
            del attributes[sum(bool(attribute.key) for attribute in attributes) :]

    def _value(self, value: AnyValue, place: Place) -> None:
        match _kind_of(value, "value"):
            case "string_value":
                if (clean := self._once(raw := value.string_value.encode(), place)) != raw:
                    value.string_value = clean.decode(errors="replace")
            case "bytes_value":
                self._bytes(value, place)
            case "array_value":
                for item in value.array_value.values:
                    self._value(item, place)
            case "kvlist_value":
                self._attributes(value.kvlist_value.values, place)
            case "int_value" if place.role is not _MEASURE:
                self._number(value, value.int_value, place)
            case "double_value" if place.role is not _MEASURE:
                if (number := value.double_value).is_integer():
                    self._number(value, int(number), place)
                elif place.role is KeyMeaning.MASKED:
                    self._number(value, number, place)

    def _bytes(self, value: AnyValue, place: Place) -> None:
        raw = value.bytes_value
        is_media = place.role is KeyMeaning.MEDIA or media.is_binary(raw)
        if is_media and place.role is not KeyMeaning.ALLOWED and len(raw) >= 12:
            # As base64, so that it has the placeholder that it would have inside JSON.
            encoded = base64.b64encode(raw).decode()
            value.string_value = self._text(encoded, Place(KeyMeaning.MEDIA))
        else:
            value.bytes_value = self._once(raw, place)

    def _number(self, value: AnyValue, number: float, place: Place) -> None:
        if (clean := self._text(str(number), place)) != str(number):
            value.string_value = clean


def _is_schema(value: AnyValue) -> bool:
    return any(
        member.key in ("anyOf", "oneOf", "$ref")
        or (member.key == "type" and member.value.string_value in _JSON_TYPES)
        for member in value.kvlist_value.values
    )


def _may_be_media(value: AnyValue) -> bool:
    return bool(value.bytes_value) or media.is_base64(value.string_value.encode())


def _has_media_sign(siblings: Sequence[KeyValue]) -> bool:
    # A media part has few members. Among a span's attributes, a MIME type may be of anything.
    if len(siblings) > 8:
        return False
    signs = "".join(f'{each.key} "{each.value.string_value[:16]}"' for each in siblings)
    return media.has_sign(signs.encode())
