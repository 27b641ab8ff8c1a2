"""What the pages and the JSON say."""

import asyncio
import logging

import orjson
import pytest

from spangate_core.errors import StoreError
from spangate_core.store import Lane, schema
from spangate_core.store.cases import cases
from spangate_gate.explore.abtest import reading
from spangate_gate.gates.status import Difference
from spangate_gate.web.figure_cache import Memo, NotReady
from spangate_gate.web.spelling import FILTERS
from spangate_gate.web.views import cases as case_views
from spangate_gate.web.views import tasks as task_views
from tests.support.databases import ON_BOTH
from tests.support.mixes import asking
from tests.support.pages import GETS, words
from tests.support.provider import question
from tests.support.telemetry import chat, span

TASK = {"task": "support"}


def asked(numbers, **more):
    return [span(chat(f"Question {n}.", "yes", expected="yes") | more) for n in numbers]


async def test_an_empty_store_says_what_to_do(pages):
    assert "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4317" in words(await pages.get("/"))
    assert "spangate experiment" in words(await pages.get("/models", **TASK))
    for path in GETS:
        query = TASK | {"name": "support" if path.endswith("/task") else "g", "id": "0"}
        nothing = path.endswith(("/case", "/label", "/comparison"))
        await pages.get(path, 404 if nothing else 200, **query)


async def test_the_first_calls_end_the_finding_that_nothing_has_arrived(pages):
    pages.site.memo = Memo(patience=60, rest=1e9)
    assert "Nothing has arrived" in words(await pages.get("/"))
    await pages.curate(asked(range(1)), "train")
    assert "Nothing has arrived" not in words(await pages.get("/"))


async def test_the_plan_is_read_on_the_first_page_and_calls_no_provider(pages, settings, provider):
    pages.reload(settings(gates={"g": {"task": "support/route-ticket"}}))
    prompts = ["Route the ticket."] * 20 + ["Summarize the thread."] * 10
    big = {"gen_ai.request.model": "big-1", "gen_ai.usage.input_tokens": 100_000}
    await pages.curate([asking(e, f"Item {n}.", **big) for n, e in enumerate(prompts)], "train")
    uses, _, plan = words(await pages.get("/")).partition("The plan for what has no gate")
    assert "support/summarize-thread big-1 $300 Not tested yet See the plan" in uses
    assert "support/summarize-thread big-1 $300.12 try small-1" in plan
    assert "route-ticket" not in plan
    whole = words(await pages.get("/plan"))
    assert "support/route-ticket big-1 $600.24 Being tested" in whole
    assert "spangate plan --paid --cap" in whole
    assert provider.paths == []


async def test_a_wrong_address_or_page_token_says_the_way_out(pages):
    assert "openapi.json" in (await pages.get("/api/v1", 404)).text
    assert "next_page_token" in (await pages.get("/api/v1/tasks", 400, page_token="x")).text


@pytest.mark.parametrize(
    ("lower", "upper", "shown"),
    [
        (-0.0497, 0.082, "-0.0497 to +0.0820 must be above -0.0500"),
        (-0.7, -0.0502, "-0.7000 to -0.0502 must be above -0.0500"),
        (-0.02, 0.082, "-0.020 to +0.082 must be above -0.050"),
    ],
)
def test_a_bound_is_told_apart_from_its_threshold(lower, upper, shown):
    spelled = (FILTERS[f](Difference(0, lower, upper), -0.05) for f in ("bounds", "must_clear"))
    assert " ".join(spelled) == shown.replace("-", "\N{MINUS SIGN}")


