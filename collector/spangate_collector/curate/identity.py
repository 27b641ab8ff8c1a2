"""The hashes that say which calls are one case, one thread, or in one partition.

They are stored, so how each is computed must never change.
"""

from typing import NamedTuple

from spangate_collector.curate.naming import CONVERSATION_IDS, first_name
from spangate_core.config import Shares
from spangate_core.records.answers import final_answer
from spangate_core.records.calls import Call, Message, text_of
from spangate_core.records.cases import Partition
from spangate_core.records.digest import digest
from spangate_core.records.placeholders import PLACEHOLDER
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.conversations import Thread, id_of, own

# More than one, since a turn can be lost or come late.
_LAST_EXCHANGES = 3
_LAST_WORDS = 16
_LOOSE = "~"


class Links(NamedTuple):
    """The threads that a call extends, the surest first, and those that its answer ends."""

    extended: list[str]
    ended: list[str]

    def continued(self, owners: dict[str, Thread]) -> str | None:
        for thread in filter(owners.__contains__, self.extended):
            # That several share a thread's plain words does not show that they share the thread.
            if owners[thread].conversation or not thread.startswith(_LOOSE):
                return owners[thread].conversation
        return None

    def note(self, owners: dict[str, Thread], id: str) -> dict[str, Thread]:
        """Note in ``owners`` that a conversation has ended these, and return what changed."""
        return {thread: own(owners, thread, id) for thread in self.ended}


class Exchange(NamedTuple):
    """Digests of an answer under one id, with and without the message before it.

    The answer alone still matches where the history keeps a question without its documents.
    """

    whole: str
    answer: str


def partition_of(conversation: str, salt: str, shares: Shares) -> Partition:
    point = int(digest(salt, conversation)[:12], 16) / 16**12 * 100
    # Decision comes first, so that tasks with different shares seal the same conversations.
    order = [part for part in reversed(Partition) if getattr(shares, part)]
    for partition in order:
        point -= getattr(shares, partition)
        if point < 0:
            return partition
    return order[-1]


def case_id(task: str, call: Call) -> str:
    """Identical requests are one case, whatever model served them and ids their tool calls got."""
    numbers: dict[str, int] = {}

    def renumbered(message: Message) -> Message:
        if "tool_call_id" in message:
            return message | {"tool_call_id": numbers.get(message["tool_call_id"])}
        tool_calls = [
            each | {"id": numbers.setdefault(each["id"], len(numbers))}
            for each in message.get("tool_calls", [])
        ]
        return message | {"tool_calls": tool_calls}

    request = call.request
    messages = [renumbered(message) for message in request.messages]
    # A seed picks a sample; it does not make another question. Nor does 0.0 for 0.
    params = {
        name: float(value) if isinstance(value, int) else value
        for name, value in request.params.items()
        if name != "seed"
    }
    return digest(task, messages, request.tools, request.response_format, params)


def threads_of(task: str, call: Call) -> tuple[list[str], str | None]:
    """Return the threads that a call extends, longest first, and the one that its answer ends."""
    thread, extended = digest(task), []
    for message in call.request.messages:
        # A system prompt often carries the time, and so differs between turns.
        if message["role"] not in ("system", "developer"):
            thread = _extend(thread, message)
            if message["role"] == "assistant":
                extended.append(thread)
    ended = _extend(thread, call.output) if call.output and call.request.messages else None
    return extended[::-1], ended


def links_of(task: str, call: Call) -> Links:
    """A turn can show that an earlier word was personal, which is then redacted in its history.

    So a call without an id also goes by the plain words of its last exchange.
    """
    extended, ended = threads_of(task, call)
    if not ended or first_name(call, CONVERSATION_IDS):
        return Links(extended, [ended] if ended else [])
    said = [each for each in call.request.messages if each["role"] not in ("system", "developer")]
    if extended and any(PLACEHOLDER.search(text_of(each)) for each in said):
        last = max(at for at, each in enumerate(said) if each["role"] == "assistant")
        extended[1:1] = _loose_threads(task, said[: last + 1])
    return Links(extended, [ended, *_loose_threads(task, [*said, call.output or {}])])


def _loose_threads(task: str, said: list[Message]) -> list[str]:
    """Return one, or none if the exchange has no word in lower case."""
    ends = (text_of(final_answer(each)).rsplit(maxsplit=8 * _LAST_WORDS) for each in said[-2:])
    words = [[*filter(str.isalpha, filter(str.islower, end))][-_LAST_WORDS:] for end in ends]
    tool_calls = [each["id"] for each in said[-1].get("tool_calls", [])]
    return [_LOOSE + digest(task, len(said), words, tool_calls)] if any(words) else []


def exchanges_in(id: str, call: Call) -> list[Exchange]:
    """Return the last exchanges of a call's history, the newest first."""
    return _exchanges(id, call.request.messages, _LAST_EXCHANGES)


def exchange_ended_by(id: str, call: Call) -> Exchange | None:
    if not (call.output and call.request.messages):
        return None
    return _exchanges(id, [*call.request.messages, call.output | {"role": "assistant"}], 1)[0]


def threads_ended_by(filed: Filed) -> list[str]:
    """Return every digest of a call's words that may be stored apart from it."""
    exchange = exchange_ended_by(id_of(filed.conversation), filed.call)
    return [*links_of(filed.task, filed.call).ended, *(exchange or ())]


def _exchanges(id: str, messages: list[Message], count: int) -> list[Exchange]:
    said = [each for each in messages if each["role"] not in ("system", "developer")]
    steps = [_extend(id, each) for each in said]
    pairs = list(zip(["", *steps], steps, strict=False))
    answers = [at for at, each in enumerate(said) if each["role"] == "assistant"]
    # With its repeats counted, a call that asks one of its own examples does not end that example.
    return [
        Exchange(digest(pairs[at], pairs[:at].count(pairs[at])), steps[at])
        for at in answers[::-1][:count]
    ]


def _extend(thread: str, message: Message) -> str:
    tool_calls = [[each["id"], each["function"]["name"]] for each in message.get("tool_calls", [])]
    # A recorded answer has lost its reasoning, and the application may send it back or not.
    text = text_of(final_answer(message) if message["role"] == "assistant" else message)
    return digest(thread, message["role"], text.strip(), tool_calls)
