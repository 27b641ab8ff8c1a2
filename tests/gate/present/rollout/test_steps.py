"""What `rollout` gives, and that its code sends what the gate sent."""

import json
import shlex

import openai
import pytest
import yaml
from markdown_it import MarkdownIt
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY, HOUR
from spangate_core.config.where import Condition
from spangate_core.errors import SpangateError
from spangate_gate.present.rollout.steps import facts
from tests.support.mixes import asking
from tests.support.pages import MARKUP
from tests.support.telemetry import acknowledge, chat, said, span, traces

HOSTILE = f"{MARKUP} \"\"\" ''' \\ \n```\n# [x](http://x) @all: *y* \u202e\x1b[2J é {{% x %}}"
SYSTEM = "Answer at length."


def module_of(rollout, percent=None):
    module = {}
    exec(rollout.python, module)
    module["CANARY_PERCENT"] = module["CANARY_PERCENT"] if percent is None else percent
    return module


def echo(**request):
    return request


@pytest.mark.parametrize(
    "prompt",
    [
        None,
        {"text": HOSTILE, "literal": True},
        {"text": "Be brief.", "mode": "append"},
        {"patch": {"at length": HOSTILE}},
        {"patch": {"at length": "well"}, "text": "Be brief.", "mode": "append"},
    ],
)
async def test_the_code_sends_what_the_gate_sent(world, store, clock, provider, rollout, prompt):
    params = {"max_tokens": 64, "top_p": None, "min_p": 0.1}
    await world.start(
        models={"small": {"params": params, "system_prompt": prompt}},
        providers={"fake": {"stream": False, "max_tokens_field": "max_completion_tokens"}},
    )
    own = {"temperature": 0.3, "top_p": 0.9, "max_tokens": 500}
    recorded = {f"gen_ai.request.{name}": value for name, value in own.items()}
    asked = ([said("system", SYSTEM), said("user", f"question {n}")] for n in range(12))
    spans = (span(chat(each, "yes", model="big-1", expected="yes") | recorded) for each in asked)
    await acknowledge(store, traces(*spans), clock())
    await Pipeline(world.config, store, clock).catch_up(force=True)
    await world.tick()
    tested, found = provider.asked("small-1")[0], await rollout()
    messages = [{"role": "system", "content": SYSTEM}, tested["messages"][-1]]
    today = {"model": "big-1", "messages": messages, **own}

    with openai.OpenAI(base_url=provider.url, api_key="none") as client:
        send = client.chat.completions.create
        module_of(found, 100)["complete"](today, "c", send, send)
        module_of(found, 0)["complete"](today, "c", send, send)
    assert provider.requests[-2:] == [tested, today]
    assert found.litellm_rollback is None


async def test_a_conversation_keeps_its_arm_and_the_span_names_it(passed, monkeypatch):
    found = await passed()
    monkeypatch.setattr(trace, "get_tracer", TracerProvider().get_tracer)

    def send(model, **_):
        return model, trace.get_current_span().attributes["spangate.arm"]

    def served(percent):
        complete = module_of(found, percent)["complete"]
        return [complete({"model": "big-1"}, n, send, send) for n in range(1000)]

    few, more = served(None), served(50)
    assert set(few) == {("big-1", "g-current"), ("small-1", "g-candidate")}
    moved = [n for n, (model, _) in enumerate(few) if model == "small-1"]
    assert 30 < len(moved) < 70
    assert {more[n][0] for n in moved} == {"small-1"}
    assert "--a g-current --b g-candidate --share-b 0.05" in found.abtest


@pytest.mark.parametrize(
    "rule", [{"in": ["de", 2, True]}, {"not": ["en"]}, {"min": 2, "max": 3}, {"not": 3, "min": 1}]
)
async def test_only_the_calls_of_a_where_are_moved(passed, rule):
    found = await passed(gate={"where": {"lang": rule, "turns": {"max": 1}}}, tags={"lang": 2})
    complete, condition = module_of(found, 100)["complete"], Condition.model_validate(rule)
    turn = {"role": "user", "content": [{"type": "text", "text": "hello"}]}
    for value in "de", "en", 2, "2", 3, 2.5, 9, True, None:
        request = {"model": "big-1", "messages": [turn]}
        sent = complete(request, "c", echo, echo, {"lang": value})
        assert (sent["model"] == "small-1") == condition.holds(value), value
    long = {"model": "big-1", "messages": [turn, turn]}
    assert complete(long, "c", echo, echo, {"lang": 2}) == long
    assert "weight" not in found.litellm


