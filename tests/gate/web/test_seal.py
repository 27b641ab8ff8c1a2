"""Opening the pairs that a candidate lost, and the look that must stay shut."""

import json

import pytest
from sqlalchemy import select

from spangate_core.errors import StoreError
from spangate_core.store import Lane, schema
from spangate_core.store.cases import calls, cases
from spangate_core.store.engine import audit
from spangate_core.store.upkeep import erasure
from tests.support.databases import ON_BOTH
from tests.support.pages import AT_ONCE, field, words
from tests.support.provider import error, question
from tests.support.telemetry import chat, span

WHY = {"name": "g", "reason": "to see", "by": "tester"}
LOOK = "support:small:big"


@pytest.fixture
def opened(store):
    """Return the calls and the cases that are marked, each by its trace."""

    def marked(connection):
        queries = (
            select(t.c.trace_id).where(t.c.opened_at > 0) for t in (schema.calls, schema.cases)
        )
        return [set(connection.scalars(query)) for query in queries]

    return lambda: store.read(marked)


@pytest.fixture
async def failed(pages, world):
    world.wrong = {"small-1"}
    await world.start(gate={"margin": 0.1})
    pages.reload(world.config)
    await world.traffic(12)
    return await world.tick()


async def lost(pages, expect=200, **asked):
    response = await pages.client.post("/api/v1/gate/lost-pairs", json=WHY | asked)
    assert response.status_code == expect, response.text
    return response.json()


@ON_BOTH
async def test_just_what_is_shown_is_logged_and_marked(pages, failed, store, opened):
    for lacking in {"reason": " \n"}, {"by": ""}:
        assert "Nothing was opened" in (await lost(pages, 400, **lacking))["error"]
    assert (await pages.get("/gate/lost-pairs", **WHY)).url.path == "/gate"
    assert await opened() == [set(), set()]

    first = await lost(pages, page_size=2, reason="asked by\nops@example.com")
    assert first["total"] == failed.pairs
    pair = first["items"][0]
    answers = pair["candidate"]["answer"], pair["reference"]["answer"], pair["expected"]
    assert [each["content"] for each in answers] == ["no", "yes", "yes"]
    assert "fields" not in pair["candidate"]

    marked_calls, marked_cases = await opened()
    filed = await store.read(calls.of_traces, marked_calls)
    assert marked_calls == marked_cases
    assert sorted(each.call.request.messages[0]["content"] for each in filed) == sorted(
        each["request"]["messages"][0]["content"] for each in first["items"]
    )
    [entry] = await store.read(audit.latest, 1)
    assert (entry.actor, entry.action, entry.subject) == ("tester", "pairs", "support")
    assert entry.reason.startswith("asked by <EMAIL_")

    page = await pages.post("/gate/lost-pairs", page_size=2, **WHY)
    kept = {n: field(page, n) for n in ("name", "epoch", "reason", "by", "page_size", "page_token")}
    assert "3 to 4 of" in words(await pages.post("/gate/lost-pairs", **kept))
    assert len((await opened())[1]) == 4
    assert [each.action for each in await store.read(audit.latest, 4)] == [*["pairs"] * 3, "draw"]


