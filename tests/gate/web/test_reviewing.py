"""Reviews through the pages and /api/v1. Every reviewer here is scripted."""

import asyncio
import re

import jsonschema
import pytest

from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_core.clock import HOUR
from spangate_core.store import open_store
from spangate_core.store.engine import audit
from spangate_core.store.gates import reviews
from spangate_gate.gates import reviewing
from spangate_gate.gates.verify import verify
from tests.gate.web.test_every_route import closed, require_inert
from tests.support.databases import ON_BOTH
from tests.support.judging import prose
from tests.support.pages import WITH_TOKENS, Pages, bearer, field, words
from tests.support.provider import question
from tests.support.reviewing import NAMES, STYLES, owe_reviews
from tests.support.telemetry import chat, span

TASK = {"task": "support"}


@pytest.fixture
def owe(pages, world, provider):
    async def run(*given, **changes):
        await owe_reviews(world, provider, *given, **changes)
        pages.reload(world.config)
        return await pages.post("/review/name", by="ann", **TASK)

    return run


def side_of(style, page):
    return "a" if style in page.text.partition('id="answer-a"')[2].partition("answer-b")[0] else "b"


async def choose(pages, page, label):
    return await pages.post("/review", item=field(page, "item"), label=label, **TASK)


async def test_a_sitting_is_blind_logged_once_and_ends_in_the_verdict(pages, owe, store, clock):
    page = await owe(gate={"margin": 0.1})
    for path in "/", "/gate", "/review":
        assert 'href="/review?task=support"' in (await pages.get(path, name="g")).text
    assert "/review?task=support" in words(await pages.get("/gate/report", name="g"))
    pages.reload(environment=WITH_TOKENS)
    assert "question" not in (await pages.get(str(page.url), headers=bearer("read"))).text
    pages.client.headers.update(bearer("label"))
    assert (await pages.get("/")).url.path == "/review"

    left = []
    while "Answer A" in page.text:
        require_inert(page.text)
        assert not re.search(rf"\b({'|'.join(NAMES)})\b", page.text)
        left.append(int(re.search(r"About (\d+) reviews? to go", page.text)[1]))
        last, page = page, await choose(pages, page, side_of("calm" if left[1:] else "brisk", page))
        clock.advance(1)
    # Whichever model was chosen, the forecast went down by one.
    assert left[:10] == [max(left[0] - n, 1) for n in range(len(left[:10]))]
    assert "g Fails" in words(page)
    assert "Undo" not in words(page)
    refused = await pages.post("/review/undo", 409, item=field(last, "item"), **TASK)
    assert "A verdict now rests on this review" in words(refused)
    logged = [e for e in await store.read(audit.latest, None) if e.action == "review"]
    assert [(each.actor, each.subject) for each in logged] == [("ann", "support")]

    pages.client.headers.update(bearer("admin"))
    lost = await pages.post("/gate/lost-pairs", name="g", reason="to see", by="bo")
    assert "Lost in a blind review by ann" in words(lost)
    assert re.search(r"small candidate not preferred To .*?brisk.*?big reference", words(lost))
    assert "unknown" not in words(lost)


@ON_BOTH
async def test_people_on_two_replicas_never_get_the_same_pair(pages, owe, world, clock):
    held = field(await owe(6), "item")

    async def post(replica, path, by, **more):
        response = await replica.client.post(f"/api/v1/review{path}", json=TASK | {"by": by} | more)
        assert response.status_code == 200, response.text
        described = closed(await pages.json("/openapi.json"))
        content = described["paths"][f"/api/v1/review{path}"]["post"]["responses"]["200"]["content"]
        schema = content["application/json"]["schema"] | {"components": described["components"]}
        jsonschema.validate(response.json(), schema)
        return response.json()

    async with open_store(world.config) as own, Pages(world.config, own, clock).serving() as other:
        people = zip([pages, other] * 3, "bcdefg", strict=True)
        shown = await asyncio.gather(*(post(replica, "/next", by) for replica, by in people))
        items = [each["pair"]["item"] for each in shown if each["pair"]]
        assert (len(items), len({held, *items})) == (5, 6)
        assert (await post(other, "/next", "ANN"))["pair"]["item"] == held

        clock.advance(301)
        assert (await post(other, "/next", "h"))["pair"]["item"] == held
        given = {"item": held, "label": "tie", "source": "human"}
        by_model = TASK | given | {"by": "h", "source": "model"}
        assert (await other.client.post("/api/v1/review", json=by_model)).status_code == 400
        assert (await post(other, "", "h", **given))["stored"]
        assert (await post(other, "/undo", "b", item=held))["reviews_owed"] == 5
    late = await pages.post("/review", item=held, label="a", **TASK)
    assert "Someone else had just answered" in words(late)
    assert (await pages.json("/reviews"))["items"][0]["reviews_owed"] == 5


