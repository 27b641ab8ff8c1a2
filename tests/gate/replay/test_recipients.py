"""A provider that did not serve a task is announced, and can be kept from its names."""

import json

import pytest

from spangate_core.records.calls import Request
from spangate_core.store.spend.ledger import Account
from spangate_gate.replay.stand_ins import StandIns
from tests.support.provider import question

HIDE = {"ner": {"at": "replay"}}


@pytest.fixture
def elsewhere(provider):
    """Production's model is on "fake", and the candidate on another provider."""
    other = {"base_url": provider.url.replace("127.0.0.1", "localhost")}
    return {"providers": {"other": other}, "models": {"small": {"provider": "other"}}}


def notices(caplog):
    return [message for message in caplog.messages if "did not serve" in message]


async def test_a_gate_says_once_that_text_goes_to_a_new_provider(world, elsewhere, caplog):
    await world.start(**elsewhere)
    await world.traffic(4)
    await world.tick()
    await world.start(**elsewhere)
    await world.traffic(4)
    await world.next_run()
    assert len(world.asked()) == 8
    (notice,) = notices(caplog)
    assert notice.startswith(
        'Replaying task "support" sends its text to provider "other" (localhost:'
    )


@pytest.mark.parametrize(
    ("recorded", "base_url", "is_new"),
    [
        ({}, "https://api.openai.com/v1", False),
        ({}, "https://api.anthropic.com/v1", True),
        ({}, "https://reseller.example/v1", True),
        ({}, "http://gateway.internal/v1", False),
        ({"server.address": "reseller.example"}, "https://reseller.example/v1", False),
        ({"server.address": "reseller.example"}, "https://api.openai.com/v1", True),
        ({"server.address": "localhost", "server.port": 1}, "http://localhost:2/v1", True),
    ],
)
async def test_who_served_a_task(world, replayer, caplog, recorded, base_url, is_new):
    await world.traffic(2, tags=recorded)
    made = replayer(providers={"fake": {"base_url": base_url}}).replayer
    await made.recipients.announce("support", ["small", "big"])
    assert len(notices(caplog)) == is_new


async def test_without_the_name_model_nothing_is_sent_there(world, elsewhere, tmp_path):
    await world.start(redaction={"ner": {"at": "replay", "model": str(tmp_path)}}, **elsewhere)
    await world.traffic(2)
    assert "nothing is sent without the name model" in (await world.tick()).hold
    assert world.asked() == []


def test_names_are_swapped_in_text_and_data_but_not_in_structure():
    def request(name):
        arguments = json.dumps({"to": f"Hi,\n{name}", "id": "Zoë_1"}, ensure_ascii=name == "Zoë")
        called = {"id": "Zoë", "function": {"name": "Zoë", "arguments": arguments}}
        parts = [{"type": "text", "text": f"{name}'s, not Zoëlla"}]
        tool = {"function": {"parameters": {"properties": {"to": {"enum": [name]}}}}}
        return Request([{"content": parts}, {"tool_calls": [called]}], [tool])

    swap = StandIns({"Zoë": "Avery"})
    sent, wanted = swap.request(request("Zoë")), request("Avery")
    assert (sent.messages[0], sent.tools) == (wanted.messages[0], wanted.tools)
    (called,) = sent.messages[1]["tool_calls"]
    assert (called["id"], called["function"]["name"]) == ("Zoë", "Zoë")
    assert json.loads(called["function"]["arguments"]) == {"to": "Hi,\nAvery", "id": "Zoë_1"}
    assert swap.answer({"content": '{"who": "Avery"}'}) == {"content": '{"who": "Zoë"}'}


@pytest.mark.real
async def test_only_the_new_provider_is_kept_from_names(world, replayer, provider, elsewhere):
    provider.answer = question
    await world.traffic(1)
    made = replayer(redaction=HIDE, **elsewhere).replayer
    text = "Sarah Miller wants a refund in Leeds. Tell Avery and sarah."
    request = Request([{"role": "user", "content": text}])
    for model in ("small", "big", "small"):
        answer = await made.ask(Account("g", model, "replay", task="support"), request)
        assert answer.message["content"] == text
    assert world.asked("big-1") == [text]
    assert world.asked() == ["Quinlan Rowan wants a refund in Leeds. Tell Ellery and quinlan."]
    assert await made.cached(made.planner.plan("small", request)) == answer


async def test_an_answer_is_redacted_as_far_as_its_stored_case_was(replayer, provider):
    provider.answer = lambda _body: "Dear Ada, meet Mr. Babbage."
    answer = await replayer()('{"note": "Call\\nAda"}')
    assert answer.message["content"].startswith("Dear Ada, meet Mr. <NAME_")
