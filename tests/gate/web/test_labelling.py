"""Labels through the forms. Those that stand for a person's here are scripted."""

import re

import pytest

from spangate_core.records.calibrations import Measurement
from spangate_core.records.cases import Provenance
from spangate_core.store import Lane
from spangate_core.store.cases import cases, labels
from spangate_core.store.explore import calibrations
from spangate_gate.explore.calibrate.sheet import sheet_of
from tests.support.databases import ON_BOTH
from tests.support.pages import WITH_TOKENS, bearer, field, words

TASK = {"task": "support"}


@pytest.fixture
def sheet(store):
    return lambda: store.read(sheet_of, "support")


@pytest.fixture
async def siblings(judged, sheet, pages):
    """The two answers to one case: the replayed one, and the recorded one."""
    await pages.post("/label/name", by="tester", **TASK)
    items = [row.item for row in (await sheet()).rows]
    both = (each for each in items if each.case == items[0].case)
    return sorted(both, key=lambda item: item.exhibit["answer"]["text"], reverse=True)


@ON_BOTH
async def test_a_correction_is_the_expected_answer_and_no_label(
    pages, siblings, store, sheet, clock
):
    replayed, recorded = siblings

    async def expected():
        case = (await store.read(cases.load, [replayed.case]))[replayed.case]
        return case.provenance, case.expected["content"]

    async def passes():
        return {row.item.id: row.passes for row in (await sheet()).labelled}

    original = await expected()
    fail = TASK | {"label": "fail"}
    await pages.post("/label", item=replayed.id, correction="Write to\r\nops@example.com", **fail)
    first = await expected()
    assert first[0] is Provenance.HUMAN_GOLDEN
    assert first[1].startswith("Write to\n<EMAIL_")
    assert await passes() == {replayed.id: False}

    clock.advance(1)
    await pages.post("/label", item=recorded.id, correction="Better still.", **fail)
    assert (await expected())[1] == "Better still."
    await pages.post("/label/undo", item=recorded.id, **TASK)
    assert await expected() == first
    await pages.post("/label/undo", item=replayed.id, **TASK)
    assert (await expected(), await passes()) == (original, {})


async def test_a_gate_that_waits_for_its_judge_links_to_the_labels(pages, world):
    async def linked():
        shown = "/", "/gate", "/gate/report"
        link = 'href="/label">Label answers'
        return [path for path in shown if link in (await pages.get(path, name="g")).text]

    assert await linked() == []
    await world.traffic(3)
    await world.start(tasks={"support": {"judge": {"model": "big"}}}, gate={"decided_by": "judge"})
    pages.reload(world.config)
    assert await linked() == ["/gate"]
    assert 'href="/gate?name=g"' in (await pages.get("/")).text
    assert "judge prepare" in words(await pages.get("/label"))


async def test_undo_leaves_what_the_same_person_said_elsewhere(pages, siblings, store, sheet):
    replayed, recorded = siblings
    call = (await store.read(cases.load, [replayed.case]))[replayed.case].call
    said = {"author": "tester", "at": 1, "correct": True, "correction": None}
    imported = labels.on(call, provenance=Provenance.HUMAN_GOLDEN, **said)
    await store.commit(Lane.CURATION, labels.save, imported)
    await pages.post("/label", item=replayed.id, label="fail", correction="Other.", **TASK)
    await pages.post("/label/undo", item=replayed.id, **TASK)
    assert [(row.item, row.passes) for row in (await sheet()).labelled] == [(recorded, True)]


async def test_a_labeller_goes_through_them_all_blind(pages, judged, sheet, clock):
    pages.reload(environment=WITH_TOKENS)
    assert "takes the label or the admin" in words(await pages.get("/label", 200, bearer("read")))
    pages.client.headers.update(bearer("label"))
    assert "Your name" in words(await pages.get("/"))
    await pages.post("/label", 400, item=(await sheet()).rows[0].item.id, label="pass", **TASK)
    await pages.post("/label/name", 400, by="small", **TASK)
    page = await pages.post("/label/name", by="ops@example.com", **TASK)

    skipped, order = field(page, "item"), []
    page = await pages.post("/label/skip", item=skipped, **TASK)
    for done in range(50):
        assert f"{done} of 50 labelled" in words(page)
        assert not re.search(r"small|big|gpt", words(page))
        order.append(field(page, "item"))
        clock.advance(1)
        page = await pages.post("/label", item=order[-1], label="pass", **TASK)
    assert (len(set(order)), order[-1]) == (50, skipped)
    assert "Every answer is labelled" in words(page)
    assert field(page, "item") == skipped
    [author] = {label.author for row in (await sheet()).rows for label in row.labels}
    assert author.startswith("<EMAIL_")
    [progress] = (await pages.json("/labelling"))["items"]
    assert (progress["labels"], progress["size"]) == (50, 50)


async def test_a_label_that_cannot_be_taken_says_why(pages, siblings, store, sheet, clock):
    item = siblings[0].id
    page = await pages.post("/label", 409, item=item, label="pass", correction="My words.", **TASK)
    assert "needs no correction" in words(page)
    assert ">My words.</textarea>" in page.text
    page = await pages.post("/label", 409, item="0", label="fail", correction="My words.", **TASK)
    assert "My words." not in page.text
    assert (await sheet()).labelled == []

    await pages.post("/label", item=item, label="pass", **TASK)
    counted = {item: (True, False)}
    measured = Measurement(calibration=1, judge="a judge", attempt=1, counted=counted)
    await store.commit(Lane.GATES, calibrations.save_measurement, measured, clock())
    assert "Undo" not in words(await pages.post("/label", 409, item=item, label="fail", **TASK))
    await pages.post("/label/undo", 409, item=item, **TASK)
    assert [row.majority for row in (await sheet()).labelled] == [True]


async def test_a_name_in_another_case_is_the_same_person(pages, siblings, sheet):
    given = TASK | {"item": siblings[0].id}
    await pages.post("/label", label="pass", **given)
    await pages.post("/label/name", by="TESTER", **TASK)
    await pages.post("/label", label="fail", **given)
    [row] = (await sheet()).labelled
    assert [(each.author, each.passes) for each in row.labels] == [("TESTER", False)]
