"""Images and documents all the way: from a sidecar or a file to a provider and a page."""

import html
import json
import re

import httpx
import pytest

from tests.support.pictures import LINK, PDF, document, encoded, image, looking_at, png
from tests.support.spangate import SHARED_KEY, Spangate, eventually
from tests.support.telemetry import span, traces

OPEN = {"settle": "0", "partitions": {"train": 100}}


@pytest.fixture
def configure(spangate, provider):
    def configure(api="openai", **sections):
        model = {"provider": "fake", "model": "small-1", "price": {"input": 1, "output": 4}}
        usual = {
            "providers": {"fake": {"api": api, "base_url": provider.url}},
            "models": {"small": model},
            "budget": {"daily_usd": 10},
            "curation": OPEN,
            "tasks": {"support": {"keep_media": True}},
        }
        spangate.configure(**usual | sections)

    spangate.environment |= SHARED_KEY
    return configure


def replayed(spangate, provider):
    """Return what followed the text, in each request that had more."""
    spangate.run("experiment", "support", "small", "--paid")
    contents = (body["messages"][-1]["content"] for body in provider.requests)
    return [each[1:] for each in contents if isinstance(each, list) and len(each) > 1]


def test_it_goes_through_a_sidecar_to_the_hub_alone(
    spangate, configure, provider, backend, tmp_path
):
    elsewhere = {"endpoint": backend.urls["http"], "name": "tempo", "compression": "gzip"}
    configure(forward=[elsewhere])
    sidecar = Spangate(tmp_path / "pod")
    sidecar.configure(forward=[elsewhere])
    sidecar.environment |= SHARED_KEY
    parts = [image(png(1)), image(LINK), document()]
    with (
        spangate.serve() as hub,
        sidecar.start("collector", "--forward", hub.url("otlp_grpc")) as pod,
    ):
        pod.send(traces(span(looking_at(*parts))))
        pod.send(traces(span(looking_at(image(png(2)))), service="passports"))
        eventually(
            lambda: hub.metrics()("spangate_calls_total") == 2 and len(backend.received) >= 4
        )

        listed = httpx.get(hub.url("web", "/api/v1/cases?task=support")).json()
        page = httpx.get(hub.url("web", f"/case?id={listed['items'][0]['id']}")).text
        picture, paper = (html.unescape(each) for each in re.findall(r'"(/media[^"]+)"', page))
        assert f'<img src="{html.escape(picture)}"' in page
        assert (LINK in page, f'"{LINK}' in page) == (True, False)
        shown, saved = (httpx.get(hub.url("web", each)) for each in (picture, paper))
        assert (shown.content, shown.headers["content-type"]) == (png(1), "image/png")
        assert (saved.content, saved.headers["content-disposition"][:10]) == (PDF, "attachment")
        unsigned = picture.rpartition("=")[0] + "=" + "0" * 32
        assert httpx.get(hub.url("web", unsigned)).status_code == 404

    # Twice from the sidecar and twice from the hub, and nothing but the spans.
    assert [type(each) for each in backend.received] == [type(traces())] * 4
    assert encoded(png(1))[:20] not in str(backend.received)
    assert {call["task"]: call["reason"] for call in spangate.calls()} == {
        "support": None,
        "passports": "media",
    }
    on_disk = b"".join(path.read_bytes() for path in tmp_path.rglob("*.db*"))
    assert (png(1) in on_disk, png(2) in on_disk) == (True, False)
    assert replayed(spangate, provider) == [parts]


def test_doctor_says_what_it_would_open_and_a_second_import_does(spangate, configure, provider):
    def record(*parts):
        content = [{"type": "text", "text": "What is this?"}, *parts]
        usage = {"input_tokens": 100_000 * (len(parts) + 1), "output_tokens": 0}
        asked = {"model": "small-1", "messages": [{"role": "user", "content": content}]}
        return json.dumps(asked | {"output": "OK", "usage": usage})

    (spangate.folder / "calls.jsonl").write_text(
        f"{record()}\n{record(image(png()), image(png()))}\n"
    )
    configure(tasks={})
    spangate.run("import", "calls.jsonl", "--task", "support")
    [finding] = (each for each in spangate.json("doctor")["findings"] if each["code"] == "media")
    assert "75% of the bill" in finding["seen"]
    assert "keep_media: true" in finding["snippet"]

    configure(api="anthropic")
    spangate.run("import", "calls.jsonl", "--task", "support")
    assert [call["reason"] for call in spangate.calls()] == [None, None]
    assert not [each for each in spangate.json("doctor")["findings"] if each["code"] == "media"]
    source = {"type": "base64", "media_type": "image/png", "data": encoded(png())}
    assert replayed(spangate, provider) == [[{"type": "image", "source": source}] * 2]
