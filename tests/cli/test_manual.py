"""The manual names exactly the keys, commands, series and JSON fields that the product has."""

import re

import typer

from scripts import build_config_reference
from spangate.main import app
from tests.support.example import ROOT
from tests.support.scenario import gated, questions, verdict_is
from tests.support.spangate import eventually


def test_the_manual_matches_the_product(spangate, provider, backend):
    spangate.configure(**gated(provider, "good", forward=[{"endpoint": backend.urls["grpc"]}]))
    with spangate.serve() as server:
        server.send(questions(30))
        eventually(verdict_is(server, "good", "meets_gate"))
        page = server.metrics().page
    listed = re.findall(r"^\| `(spangate_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert sorted(listed) == sorted(re.findall(r"^# TYPE (spangate_\w+)", page, re.M))

    status, manual = spangate.json("status"), (ROOT / "docs/commands.md").read_text()
    manual += (ROOT / "docs/spending.md").read_text()
    fields = {*status, *status["gates"]["good"], *spangate.json("spend"), *spangate.calls()[0]}
    assert fields - set(re.findall(r"`(\w+)`", manual)) == set()


def test_the_configuration_reference_is_current():
    current = build_config_reference.TARGET.read_text() == build_config_reference.render()
    assert current, "docs/configuration.md is stale. Run: make docs"


def test_every_key_of_the_config_has_a_description():
    tables = list(build_config_reference.tables())
    assert [heading for heading, lead, _ in tables if not lead] == []
    assert [(name, row.key) for name, _, rows in tables for row in rows if not row.meaning] == []


def test_each_command_is_listed_with_exactly_its_flags():
    def flags(command, *names):
        for name, each in getattr(command, "commands", {}).items():
            yield from flags(each, *names, name)
        if not hasattr(command, "commands"):
            given = {flag for each in command.params for flag in each.opts if flag[:2] == "--"}
            yield " ".join(names), given - {"--config"}

    page, listed = (ROOT / "docs/commands.md").read_text(), {}
    for name, cell in re.findall(r"^\| `([a-z -]+?)(?: [A-Z\[][^`]*)?` \|(.*?)\|.+\|$", page, re.M):
        listed[name] = set(re.findall(r"--[\w-]+", cell))
        for other in re.findall(r"Those of `(\w+)`", cell):
            listed[name] |= listed[other]
    assert listed == dict(flags(typer.main.get_command(app)))


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    pages, broken = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], []
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
