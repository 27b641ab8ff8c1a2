"""The manual names exactly the keys, commands, series and JSON fields that the product has."""

import re

import pytest
import yaml

from scripts import build_command_reference, build_config_reference
from spangate_core.config import Config
from spangate_gate.notices import Code
from tests.support.example import ROOT
from tests.support.scenario import gated, questions, verdict_is
from tests.support.spangate import eventually


def test_the_manual_matches_the_product(spangate, provider, backend):
    spangate.configure(**gated(provider, "good", forward=[{"endpoint": backend.urls["grpc"]}]))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(verdict_is(server, "good", "meets_gate"))
        page = server.metrics().page
    listed = re.findall(r"^- `(spangate_\w+)", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert sorted(listed) == sorted(re.findall(r"^# TYPE (spangate_\w+)", page, re.M))

    status, manual = spangate.json("status"), (ROOT / "docs/commands.md").read_text()
    fields = {*status, *status["gates"]["good"], *spangate.json("spend"), *spangate.calls()[0]}
    assert fields - set(re.findall(r"`(\w+)`", manual)) == set()


@pytest.mark.parametrize("script", [build_command_reference, build_config_reference])
def test_the_generated_pages_are_current(script):
    current = script.TARGET.read_text() == script.render()
    assert current, f"docs/{script.TARGET.name} is stale. Run: make docs"


def test_every_key_of_the_config_has_a_description():
    tables = list(build_config_reference.tables())
    assert [heading for heading, lead, _ in tables if not lead] == []
    assert [(name, row.key) for name, _, rows in tables for row in rows if not row.meaning] == []


def test_each_example_of_the_config_loads():
    models = {name: {"provider": "local", "model": name} for name in ("big", "small")}
    around = {"providers": {"local": {"base_url": "http://127.0.0.1:8000/v1"}}, "models": models}
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        Config.model_validate(around | yaml.safe_load(example))


def test_every_finding_of_doctor_is_listed():
    page = (ROOT / "docs/commands.md").read_text()
    assert [code for code in Code if f"`{code}`" not in page] == []


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    pages, broken = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], []
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
