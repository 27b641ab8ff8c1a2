"""What images and documents reserve, and who is sent their bytes."""

import pytest

from spangate_core.config.tasks import Judge
from spangate_core.prices.catalogue import facts_of_model
from spangate_core.records.calls import Request
from spangate_gate.grade.judge.prompt import Exhibit, request_for
from spangate_gate.holds import Held
from spangate_gate.replay.replayer import Failed
from tests.support.pictures import LINK, image

KEPT = image("data:image/png;base64,<MEDIA_0a1b2c3d4e5f>")
PAPER = {"type": "file", "file": {"file_data": "data:application/pdf;base64,<MEDIA_0a1b2c3d4e50>"}}


def asking(*parts):
    return Request([{"role": "user", "content": [{"type": "text", "text": "q"}, *parts]}])


@pytest.mark.parametrize(
    ("parts", "tokens"), [([], 0), ([image(LINK), KEPT], 100_000), ([KEPT, PAPER], 2**21)]
)
async def test_media_reserves_more_than_its_few_bytes(replayer, parts, tokens):
    plan = replayer().replayer.planner.plan("small", asking(*parts))
    assert 1024 < plan.most_input - tokens < 1500


async def test_a_document_reserves_the_context_window_where_that_is_known(replayer):
    ask = replayer(models={"small": {"model": "gpt-4o"}})
    assert facts_of_model(ask.config, "small").context == 128_000
    assert ask.replayer.planner.plan("small", asking(PAPER, PAPER)).media_tokens == 128_000


async def test_a_link_is_not_sent_under_a_cap_that_its_image_could_cross(replayer, provider):
    ask = replayer(budget={"daily_usd": 0.04})
    await ask("q")
    sent = len(provider.requests)
    with pytest.raises(Held):
        await ask(asking(image(LINK)))
    assert len(provider.requests) == sent


async def test_a_request_is_never_sent_without_its_bytes(replayer, provider):
    assert await replayer()(asking(KEPT)) == Failed("media_removed", certain=True)
    assert "MEDIA" not in str(provider.requests)


def test_a_judge_is_shown_what_the_model_was():
    exhibit = Exhibit.of(asking(KEPT, image(LINK)), [], {"content": "A pier."}, None)
    *shown, question = request_for(exhibit, Judge(model="wise")).messages[-1]["content"]
    assert (shown, "A pier." in question["text"]) == ([KEPT, image(LINK)], True)
