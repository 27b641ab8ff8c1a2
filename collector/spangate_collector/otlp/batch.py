"""A decoded request, less the items that had to be rejected."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from spangate_collector.otlp.redaction import points_of
from spangate_collector.otlp.signals import Signal

#: Of an item, itself included. Protobuf reads 100 levels, two of which lie above the item.
MAX_DEPTH = 98
_TRACE_ID_BYTES, _SPAN_ID_BYTES = 16, 8


@dataclass(frozen=True, slots=True)
class DecodedRequest:
    signal: Signal
    request: Any
    #: How many items were rejected, by cause.
    rejected: Counter[str] = field(default_factory=Counter)

    def accepted(self) -> int:
        return sum(map(len, self.signal.item_lists(self.request)))

    def reject_bad_ids(self) -> None:
        """Ids are the only bytes that are not redacted, so nothing else may pass as one."""
        fault_of = _FAULTS[self.signal.name]
        for items in self.signal.item_lists(self.request):
            faults = list(map(fault_of, items))
            if any(faults):
                self.rejected.update(filter(None, faults))
                for index in reversed([index for index, fault in enumerate(faults) if fault]):
                    del items[index]


def response_to(signal: Signal, rejected: Counter[str]) -> Any:
    response = signal.response()
    if rejected:
        causes = "; ".join(f"{count} with {cause}" for cause, count in rejected.items())
        setattr(response.partial_success, signal.rejected, rejected.total())
        response.partial_success.error_message = f"Rejected {causes}. The rest was kept."
    return response


def _span_fault(span: Any) -> str | None:
    trace_id, span_id = span.trace_id, span.span_id
    if not any(trace_id) or not any(span_id):
        return "a missing or all-zero trace id or span id"
    if len(span.parent_span_id) not in (0, _SPAN_ID_BYTES):
        return "a parent span id that is not 8 bytes"
    if len(trace_id) != _TRACE_ID_BYTES or len(span_id) != _SPAN_ID_BYTES:
        return _reference_fault(span)
    return next(filter(None, map(_reference_fault, links)), None) if (links := span.links) else None


def _metric_fault(metric: Any) -> str | None:
    exemplars = (each for point in points_of(metric) for each in getattr(point, "exemplars", ()))
    return next(filter(None, map(_reference_fault, exemplars)), None)


def _reference_fault(item: Any) -> str | None:
    if len(item.trace_id) not in (0, _TRACE_ID_BYTES):
        return "a trace id that is not 16 bytes"
    if len(item.span_id) not in (0, _SPAN_ID_BYTES):
        return "a span id that is not 8 bytes"
    return None


_FAULTS = {"traces": _span_fault, "logs": _reference_fault, "metrics": _metric_fault}