async def test_a_gate_is_as_the_command_line_reports_it(pages, world):
    await world.start()
    await world.traffic(10)
    status = await world.tick()
    as_json = orjson.loads(orjson.dumps(status))
    assert (await pages.json("/gate", name="g"))["status"] == as_json
    assert (await pages.json("/status"))["gates"] == {"g": as_json}
    points = (await pages.json("/gate/narrowing", name="g"))["points"]
    assert points[-1] == {"pairs": status.pairs} | as_json["difference"]
    assert points[0]["lower"] < points[-1]["lower"]
    for page in await pages.get("/gates"), await pages.get("/gate", name="g"):
        assert "Meets gate" in words(page)
        assert status.reason in words(page)

    await world.start(gate={"margin": 0.4})
    await world.tick()
    assert "No verdict that holds" in words(await pages.get("/gates"))


async def test_a_report_says_when_the_pairs_do_not_give_the_verdict(pages, world, store):
    await world.start()
    await world.traffic(10)
    await world.tick()
    await store.commit(Lane.GATES, lambda c: c.execute(schema.pairs.delete()))
    report = await pages.get("/gate/report", name="g")
    assert "do not give the stored verdict" in words(report)
    assert report.headers["content-disposition"] == 'attachment; filename="spangate-g.html"'


async def test_only_train_and_validation_cases_can_be_reached(pages, store):
    for number, partition in enumerate(("train", "validation", "calibration", "decision")):
        value = f"<{partition.upper()}_0123456789ab>"
        await pages.curate([span(chat(f"Question {number}, {value}", "yes"))], partition)
    listed = (await pages.json("/cases", **TASK))["items"]
    assert sorted(each["partition"] for each in listed) == ["train", "validation"]
    for entry in await store.read(cases.page, None, None, "", 9):
        await pages.get("/case", 200 if entry.partition in "train validation" else 404, id=entry.id)
    redactions = (await pages.json("/task", name="support"))["redactions"]
    kinds = dict.fromkeys(("train", "validation", "calibration"), 1)
    assert redactions == {"sampled_calls": 3, "by_kind": kinds}


@ON_BOTH
async def test_a_search_goes_only_so_far_and_says_so(pages, provider, settings, monkeypatch):
    monkeypatch.setattr(case_views, "SEARCHED_CASES", 5)
    provider.answer = lambda body: "no" if "7" in question(body) else "yes"
    await pages.curate(asked(range(12)), "train")
    await pages.experiment("support", "small")

    async def found(**query):
        pages_read = [await pages.json("/cases", **TASK, **query)]
        while token := pages_read[-1]["next_page_token"]:
            pages_read.append(await pages.json("/cases", page_token=token, **TASK, **query))
        assert [page["searched"] for page in pages_read] == [5, 5, 2]
        return [each for page in pages_read for each in page["items"]]

    assert sorted(each["request"][9:] for each in await found(q="qUESTION 1")) == [
        "1.",
        "10.",
        "11.",
    ]
    assert await found(q="%") == []
    assert "in the first 5 of 12" in words(await pages.get("/cases", q="yes", **TASK))
    [lost] = await found(failed="small")
    [replay] = (await pages.json("/case", id=lost["id"]))["replays"]
    assert (replay["answer"]["content"], replay["score"]) == ("no", 0)
    assert replay["reasons"][0].startswith("matches_expected")

    pages.reload(settings(tasks={"support": {"assertions": [{"type": "valid_json"}]}}))
    [replay] = (await pages.json("/case", id=lost["id"]))["replays"]
    assert (replay["score"], replay["reasons"]) == (None, [])


async def test_an_ab_test_shows_only_its_progress_until_it_is_final(pages, settings, store, clock):
    config = settings(abtests={"t": TASK | {"a": "old", "b": "new", "min_outcomes": 12}})
    pages.reload(config)

    async def after(numbers):
        for arm, outcome in ("old", "failure"), ("new", "success"):
            tags = {"spangate.arm": arm, "spangate.outcome": outcome}
            await pages.curate(asked(numbers, **tags), "train")
        await reading.advance(store, config, config.abtests["t"], clock)
        [test] = (await pages.json("/abtests", **TASK))["items"]
        return test, words(await pages.get("/task", name="support"))

    test, page = await after(range(10))
    progress = {"name": "t", "outcomes": {"old": 10, "new": 10}, "min_outcomes": 12}
    assert test == progress | {"result": None}
    assert "Collecting outcomes" in page
    assert "succeed" not in page
    test, page = await after(range(10, 12))
    assert (test["result"]["result"], test["result"]["read_early"]) == ("b_wins", False)
    assert "new wins" in page


