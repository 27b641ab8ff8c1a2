"""One look, on the manual clock. Twelve ties pass at the margin of 0.5, and nine are the fewest."""

import pytest
from sqlalchemy import select

from spangate_core.clock import DAY
from spangate_core.errors import ConfigError
from spangate_core.records.verdicts import Cause
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases
from spangate_core.store.engine import audit
from spangate_core.store.gates import epochs
from spangate_gate.gates.verify import verify
from spangate_gate.holds import Held
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.provider import error

PAIR = 0.00014 + 0.0014
SHORT = {name: {"params": {"max_tokens": 10}} for name in ("small", "big")}
#: In nano-dollars: room for a few pairs, with short answers.
CAP = 20_000_000


@pytest.fixture
def actions(store):
    async def read():
        return [each.action for each in reversed(await store.read(audit.latest, None))]

    return read


async def test_a_dry_run_changes_nothing_and_says_what_the_look_costs(world, provider, stored_text):
    await world.traffic(14)
    before = await stored_text()
    outcome = await world.look(paid=False)
    assert (await stored_text(), provider.requests) == (before, [])
    said = outcome.estimate
    assert (outcome.status.final, said.sealed_conversations, said.pairs) == (False, 14, 12)
    reach = [each.difference for each in said.passes_from]
    assert -0.5 < reach[0] < reach[1] < reach[2]

    spent = (await world.look()).status.spend_usd
    assert said.worst_case_usd > said.likely_usd == pytest.approx(spent) == pytest.approx(12 * PAIR)


async def test_too_few_cases_are_refused_unopened(world, stored_text):
    assert "has no cases yet" in (await world.look()).status.reason
    await world.traffic(8)
    before = await stored_text()
    for terms, words in [
        ({}, "It takes 9, and more where the two differ. Send more traffic"),
        ({"margin": 0.7, "max_pairs": 3}, "Raise --pairs"),
        ({"mode": "superiority", "margin": 0.5}, "even if it won every pair"),
    ]:
        status = (await world.look(**terms)).status
        assert (status.verdict, status.final) == ("insufficient_data", False)
        assert words in status.reason
    assert await stored_text() == before


async def test_what_could_never_be_graded_is_refused_unopened(
    world, settings, stored_text, tmp_path
):
    (tmp_path / "bad.py").write_text("import no_such_module\n\ndef f(answer):\n    return True\n")
    broken = {"assertions": [{"type": "python", "function": "bad.py:f"}]}
    await world.traffic(9)
    before = await stored_text()
    for changes, words in [
        ({"budget": None}, "no budget is set"),
        ({"providers": {"fake": {"api_key_env": "KEY"}}}, "needs KEY"),
        ({"tasks": {"support": broken}}, "bad.py"),
    ]:
        world.config = settings(**changes)
        with pytest.raises((Held, ConfigError), match=words):
            await world.look()
    assert await stored_text() == before


async def test_an_uncalibrated_judge_abstains_unopened(world, settings, stored_text):
    await world.traffic(9)
    world.config = settings(tasks={"support": {"judge": {"model": "big", "rubric": "correctness"}}})
    before, status = await stored_text(), (await world.look(decided_by="judge")).status
    assert (status.verdict, await stored_text()) == ("judge_abstained", before)
    assert "spangate judge prepare support" in status.reason


@ON_BOTH
async def test_a_repeat_is_the_stored_verdict_and_a_change_a_stricter_attempt(world, actions):
    await world.traffic(12)
    first = await world.look()
    assert (first.status.verdict, first.status.holds, first.stored) == ("meets_gate", True, False)

    world.wrong = {"small-1"}
    await world.traffic(9)
    for again in {}, {"max_pairs": 400, "reason": "hoping"}, {"paid": False}:
        outcome = await world.look(**again)
        assert (outcome.stored, outcome.status.difference) == (True, first.status.difference)
    assert (len(world.asked()), await actions()) == (12, ["gate", "repeat", "repeat"])

    assert (await world.look(margin=0.49, paid=False)).status.alpha == 0.025 / 4
    second = (await world.look(margin=0.49)).status
    assert (second.attempt, second.alpha) == (2, 0.025 / 4)
    outcome = await world.look()
    assert (outcome.stored, outcome.status.attempt) == (True, 1)


