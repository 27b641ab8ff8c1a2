"""The dashboard against Grafana's own TypeScript types."""

import json
import subprocess

import pytest

from tests.support.prometheus import ROOT, dashboard, program, tool

pytestmark = pytest.mark.real

# `Dashboard` leaves a panel's options open, so they are checked against the panel's own types.
PANELS = {"timeseries": "TimeSeries", "stat": "Stat", "state-timeline": "StateTimeline"}
PREAMBLE = """
import type {Dashboard, GraphFieldConfig} from '@grafana/schema';
// JSON has strings and numbers where the types have enums.
type Json<T> = T extends string ? `${T}` : T extends number ? number
  : T extends object ? {[K in keyof T]: Json<T[K]>} : T;
"""


def type_errors(board, folder):
    modules = tool("grafana-schema/node_modules")
    lines = [PREAMBLE, f"export const board: Json<Dashboard> = {json.dumps(board, indent=1)};"]
    for name in PANELS.values():
        path = f"dist/esm/raw/composable/{name.lower()}/panelcfg/x/{name}PanelCfg_types.gen"
        lines.append(f"import type {{Options as {name}}} from '@grafana/schema/{path}';")
    parts = []
    for panel in board["panels"]:
        if panel["type"] != "row":
            parts.append((PANELS[panel["type"]], panel["options"]))
            parts += [
                ("GraphFieldConfig", {setting["id"].removeprefix("custom."): setting["value"]})
                for override in panel["fieldConfig"]["overrides"]
                for setting in override["properties"]
                if setting["id"].startswith("custom.")
            ]
    lines += [f"({json.dumps(value)}) satisfies Json<Partial<{kind}>>;" for kind, value in parts]
    (folder / "check.ts").write_text("\n".join(lines))
    (folder / "node_modules").symlink_to(modules)
    flags = "--noEmit", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "preserve"
    command = [program("node", "nodejs"), modules / "typescript/bin/tsc", *flags, "check.ts"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert bool(done.stdout) == bool(done.returncode), done.stderr
    return done.stdout


def test_the_dashboard_has_grafanas_types(tmp_path):
    assert type_errors(dashboard(), tmp_path) == ""


def test_a_misspelling_would_be_found(tmp_path):
    board = dashboard()
    [panel] = (each for each in board["panels"] if each["title"] == "Verdict")
    panel["titel"] = "Verdict"
    panel["options"]["mergeValue"] = True
    errors = type_errors(board, tmp_path)
    assert '"titel"' in errors
    assert '"mergeValue"' in errors


def test_the_types_are_those_of_the_grafana_in_compose():
    package = tool("grafana-schema/node_modules/@grafana/schema/package.json")
    image = f"image: grafana/grafana:{json.loads(package.read_text())['version']}\n"
    assert image in (ROOT / "deploy/compose/compose.yaml").read_text()
