"""The made-up life of a store. It leaves rows in every table, and ends in a paid call."""

import json

from spangate_core.clock import DAY, HOUR
from spangate_core.store.upkeep import transfer
from tests.support import tickets
from tests.support.feedback import result, score
from tests.support.judging import PERSON, prose
from tests.support.pictures import image, looking_at, png
from tests.support.provider import error
from tests.support.telemetry import chat, details, logs, said, span, traces
from tests.upgrades.models import answer

_ONE_LOOK = "gate", "support", "--candidate", "once", "--reference", "big", "--reason", "a review"
EXPERIMENT = "experiment", "support", "big", "small", "wrong", "--paid"
ABTEST = "abtest", "chat", "--a", "left", "--b", "right", "--min-outcomes", "2"
_LONG_PROMPT = "Be kind to the customer, and say only what you know. " * 40
_TOOL = {
    "type": "function",
    "name": "find_order",
    "description": "Find an order.",
    "parameters": {"type": "object", "properties": {"number": {"type": "string"}}},
}
_TOOLS = {"gen_ai.tool.definitions": json.dumps([_TOOL])}


class History:
    def __init__(self, product):
        self._product = product
        #: Requests by name, for the tests to send again or for the first time.
        self.requests = {}
        #: The span ids of the calls that are acknowledged and not yet curated.
        self.waiting = []

    def live(self, snapshot):
        """Back the store up to `snapshot` at the end."""
        self._be_retired()
        self._be_sampled()
        self._chat()
        self._show_an_image()
        self._choose()
        self._calibrate()
        self._review()
        self._decide()
        self._leave_waiting()
        self._stop_in_a_call(snapshot)

    def _span(self, attributes=None, **fields):
        return span(attributes, at=self._product.now - 5, **fields)

    def _tickets(self, numbers, **how):
        spans = list(tickets.tickets(numbers, **how))
        for each in spans:
            each.start_time_unix_nano = int((self._product.now - 5) * 1e9)
            each.end_time_unix_nano = int((self._product.now - 4) * 1e9)
        return traces(*spans)

    def _curate(self, request, partition):
        """The salt is random, so only a share of 100 gives a known number of cases."""
        self._product.configure(forward=[], curation={"partitions": {partition: 100}})
        self._product.send(request)
        self._product.run("curate", "--now")
        self._product.configure()
        return request

    def _be_retired(self):
        old = (self._span(chat(f"An old question, {word}?", "Yes.")) for word in "abcdef")
        self.requests["retired"] = self._curate(traces(*old, service="chat"), "validation")
        self._product.json("cases")
        self._product.now += 31 * DAY
        assert self._product.json("curate")["removed_calls"] == 6

    def _be_sampled(self):
        many = (self._span(chat(f"One of too many, {word}?", "Yes.")) for word in "abc")
        self.requests["sampled"] = self._curate(traces(*many, service="chat"), "validation")
        self._product.configure(forward=[], curation={"max_cases_per_task": 1})
        assert self._product.json("curate")["removed_calls"] == 2
        self._product.configure()

    def _show_an_image(self):
        receipt = self._span(looking_at(image(png())))
        self._curate(traces(receipt, service="receipts"), "validation")

    def _chat(self):
        spans = []
        for number in range(6):
            root = self._span(
                {
                    "gen_ai.conversation.id": f"conversation-{number}",
                    "spangate.arm": "left" if number % 2 else "right",
                    "spangate.outcome": "success" if number % 3 else "failure",
                }
            )
            asked = f"Où est ma commande {number} ? Write to person{number}@example.com 📦"
            call = chat([said("system", _LONG_PROMPT), said("user", asked)], "Soon.", model="big-1")
            spans += root, self._span(call | _TOOLS, parent=root)
        opening = [said("user", "Hello")]
        looks = {
            "type": "tool_call",
            "id": "c1",
            "name": "find_order",
            "arguments": {"number": "7"},
        }
        asks = [said("user", "Order 7?"), {"role": "assistant", "parts": [looks]}]
        found = {"type": "tool_call_response", "id": "c1", "response": "Shipped."}
        params = {"gen_ai.request.temperature": 0, "gen_ai.request.seed": 7}
        spans += [
            first := self._span(chat(opening, "Hello to you", model="big-1")),
            self._span(chat(model="big-1")),
            self._span(chat(asks[:1], asks[1:]) | _TOOLS),
            self._span(
                chat([*asks, {"role": "tool", "parts": [found]}], "Sent.") | _TOOLS | params
            ),
        ]
        golden = score("correct", 0, source="human", expected="Good morning")
        self.requests["curated"] = traces(*spans, service="chat")
        self.requests["feedback"] = logs(result(first, golden, at=self._product.now))
        self._product.configure(forward=[])
        self._product.send(self.requests["curated"], self.requests["feedback"])
        self._product.spool_garbage()
        self._product.run("curate", "--now")
        self._product.run(*ABTEST)
        self._product.configure()

        turns = [*opening, said("assistant", "Hello to you"), said("user", "Goodbye")]
        strangers = (
            chat(f"A new question, {n}?", "Yes.") | {"gen_ai.conversation.id": f"new-{n}"}
            for n in range(12)
        )
        unseen = map(self._span, [chat(turns, "Goodbye to you"), *strangers])
        self.requests["new"] = traces(*unseen, service="chat")

    def _choose(self):
        self._curate(self._tickets(range(9)), "train")
        self._curate(self._tickets(range(100, 112)), "validation")
        self._product.run(*EXPERIMENT)
        self._product.remember_a_plan()
        search = "optimize", "support", "plain", "--reflector", "big", "--rounds", "1"
        self._product.run(*search, "--paid")

    def _calibrate(self):
        for partition, count in ("calibration", 25), ("decision", 4):
            asked = (f"{partition} question {number}" for number in range(count))
            spans = (self._span(chat(q, prose(q, True), model="old-1")) for q in asked)
            self._curate(traces(*spans, service="reply"), partition)
        run, sheet = self._product.run, self._product.folder / "sheet.jsonl"
        run("judge", "prepare", "reply", "small", "big", "--labels", "50", "--paid")
        run("label", "reply", "--export", sheet.name)
        rows = map(json.loads, sheet.read_text().splitlines())
        given = (row | {"label": "right" in row["answer"]} for row in rows)
        sheet.write_text("\n".join(map(json.dumps, given)))
        run("label", "reply", "--from", sheet.name, *PERSON)
        assert self._product.json("judge", "calibrate", "reply", "--paid")["trusted"]

    def _review(self):
        """Two of four pairs get a scripted review."""
        asked = (f"essay question {number}" for number in range(4))
        spans = (self._span(chat(q, prose(q, True), model="old-1")) for q in asked)
        self._curate(traces(*spans, service="essay"), "decision")
        self._product.run_gates("reviewed")
        sheet = self._product.folder / "reviews.jsonl"
        self._product.run("review", "essay", "--export", sheet.name)
        rows = map(json.loads, sheet.read_text().splitlines()[:2])
        sheet.write_text("\n".join(json.dumps(row | {"label": "tie"}) for row in rows))
        assert self._product.json("review", "essay", "--from", sheet.name, *PERSON)["stored"] == 2

    def _decide(self):
        product = self._product
        sealed = self._tickets(range(200, 216), attributes=_TOOLS)
        self.requests["sealed"] = self._curate(sealed, "decision")
        product.run_gates("passed", "failed", "judged")
        product.run(*_ONE_LOOK, "--margin", "0.5", "--pairs", "12", "--paid")
        product.run("calls", "support", "--limit", "1", "--reason", "a look at one")
        product.now += HOUR + 1
        self._curate(self._tickets(range(300, 312), attributes=_TOOLS), "decision")
        product.run_gates("passed")
        product.run("experiment", "support", "greedy", "--limit", "1", "--paid", expect=3)

    def _leave_waiting(self):
        """A call without its root, its content in a log record; its label; a spooled call."""
        root = self._span({"gen_ai.conversation.id": "unfinished"})
        child = self._span(chat(), parent=root)
        content = details(child, chat("Is it waiting?", "It is.", structured=True))
        golden = score("correct", 0, source="human", expected="It was.")
        label = result(child, golden, at=self._product.now)
        spooled = self._span(chat("Is it spooled, someone@example.com?", "It is."))
        self.requests["parent"] = traces(root, service="chat")
        self._product.configure(forward=[])
        self._product.send(traces(child, service="chat"), logs(content, label, service="chat"))
        self._product.run("curate")
        self._product.configure()
        self.requests["spooled"] = traces(spooled, service="chat")
        self._product.send(self.requests["spooled"])
        self.waiting = [child.span_id.hex(), spooled.span_id.hex()]

    def _stop_in_a_call(self, snapshot):
        provider = self._product.provider

        def answer_a_few(body):
            if len(provider.asked("slow-1")) < 4:
                return answer(body)
            if not snapshot.exists():
                transfer.back_up(self._product.folder / "spangate-data/spangate.db", snapshot)
            return error(401)

        provider.answer = answer_a_few
        self._product.run_gates("pending")