@pytest.mark.parametrize("stop", ["budget", "provider"])
async def test_a_look_that_stops_short_shows_nothing_and_resumes_on_its_pairs(
    world, settings, store, provider, actions, stop
):
    world.config = settings(models=SHORT)
    claimed = await world.traffic(12)
    if stop == "provider":
        provider.answer = lambda b: error(401) if len(provider.requests) > 8 else world.answer(b)
    outcome = await world.look(cap=CAP if stop == "budget" else None)
    status = outcome.status
    assert (outcome.held.cause, status.final, 0 < status.pairs < 12) == (stop, False, True)
    assert (status.difference.mean, status.difference.upper, status.candidate_score) == (
        None,
        1,
        None,
    )
    assert (await store.read(verify, status.declaration)).tests[0].pairs == []
    assert (await world.look(paid=False)).estimate.pairs == 12 - status.pairs

    provider.answer = world.answer
    await world.traffic(40, tags={"spangate.revision": "2"})
    status = (await world.look(max_pairs=30)).status
    assert (status.verdict, status.pairs, status.attempt, status.hold) == (
        "meets_gate",
        12,
        1,
        None,
    )
    assert (set(world.asked()), len(provider.billed)) == (claimed, 24)
    assert await actions() == ["gate", "continue"]


async def test_an_expired_verdict_gives_way_to_a_stricter_look_at_fresh_cases(world, clock):
    await world.traffic(12, ago=-1)
    await world.look()
    clock.advance(30 * DAY - 1)
    assert (await world.look()).stored
    clock.advance(1)  # Its cases are still just inside the window.
    status = (await world.look()).status
    assert (status.verdict, status.pairs, status.difference.mean) == ("insufficient_data", 0, None)
    assert status.reason.startswith("The last verdict, meets_gate, no longer holds. Refused")

    fresh = await world.traffic(12)
    status = (await world.look()).status
    assert (status.verdict, status.attempt, set(world.asked()[12:])) == ("meets_gate", 2, fresh)


@pytest.mark.parametrize(("finished", "event"), [(True, "alarm"), (False, "alarm"), (False, "age")])
async def test_pairs_from_before_an_alarm_or_the_window_give_no_pass(
    world, settings, store, clock, finished, event
):
    world.config = settings(models=SHORT)
    await world.traffic(9)
    assert (await world.look(cap=None if finished else CAP)).status.final is finished
    if event == "alarm":
        await world.start(models=SHORT)
        [watched] = await store.read(epochs.latest, (await world.status()).declaration)
        await store.commit(Lane.GATES, epochs.open_next, watched, Cause.ALARM, "", clock())
    else:
        clock.advance(30 * DAY)
    assert "Refused unopened" in (await world.look()).status.reason


async def test_a_look_is_about_the_revision_that_has_the_traffic(world):
    await world.traffic(2, tags={"spangate.revision": "1"})
    current = await world.traffic(10, tags={"spangate.revision": "2"})
    status = (await world.look()).status
    assert (status.revision, status.holds, set(world.asked())) == ("2", True, current)
    await world.traffic(40, tags={"spangate.revision": "3"})
    status = (await world.look(paid=False)).status
    assert (status.verdict, status.attempt) == ("insufficient_data", 2)


async def test_cases_that_a_person_has_opened_are_not_used(world, store, clock):
    await world.traffic(3)
    ids = await store.read(lambda connection: connection.scalars(select(schema.cases.c.id)).all())
    await store.commit(Lane.CURATION, cases.mark_opened, ids, clock())
    unseen = await world.traffic(9)
    assert (await world.look()).status.pairs == 9
    assert set(world.asked()) == unseen


@pytest.fixture
def graded_by(world, settings, tmp_path):
    def use(*body, **changes):
        lines = "import logging, sys", "def f(answer, messages):", *(f"    {each}" for each in body)
        (tmp_path / "own.py").write_text("\n".join(lines))
        own = {"assertions": [{"type": "python", "function": "own.py:f"}]}
        world.config = settings(tasks={"support": own}, **changes)

    return use


async def test_a_grader_that_prints_or_logs_shows_no_sealed_case(world, graded_by, capsys, caplog):
    shows = "print(messages)", "print(messages, file=sys.stderr)", "logging.error(messages)"
    graded_by(*shows, "return answer == 'yes'")
    await world.traffic(9)
    assert (await world.look()).status.verdict == "meets_gate"
    assert "question" not in "".join([*capsys.readouterr(), caplog.text])


@pytest.mark.parametrize("body", ["return True", "raise KeyError"])
async def test_graders_are_tried_on_open_cases_first(world, graded_by, actions, body):
    await world.traffic(9)
    graded_by(body, curation={"partitions": {"train": 100, "decision": 0}})
    for label in "yes", "no":
        await world.traffic(10, label, expected=label)
    [warning] = (await world.look(paid=False)).warnings
    if body == "return True":
        outcome = await world.look()
        assert outcome.warnings == (warning,)
        assert "A model that ignores the question could meet a gate" in warning
        assert "check that the graders can fail one" in outcome.status.reason
    else:
        with pytest.raises(Held, match=r"a check broke on 20 of 20 .*\(python: \w+ raised"):
            await world.look()
        assert await actions() == []
