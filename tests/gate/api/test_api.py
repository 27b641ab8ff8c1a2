"""The API through a real channel, in front of a daemon on the manual clock."""

import asyncio
import contextlib
import os

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from sqlalchemy import select

from spangate_core.clock import DAY
from spangate_core.config.settings import Settings
from spangate_core.net import local_users
from spangate_core.store import schema
from spangate_core.store.cases import calls, cases
from spangate_gate.api import gate_pb2 as pb
from spangate_gate.api.client import fetch_status
from spangate_gate.api.server import SERVICE, serve_api
from spangate_gate.api.service import GateService
from spangate_gate.present.store_status import status_of
from tests.support.reviewing import owe_reviews

TOKENS = {role: f"{role}-token-for-tests" for role in ("ingest", "read", "label", "admin")}
HUMAN = {"source": pb.LABEL_SOURCE_HUMAN, "author": "a reviewer"}


class Client:
    def __init__(self, channel, address):
        self.channel, self.url = channel, f"http://{address}"

    async def __call__(self, name, role="admin", **fields):
        """Return the response, or the status code of the refusal."""
        method = SERVICE.methods_by_name[name]
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        metadata = [("authorization", f"Bearer {TOKENS[role]}")] if role else []
        try:
            call = self.channel.unary_unary(f"/{SERVICE.full_name}/{name}")
            body = await call(request, metadata=metadata)
        except grpc.aio.AioRpcError as error:
            return error.code()
        return GetMessageClass(method.output_type).FromString(body)


@pytest.fixture
def environment():
    return {f"SPANGATE_{role.upper()}_TOKEN": token for role, token in TOKENS.items()}


@pytest.fixture
async def api(world, store, clock, environment):
    await world.start(listen={"api": "127.0.0.1:0"})

    def settings():
        return Settings(world.config, environment)

    async def ready():
        pass

    service = GateService(settings, b"k" * 32, store, clock, asyncio.Event())
    async with contextlib.AsyncExitStack() as stack:
        address = await stack.enter_async_context(serve_api(service, settings, ready))
        yield Client(
            await stack.enter_async_context(grpc.aio.insecure_channel(str(address))), address
        )


@pytest.fixture
def trace_ids(store):
    async def read():
        return [each.filed.call.trace_id for each in await store.read(calls.page, None, 0, 1000)]

    return read


async def test_each_role_may_call_only_its_methods(api):
    allowed = {}
    for role in (None, *TOKENS):
        answers = {method.name: await api(method.name, role) for method in SERVICE.methods}
        refusal = StatusCode.PERMISSION_DENIED if role else StatusCode.UNAUTHENTICATED
        allowed[role] = [name for name, answer in answers.items() if answer is not refusal]
    assert allowed == {
        None: [],
        "ingest": [],
        "read": ["GetStatus", "ListVerdicts"],
        "label": ["RecordLabels", "RecordOutcomes", "NextReview", "RecordReview", "UndoReview"],
        "admin": [method.name for method in SERVICE.methods],
    }


async def test_without_tokens_another_local_user_cannot_review(api, environment, monkeypatch):
    async def refused():
        names = [method.name for method in SERVICE.methods]
        return [name for name in names if await api(name, None) is StatusCode.PERMISSION_DENIED]

    environment.clear()
    assert await refused() == []
    monkeypatch.setattr(local_users, "owners", lambda: {os.geteuid() + 1})
    assert await refused() == ["NextReview", "RecordReview", "UndoReview"]


async def test_health_and_reflection_need_no_token(api):
    check = health_pb2.HealthCheckRequest(service="spangate.v1.GateService")
    health = await health_pb2_grpc.HealthStub(api.channel).Check(check)
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    asked = [reflection_pb2.ServerReflectionRequest(file_containing_symbol=check.service)]
    reflect = reflection_pb2_grpc.ServerReflectionStub(api.channel).ServerReflectionInfo
    (answer,) = [each async for each in reflect(iter(asked))]
    assert pb.DESCRIPTOR.serialized_pb in answer.file_descriptor_response.file_descriptor_proto


async def test_status_is_the_same_as_from_the_store(api, world, store, clock):
    clock.advance(0.123456)
    for calls_sent in (0, 3, 30):
        await world.traffic(calls_sent)
        await world.traffic(1, answer=None, expected=None)
        await world.next_run()
        remote = await fetch_status(api.url, {"SPANGATE_TOKEN": TOKENS["read"]})
        assert remote == await store.read(status_of, world.config, clock())
    assert (remote.gates["g"].verdict, remote.not_replayable) == (
        "meets_gate",
        {"support": {"no_answer": 3}},
    )


async def test_a_gate_runs_when_asked_and_not_again(api, world):
    await world.tick()
    await world.traffic(20)
    assert (await world.tick(after=1)).pairs == 0
    assert await api("RunGate", gate="h") is StatusCode.NOT_FOUND
    assert (await api("RunGate", gate="g")).gate.pairs == 0
    ran = await world.tick(after=1)
    assert (ran.pairs, (await world.tick(after=1)).last_run_at) == (8, ran.last_run_at)

    waiting = asyncio.create_task(api("RunGate", gate="g", wait=True))
    while not waiting.done():
        await world.tick(after=0.01)
    assert waiting.result().gate.last_run_at.seconds > ran.last_run_at


