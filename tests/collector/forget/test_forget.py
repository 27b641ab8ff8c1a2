"""Erasure reaches all that waits, and takes no more than it was asked to."""

import json

import pytest
import zstandard
from sqlalchemy import select

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable, leaves
from spangate_collector.forget.waiting_turns import traces_continuing
from spangate_core.config import Config
from spangate_core.redact import Redactor
from spangate_core.store import Lane, schema
from spangate_core.store.cases import billing
from spangate_core.store.engine import audit
from spangate_core.store.explore import plans
from spangate_core.store.intake import outbox, spool
from tests.support.clock import START
from tests.support.feedback import result, score
from tests.support.mixes import asking
from tests.support.telemetry import chat, details, logs, said, span, traces

ZOE = Forgettable(["Zoë Adler"], is_conversation=False)


def everything(connection):
    def plain(value):
        if not isinstance(value, bytes):
            return str(value)
        if value.startswith(zstandard.FRAME_HEADER):
            value = zstandard.decompress(value)
        return value.decode(errors="replace")

    tables = schema.metadata.sorted_tables
    return " ".join(plain(v) for t in tables for row in connection.execute(select(t)) for v in row)


@pytest.mark.parametrize(
    ("value", "holder", "found"),
    [
        ("Zoë Adler", json.dumps(json.dumps({"to": "dear\nZOË ADLER"})), True),
        ("user-1", "user-12", False),
        ("user-1", "(user-1)", True),
        ("田中", "私は田中です", True),
        ("a.c", "abc", False),
        ("content", {"content": "Hi"}, False),
        ("4711", {"user.id": 4711}, True),
        ("4711", {"input_tokens": 4711}, False),
    ],
)
def test_a_value_is_found_as_a_whole_word_in_any_escape(value, holder, found):
    assert Forgettable([value], is_conversation=False).is_in(leaves(holder)) is found


@pytest.mark.parametrize(
    ("key", "value"), [("to", "ada@example.com"), ("phone", "5550100123"), ("account", "u-17")]
)
def test_a_value_is_found_however_its_key_had_it_redacted(key, value):
    redactor = Redactor(b"k" * 32, Config(redaction={"mask": ["account"]}))
    stored = redactor.json({key: value})
    assert value not in stored[key]
    assert Forgettable(redactor.spellings(value), is_conversation=False).is_in(leaves(stored))


async def test_a_conversation_goes_from_every_stage(timeline, store, clock):
    def turn(text):
        root = span({"session.id": "c-17", "spangate.outcome": "secret-outcome"})
        call = span(chat(), parent=root)
        kept = span(chat(f"kept {text}", "a") | {"session.id": "c-170"})
        content = details(call, chat(f"secret {text}", "a", structured=True))
        return traces(root, call, kept), logs(
            content, result(call, score("r", 0, expected="secret"))
        )

    await timeline.send(*turn("curated"))
    await timeline.after(600)
    await timeline.send(*turn("waiting"))
    await timeline.after(0)
    spooled = turn("spooled")
    await timeline.send(*spooled)
    for signal, request in zip(("traces", "logs"), spooled, strict=True):
        body = zstandard.compress(request.SerializeToString())
        await store.commit(Lane.SPOOL, outbox.push, ["tempo"], signal, body)
        await store.commit(Lane.CURATION, spool.put_aside, signal, "Error", body, clock())
    await store.commit(Lane.CURATION, spool.put_aside, "traces", "Error", b"other", clock())

    subject, before = Forgettable(["c-17"], is_conversation=True), await store.read(everything)
    found = await Erasure(subject, store, clock).count()
    assert await store.read(everything) == before
    counts = await Erasure(subject, store, clock).run()
    want = {"calls": 1, "cases": 1, "labels": 1, "queued_requests": 4, "set_aside": 2}
    assert found == counts
    assert counts.pop("other_records") > 0
    assert {name: count for name, count in counts.items() if count} == want
    left = (await store.read(everything)).replace("c-170", "")
    assert [word for word in ("secret", "c-17", "other") if word in left] == ["other"]

    ((_, _, forwarded),) = await store.commit(
        Lane.SPOOL, outbox.take, "tempo", now=0, until=1, rows=9, size=2**20
    )
    assert b"kept spooled" in zstandard.decompress(forwarded)
    assert await store.read(outbox.sizes) == {"tempo": len(forwarded)}
    await timeline.after(600)
    assert list(await timeline.answers()) == ["kept curated", "kept waiting", "kept spooled"]
    assert await timeline.waiting() == await store.read(spool.size) == 0
    assert await timeline.metric("calls_total") == {("support",): 4}
    assert sum((await timeline.metric("cases")).values()) == 3


async def test_waiting_turns_without_an_id_go_with_their_conversation(
    timeline, store, configure, clock
):
    def turn(number):
        history = [said("user", "secret"), said("assistant", "a")] * number
        return span(chat([*history, said("user", "secret")], "a"), parent=span())

    await timeline.curate(span(chat("secret", "a") | {"session.id": "c-17"}))
    await timeline.send(traces(turn(2), turn(1), span(chat("kept", "a"), parent=span())))
    await timeline.after(0)
    subject = Forgettable(["c-17"], is_conversation=True)
    found = await store.read(traces_continuing, subject, configure(), clock())
    assert len(found) == 2
    await Erasure(subject, store, clock, found).run()
    assert "secret" not in await store.read(everything)
    await timeline.after(600)
    assert list(await timeline.answers()) == ["kept"]


