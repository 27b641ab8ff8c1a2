"""What can be checked of the dashboard, the alerts and the examples without their programs."""

import json
import re

import pytest
import re2
import yaml

from scripts import build_dashboard, build_grafana_alerts
from spangate_core.records.verdicts import Verdict
from tests.support.prometheus import ROOT, dashboard, grafana_rules, rules


@pytest.mark.parametrize("script", [build_dashboard, build_grafana_alerts])
def test_generated_files_are_current(script):
    current = script.TARGET.read_text() == script.render()
    assert current, f"{script.TARGET.name} is stale. Run: .venv/bin/python -m {script.__name__}"


def test_each_alert_links_to_its_own_runbook_entry():
    manual = (ROOT / "docs/runbook.md").read_text()
    entries = re.findall(r"^## (\w+)$", manual, re.MULTILINE)
    assert entries == [rule["alert"] for rule in rules()]
    for rule in rules():
        name, severity = rule["alert"], rule["labels"]["severity"]
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
        assert f"## {name}\n\n{severity.capitalize()}. " in manual


def test_only_a_regression_in_production_pages():
    loud = [r["alert"] for r in rules() if r["labels"]["severity"] not in ("info", "warning")]
    assert loud == ["SpangateRegressionInProduction"]


def test_grafana_takes_the_rules_as_written():
    for rule in grafana_rules():
        assert "$" not in json.dumps(rule)
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        assert (rule["noDataState"], rule["execErrState"]) == ("OK", "KeepLast")


def test_the_timeline_knows_every_verdict():
    assert build_dashboard.VERDICTS.keys() == set(Verdict)


def test_the_dashboard_declares_the_variables_that_it_uses():
    declared = {variable["name"] for variable in dashboard()["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]+)", json.dumps(dashboard()))) == declared


@pytest.fixture
def collector():
    return yaml.safe_load((ROOT / "deploy/otel-collector.yaml").read_text())


def test_the_collector_example_samples_and_strips_only_for_the_backend(collector):
    pipelines = collector["service"]["pipelines"]
    assert {"traces/spangate", "logs/spangate"} < pipelines.keys()
    for name, pipeline in pipelines.items():
        assert all(set(pipeline[kind]) <= collector[kind].keys() for kind in pipeline)
        if pipeline["exporters"] == ["otlp_grpc/spangate"]:
            assert pipeline["processors"] == ["memory_limiter", "batch"]
        else:
            assert name.startswith("traces/")
            assert "transform/strip-content" in pipeline["processors"]


@pytest.mark.parametrize(
    ("attribute", "stripped"),
    [
        ("gen_ai.input.messages", True),
        ("gen_ai.output.messages", True),
        ("gen_ai.system_instructions", True),
        ("gen_ai.tool.definitions", True),
        ("gen_ai.tool.call.arguments", True),
        ("gen_ai.tool.call.result", True),
        ("gen_ai.retrieval.documents", True),
        ("gen_ai.prompt", True),
        ("gen_ai.completion.0.content", True),
        ("gen_ai.prompt.name", False),
        ("gen_ai.tool.call.id", False),
        ("gen_ai.output.type", False),
        ("gen_ai.usage.input_tokens", False),
    ],
)
def test_the_collector_example_strips_content_and_no_more(collector, attribute, stripped):
    on_spans = collector["processors"]["transform/strip-content"]["trace_statements"][0]
    quoted = re.findall(
        r'delete_matching_keys\(attributes, (".*")\)', "\n".join(on_spans["statements"])
    )
    # The Collector's patterns are RE2 too.
    assert any(re2.search(json.loads(pattern), attribute) for pattern in quoted) == stripped
