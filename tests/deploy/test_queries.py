"""Every panel's and every rule's query, on a real Prometheus that scrapes real processes.

The demo is scraped as two replicas in the namespace `demo`, and again with no labels, as under
Compose. It neither forwards nor fails, so `shop` is a hub with bad traffic, fed by a sidecar.
"""

import contextlib
import math
import re
import signal
import subprocess
import time
from string import Template
from types import SimpleNamespace

import httpx
import pytest

from tests.support.prometheus import dashboard, grafana_rules, prometheus_server, promtool
from tests.support.spangate import COMMAND, SHARED_KEY, Spangate, eventually
from tests.support.telemetry import chat, span, traces

pytestmark = pytest.mark.real

PANELS = {panel["title"]: panel for panel in dashboard()["panels"] if panel["type"] != "row"}
RETIREMENT = "spangate_model_retirement_timestamp_seconds"
ONLY_WITH_BAD_TRAFFIC = (
    "spangate_requests_refused_total",
    "spangate_calls_not_replayable",
    RETIREMENT,
)


@contextlib.contextmanager
def demo():
    """Yield its status once each gate has run, and the address of its metrics."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "demo", "--keep", "--json"], **pipes) as process:
        try:
            found = (re.search(r"http://(\S+)/metrics", line) for line in process.stderr)
            address = next(filter(None, found))[1]
            status = f"http://{address}/api/v1/status"
            eventually(lambda: httpx.get(status).json()["gates"]["draft-replies"]["last_run_at"])
            yield httpx.get(status).json(), address
        finally:
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    shop, application = Spangate(folder / "shop"), Spangate(folder / "application")
    shop.configure(curation={"settle": "100ms"})
    application.configure()
    shop.environment = application.environment = SHARED_KEY
    with (
        demo() as (status, address),
        shop.serve() as hub,
        application.start("collector", "--forward", hub.url("otlp_grpc")) as sidecar,
    ):
        sidecar.send(traces(span(chat(model="gpt-4o"), at=time.time())))
        assert httpx.post(hub.url("otlp_http", "/v1/traces"), json=[]).status_code == 400
        eventually(lambda: all(map(hub.metrics(), ONLY_WITH_BAD_TRAFFIC)))
        targets = [
            (address, {}),
            (address, {"namespace": "demo", "pod": "one"}),
            (address, {"namespace": "demo", "pod": "two"}),
            (hub.addresses["web"], {"namespace": "shop"}),
            (sidecar.addresses["web"], {"namespace": "application"}),
        ]
        with prometheus_server(folder, targets) as prometheus:
            scraped = "count_over_time(spangate_spool_bytes[5m]) >= 4"
            eventually(lambda: len(prometheus.query(scraped)) == len(targets))
            addresses = {address for address, _ in targets}
            yield SimpleNamespace(
                prometheus=prometheus,
                gates=status["gates"],
                overview=status["overview"],
                addresses=addresses,
                status_url=f"http://{address}/api/v1/status",
            )


def shown(world, target, namespace="demo", gate=".+"):
    """What Grafana would draw for a query: the newest value under each legend."""
    variables = {"cluster": "", "namespace": namespace, "gate": gate, "__rate_interval": "1m"}
    query, now = Template(target["expr"]).substitute(variables), time.time()
    if target["instant"]:
        found = world.prometheus.query(query)
    else:
        data = world.prometheus.get("query_range", query=query, start=now - 60, end=now, step=5)
        found = [(series["metric"], float(series["values"][-1][1])) for series in data["result"]]
    legend = re.sub(r"\{(\{\w+\})\}", r"\1", target["legendFormat"])
    values = {legend.format_map(labels): value for labels, value in found}
    assert len(values) == len(found), "two series share a legend"
    return values


def test_promtool_accepts_the_metrics(world):
    for address in world.addresses:
        promtool("check", "metrics", stdin=httpx.get(f"http://{address}/metrics", timeout=60).text)


@pytest.mark.parametrize("namespace", ["demo", ""])
@pytest.mark.parametrize("title", PANELS)
def test_each_panel_has_data(world, title, namespace):
    for target in PANELS[title]["targets"]:
        needs_trouble = any(name in target["expr"] for name in ONLY_WITH_BAD_TRAFFIC)
        gate = "route-support" if "repeat" in PANELS[title] else ".+"
        values = shown(world, target, "shop" if needs_trouble else namespace, gate)
        assert values
        assert all(map(math.isfinite, values.values()))


def test_panels_show_what_the_demo_reported(world):
    def panel(title, **variables):
        return {
            k: v for t in PANELS[title]["targets"] for k, v in shown(world, t, **variables).items()
        }

    (mapping,) = PANELS["Verdict"]["fieldConfig"]["defaults"]["mappings"]
    verdicts = {gate: mapping["options"][f"{n:g}"]["text"] for gate, n in panel("Verdict").items()}
    assert verdicts == {
        "route-support": "meets gate",
        "route-on-tiny": "fails",
        "draft-replies": "insufficient data",
    }
    for title, key in ("Spend a month", "spend_usd"), ("Safe to cut now", "safe_usd"):
        # The demo's trickle of tickets adds to both.
        drawn, latest = panel(title)[title], httpx.get(world.status_url).json()["overview"]
        assert 0 < world.overview[key] <= drawn <= latest[key]
    assert panel("Next step") == {world.overview["next_step"]["title"]: 1}
    assert panel("Pairs to go").items() >= {"route-support": 0, "route-on-tiny": 0}.items()
    assert panel("Pairs") == {name: gate["pairs"] for name, gate in world.gates.items()}
    tiny = world.gates["route-on-tiny"]
    interval = panel("Interval against threshold: $gate", gate="route-on-tiny")
    assert interval == pytest.approx(tiny["difference"] | {"threshold": -0.05})
    # A failed gate spends no more, and two replicas do not double what it spent.
    assert panel("Spend by gate")["route-on-tiny"] == pytest.approx(tiny["spend_usd"])
    budget = panel("Spend against budget")
    assert budget["daily limit"] == 50
    assert budget["daily spent"] < 3
    assert panel("Verdict", namespace="shop") == {}
    assert panel("Calls that cannot be replayed", namespace="shop") == {"support: no_content": 1}


def test_each_variable_has_its_values(world):
    found = {}
    for variable in dashboard()["templating"]["list"][1:]:
        query = Template(variable["query"]).substitute(cluster="", namespace="demo")
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        found[variable["name"]] = world.prometheus.get(
            f"label/{label}/values", **{"match[]": series}
        )
    assert found == {"cluster": [], "namespace": ["demo", "shop"], "gate": sorted(world.gates)}


def test_every_metric_and_label_that_a_query_names_exists(world):
    queries = [target["expr"] for panel in PANELS.values() for target in panel["targets"]]
    queries += [rule["data"][0]["model"]["expr"] for rule in grafana_rules()]
    for name, matchers in set(re.findall(r"(spangate_\w+)(?:\{(.*?)\})?", " ".join(queries))):
        fixed = [each for each in matchers.split(", ") if "$" not in each]
        assert world.prometheus.query(series := f"{name}{{{','.join(fixed)}}}"), series


@pytest.mark.parametrize("rule", grafana_rules(), ids=lambda rule: rule["title"])
def test_grafanas_rules_find_the_demos_verdicts_and_nothing_else(world, rule):
    query = rule["data"][0]["model"]["expr"]
    if RETIREMENT in query:
        assert [labels["namespace"] for labels, _ in world.prometheus.query(query)] == ["shop"]
        return
    if rule["title"] == "SpangateReviewsOwed":
        assert {labels["gate"] for labels, _ in world.prometheus.query(query)} == {"draft-replies"}
        return
    if rule["title"] != "SpangateVerdictChanged":
        assert world.prometheus.query(query) == []
        return
    eventually(lambda: len(world.prometheus.query(query)) == 4)
    found = {
        (labels.get("namespace"), labels["candidate"], labels["verdict"], value)
        for labels, value in world.prometheus.query(query)
    }
    verdicts = ("small", "meets_gate"), ("tiny", "fails")
    assert found == {(where, *verdict, 1) for where in ("demo", None) for verdict in verdicts}