async def test_a_value_takes_its_calls_and_leaves_their_neighbours(timeline, store, clock):
    root = span()
    first = span(chat("shared", "Dear Zoë Adler"), parent=root)
    beside = span(chat("beside", "a"), parent=root)
    repeat = span(chat("shared", "b"), at=START + 1)
    await timeline.send(logs(result(beside, score("r", 0, expected="Ask Zoë Adler"))))
    await timeline.curate(root, first, beside, repeat)
    found = await Erasure(ZOE, store, clock).count()
    assert found == (counts := await Erasure(ZOE, store, clock).run())
    assert (counts["calls"], counts["cases"], counts["labels"]) == (1, 0, 1)
    assert "Adler" not in await store.read(everything)
    observed = "observed_output"
    assert await timeline.answers() == {"beside": ("a", observed), "shared": ("b", observed)}
    shared = (await timeline.cases())[1]
    assert (shared.conversation, shared.occurrences) == (repeat.trace_id.hex(), 1)


async def test_a_pipeline_that_has_read_a_request_cannot_bring_it_back(timeline, store, clock):
    await timeline.send(traces(span(chat("I am Zoë Adler", "a")), span(chat("kept", "a"))))
    stale = await store.read(spool.oldest, 2**20, 2**31)
    await Erasure(ZOE, store, clock).run()
    await store.commit(Lane.PREPARING, timeline.pipeline._take, stale)
    await timeline.after(10)
    assert list(await timeline.answers()) == ["kept"]


@pytest.mark.parametrize(
    "subject", [ZOE, Forgettable(["c-17"], is_conversation=True)], ids=["value", "conversation"]
)
async def test_a_reason_that_quotes_what_is_forgotten_goes_with_it(timeline, store, clock, subject):
    asked = "I am Zoë Adler, and my divorce is final. Order 88213. 私は離婚しました"
    await timeline.curate(span(chat(asked, "Sorry to hear.") | {"session.id": "c-17"}))
    quoting = [
        "c-17, for Zoë Adler",
        'the one with "My divorce is…"',
        "complaint by Adler",
        "ticket on 88213",
        "離婚しましたの件",
        "why it says sorry to hear",
    ]
    kept = ["Final cost review", "pull request 12"]
    for reason in *quoting, *kept:
        opening = audit.Opening(at=1, actor="ada", action="cases", subject="*", reason=reason)
        await store.commit(Lane.GATES, audit.record, opening)
    assert (await Erasure(subject, store, clock).count())["reasons"] == len(quoting)
    assert (await Erasure(subject, store, clock).run())["reasons"] == len(quoting)
    left = [(each.actor, each.reason) for each in await store.read(audit.latest, None)][::-1]
    assert left == [("ada", reason) for reason in ["(erased)"] * len(quoting) + kept]


@pytest.mark.parametrize("edited", [0, 25], ids=["all its calls go", "some stay"])
async def test_a_name_goes_from_the_uses_and_the_audit_log(timeline, store, clock, edited):
    rules = "Our shop is open on weekdays, and our parcels arrive in three days or in four."
    named, plain = f"Summarize zoë adler. {rules}", f"Summarize letters. {rules}"
    await timeline.curate(*(asking(named, f"Letter {n}") for n in range(25)))
    await timeline.curate(*(asking("Translate adler.", f"Page {n}") for n in range(25)))
    await timeline.curate(*(asking(plain, f"Note {n}") for n in range(edited)))
    await timeline.after(600)
    assert {each.use for each in await timeline.filed()} == {"summarize-zoë", "translate-adler"}
    review = {"action": "review", "subject": "support/summarize-zoë", "reason": "review"}
    for actor in "zoë adler", "ada":
        await store.commit(Lane.GATES, audit.record, audit.Opening(at=1, actor=actor, **review))
    await store.commit(
        Lane.GATES, plans.save, {"support/summarize-zoë": {"use": "summarize-zoë"}}, 1, 0
    )

    found = await Erasure(ZOE, store, clock).count()
    assert found == await Erasure(ZOE, store, clock).run()
    assert (found["calls"], found["use_names"], found["audit_names"]) == (25, 1, 1)
    await timeline.after(600)
    assert "zoë" not in (await store.read(everything)).lower()
    assert [each.actor for each in await store.read(audit.latest, None)] == ["ada", "(erased)"]
    billed = {kind.use: sums.calls for kind, sums in (await store.read(billing.lines)).items()}
    assert billed == {"other": 25, "translate-adler": 25} | (
        {"summarize-letters": 25} if edited else {}
    )


async def test_a_call_that_still_waits_is_counted(timeline, store, clock):
    await timeline.send(traces(span(chat("Ask Zoë Adler", "a"), parent=span())))
    await timeline.after(0)
    found = await Erasure(ZOE, store, clock).count()
    assert found == await Erasure(ZOE, store, clock).run()
    assert found["other_records"] == 1
