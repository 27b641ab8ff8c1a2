"""Real gepa runs against stand-in models. All but the first run in this process, to save time."""

import asyncio
import json
import os
import re
import shutil
import signal
import sys
import time

import pytest
import yaml

from spangate.main import app
from spangate_collector.pipeline import Pipeline
from spangate_core import logs
from spangate_core.config import load_config
from spangate_core.errors import SpangateError
from spangate_core.store import Lane, open_store
from spangate_core.store.cases import cases
from spangate_core.store.explore import optimizations
from spangate_core.store.schema import optimizations as searches
from spangate_core.store.spend import completions, ledger
from tests.support import tickets
from tests.support.provider import completion, error
from tests.support.spangate import SHARED_KEY, Spangate
from tests.support.telemetry import acknowledge, chat, said, span, traces
from tests.support.tickets import PROMPT, billed_usd, is_reflection, named_in

TRAIN, VALIDATION = range(9), range(100, 112)
BARRED = {"spangate.permissions.optimization": False}


def names(numbers):
    return {f"ticket-{number}" for number in numbers}


class Team:
    """A config and a store in the working folder, with each case in the partition it is given."""

    def __init__(self, folder, provider, capsys, usual):
        self._usual = usual
        self.folder, self.provider, self._capsys = folder, provider, capsys
        self.sections = tickets.sections(provider)
        provider.answer = tickets.answer

    def config(self, **changes):
        path = self.folder / "spangate.yaml"
        path.write_text(yaml.safe_dump(self.sections | changes))
        return load_config(path, {})

    def in_store(self, work, **changes):
        async def opened():
            async with open_store(config) as store:
                return await work(store, config)

        config = self.config(**changes)
        return asyncio.run(opened())

    def record(self, partition, spans):
        async def curate(store, config):
            await acknowledge(store, traces(*spans), time.time())
            await Pipeline(config, store, time.time).catch_up(force=True)

        self.in_store(curate, curation={"partitions": {partition: 100}})

    def traffic(self, make=tickets.tickets, **how):
        """The usual traffic is curated once, and then copied."""
        is_usual = make is tickets.tickets and not how and "store" not in self.sections
        if is_usual and self._usual.exists():
            shutil.copytree(self._usual, self.folder / "spangate-data")
            return
        self.record("train", make(TRAIN, **how))
        self.record("validation", make(VALIDATION, **how))
        if is_usual:
            shutil.copytree(self.folder / "spangate-data", self._usual)

    def run(self, *arguments, expect=0):
        self.config()
        self._capsys.readouterr()
        assert app(list(arguments), standalone_mode=False) == expect
        return self._capsys.readouterr().out

    def say(self, *flags, expect=0):
        return self.run("optimize", "support", "small", *flags, expect=expect)

    def optimize(self, *flags, expect=0):
        return json.loads(self.say(*flags, "--json", expect=expect))

    def ledger(self):
        return self.in_store(lambda store, _: store.read(ledger.lines))

    def reflections(self):
        return list(filter(is_reflection, self.provider.requests))

    def assert_entry_is_cached(self, found):
        """The pasted entry asks exactly what the search asked."""
        self.sections["models"] |= yaml.safe_load(found["written"]["yaml"])["models"]
        name = found["written"]["name"]
        tried = json.loads(
            self.run("experiment", "support", name, "--partition", "validation", "--json")
        )
        assert (tried["estimate"]["calls"], tried["compared"]) == (0, len(VALIDATION))
        assert tried["models"][name]["score"]["mean"] == pytest.approx(found["after"]["score"])

    def assert_nothing_asked_twice(self):
        asked = [json.dumps(body) for body in self.provider.requests]
        assert len(asked) == len(set(asked))


@pytest.fixture(scope="module")
def usual_store(tmp_path_factory):
    return tmp_path_factory.mktemp("usual") / "data"


