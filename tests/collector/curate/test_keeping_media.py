"""Inline media is stored once, for the tasks that keep it, and goes with its calls."""

import base64

import pytest
from sqlalchemy import select

from spangate_collector.curate.retention import Retention
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.otlp.media import signed, wanted, wishes_in, wishes_of
from spangate_collector.otlp.prepare import Arrival, prepare
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.signals import TRACES
from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.records.calls import Reason
from spangate_core.records.media import MediaFile
from spangate_core.redact import Redactor
from spangate_core.store import Lane, schema
from spangate_core.store.cases import media
from spangate_core.store.engine.sql import unpack
from spangate_core.store.intake import spool
from tests.support.databases import ON_BOTH
from tests.support.pictures import PDF, document, image, looking_at, png
from tests.support.telemetry import span, traces

KEY = b"a key for the tests"
REDACTOR = Redactor(KEY, Config())
KEEPING = {"support": {"keep_media": True}}


def redacted(request):
    arrival = Arrival(TRACES, request.SerializeToString(), "identity")
    return prepare(arrival, OtlpRedactor(REDACTOR), 2**20)


def asking(conversation, *parts, **more):
    named = {"gen_ai.conversation.id": conversation}
    return span(looking_at(*parts, asked=f"Of {conversation}?") | named, **more)


@pytest.fixture
def receive(timeline, store, clock):
    """As a hub does. The media is held whoever's it is, as when its task cannot be told yet."""
    timeline.restart(tasks=KEEPING)

    async def receive(*spans, service="support", room=2**20):
        done = redacted(traces(*spans, service=service))
        await store.commit(Lane.SPOOL, media.hold, done.media, room, clock())
        await store.commit(Lane.SPOOL, spool.push, [("traces", done.parts[0])], 2**30, clock())
        await timeline.after(10)
        return [each.call.reason for each in await timeline.filed()]

    return receive


@pytest.fixture
def stored(store):
    return lambda: store.read(
        lambda connection: set(connection.scalars(select(schema.media.c.body)))
    )


@pytest.fixture
def sweep(configure, store, clock):
    return lambda: Retention(configure(), store, clock).catch_up(trust_clock=True)


@ON_BOTH
async def test_a_file_is_stored_once_and_goes_with_its_last_call(receive, stored, sweep, clock):
    assert await receive(asking("a", image(png(1)), document())) == [None]
    clock.advance(20 * DAY)
    await sweep()
    assert await receive(asking("b", image(png(1)))) == [None, None]
    assert await stored() == {png(1), PDF}
    clock.advance(11 * DAY)
    await sweep()
    assert await stored() == {png(1)}
    clock.advance(20 * DAY)
    await sweep()
    assert await stored() == set()


async def test_another_tasks_media_goes_as_its_call_is_curated(receive, stored):
    await receive(asking("a", image(png(1))))
    other = asking("b", image(png(1)), image(png(2)))
    assert await receive(other, service="billing") == [None, Reason.MEDIA]
    assert await stored() == {png(1)}


async def test_media_outside_any_call_is_never_given_out_and_soon_goes(
    receive, stored, sweep, store, clock, timeline
):
    shot = span({"screenshot": image(png())["image_url"]["url"]})
    [caught] = redacted(traces(shot)).media
    await receive(shot)
    assert (await stored(), await store.read(media.load, [caught.id])) == ({png()}, {})
    await timeline.after(601)
    await sweep()
    assert await stored() == set()


async def test_a_cut_image_and_one_with_no_room_make_no_case(receive, stored):
    assert await receive(asking("a", image(png(1)[:-15]))) == [Reason.MEDIA]
    both = asking("b", image(png(2))), asking("c", image(png(3)))
    assert await receive(*both, room=len(png()) + 10) == [Reason.MEDIA, None, Reason.MEDIA]
    assert await stored() == {png(2)}


async def test_switching_it_off_removes_what_was_kept_for_good(receive, stored, timeline):
    await receive(asking("a", image(png())))
    for tasks in {}, KEEPING:
        timeline.restart(tasks=tasks)
        await timeline.after(1)
        assert [each.call.reason for each in await timeline.filed()] == [Reason.MEDIA]
        assert (await timeline.cases(), await stored()) == ([], set())


@ON_BOTH
async def test_forget_erases_it_also_while_it_waits(receive, stored, store, clock):
    await receive(asking("ada", image(png(1)), image(png(2))), asking("bob", image(png(2))))
    await receive(asking("ada", image(png(3)), parent=span()))
    assert await stored() == {png(1), png(2), png(3)}
    await Erasure(Forgettable(["ada"], is_conversation=True), store, clock).run()
    assert await stored() == {png(2)}


async def test_the_previous_release_finds_text_in_every_part(receive, store):
    await receive(asking("a", image(png())))
    body = await store.read(lambda connection: connection.scalar(select(schema.calls.c.body)))
    [message] = unpack(body)["request"]["messages"]
    assert [part["text"] for part in message["content"]] == ["Of a?", ""]


@pytest.mark.parametrize(
    ("task", "service", "attributes", "is_root", "held"),
    [
        ({}, "scans", {}, True, True),
        ({}, "passports", {}, True, False),
        # Its parent may yet name the task.
        ({}, "passports", {}, False, True),
        ({}, "passports", {"spangate.task": "scans"}, True, True),
        ({}, "scans", {"spangate.task": "passports"}, False, False),
        ({"match": {"service.name": "shop"}}, "shop", {}, False, True),
        ({"match": {"service.name": "shop"}}, "passports", {}, False, False),
        ({"keep_media": False}, "scans", {}, True, False),
    ],
)
def test_what_is_known_to_be_anothers_is_not_even_held(task, service, attributes, is_root, held):
    wishes = wishes_of(Config(tasks={"scans": {"keep_media": True} | task}))
    call = span(looking_at(image(png())) | attributes, parent=None if is_root else span())
    caught = redacted(traces(call, service=service)).media
    assert (len(caught), bool(wanted(caught, wishes))) == (1, held)


def test_only_a_holder_of_the_key_can_ask_for_media():
    wishes = {"scans of bills": None}
    assert wishes_in(signed(wishes, KEY), KEY) == wishes
    for answer in (
        "",
        "Grüße",
        signed(wishes, b"another"),
        signed(wishes, KEY).replace("bills", "ids"),
    ):
        assert wishes_in(answer, KEY) == {}


def test_a_file_is_known_by_its_bytes_in_any_spelling():
    jpeg = b"\xff\xd8\xff\xe0\xff\xd9\xff\xda\xfb\xff\xfe\xff\xd9"
    plain = base64.b64encode(jpeg)
    for spelt in (
        plain,
        plain.rstrip(b"="),
        base64.urlsafe_b64encode(jpeg),
        plain.replace(b"/", b"%2F"),
    ):
        assert MediaFile.decode(spelt) == MediaFile("image/jpeg", jpeg)
    for other in jpeg[:-2], PDF[:-7], b"<svg onload='alert(1)'/>", b"Ada, +44 20 7946 0958":
        assert MediaFile.decode(base64.b64encode(other)) is None