async def test_nothing_is_shown_that_is_not_on_record(pages, failed, store, monkeypatch):
    commit = store.commit

    async def failing(asked, *arguments):
        if asked is lane:
            raise StoreError("the disk is full.")
        return await commit(asked, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", failing)
        for lane in Lane.GATES, Lane.CURATION:  # noqa: B007
            assert "question" not in (await pages.post("/gate/lost-pairs", 503, **WHY)).text


async def test_a_proxy_names_the_person(pages, failed, settings, store):
    claimed = {"X-User": "from the proxy"}
    await pages.post("/gate/lost-pairs", headers=claimed, **WHY)
    pages.reload(settings(gates={"g": {"margin": 0.1}}, web={"user_header": "X-User"}))
    assert 'name="by"' not in (await pages.get("/gate", headers=claimed, name="g")).text
    await pages.post("/gate/lost-pairs", headers=claimed, **WHY)
    actors = [each.actor for each in await store.read(audit.latest, 2)]
    assert actors == ["from the proxy", "tester"]


async def test_what_was_erased_is_said_to_be(pages, failed, store, clock, opened):
    await lost(pages, page_size=1)
    filed = await store.read(calls.of_traces, (await opened())[0])
    await store.commit(Lane.CURATION, erasure.erase_calls, filed, [], clock())
    await store.commit(Lane.GATES, lambda c: c.execute(schema.completions.delete()))
    gone, uncached, *_ = (await lost(pages))["items"]
    assert (gone["request"], gone["expected"], gone["candidate"]["score"]) == (None, None, 0)
    assert (bool(uncached["request"]), uncached["candidate"]["answer"]) == (True, None)
    page = words(await pages.post("/gate/lost-pairs", **WHY))
    assert "Its content has been erased" in page
    assert "The answer has been erased" in page


async def test_a_recorded_reference_and_the_losses_behind_an_alarm(pages, world):
    await world.start(gate={"reference": "recorded", "watch_pairs_per_run": 40}, **AT_ONCE)
    pages.reload(world.config)
    await world.traffic(8)
    assert (await world.tick()).verdict == "meets_gate"
    assert "nothing was opened" in words(await pages.post("/gate/lost-pairs", **WHY))

    world.wrong = {"small-1"}
    await world.traffic(40)
    assert (await world.next_run()).regression_alarm
    watched = (await lost(pages, epoch=1))["items"]
    assert {(each["phase"], each["reference"]["answer"]["content"]) for each in watched} == {
        ("watch", "yes")
    }
    await lost(pages, 404, epoch=9)


async def test_an_unfinished_look_shows_nothing_of_how_it_is_going(pages, world, provider, opened):
    await world.traffic(12)
    world.wrong = {"small-1"}
    seen = set()

    def answer(body):
        seen.add(question(body))
        return world.answer(body) if len(seen) <= 7 else error(401)

    provider.answer = answer
    assert not (await world.look()).status.final
    gate = await pages.json("/gate", name=LOOK)
    [epoch] = (await pages.json("/gate/epochs", name=LOOK))["items"]
    assert gate["one_look"]
    assert 0 < gate["status"]["pairs"] < 12
    assert gate["status"]["difference"] == {"mean": None, "lower": -1, "upper": 1}
    assert gate["status"]["candidate_score"] is epoch["finding"]["candidate_score"] is None
    assert await pages.json("/gate/narrowing", name=LOOK) == {"points": []}
    for path in "/gate", "/gate/report":
        page = await pages.get(path, name=LOOK)
        assert "No score is shown" in words(page)
        assert "<svg" not in page.text
        assert "Open the seal" not in page.text
    assert "unfinished" in (await lost(pages, 409, name=LOOK, epoch=1))["error"]
    assert await opened() == [set(), set()]

    provider.answer = world.answer
    status = (await world.look()).status
    assert (await pages.json("/gate", name=LOOK))["status"]["reason"] == status.reason
    assert (await lost(pages, name=LOOK))["total"] == 12
    assert await pages.json("/gate/narrowing", name=LOOK) == {"points": []}


async def test_a_look_has_its_page_under_any_config(pages, world, settings, configure):
    await world.traffic(12, tags={"plan": "free"})
    where = settings(gates={"g": {"where": {"plan": "free"}}}).gates["g"].where
    await world.look(where=where)
    [_, look] = (await pages.json("/gates"))["items"]
    assert (look["as_configured"], look["status"]["verdict"]) == (True, "meets_gate")
    assert json.dumps(["free"]) in look["status"]["reason"]

    for config in settings(models={"small": {"model": "small-2"}}), configure():
        pages.reload(config)
        status = (await pages.json("/gate", name=look["name"]))["status"]
        # This config has no price for the look's candidate, so the pairs' own costs stand in.
        assert status == look["status"] | {"saving_basis": None}
        assert "other models or graders" in words(await pages.get("/gate", name=look["name"]))


async def test_a_case_that_a_page_shows_keeps_its_partition(pages, store):
    await pages.curate([span(chat(asked, "yes")) for asked in ("one", "two", "three")], "train")
    ids = [each.filed.case for each in await store.read(calls.page, None, 0, 3)]
    await pages.json("/case", id=ids[0])
    assert len(await store.read(cases.not_shown, ids)) == 2
    await pages.json("/cases", task="support")
    assert await store.read(cases.not_shown, ids) == []


async def test_a_typed_reason_is_in_the_log_and_not_in_the_report(pages, failed):
    await lost(pages, reason="the one about an okapi", by="ada")
    assert "okapi" in (await pages.get("/audit")).text
    report = (await pages.get("/gate/report", name="g")).text
    assert ("okapi" in report, ">ada<" in report) == (False, True)
