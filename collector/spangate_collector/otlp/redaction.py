"""Redact an OTLP request in place: every field that can hold text, before any is understood."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from spangate_core.redact import media
from spangate_core.redact.known import KnownClean, Sightings
from spangate_core.redact.places import ANYWHERE, NAMING, KeyMeaning, Place
from spangate_core.redact.redactor import Redactor

_JSON_TYPES = {"string", "number", "integer", "boolean", "object", "array"}
_LABELS = "name", "key"
_REMEMBERED_BYTES = 2**21
# On a message, a method is looked up only after a search among its fields.
_encoded, _kind_of = KeyValue.SerializeToString, AnyValue.WhichOneof


def points_of(metric: Any) -> Sequence[Any]:
    kind = metric.WhichOneof("data")
    return getattr(metric, kind).data_points if kind else ()


class OtlpRedactor:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        # Most attributes come again and again: the model, the settings, the system prompt.
        self._clean = KnownClean(_REMEMBERED_BYTES)
        # Questions, answers and ids do not, and would push those out.
        self._seen = Sightings()

    def redact(self, request: Any) -> None:
        # A field from a newer protocol could hold anything.
        request.DiscardUnknownFields()
        if isinstance(request, ExportTraceServiceRequest):
            self._traces(request)
        elif isinstance(request, ExportLogsServiceRequest):
            self._logs(request)
        else:
            self._metrics(request)

    def _traces(self, request: ExportTraceServiceRequest) -> None:
        for resource in request.resource_spans:
            self._envelope(resource, resource.scope_spans)
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                self._record(span, "name", "trace_state")
                if span.HasField("status"):
                    self._fields(span.status, "message")
                for event in span.events:
                    self._record(event, "name")
                for link in span.links:
                    self._record(link, "trace_state")

    def _logs(self, request: ExportLogsServiceRequest) -> None:
        for resource in request.resource_logs:
            self._envelope(resource, resource.scope_logs)
            for record in (record for scope in resource.scope_logs for record in scope.log_records):
                self._record(record, "severity_text", "event_name")
                self._value(record.body, ANYWHERE)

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
                keys[:] = [self._redactor.text(key) for key in keys]
        for scope in scopes:
            self._fields(scope, "schema_url")
            self._record(scope.scope, "name", "version")

    def _record(self, message: Any, *names: str) -> None:
        self._fields(message, *names)
        self._attributes(message.attributes)

    def _fields(self, message: Any, *names: str) -> None:
        for name in names:
            if (text := getattr(message, name)) and (clean := self._redactor.text(text)) != text:
                setattr(message, name, clean)

    def _attributes(self, attributes: Any, parent: Place | None = None) -> None:
        places, text, known = self._redactor.places, self._redactor.text, self._clean
        label, dropped, recurs = "", False, self._seen.again
        # A slice wraps all of them in one call.
        for attribute in attributes[:]:
            # Below the top, the same attribute can stand in another place.
            encoded = b"" if parent else _encoded(attribute)
            if encoded in known:
                continue
            key, value = attribute.key, attribute.value
            schema = places.has_paths and _is_schema(value)
            place = places.below(parent or ANYWHERE, key, label=label, schema=schema)
            if place.role is KeyMeaning.DROPPED:
                attribute.Clear()
                dropped = True
                continue
            if key in _LABELS:
                label = value.string_value
            # What depends on a sibling, or tells one something, is read again each time.
            stands_alone = key not in _LABELS and key != "value"
            if place.role is KeyMeaning.PAYLOAD and _may_be_media(value):
                stands_alone = False
                if _has_media_sign(attributes):
                    place = place._replace(role=KeyMeaning.MEDIA)
            if (clean := text(key, NAMING)) != key:
                attribute.key = clean
            self._value(value, place)
            if encoded and stands_alone and recurs(encoded) and _encoded(attribute) == encoded:
                known.note(encoded)
        if dropped:
            # Sorted to the end and cut off, since deleting one at a time is quadratic.
            attributes.sort(key=lambda attribute: not attribute.key)
            del attributes[sum(bool(attribute.key) for attribute in attributes) :]

    def _value(self, value: AnyValue, place: Place) -> None:
        match _kind_of(value, "value"):
            case "string_value":
                if (clean := self._redactor.text(text := value.string_value, place)) != text:
                    value.string_value = clean
            case "bytes_value":
                self._bytes(value, place)
            case "array_value":
                for item in value.array_value.values:
                    self._value(item, place)
            case "kvlist_value":
                self._attributes(value.kvlist_value.values, place)
            case "int_value" if place.role is not KeyMeaning.MEASURE:
                self._number(value, value.int_value, place)
            case "double_value" if place.role is not KeyMeaning.MEASURE:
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
            value.string_value = self._redactor.text(encoded, Place(KeyMeaning.MEDIA))
        else:
            value.bytes_value = self._redactor.data(raw, place)

    def _number(self, value: AnyValue, number: float, place: Place) -> None:
        if (clean := self._redactor.text(str(number), place)) != str(number):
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