@pytest.fixture
def team(tmp_path, provider, capsys, monkeypatch, usual_store):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(*next(iter(SHARED_KEY.items())))
    # It would take over the logging of the tests that follow.
    monkeypatch.setattr(logs, "configure", lambda level: None)
    return Team(tmp_path, provider, capsys, usual_store)


def test_it_improves_a_model_and_shows_each_case_only_where_it_may(team, provider, tmp_path):
    team.traffic()
    team.record("calibration", tickets.tickets(range(200, 212)))
    team.record("decision", tickets.tickets(range(300, 312)))
    team.record("train", tickets.tickets(range(400, 406), attributes=BARRED))
    team.record("validation", tickets.tickets(range(500, 506), attributes=BARRED))
    unjudged = {"spangate.permissions.judging": False}
    team.record("validation", tickets.tickets(range(600, 606), attributes=unjudged))
    team.config()

    done = Spangate(tmp_path).run("optimize", "support", "small", "--paid", "--json")
    found = json.loads(done.stdout)

    assert (found["before"]["score"], found["after"]["score"], found["better"]) == (0, 1, 12)
    assert (found["reflector"], found["mode"], found["warnings"]) == ("big", "replace", [])
    assert named_in(provider.requests) <= names(TRAIN) | names(VALIDATION)
    assert set() < named_in(team.reflections()) <= names(TRAIN)
    assert "ticket" not in done.stderr
    written = found["written"]
    assert (tmp_path / written["prompt_file"]).read_text() == found["prompt"] + "\n"
    assert "+A refund goes to billing.\n" in (tmp_path / written["diff_file"]).read_text()
    assert {each.name for each in tmp_path.iterdir()} == {
        "prompts",
        "spangate.yaml",
        "spangate-data",
    }
    lines = team.ledger()
    assert {(each.account.model, each.account.purpose) for each in lines} == {
        ("small", "optimize"),
        ("big", "optimize"),
    }
    assert sum(each.calls for each in lines) == len(provider.billed)
    assert sum(each.cost for each in lines) / 1e9 == pytest.approx(billed_usd(provider))
    assert len(provider.billed) <= found["estimate"]["calls"]


def test_an_estimate_calls_nothing_and_bounds_a_run_at_its_dearest(team, provider):
    def dearest(body):
        usage = len(json.dumps(body["messages"])), body["max_tokens"]
        long = tickets.reflect(body, " pad" * 400) if is_reflection(body) else tickets.route(body)
        return completion(long, usage=usage)

    team.traffic()
    provider.answer = dearest
    estimate = team.optimize("--rounds", "1")["estimate"]
    assert "Nothing was called" in team.say()
    assert (provider.requests, team.ledger()) == ([], [])
    assert not (team.folder / "prompts").exists()

    assert len(team.optimize("--rounds", "1", "--paid")["validated"]) == 2
    worst = estimate["worst_case_usd"]
    assert 0 < estimate["likely_usd"] < billed_usd(provider) <= worst < 2 * billed_usd(provider)


def test_a_spent_cap_ends_with_the_best_so_far_and_new_traffic_changes_nothing(
    team, provider, database
):
    def answer(body):
        # Two of these leave no room for a third's reservation.
        return completion(tickets.answer(body), usage=(100, 2000 if is_reflection(body) else 10))

    team.sections |= database
    team.traffic()
    provider.answer = answer
    first = team.optimize("--paid", "--cap", "0.32")
    assert "--cap" in first["stopped"]
    assert (first["finished"], first["after"]["score"]) == (False, pytest.approx(2 / 3))
    assert first["written"]
    assert first["spent_usd"] == pytest.approx(billed_usd(provider))
    assert billed_usd(provider) <= 0.32

    team.record("train", tickets.tickets(range(20, 30)))
    team.record("validation", tickets.tickets(range(120, 130)))
    second = team.optimize("--paid")
    assert (second["resumed"], second["finished"], second["after"]["score"]) == (True, True, 1)
    assert second["validated"][:3] == first["validated"]
    assert isinstance(first["drawn_at"], float)
    assert second["drawn_at"] == first["drawn_at"]
    assert named_in(provider.requests) <= names(TRAIN) | names(VALIDATION)
    team.assert_nothing_asked_twice()
    assert team.optimize("--fresh")["cases"] == {"train": 19, "validation": 22}


