"""Turn the bytes of a 200 into a reply or a fault, in bounded memory."""

import codecs
import re
from dataclasses import replace
from io import StringIO

import httpx

from spangate_core.clock import Clock
from spangate_core.records.calls import JsonObject, Usage
from spangate_gate.providers.api import Api, Blame, Fault, Prepared, Reply
from spangate_gate.providers.draft import ReplyDraft
from spangate_gate.providers.faults import fault_within
from spangate_gate.providers.sse import Events
from spangate_gate.providers.values import as_object, as_text, parse_object

#: The most that is held of a whole body, of one event, or of a stream's text.
MOST_BYTES = 32 * 2**20
# The most that a token holds: a run of spaces and marks, and then a word or a few digits. So text
# has at least as many tokens as it has of these. Events are no measure: gateways cut tokens up.
_LONGEST_TOKEN = re.compile(
    r"(?s)(?=.)[\W_]{0,512}(?:[A-Za-z'\u2019]{1,16}|\d{1,4}|[^\W\d_]{1,8})?"
)
# Room for what is not counted as output, such as the ids of tool calls.
_SPARE_TOKENS = 128
# What comes faster was held back and sent at once, and its pace is the network's.
_BURST_SECONDS = 0.005

_UNREADABLE = Fault(Blame.UNCLEAR, "the reply was not a chat completion", billable=True)
_WEB_PAGE = Fault(Blame.UNCLEAR, "the reply was a web page; check base_url", billable=True)
_TOO_LARGE = Fault(Blame.UNCLEAR, f"the reply was over {MOST_BYTES >> 20} MiB", billable=True)
_ENDED_EARLY = Fault(Blame.UNCLEAR, "the stream ended early", billable=True)


class ReplyReader:
    def __init__(self, api: Api, prepared: Prepared, clock: Clock) -> None:
        self._api, self._prepared, self._clock = api, prepared, clock
        self._draft = ReplyDraft()
        # Bytes that are no UTF-8 become text that is no JSON.
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
        self._body = StringIO()
        self._events = Events()
        self._streamed: bool | None = None
        self._sent = clock()
        self._first_token: float | None = None
        self._first_of_answer: float | None = None
        self._last_token = 0.0
        self._most_tokens = prepared.output_limit + _SPARE_TOKENS
        self._next_count = self._most_tokens
        self._id: str | None = None
        self._overran = False
        self._fault: Fault | None = None

    @property
    def whole(self) -> bool:
        """Whether the stream's last event has come, so that nothing later can change the reply."""
        return self._draft.closed

    def feed(self, chunk: bytes) -> bool:
        """Take in more of the body, and return whether to go on."""
        text = self._decoder.decode(chunk)
        if self._streamed is None:
            # Not by Content-Type: servers that ignore `stream` also mislabel what they send.
            if not (text := text.lstrip()):
                return True
            self._streamed = not text.startswith(("{", "[", "<"))
        if self._streamed:
            self._take(self._events.feed(text))
        else:
            self._body.write(text)
        if max(self._body.tell(), self._events.held, self._draft.output.tell()) > MOST_BYTES:
            self._fault = _TOO_LARGE
        return not (self._fault or self._overran or self._draft.error)

    def outcome(self, headers: httpx.Headers) -> Reply | Fault:
        draft = self._draft
        if not (self._fault or self._overran):
            self._end()
        if draft.error:
            return fault_within(draft.error, headers, self._prepared)
        message = draft.message(self._prepared.tool_names)
        model, first = as_text(draft.model) or None, self._first_token
        if self._overran:
            # Any counts so far are too low, and unknown is safer than low.
            cut = Reply(message, Usage(), "truncated", model, first_token=first, overran=True)
            return replace(cut, overran_bytes=len(draft.output.getvalue().encode()), id=self._id)
        if self._fault or not draft.finished:
            return self._fault or (_ENDED_EARLY if self._streamed else _UNREADABLE)
        reply = Reply(message, draft.usage, draft.failure, model, draft.cost, first)
        return replace(reply, writing=self._writing(), id=self._id)

    def _writing(self) -> float | None:
        # Reasoning may be hidden or summarised, so it is timed only if it cannot be subtracted.
        first = self._first_of_answer if self._draft.usage.reasoning_tokens else self._first_token
        if first is None or self._last_token - first < _BURST_SECONDS:
            return None
        return self._last_token - first

    def _end(self) -> None:
        if self._streamed:
            self._take(self._events.end())
            self._fault = self._fault and _ENDED_EARLY  # Half an event.
        elif body := parse_object(self._body.getvalue()):
            self._api.read_body(body, self._draft)
            self._id = _id_in(body)
            self._draft.error = body.get("error") or self._draft.error
        elif self._body.getvalue().startswith("<"):
            self._fault = _WEB_PAGE

    def _take(self, events: list[str]) -> None:
        draft = self._draft
        before = draft.output.tell()
        for data in events:
            if draft.closed or draft.error:
                break
            if data == "[DONE]":
                draft.closed = True
            elif (event := parse_object(data)) is None:
                self._fault = _UNREADABLE  # Skipping it would leave a hole in the answer.
                return
            elif event.get("error") or event.get("type") == "error":
                draft.error = event.get("error") or event
            else:
                self._api.read_event(event, draft)
                self._id = self._id or _id_in(event)
        size = draft.output.tell()
        if size > before:
            self._last_token = self._clock() - self._sent
            if self._first_token is None:
                self._first_token = self._last_token
            if self._first_of_answer is None and size > draft.reasoned:
                self._first_of_answer = self._last_token
        # A stream that has ended is better judged by its own counts.
        if size > self._next_count and not (draft.finished or draft.closed):
            left = self._most_tokens - _LONGEST_TOKEN.subn("", draft.output.getvalue())[1]
            self._overran = left < 0
            self._next_count = size + max(left, size // 16)  # Keeps the counting linear.


def _id_in(part: JsonObject) -> str | None:
    """Some streams begin with the reply's head, under a key of its own."""
    head = as_object(part.get("message") or part.get("response")) or part
    return as_text(head.get("id") or head.get("responseId")) or None