async def test_history_is_paged_newest_first(api, world):
    world.wrong = {"small-1"}
    await world.traffic(30)
    await world.tick()
    world.wrong = set()
    await world.tick(after=31 * DAY)
    await world.traffic(30)
    await world.next_run()
    first = await api("ListVerdicts", gate="g", page_size=1)
    second = await api("ListVerdicts", gate="g", page_token=first.next_page_token)
    assert [
        (c.previous, c.verdict, c.difference.mean) for c in (*first.changes, *second.changes)
    ] == [
        (pb.VERDICT_FAILS, pb.VERDICT_MEETS_GATE, 0),
        (pb.VERDICT_INSUFFICIENT_DATA, pb.VERDICT_FAILS, -1),
    ]
    assert second.next_page_token == ""
    assert await api("ListVerdicts", gate="g", page_token="x") is StatusCode.INVALID_ARGUMENT


async def test_a_correction_becomes_the_expected_answer(api, world, trace_ids, stored_text):
    await world.traffic(10, answer="no", expected=None)
    ids = await trace_ids()
    await api("RecordLabels", labels=[HUMAN | {"trace_id": i, "correction": "yes"} for i in ids])
    weaker = {"source": pb.LABEL_SOURCE_MODEL, "author": "m", "correction": "ask ada@example.com"}
    answer = await api("RecordLabels", labels=[weaker | {"trace_id": i.upper()} for i in ids])
    assert (answer.recorded, list(answer.rejections)) == (10, [])
    status = await world.tick()
    assert (status.verdict, status.quality_metric, status.reference_score) == (
        "meets_gate",
        "value",
        1,
    )
    assert "ask <EMAIL_" in await stored_text()
    assert "ada@" not in await stored_text()


async def test_a_wrong_answer_without_a_correction_is_no_key(api, world, trace_ids):
    observed, stated = await world.traffic(3, expected=None), await world.traffic(2)
    wrong = [HUMAN | {"trace_id": i, "correct": False} for i in await trace_ids()]
    await api("RecordLabels", labels=wrong)
    await world.start(gate={"decided_by": "assertions", "min_coverage": 0})
    await world.tick()
    assert set(world.asked()) == stated
    await api("RecordLabels", labels=[label | {"correct": True} for label in wrong])
    await world.next_run()
    assert set(world.asked()) == stated | observed


async def test_a_bad_item_is_rejected_with_its_cause_and_costs_no_other(api, world, trace_ids):
    await world.traffic(1)
    good = HUMAN | {"trace_id": (await trace_ids())[0], "correct": True}
    faults = {
        "no such call": {"span_id": "0" * 16},
        "32 hex digits": {"trace_id": "abc"},
        "source is required": {"source": None},
        "author must be": {"author": "\0"},
        "give correct": {"correct": None},
        "one or the other": {"correction": "yes"},
    }
    answer = await api("RecordLabels", labels=[*(good | fault for fault in faults.values()), good])
    assert answer.recorded == 1
    for index, (cause, rejection) in enumerate(zip(faults, answer.rejections, strict=True)):
        assert (cause in rejection.cause, rejection.index) == (True, index)
        assert rejection.retryable == (index == 0) == ("give up" in rejection.cause)
    assert await api("RecordLabels", labels=[good] * 1001) is StatusCode.INVALID_ARGUMENT


async def test_an_outcome_confirms_a_call_that_comes_after_it(api, world, store, clock):
    await api("RecordOutcomes", outcomes=[{"conversation": "c-1", "value": "success"}])
    clock.advance(-60)  # The call was made before its outcome, and is only curated later.
    await world.traffic(1, conversation="c-1", expected=None)
    (standing,) = await store.read(cases.standings, await store.read(cases.page, None, None, "", 9))
    assert standing.entry.provenance == "deterministic_outcome"


async def test_outcomes_are_redacted_and_the_last_stands(api, store):
    answer = await api(
        "RecordOutcomes",
        outcomes=[
            {"trace_id": "AB" * 16, "value": "failure"},
            {"trace_id": "ab" * 16, "value": "success"},
            {"conversation": "ada@example.com", "value": "failure"},
            {"value": "success"},
        ],
    )
    assert (answer.recorded, [each.index for each in answer.rejections]) == (3, [3])
    query = select(schema.outcomes.c["subject", "value"]).order_by(schema.outcomes.c.kind)
    stored = await store.read(lambda connection: connection.execute(query).all())
    assert [(subject[:7], value) for subject, value in stored] == [
        ("<EMAIL_", "failure"),
        ("abababa", "success"),
    ]


async def test_a_scripted_reviewer_decides_a_gate(api, world, provider):
    await owe_reviews(world, provider, 10)
    ann = {"role": "label", "task": "support", "author": "ann"}
    first = await api("NextReview", **ann)
    assert (first.outlook.reviews_owed, "question" in first.pair.request) == (10, True)
    assert (await api("NextReview", **ann | {"author": "bo"})).pair.item != first.pair.item
    given = ann | {"item": first.pair.item, "label": "a", "source": "human"}
    for wrong in (
        {"source": "model"},
        {"author": "small"},
        {"author": ""},
        {"label": "c"},
        {"item": "\0"},
    ):
        assert await api("RecordReview", **given | wrong) is StatusCode.INVALID_ARGUMENT
    assert await api("RecordReview", **given | {"task": "none"}) is StatusCode.NOT_FOUND
    assert (await api("RecordReview", **given)).outlook.reviews_owed == 9
    assert not (await api("RecordReview", **given | {"author": "bo"})).stored
    assert (await api("UndoReview", item=first.pair.item, **ann)).outlook.reviews_owed == 10

    while (shown := await api("NextReview", **ann)).HasField("pair"):
        better = "a" if "brisk" in shown.pair.a else "b"
        await api("RecordReview", **given | {"item": shown.pair.item, "label": better})
    assert shown.outlook.gates[0].verdict == pb.VERDICT_MEETS_GATE
