"""Agents, by call and by trajectory. The models are scripts, and no tool exists."""

import json
from collections import defaultdict

import pytest

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.pipeline import Pipeline
from tests.collector.dialects.test_captures import CAPTURES, requests_of
from tests.support.provider import completion
from tests.support.request_rules import check
from tests.support.telemetry import acknowledge, chat, said, span, traces

TOOLS = [
    {"type": "function", "name": name, "parameters": {"type": "object"}}
    for name in ("find", "poll", "clock", "submit")
]
FIND, POLL, SUBMIT = ("find", {"id": 7, "why": "asked"}), ("poll", {}), ("submit", {"n": 1})
#: Each turn's calls with their results, and then the answer.
RUN = [[(FIND, "order 7"), (POLL, "pending")], [(POLL, "shipped")], "yes"]
SAME = [[FIND, POLL], [POLL], "yes"]
TRAJECTORY, BY_ID = {"replay": "trajectory"}, {"find": {"match": ["id"]}}


@pytest.fixture
def record(configure, store, clock):
    """Curate every call of some runs of an agent, each run a conversation."""

    def calls_of(run, name, model):
        history = [said("user", f"question of {name}")]
        for number, turn in enumerate(run):
            answer, results = said("assistant", turn), []
            if isinstance(turn, list):
                answer["parts"] = []
                for index, ((tool, arguments), result) in enumerate(turn):
                    own = {"id": f"call_{number}_{index}"}
                    call = {"type": "tool_call", "name": tool, "arguments": arguments}
                    answer["parts"].append(own | call)
                    part = own | {"type": "tool_call_response", "response": result}
                    results.append({"role": "tool", "parts": [part]})
            extra = {"gen_ai.tool.definitions": json.dumps(TOOLS), "gen_ai.conversation.id": name}
            yield span(chat(history, [answer], model=model) | extra, at=clock())
            history = [*history, answer, *results]

    async def record(run=RUN, names=("run-a",), partition="train", model="big-1", requests=None):
        spans = [each for name in names for each in calls_of(run, name, model)]
        for request in requests or [traces(*spans)]:
            await acknowledge(store, request, clock())
        config = configure(curation={"partitions": {partition: 100}})
        await Pipeline(config, store, clock).catch_up(force=True)

    return record


def results_in(body):
    """The tool results of a request to any API."""
    found = []
    for each in body.get("messages") or body["input"]:
        if each.get("role") == "tool" or "output" in each:
            found.append(each.get("content", each.get("output")))
        elif isinstance(each.get("content"), list):
            found += [p.get("content", "") for p in each["content"] if p["type"] == "tool_result"]
    return found