def test_ctrl_c_in_a_reflection_loses_nothing_that_was_paid_for(team, provider):
    def answer(body):
        if is_reflection(body) and len(team.reflections()) == 2:
            os.kill(os.getpid(), signal.SIGINT)
        # A failure is not cached, and must not be tried again either.
        if "ticket-100" in named_in(body) and not is_reflection(body):
            return error(400, "context_length_exceeded")
        return tickets.answer(body)

    team.traffic()
    provider.answer = answer
    first = team.optimize("--paid", expect=130)
    assert (first["rounds_done"], first["improved"]) == (1, True)
    second = team.optimize("--paid", "--rounds", "3")
    assert second["after"]["score"] == pytest.approx(11 / 12)
    assert len(team.reflections()) == 3
    team.assert_nothing_asked_twice()


def test_a_case_that_is_barred_meanwhile_is_not_sent_again(team, provider):
    team.traffic()
    team.optimize("--paid", "--rounds", "1")
    team.record("validation", tickets.tickets([100], attributes=BARRED))
    provider.requests.clear()
    # A finished search draws anew, without it.
    assert team.optimize("--paid", "--rounds", "1")["cases"]["validation"] == 11

    def answer(body):
        if is_reflection(body):
            team.record("validation", tickets.tickets([101], attributes=BARRED))
        return tickets.answer(body)

    provider.answer = answer
    assert team.optimize("--paid", "--rounds", "2")["compared"] == 10
    assert named_in(provider.requests) & names(VALIDATION) == names(VALIDATION[2:])


def test_differing_prompts_are_kept_under_the_models_own_changes(team, provider):
    own = {"mode": "append", "text": "Be brief.", "patch": {"Acme": "Apex"}}
    team.sections["models"]["small"]["system_prompt"] = own
    team.traffic(prompt=lambda number: f"You work for Acme branch {number}.")
    found = team.optimize("--paid", "--rounds", "1")

    assert (found["mode"], found["better"]) == ("append", 4)
    assert found["prompt"].startswith("Be brief.\nA ")
    for body in provider.asked("small-1"):
        system, asked = (message["content"] for message in body["messages"])
        number = re.search(r"\d+", asked)[0]
        assert system.startswith(f"You work for Apex branch {number}.\n\nBe brief.")
    assert not re.search(r"branch 1\d\d", json.dumps(team.reflections()))
    team.assert_entry_is_cached(found)


def test_it_starts_from_the_models_own_prompt_and_frees_the_reflector_of_its_own(team, provider):
    models = team.sections["models"]
    models["small"]["system_prompt"] = "A refund goes to billing."
    models["big"] |= {"system_prompt": "Only name queues.", "params": {"max_tokens": 5}}
    team.traffic()
    found = team.optimize("--paid", "--rounds", "1")

    assert (found["before"]["score"], found["better"]) == (pytest.approx(1 / 3), 4)
    assert PROMPT not in json.dumps(provider.requests)
    assert "Only name queues" not in json.dumps(provider.requests)
    assert min(body["max_tokens"] for body in team.reflections()) >= 4096
    team.assert_entry_is_cached(found)


