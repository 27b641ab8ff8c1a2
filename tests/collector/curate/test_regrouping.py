"""Conversations that were stored before a detector existed go on where they were."""

import pytest

from spangate_collector.curate.regrouping import is_due, regroup
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.pipeline import Pipeline
from spangate_core.config import Config
from spangate_core.redact import Redactor
from spangate_core.store import Lane
from spangate_core.store.cases import calls
from tests.support.telemetry import acknowledge, chat, said, span, traces

KEY = b"k" * 32


@pytest.mark.parametrize("by_id", [True, False])
async def test_the_next_turn_joins_its_conversation(store, clock, by_id):
    def turn(n, later):
        asked, answer = [said("user", f"My name is Ada, ticket {n}.")], "Ada, it is open."
        if later:
            asked, answer = [*asked, said("assistant", answer), said("user", "Close it.")], "Done."
        named = {"gen_ai.conversation.id": f"41555501{n:02}"} if by_id else {}
        return span(chat(asked, answer) | named, at=clock())

    async def send(request):
        await acknowledge(store, request, clock())
        await Pipeline(Config(), store, clock).catch_up(force=True)

    await send(traces(*(turn(n, later=False) for n in range(12))))
    before = [each.filed.partition for each in await store.read(calls.page, None, 0, 99)]
    await store.commit(Lane.CURATION, regroup, Config(), KEY, clock())
    assert not await store.read(is_due)
    clock.advance(60)
    OtlpRedactor(Redactor(KEY, Config())).redact(
        later := traces(*(turn(n, True) for n in range(12)))
    )
    await send(later)

    filed = [each.filed for each in await store.read(calls.page, None, 0, 99)]
    places = [(each.conversation, each.partition) for each in filed]
    assert [partition for _, partition in places[:12]] == before
    assert sorted(places[12:]) == sorted(places[:12])
    assert len(set(places)) == 12
    assert not any(conversation.startswith("415") for conversation, _ in places)
