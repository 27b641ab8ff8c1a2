import json
import re
import signal
import subprocess
from pathlib import Path

import httpx

from tests.support.spangate import COMMAND, PATIENCE, Metrics, eventually

#: What a page shows only once there is something on it.
FILLED = {
    "/gate?name=route-on-tiny": "<svg",
    "/models?task=support/route-support": "<svg",
    "/cases?task=support": "/case?",
    "/api/v1/abtests?task=trial": "reply-rollout",
    "/api/v1/labelling": '"size":50',
    "/spend": "(experiment)",
}


def loaded(url):
    """As a browser does, ask again while the page says that it is being worked out."""

    def finished():
        page = httpx.get(url, timeout=PATIENCE).text
        return "This is being worked out" not in page and page

    return eventually(finished)


def test_the_demo_walks_from_the_bill_to_a_rollout_and_keeps_running(tmp_path, monkeypatch):
    # Settings meant for the user's own deployment must not reach the demo.
    monkeypatch.setenv("SPANGATE_STORE", "not a store")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "demo", "--keep", "--json"], cwd=tmp_path, **pipes) as demo:
        try:
            status, said = json.loads(demo.stdout.readline()), ""
            while "--config" not in said:
                line = demo.stderr.readline()
                assert line, said
                said += line
            metrics = Metrics(httpx.get(re.search(r"http://\S+/metrics", said)[0]).text)
            web = re.search(r"(http://\S+)/\n", said)[1]
            review = loaded(re.search(r"http://\S+/review\?\S+", said)[0])
            pages = {path: loaded(web + path) for path in FILLED}
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0

    routing, replies = status["gates"]["route-support"], status["gates"]["draft-replies"]
    assert status["calls"] == 1640
    assert (routing["verdict"], routing["quality_metric"]) == ("meets_gate", "preference")
    assert routing["projected_monthly_savings_usd"] > 25
    assert (replies["verdict"], replies["reviews"]) == ("insufficient_data", 0)
    assert metrics("spangate_gate_reviews_owed", gate="draft-replies") > 0
    assert ">Start</button>" in review
    assert metrics("spangate_gate_verdict", gate="route-on-tiny", verdict="fails") == 1
    assert metrics("spangate_spend_usd_total") >= routing["spend_usd"] > 0
    steps = re.findall(r"^\$ spangate (\w+)", said, flags=re.MULTILINE)
    assert steps == ["bill", "plan", "serve", "rollout"]
    assert ("scripted reviewer" in said, "not worth it" in said) == (True, True)
    assert [path for path, words in FILLED.items() if words not in pages[path]] == []
    assert "stand-ins" in said
    assert "curated: " in said
    assert not Path(re.search(r"--config (\S+)", said)[1]).parent.exists()
    assert list(tmp_path.iterdir()) == []
