"""A gateway's traces of our replays are not traffic, whatever headers it drops."""

import json

import pytest
from sqlalchemy import select

from spangate_collector.pipeline import Pipeline
from spangate_core.clock import DAY
from spangate_core.records.calls import Request
from spangate_core.redact import Redactor
from spangate_core.store import schema
from spangate_core.store.engine import tallies
from tests.gate.conftest import settings, world  # noqa: F401
from tests.gate.replay.conftest import replayer  # noqa: F401
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.pictures import LINK, image
from tests.support.provider import completion, error, question
from tests.support.telemetry import acknowledge, chat, said, span, traces

ASKED = "Where is my parcel? Ann asks."
LIMIT = {"gen_ai.request.max_tokens": 4096}
OUR_ID, OTHER_ID = ({"gen_ai.response.id": each} for each in ("ours", "another"))


def seen(asked=ASKED, answer="OK", model="small-1"):
    return chat(asked, answer, model=model)


def openinference(asked, answer):
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "small-1",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": asked,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
    }


def flattened(asked, answer):
    return {
        "gen_ai.system": "openai",
        "llm.request.type": "chat",
        "gen_ai.request.model": "small-1",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": asked,
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.content": answer,
    }


@pytest.fixture
def filed(settings, store, clock, provider):  # noqa: F811
    """Return a function that curates spans, and says how many of them became calls."""
    reply = completion("OK")
    reply.body["id"] = "ours"
    provider.answer = lambda _: reply

    async def file(*recorded, after=0, service="gateway"):
        spans = (span(each, at=clock() + after) for each in recorded)
        await acknowledge(store, traces(*spans, service=service), clock())
        return await Pipeline(settings(), store, clock).catch_up(force=True)

    return file


@pytest.mark.parametrize(
    ("recorded", "after"),
    [
        (seen() | LIMIT, 0),
        (seen() | OTHER_ID, -60),
        (seen(model="upstream/name"), 60),
        (seen([said("system", "The gateway's own."), said("user", ASKED)]), 0),
        (seen([said("user", "Where is my parcel?"), said("user", "Ann asks.")]), 0),
        (seen(ASKED.replace("Ann", "<NAME_0123456789ab>"), "OK!"), 0),
        (seen("Reworded by a guardrail.", "Also.") | OUR_ID, 60),
        (seen(None, None), 0),
        (seen() | {"gen_ai.input.messages": json.dumps([said("user", ASKED)])[:70]}, 0),
        (openinference(ASKED, "OK"), 0),
        (flattened(ASKED, "OK"), 0),
    ],
)
async def test_a_replay_is_known_however_it_is_recorded(replayer, filed, recorded, after):  # noqa: F811
    assert await filed(recorded, after=after - DAY) == 1  # Before any replay it is a call.
    await replayer()(ASKED)
    assert await filed(recorded, after=after, service="another-gateway") == 0


async def test_the_same_words_about_another_image_are_productions(replayer, filed):  # noqa: F811
    def about(link):
        return [{"role": "user", "content": [{"type": "text", "text": ASKED}, image(link)]}]

    await replayer()(Request(about(LINK)))
    assert await filed(seen(about(f"{LINK}?other")) | OTHER_ID) == 1
    assert await filed(seen(about(LINK)) | OTHER_ID) == 0


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
@pytest.mark.parametrize("stream", [True, False])
async def test_the_id_of_any_apis_response_is_enough(replayer, filed, api, stream):  # noqa: F811
    await replayer(providers={"fake": {"api": api, "stream": stream}})(ASKED)
    assert await filed(seen("Other words.", "Also.") | OUR_ID) == 0


async def test_what_redaction_changes_in_a_trace_does_not_hide_it(replayer, filed):  # noqa: F811
    ask, text = replayer(), "write to ann@example.com"
    await ask(Request([{"role": "user", "content": text}]))
    redacted = Redactor(b"k" * 32, ask.config).text(text)
    assert (redacted != text, await filed(seen(redacted) | OTHER_ID, after=60)) == (True, 0)


async def test_a_failed_replay_and_a_second_gateways_trace_are_ours_too(replayer, filed, provider):  # noqa: F811
    provider.answer = lambda _: error(500)
    await replayer()(ASKED)
    failed = seen(answer=None) | {"error.type": "500"}
    assert (await filed(failed), await filed(failed, service="upstream")) == (0, 0)


@ON_BOTH
@pytest.mark.parametrize(
    ("recorded", "after"),
    [(seen() | OTHER_ID, 0), (seen(), 2), (seen(answer="Soon."), 0), (seen(model="big-1"), 0)],
)
async def test_productions_identical_request_still_counts(replayer, filed, recorded, after):  # noqa: F811
    assert await filed(seen(), after=-DAY, service="support") == 1
    await replayer()(ASKED)
    assert await filed(recorded, after=after, service="support") == 1


@ON_BOTH
async def test_of_twins_at_one_moment_only_one_is_ours(replayer, filed, store):  # noqa: F811
    await filed(seen(), after=-DAY)
    await replayer()(ASKED)
    assert await filed(seen(), seen() | LIMIT, seen()) == 2
    assert len(await store.read(lambda db: db.execute(select(schema.cases)).all())) == 1


async def test_what_was_sent_is_kept_only_as_long_as_a_call(replayer, store, clock):  # noqa: F811
    await replayer()("a")
    clock.advance(31 * DAY)
    await replayer()("b")
    kept = await store.read(lambda db: db.scalars(select(schema.own_calls.c.sent_at)).all())
    assert kept == [clock()]


async def test_a_gate_behind_a_gateway_opens_no_sealed_prompt(world, provider, store, clock, filed):  # noqa: F811
    halves = {"curation": {"partitions": {"train": 50, "decision": 50}}}
    provider.answer = world.answer
    await world.start(**halves)
    await world.traffic(40)
    assert (await world.tick()).verdict == "meets_gate"
    before = await store.read(tallies.read_all)
    echoes = [seen(question(body), "yes", body["model"]) | LIMIT for body in provider.requests]
    assert (len(echoes) >= 16, await filed(*echoes, service="support")) == (True, 0)
    assert await store.read(tallies.read_all) == before