async def test_the_page_waits_while_more_is_replayed(pages, owe, world):
    page = await owe(2)
    await world.traffic(2, "This is what production said, in a good many words.", expected=None)
    for _ in range(2):
        page = await choose(pages, page, "tie")
    assert "More answers are being replayed" in words(page)
    assert 'http-equiv="refresh" content="2;' in page.text
    await world.tick()
    assert "2 ready now" in words(await pages.get(str(page.url)))


async def test_a_repeated_request_shows_its_share_and_is_reviewed_once(pages, owe, world, clock):
    await world.start()
    pages.reload(world.config)
    asked = chat("The usual?", prose("that", True), model="big-1")
    spans = [span(asked | {"gen_ai.conversation.id": f"c{n}"}) for n in range(6)]
    await pages.curate(spans, "decision")
    page = await owe(2)
    assert "3 ready now" in words(page)
    while "The usual?" not in page.text:
        assert "of the traffic" not in page.text
        page = await pages.post("/review/skip", item=field(page, "item"), **TASK)
    assert "about 75.0% of the traffic" in words(page)
    await choose(pages, page, "tie")
    clock.advance(HOUR)
    refused = await pages.post("/review", 409, item=field(page, "item"), label="a", **TASK)
    assert "over an hour old" in words(refused)


@ON_BOTH
@pytest.mark.parametrize("by", ["conversation", "request", "answer"])
async def test_forget_erases_reviews_and_a_verdict_still_verifies(
    pages, owe, world, store, clock, stored_text, by
):
    def answer(body):
        own = "onlyanswer" if "hidden" in question(body) and body["model"] == "small-1" else ""
        return f"{prose('it', True, STYLES[body['model']])} {own}"

    async def erase(value):
        await Erasure(
            Forgettable([value], is_conversation=by == "conversation"), store, clock
        ).run()

    async def forget(word):
        await erase({"conversation": word, "request": word, "answer": f"onlyanswer {word}"}[by])

    await world.start()
    pages.reload(world.config)
    secrets = "reviewed", "owed", "left"
    said = prose("it", True)
    spans = (
        span(chat(f"hidden x{w}", said) | {"gen_ai.conversation.id": f"x{w}"}) for w in secrets
    )
    await pages.curate(spans, "decision")
    await owe(20, lambda body: f"{answer(body)} {question(body).split()[-1]}")
    pairs = {}
    for each in await store.read(reviewing.owed, world.config, clock(), "support"):
        blind = await store.read(reviews.blind_pair, each.item)
        better = "a" if "brisk" in blind.a.message["content"] else "b"
        pairs[blind.request.messages[0]["content"]] = {"item": each.item, "label": better}
    hidden = {word: pairs.pop(f"hidden x{word}") for word in secrets}

    await pages.post("/review", **hidden["reviewed"], **TASK)
    await forget("xreviewed")
    assert hidden["reviewed"]["item"] not in await stored_text()
    assert await store.read(reviews.find, [hidden["reviewed"]["item"]]) == {}

    await forget("xowed")
    page = await pages.get("/review", item=hidden["owed"]["item"], **TASK)
    assert "xowed" not in page.text
    assert (await world.status()).reviews_owed == 21

    for each in pairs.values():
        await pages.post("/review", **each, **TASK)
    assert (await world.status()).verdict == "meets_gate"
    await forget("xleft")
    assert "onlyanswer" not in await stored_text()
    assert (await store.read(verify, "g")).verified

    await Erasure(Forgettable(["ann"], is_conversation=False), store, clock).run()
    given = await store.read(reviews.find, [each["item"] for each in pairs.values()])
    assert {each.author for each in given.values()} == {""}
