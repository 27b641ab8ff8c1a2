"""What a dialect provides, and what it may see of the rest of a trace."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from spangate_collector.dialects.draft import CallDraft
from spangate_collector.dialects.observation import Observation


class Trace:
    """The spans of a trace that have arrived."""

    def __init__(self, spans: Iterable[Observation] = ()) -> None:
        self._spans = {span.span_id: span for span in spans}

    @functools.cached_property
    def _children(self) -> dict[str | None, list[Observation]]:
        children: defaultdict[str | None, list[Observation]] = defaultdict(list)
        for span in sorted(self._spans.values(), key=lambda span: span.started_at):
            children[span.parent_id].append(span)
        return children

    def ancestors(self, span: Observation) -> Iterator[Observation]:
        """Yield the nearest first."""
        seen = {span.span_id}
        while (parent := self._spans.get(span.parent_id or "")) and parent.span_id not in seen:
            seen.add(parent.span_id)
            yield (span := parent)

    def children(self, span_id: str | None) -> list[Observation]:
        """Return them in the order in which they started."""
        return self._children.get(span_id, [])

    def agent(self, span: Observation) -> Observation | None:
        agents = (up for up in self.ancestors(span) if up.operation == "invoke_agent")
        return next(agents, None)


@dataclass(frozen=True, slots=True)
class Dialect:
    claims: Callable[[Observation], bool]
    read: Callable[[Observation, Trace], CallDraft]
    #: How the names of its content attributes start. These never become a call's labels.
    content: tuple[str, ...] = ()
    #: The attributes in which it records a conversation's id.
    conversation: tuple[str, ...] = ()
    #: Which attributes of a span that is no call must be kept, because a call near it reads them.
    lends: Callable[[Observation], Iterable[str]] = lambda span: ()
    #: Whether a span or record is no call, whatever it looks like, as another stands for it.
    repeats: Callable[[Observation], bool] | None = None
