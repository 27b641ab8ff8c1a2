"""Join the fragments of one trace into calls. Pure: what waits is in the store."""

from collections import defaultdict
from dataclasses import dataclass, field

from spangate_collector import dialects
from spangate_collector.assemble.duplicates import collapse
from spangate_collector.assemble.extract import SPAN
from spangate_collector.dialects import records
from spangate_collector.dialects.dialect import Trace
from spangate_collector.dialects.message_events import are_partial
from spangate_collector.dialects.observation import EXPECTED, Observation, labels_of
from spangate_core.config import Curation
from spangate_core.records.calls import Call, Message, Scalar
from spangate_core.store.intake.fragments import Fragment

_MAX_DEPTH = 256  # Also ends a cycle of parents.


@dataclass(slots=True)
class Assembly:
    calls: list[Call] = field(default_factory=list)
    #: Gave a call, and is kept so that what arrives late still finds its place in the trace.
    used: list[Fragment] = field(default_factory=list)
    finished: list[Fragment] = field(default_factory=list)
    #: When to look at the trace again; ``None`` once nothing of it need be kept.
    next_due: float | None = None
    #: Whether every call of it has been given out.
    settled: bool = True


class _Node:
    """A span with its log records, or either alone."""

    def __init__(self, pieces: list[tuple[Fragment, Observation]]) -> None:
        self.fragments = [fragment for fragment, _ in pieces]
        span, *others = (observation for _, observation in pieces)
        self.span = records.joined(span, others)
        self.is_call = dialects.is_call(self.span)
        self.pending = self.is_call and not all(fragment.used for fragment in self.fragments)
        self.arrived_at = max(fragment.arrived_at for fragment in self.fragments)
        self.partial = bool(others) and not span.failed and are_partial(self.span.events)


def has_waiting_calls(fragments: list[Fragment]) -> bool:
    """Whether the fragments of a trace hold a call that has not been given out yet."""
    return any(node.pending for node in _nodes(fragments).values())


def assemble(
    fragments: list[Fragment], now: float, settings: Curation, *, force: bool = False
) -> Assembly:
    """Return the calls that are ready at ``now``, or with ``force`` all of them."""
    patience = max(settings.conversation_idle, settings.settle)
    nodes = _nodes(fragments)
    if len(fragments) == 1 and (node := nodes[fragments[0].span_id]).pending:
        # Commonly a call is all of its trace. The rest gives the same, for a tenth more CPU.
        kept_until = node.arrived_at + patience
        if _ready_at([node], settings.settle, patience) <= now < kept_until:
            call = _call([node], Trace([node.span]), _expected_answers({node: [node]}).get(node))
            return Assembly([_with_conversation(call)], fragments, [], kept_until)
    lines = {node: _line_of(node, nodes) for node in nodes.values() if node.is_call}

    ready_at: dict[_Node, float] = {}
    for nest in _nests(lines):
        if moments := [_ready_at(lines[n], settings.settle, patience) for n in nest if n.pending]:
            ready_at |= dict.fromkeys(nest, max(moments))
    ready = [node for node, moment in ready_at.items() if force or moment <= now]
    waiting = ready_at.keys() - ready
    expected = _expected_answers(lines)
    trace = Trace(node.span for node in nodes.values())
    calls = {node: _call(lines[node], trace, expected.get(node)) for node in ready}
    containing = {n.span.span_id: [up.span.span_id for up in lines[n][1:]] for n in ready}

    # A call may read any span of its trace, such as that of a tool which ran before it.
    needed = {ancestor for node in waiting for ancestor in lines[node]}
    needed |= {node for node in nodes.values() if waiting and dialects.lent_by(node.span)}
    finished = {node for node in nodes.values() if node.arrived_at + patience <= now} - needed
    kept = [node for node in nodes.values() if node not in finished]
    last_needed = max((node.arrived_at + patience for node in kept), default=None)
    return Assembly(
        calls=list(map(_with_conversation, collapse(list(calls.values()), containing))),
        used=[fragment for node in calls if node not in finished for fragment in node.fragments],
        finished=[fragment for node in finished for fragment in node.fragments],
        next_due=min((ready_at[node] for node in waiting), default=last_needed),
        settled=not waiting,
    )


def _with_conversation(call: Call) -> Call:
    call.attributes = dialects.with_conversation(call.attributes)
    return call


def _nodes(fragments: list[Fragment]) -> dict[str, _Node]:
    read = [(fragment, Observation(**fragment.content)) for fragment in fragments]
    if all(fragment.kind == SPAN for fragment in fragments):
        return {piece[0].span_id: _Node([piece]) for piece in read}
    by_span = defaultdict(list, {f.span_id: [(f, o)] for f, o in read if f.kind == SPAN})
    spans = [pieces[0][1] for pieces in by_span.values()]
    logged = [(fragment, record) for fragment, record in read if fragment.kind != SPAN]
    logged.sort(key=lambda piece: (piece[1].order[0], piece[0].arrived_at, piece[1].order[1]))
    owners = records.owners(spans, [record for _, record in logged])
    for owner, piece in zip(owners, logged, strict=True):
        by_span[owner].append(piece)
    return {span_id: _Node(pieces) for span_id, pieces in by_span.items()}


def _line_of(node: _Node, nodes: dict[str, _Node]) -> list[_Node]:
    """Return a node and those of its ancestors that have arrived, nearest first."""
    line = [node]
    while len(line) < _MAX_DEPTH and (parent := nodes.get(line[-1].span.parent_id or "")):
        if parent in line:
            break
        line.append(parent)
    return line


def _nests(lines: dict[_Node, list[_Node]]) -> list[list[_Node]]:
    """Group calls under the outermost one. They may be one request, so they are read together."""
    nests: defaultdict[_Node, list[_Node]] = defaultdict(list)
    for call, line in lines.items():
        nests[next(node for node in reversed(line) if node.is_call)].append(call)
    return list(nests.values())


def _ready_at(line: list[_Node], settle: float, patience: float) -> float:
    latest = line[0].arrived_at + patience
    if line[0].partial:
        return latest
    for depth, node in enumerate(line, start=1):
        if node.span.local_root:
            return min(max(each.arrived_at for each in line[:depth]) + settle, latest)
    return latest


def _expected_answers(lines: dict[_Node, list[_Node]]) -> dict[_Node, Message]:
    """An answer stated on an ancestor is that of the last call beneath it, not of each step."""
    if not any(EXPECTED in node.span.attributes for line in lines.values() for node in line):
        return {}
    last: dict[_Node, _Node] = {}
    for call in sorted(lines, key=lambda node: (node.span.started_at, node.span.span_id)):
        if dialects.read_call(call.span).operation == "chat":
            last |= dict.fromkeys(lines[call], call)
    answers = {}
    for call in set(last.values()):
        stated = (node.span.attributes.get(EXPECTED) for node in lines[call] if last[node] is call)
        if (
            value := next((value for value in stated if value not in (None, "")), None)
        ) is not None:
            answers[call] = dialects.expected_answer(value)
    return answers


def _call(line: list[_Node], trace: Trace, expected: Message | None) -> Call:
    span = line[0].span
    call = dialects.read_call(span, trace)
    attributes: dict[str, Scalar] = dict(span.resource)
    for ancestor in reversed(line[1:]):
        if not ancestor.is_call:
            attributes |= labels_of(ancestor.span.attributes)
    attributes |= call.attributes
    attributes.pop(EXPECTED, None)
    call.attributes, call.expected = dialects.without_content(attributes), expected
    return call