async def test_a_use_with_a_new_template_and_a_single_look(world, store, clock, rollout):
    old, new = "Route the ticket for {team}.", "Pick a queue for {team}."
    await world.start(models={"small": {"system_prompt": {"old_text": old, "text": new}}})
    known = {"gen_ai.request.model": "big-1", "spangate.expected": "yes"}
    spans = [asking(old.format(team="sales"), f"Item {n}", "yes", **known) for n in range(30)]
    await acknowledge(store, traces(*spans), clock())
    await Pipeline(world.config, store, clock).catch_up(force=True)
    await world.look(task="support/route-ticket", reference="recorded")

    # As where the look was taken in CI, under a config that is not this one.
    await world.start()
    found = await rollout("support/route-ticket:small:recorded")
    module = module_of(found, 100)
    filled = [{"role": "system", "content": module["NEW_TEMPLATE"].format(team="sales")}]
    sent = module["complete"]({"model": "big-1", "messages": []}, "c", echo, echo, filled)
    assert sent == {"model": "small-1", "messages": filled}
    assert filled[0]["content"] == "Pick a queue for sales."
    assert shlex.split(found.abtest)[2] == "support/route-ticket"
    assert (found.tested.current.model, found.status.watched) == ("big-1", False)

    clock.advance(31 * DAY)
    with pytest.raises(SpangateError, match="no longer holds"):
        await rollout(found.gate)


async def test_names_and_prompts_stay_text(passed):
    task, model = f"-{MARKUP}", f"m: {MARKUP} #é"
    found = await passed(
        {"model": model, "system_prompt": {"text": HOSTILE, "literal": True}},
        gate={"task": task},
        tags={"spangate.task": task},
    )
    listed = yaml.safe_load(found.litellm)["model_list"]
    assert [each["litellm_params"]["model"] for each in listed] == [
        "openai/big-1",
        f"openai/{model}",
    ]
    module = module_of(found)
    assert (module["CANDIDATE"], module["PROMPT"]) == ({"model": model}, HOSTILE)
    assert all(line.isprintable() for line in (found.python + found.summary).splitlines())
    assert shlex.split(found.abtest)[-2:] == ["--", task]
    tokens = MarkdownIt("commonmark").enable("table").parse(found.summary)
    inline = {child.type for token in tokens for child in token.children or []}
    assert inline == {"text"}
    assert [token.type for token in tokens].count("fence") == 1
    assert tokens[-1].type == "fence"


async def test_the_rollback_is_to_what_production_serves(world, rollout):
    await world.start()
    await world.traffic(12, model="gpt-4o")
    await world.tick()
    listed = yaml.safe_load((await rollout()).litellm_rollback)["model_list"]
    assert listed == [{"model_name": "g", "litellm_params": {"model": "openai/gpt-4o"}}]


async def test_calls_that_the_test_left_out_are_named(world, rollout):
    await world.start()
    await world.traffic(12)
    await world.traffic(1, answer=None, expected=None)
    await world.tick()
    found = await rollout()
    assert dict(facts(found.status, found.tested))["not tested"].startswith(
        "of the recent calls, 1"
    )


async def test_only_a_pass_that_holds_is_rolled_out(world, rollout):
    await world.start()
    with pytest.raises(SpangateError, match='gate "g" is not met'):
        await rollout()
    with pytest.raises(SpangateError, match='there is no gate "gg"'):
        await rollout("gg")
    await world.traffic(12)
    await world.tick()
    assert json.dumps((await rollout()).tested.params) == "{}"

    world.wrong.add("small-1")
    while not (await world.status()).regression_alarm:
        await world.traffic(5)
        await world.next_run()
    with pytest.raises(SpangateError, match="is not met"):
        await rollout()


async def test_the_saving_realised_is_less_what_was_spent(passed, world, clock, rollout):
    before = await passed()
    assert before.net_savings_usd is None
    clock.advance(2 * HOUR)
    await world.traffic(20, model="small-1")
    after = await rollout()
    saved = 20 * (0.0014 - 0.00014)
    assert after.net_savings_usd == pytest.approx(saved - after.status.spend_usd)
    assert after.status.spend_usd > 0
    shown = dict(facts(after.status, after.tested))
    assert shown["moved"].startswith("100%")
    assert "$0.0252 off the bill, less" in shown["saved so far"]
    assert after.litellm_rollback == before.litellm_rollback