async def test_a_bad_request_is_told_why(pages):
    for path, status in (
        ("/gate", 400),
        ("/gate?name=%00", 400),
        ("/gate?name=none", 404),
        ("/task?name=none", 404),
        ("/cases?task=support&page_token=%00", 400),
        ("/audit?page_token=99999999999999999999", 400),
        ("/tasks?page_size=0", 400),
        ("/spend?days=1e9", 400),
        ("/static/pages.py", 404),
    ):
        assert 'role="alert"' in (await pages.get(path, status)).text
        assert (await pages.json(path, status))["error"]
    assert 'role="alert"' in (await pages.post("/gate", 405)).text
    assert (await pages.json("/gate/lost-pairs", 405))["error"]


@pytest.mark.parametrize(("fault", "status"), [(KeyError, 500), (StoreError, 503)])
async def test_a_fault_is_logged_and_not_quoted(pages, monkeypatch, caplog, fault, status):
    def broken(*_):
        raise fault("its own words")

    monkeypatch.setattr(task_views, "_tasks", broken)
    with caplog.at_level(logging.WARNING):
        assert "its own words" not in (await pages.get("/tasks", status)).text
    assert [type(record.exc_info[1]) for record in caplog.records] == [fault]


async def test_a_slow_figure_holds_up_no_page(pages):
    release, diagnose = asyncio.Event(), pages.site.diagnose
    loop = asyncio.get_running_loop()

    async def slowly(settings):
        # Blocks its thread, as a computation does.
        asyncio.run_coroutine_threadsafe(release.wait(), loop).result()
        return await diagnose(settings)

    pages.site.diagnose, pages.site.memo = slowly, Memo(patience=0, rest=1e9)
    try:
        assert "is being worked out" in (await pages.get("/doctor")).text
        await pages.get("/tasks")
    finally:
        release.set()
    assert (await pages.json("/doctor"))["findings"]
    assert "Nothing has arrived" in words(await pages.get("/doctor"))


async def test_a_figure_is_worked_out_once_at_a_time_and_the_last_stands_in():
    memo, turns = Memo(patience=0, rest=0), asyncio.Queue()
    for _ in range(3):
        with pytest.raises(NotReady):
            await memo.get("key", turns.get, wait=False)
    turns.put_nowait("first")
    assert await memo.get("key", turns.get, wait=True) == "first"
    assert await memo.get("key", turns.get, wait=False) == "first"
    turns.put_nowait("second")
    await asyncio.sleep(0)
    assert await memo.get("key", turns.get, wait=False) == "second"
    await memo.close()


@ON_BOTH
async def test_a_task_lists_its_uses_and_each_has_its_pages(pages):
    prompts = ["Route the ticket."] * 20 + ["Summarize the thread."] * 10
    await pages.curate([asking(each, f"Item {n}.") for n, each in enumerate(prompts)], "train")
    whole, use = await pages.json("/task", name="support"), "support/summarize-thread"
    assert whole["uses"] == {"route-ticket": 20, "summarize-thread": 10}
    assert "name=support%2Fsummarize-thread" in (await pages.get("/task", name="support")).text
    own = await pages.json("/task", name=use)
    assert (own["task"]["calls"], own["task"]["cases"]["train"], own["uses"]) == (10, 10, {})
    assert (sum(own["calls_by_day"].values()), own["models"][0]["calls"]) == (10, 10)
    assert len((await pages.json("/cases", task=use))["items"]) == 10
    await pages.get("/task", name=use)
    await pages.get("/models", task=use)
    assert "Its uses are: route-ticket" in words(await pages.get("/task", 404, name="support/x"))
