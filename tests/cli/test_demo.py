import json
import re
import signal
import subprocess
from pathlib import Path

import httpx

from tests.support.spangate import COMMAND, PATIENCE, Metrics, eventually

#: What a page shows only once there is something on it.
FILLED = {
    "/gate?name=support-tiny": "<svg",
    "/models?task=support": "<svg",
    "/cases?task=support": "/case?",
    "/api/v1/abtests?task=reply": "reply-rollout",
    "/api/v1/labelling": '"size":50',
    "/spend": "(experiment)",
}


def loaded(url):
    """As a browser does, ask again while the page says that it is being worked out."""

    def finished():
        page = httpx.get(url, timeout=PATIENCE).text
        return "This is being worked out" not in page and page

    return eventually(finished)


def test_the_demo_reaches_both_verdicts_and_keeps_running(tmp_path, monkeypatch):
    # Settings meant for the user's own deployment must not reach the demo.
    monkeypatch.setenv("SPANGATE_STORE", "not a store")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "demo", "--keep", "--json"], cwd=tmp_path, **pipes) as demo:
        try:
            status, said = json.loads(demo.stdout.readline()), ""
            while "--config" not in said:
                said += demo.stderr.readline()
            metrics = Metrics(httpx.get(re.search(r"http://\S+/metrics", said)[0]).text)
            web = re.search(r"(http://\S+)/\n", said)[1]
            pages = {path: loaded(web + path) for path in FILLED}
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0

    small, tiny = status["gates"]["support-small"], status["gates"]["support-tiny"]
    assert status["calls"] == 3000
    assert (small["verdict"], tiny["verdict"]) == ("meets_gate", "fails")
    assert small["difference"]["lower"] > -0.05 > tiny["difference"]["upper"]
    assert small["projected_monthly_savings_usd"] > 0 == tiny["projected_monthly_savings_usd"]
    assert metrics("spangate_gate_verdict", gate="support-small", verdict="meets_gate") == 1
    assert metrics("spangate_spend_usd_total") >= small["spend_usd"] > 0
    assert [path for path, words in FILLED.items() if words not in pages[path]] == []
    assert "stand-ins" in said
    assert "curated: " in said
    assert not Path(re.search(r"--config (\S+)", said)[1]).parent.exists()
    assert list(tmp_path.iterdir()) == []