def test_a_judges_reasons_are_feedback_and_its_abstention_is_no_success(team, provider):
    def answer(body):
        last = body["messages"][-1]["content"]
        if is_reflection(body) or not (code := re.search(r"PASS-(\w+)", last)):
            return tickets.answer(body)
        shown = json.loads(last.rpartition("\n\nGive your reasons")[0])
        asked = shown["conversation"][-1]["text"]
        queue = tickets.QUEUES[asked.split()[-1]]
        verdict = "PASS" if shown["answer"]["text"] == queue else "FAIL"
        return "Unsure." if "ticket-100" in asked else f"It is for {queue}.\n{verdict}-{code[1]}"

    team.sections["tasks"] = {"support": {"judge": {"model": "big"}}}
    team.traffic(stated=False)
    provider.answer = answer
    found = team.optimize("--paid", "--rounds", "1")

    assert (found["before"]["score"], found["before"]["unknown"], found["improved"]) == (0, 1, True)
    assert (found["preview"], found["quality_metric"]) == (True, "judge")
    assert "Preview score" in team.say()
    purposes = {(each.account.model, each.account.purpose) for each in team.ledger()}
    assert purposes == {("small", "optimize"), ("big", "optimize"), ("big", "judge")}


def test_a_trajectory_is_replayed_with_the_new_prompt_in_every_turn(team, provider):
    tools = json.dumps([{"type": "function", "name": "look_up", "parameters": {"type": "object"}}])
    called = {"type": "tool_call", "id": "c1", "name": "look_up", "arguments": {}}
    result = {"type": "tool_call_response", "id": "c1", "response": "billing"}

    def runs(numbers):
        for number in numbers:
            asked = [said("system", PROMPT), said("user", f"ticket-{number}")]
            asked += [{"role": "assistant", "parts": [called]}, {"role": "tool", "parts": [result]}]
            yield span(chat(asked, "billing") | {"gen_ai.tool.definitions": tools})

    def answer(body):
        system, *_, last = (message["content"] for message in body["messages"])
        if is_reflection(body):
            return "<new_prompt>Look it up.</new_prompt>" if "calls look_up" in last else "?"
        if system == PROMPT or body["messages"][-1]["role"] == "tool":
            return "other" if system == PROMPT else last
        call = {"id": "x", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        return completion(None, tool_calls=[call], finish_reason="tool_calls")

    team.sections["tasks"] = {"support": {"replay": "trajectory"}}
    team.traffic(runs)
    provider.answer = answer
    found = team.optimize("--paid")
    assert (found["before"]["score"], found["after"]["score"]) == (0, 1)
    team.assert_entry_is_cached(found)


def test_no_improvement_is_said_and_writes_nothing(team, provider):
    team.traffic()
    provider.answer = lambda body: "<new_prompt>Try.</new_prompt>" if is_reflection(body) else "?"
    assert "No improvement: no rewrite did better" in team.say("--paid", "--rounds", "2")
    assert not (team.folder / "prompts").exists()
    assert len(team.reflections()) == 2


@pytest.mark.parametrize(
    ("reply", "message", "reflections"),
    [("I would add a rule.", "nothing usable 3 times", 3), (error(401), 'provider "fake"', 1)],
)
def test_a_broken_reflector_ends_the_search(team, provider, reply, message, reflections):
    team.traffic()
    provider.answer = lambda body: reply if is_reflection(body) else "?"
    with pytest.raises(SpangateError, match=message):
        team.say("--paid")
    assert len(team.reflections()) == reflections


def test_no_more_reflections_are_counted_than_rounds(team, provider, capsys):
    team.traffic()
    provider.answer = lambda body: "I would add a rule." if is_reflection(body) else "?"
    with pytest.raises(SpangateError, match="nothing usable"):
        team.say("--paid", "--rounds", "3")
    shown = capsys.readouterr().out
    assert "Rounds done: 3 of 3" in shown
    assert "3 of 3 reflections" in shown


def test_a_round_that_stops_after_its_reflection_is_counted_nowhere(team, provider, capsys):
    def answer(body):
        if is_reflection(body):
            return tickets.reflect(body) if team.reflections()[1:] else "I would add a rule."
        return error(401) if team.reflections()[1:] else "?"

    team.traffic()
    provider.answer = answer
    with pytest.raises(SpangateError, match='provider "fake"'):
        team.say("--paid", "--rounds", "3")
    shown = capsys.readouterr().out
    assert "Rounds done: 1 of 3" in shown
    assert "1 of 1 reflections" in shown


def test_cases_count_as_shown_before_any_is_sent(team, provider):
    async def listed():
        async with open_store(config) as store:
            return await store.read(cases.page, "support", None, "", 99)

    def answer(_):
        shown.extend(each.shown for each in asyncio.run(listed()))
        return error(401)

    team.traffic()
    config, shown, provider.answer = team.config(), [], answer
    with pytest.raises(SpangateError, match='provider "fake"'):
        team.say("--paid")
    assert set(shown) == {True}


def test_a_prompt_is_handed_over_with_its_hazards_named_and_no_file_replaced(team, provider):
    words = "one two three four five six seven eight nine ten"
    extra = f"\n\x1b[2J\x9b\u202eWrite to help@example.com, {words}."

    def wordy(numbers):
        for number in numbers:
            topic, queue = list(tickets.QUEUES.items())[number % 3]
            yield span(
                chat([said("system", PROMPT), said("user", f"{number} {words} {topic}")], queue)
            )

    team.traffic(wordy)
    provider.answer = lambda b: tickets.reflect(b, extra) if is_reflection(b) else tickets.route(b)
    shown = team.say("--paid", "--rounds", "1")
    (prompt,) = (team.folder / "prompts").glob("*.txt")
    assert not {*"\x1b\x9b\u202e"} & {*shown, *prompt.read_text()}
    for warning in "<EMAIL_", "reach production", "repeats passages", "by chance", "optimistic":
        assert warning in shown

    assert team.optimize("--paid", "--rounds", "1")["written"]["name"] == prompt.stem
    prompt.write_text("mended")
    assert team.optimize("--paid", "--rounds", "1")["written"]["name"] == f"{prompt.stem}-2"
    assert prompt.read_text() == "mended"


def test_erasing_any_case_that_a_reflection_saw_removes_it(team):
    async def check(store, config):
        key = await store.read(lambda connection: connection.execute(searches.select()).one()[0])
        ((fingerprint, cases),) = (await store.read(optimizations.get, key)).quoted.items()
        assert len(cases) == 8
        await store.commit(Lane.GATES, optimizations.erase_reflections, ["another"])
        assert await store.read(completions.find, [fingerprint])
        await store.commit(Lane.GATES, optimizations.erase_reflections, cases[-1:])
        assert not await store.read(completions.find, [fingerprint])

    team.traffic()
    team.optimize("--paid", "--rounds", "1")
    team.in_store(check)


def test_what_cannot_work_is_refused_before_any_call(team, provider, monkeypatch):
    def refused(message, *flags):
        with pytest.raises(SpangateError, match=message):
            team.say("--paid", *flags)

    essay = "so very many words " * 9
    team.record("train", (span(chat(f"q{n}", essay)) for n in TRAIN))
    team.record("validation", (span(chat(f"q{n}", essay)) for n in VALIDATION[:9]))
    refused("answers are prose")
    task = {"assertions": [{"type": "valid_json"}], "allowed_providers": ["fake"]}
    team.sections["tasks"] = {"support": task}
    refused("9 train and 9 validation cases")
    team.record("validation", [span(chat("one more", essay))])

    team.sections["providers"]["other"] = {"base_url": provider.url}
    dear = {"provider": "other", "model": "dear-1", "price": {"input": 99, "output": 99}}
    team.sections["models"]["dear"] = dear
    assert team.optimize()["reflector"] == "big"
    refused("allowed_providers", "--reflector", "dear")
    refused("cannot be called", "--reflector", "recorded")
    refused("one reflection", "--cap", "0.1")
    refused("--out", "--out", "spangate.yaml/below")
    del team.sections["budget"]
    refused("no budget")
    monkeypatch.setitem(sys.modules, "gepa", None)
    refused(r"\.\[optimize\]")
    assert provider.requests == []
