"""Which processes serve the pages."""

import httpx

from tests.support.spangate import PATIENCE, eventually


def test_serve_has_pages_that_follow_its_config_and_a_collector_has_none(spangate):
    def get(path, **headers):
        return httpx.get(server.url("web", path), headers=headers, timeout=PATIENCE)

    with spangate.serve() as server:
        assert f"OTEL_EXPORTER_OTLP_ENDPOINT={server.url('otlp_grpc')}" in get("/").text
        assert get("/api/v1/status").json()["calls"] == 0
        assert get("/", Host="pages.example").status_code == 403
        spangate.configure(web={"hosts": ["pages.example"]})
        eventually(lambda: get("/", Host="pages.example").is_success)
        assert server.stop() == 0
        assert {line["level"] for line in server.log()} == {"info"}

    spangate.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    with spangate.start("collector") as server:
        assert (get("/").status_code, get("/metrics").status_code) == (404, 200)
    imported = (spangate.folder / "serve-2.log").read_text()
    assert "spangate_core.net.monitoring" in imported
    assert "spangate_gate.web" not in imported