@pytest.fixture
def scripts(provider):
    """By model id, the turns that it takes. A turn is told by the results that it is shown."""
    scripts = defaultdict(lambda: SAME)

    def answer(body):
        shown = len(results_in(body))
        for turn in scripts[body["model"]]:
            if shown <= 0:
                break
            shown -= len(turn)
        if isinstance(turn, str):
            return turn
        # The same ids in every turn, as some servers give.
        functions = [{"name": name, "arguments": json.dumps(given)} for name, given in turn]
        calls = [
            {"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)
        ]
        return completion(None, tool_calls=calls, finish_reason="tool_calls")

    provider.answer = answer
    return scripts


@pytest.fixture
def tried(experiment):
    async def tried(rules=TRAJECTORY, models=("small",), task="support", **changes):
        made = await experiment(*models, task=task, tasks={task: rules}, **changes)
        await made.run()
        return await made.results()

    return tried


@pytest.mark.parametrize(("rules", "score"), [({}, 2 / 3), (BY_ID, 1)])
async def test_by_default_each_call_is_a_case(record, scripts, tried, provider, rules, score):
    await record()
    scripts["small-1"] = [[POLL, ("find", {"id": 7, "why": "other"})], [POLL], "yes"]
    results = await tried({"tool_rules": rules})
    assert (results.compared, len(provider.requests)) == (3, 3)
    assert results.models["small"].score.mean == pytest.approx(score)


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
async def test_parallel_and_repeated_calls_get_their_recorded_results(
    record, scripts, tried, provider, api
):
    await record()
    scripts["small-1"] = [[POLL, ("find", {"why": "asked", "id": 7, "more": None})], [POLL], "yes"]
    results = await tried(providers={"fake": {"api": api}})
    card = results.models["small"]
    assert (results.compared, card.score.mean, card.cost_per_case_usd) == (1, 1, 0.00042)
    shown = [[], ["pending", "order 7"], ["pending", "order 7", "shipped"]]
    assert list(map(results_in, provider.requests)) == shown
    for body in provider.requests:
        check(api, body)


@pytest.mark.parametrize(
    ("script", "rules", "score", "failure", "last_result"),
    [
        ([[("find", {"id": 7})], "yes"], {}, 0, "left the recording", None),
        ([[FIND, ("clock", {})], "yes"], {}, 0, "left the recording", None),
        ([[("find", {"id": 7}), POLL], [POLL], "yes"], BY_ID, 1, None, "shipped"),
        ([[("find", {"id": 8})], "yes"], BY_ID, 0, "left the recording", None),
        ([*SAME[:2], [("clock", {})], "yes"], {"clock": {"result": {"h": 9}}}, 1, None, '{"h":9}'),
        (SAME, {"poll": {"result": "the recording comes first"}}, 1, None, "shipped"),
        ([[POLL]], {}, 0, "out of turns", "shipped"),
        (["yes"], {}, 0, None, None),
        ([*SAME[:2], "no"], {}, 0, None, "shipped"),
    ],
)
async def test_how_a_trajectory_ends(
    record, scripts, tried, provider, script, rules, score, failure, last_result
):
    await record()
    scripts["small-1"] = script
    card = (await tried(TRAJECTORY | {"tool_rules": rules, "max_turns": 4})).models["small"]
    assert (card.score.mean, next(iter(card.failures), None)) == (score, failure)
    assert [None, *results_in(provider.requests[-1])][-1] == last_result
    assert failure != "out of turns" or len(provider.requests) == 4


async def test_a_final_tool_is_the_answer_and_an_empty_result_is_a_result(record, scripts, tried):
    await record([[(FIND, "")], [(SUBMIT, "")]])
    scripts.update({"small-1": [[FIND], [("submit", {"n": 2})]], "big-1": [[FIND], [SUBMIT]]})
    rules = TRAJECTORY | {"tool_rules": {"submit": {"final": True}}}
    results = await tried(rules, ["small", "big"])
    assert [(c.score.mean, c.failures) for c in results.models.values()] == [(0, {}), (1, {})]


@pytest.mark.parametrize(
    ("small", "big", "scores", "both_failed"),
    [
        (SAME, SAME, (1, 1), 0),
        ([[("clock", {})]], SAME, (0, 1), 0),
        (SAME, [[("clock", {})]], (1, 0), 0),
        ([[("clock", {})]], [[POLL]], (0, 0), 1),
    ],
)
async def test_in_a_gate_straying_scores_0_for_either_model(
    world, record, scripts, small, big, scores, both_failed
):
    await record(names="abc", partition="decision")
    scripts.update({"small-1": small, "big-1": big})
    await world.start(tasks={"support": TRAJECTORY | {"max_turns": 3}})
    status = await world.tick()
    assert (status.pairs, status.candidate_score, status.reference_score) == (3, *scores)
    assert status.both_failed_ratio == both_failed


async def test_after_the_switch_the_candidates_own_runs_are_not_drawn(world, record, provider):
    await record(partition="decision", model="small-1")
    await world.start(tasks={"support": TRAJECTORY})
    assert "their recordings are no reference" in (await world.tick()).hold
    assert not provider.requests


async def test_forgetting_a_run_reaches_the_answer_of_every_turn(
    record, scripts, tried, store, clock, provider
):
    await record(names=["run-a", "run-b"])
    # Its second request is none that was recorded.
    scripts["small-1"] = [[POLL], [FIND, POLL], "yes"]
    await tried()
    erased = await Erasure(Forgettable(["run-a"], is_conversation=True), store, clock).run()
    assert erased["cached_answers"] == 3
    assert ((await tried()).compared, len(provider.requests)) == (1, 6)


@pytest.mark.parametrize(
    ("capture", "api"), [("openinference-anthropic", "responses"), ("vercel-ai-6", "anthropic")]
)
async def test_a_captured_run_replays_on_another_api(
    record, scripts, tried, provider, store, clock, capture, api
):
    requests = list(requests_of(f"{capture}/tools"))
    for request in requests:
        task = request.resource_spans[0].resource.attributes.add(key="spangate.task")
        task.value.string_value = "ferry"
    await record(requests=requests)
    calls = [
        ("get_sea_state", {"unit": "metres", "crossing": "Gannet Sound"}),
        ("get_departures", {"port": "Skarnø", "limit": 2}),
    ]
    scripts["small-1"] = [calls, "At 09:40 and 13:15."]
    checks = {"assertions": [{"type": "matches_recorded_calls"}]}
    results = await tried(TRAJECTORY | checks, task="ferry", providers={"fake": {"api": api}})
    assert (results.compared, results.models["small"].score.mean) == (1, 1)
    sea, boats = results_in(provider.requests[1])
    assert sea in (CAPTURES / capture / "tools/truth.json").read_text("utf-8")
    assert ("swell" in sea, json.loads(boats)["vessel"]) == (True, "MV Petrel")
    # Anthropic's SDK no longer lists it, and its older models take it.
    check(api, provider.requests[1], extensions=["temperature"])
