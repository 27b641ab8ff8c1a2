"""The one source of the Grafana dashboard. Run it to write the chart's dashboard.json.

Series from the store are the same on every replica, so they take `max`. Counters of a process
take `sum`.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from spangate_gate.present.overview.words import FIGURES

TARGET = Path(__file__).resolve().parents[1] / "helm" / "spangate" / "files" / "dashboard.json"

Json = dict[str, Any]

_DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH, _HEIGHT = 24, 7
_LEGEND = {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []}
# An empty variable matches a missing label, so these also work outside Kubernetes.
CLUSTER = 'cluster="$cluster"'
HERE = f'{CLUSTER}, namespace="$namespace"'
GATE = f'{HERE}, gate=~"$gate"'

VERDICTS = {
    "insufficient_data": "blue",
    "judge_abstained": "purple",
    "no_reliable_improvement": "orange",
    "meets_gate": "green",
    "fails": "red",
}
HOLDS = {
    "cases": "blue",
    "reviews": "light-blue",
    "coverage": "light-purple",
    "grading": "purple",
    "budget": "yellow",
    "provider": "orange",
    "fault": "red",
    "halt": "dark-red",
}


def by_gate(name: str) -> str:
    return f"max by (gate) (spangate_gate_{name}{{{GATE}}})"


def rate(name: str, selector: str = HERE) -> str:
    return f"rate(spangate_{name}_total{{{selector}}}[$__rate_interval])"


def panel(kind: str, title: str, description: str, queries: dict[str, str], **field: Any) -> Json:
    """`queries` maps legends to PromQL."""
    instant = kind == "stat"
    targets = [
        {"refId": ref, "expr": expr, "legendFormat": legend}
        | {"datasource": _DATASOURCE, "instant": instant, "range": not instant}
        for ref, (legend, expr) in zip(ascii_uppercase, queries.items(), strict=False)
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": _DATASOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": field, "overrides": []},
    }


def graph(title: str, description: str, unit: str, queries: dict[str, str], **field: Any) -> Json:
    options = {"legend": _LEGEND, "tooltip": {"mode": "multi", "sort": "desc"}}
    field = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}} | field
    return panel("timeseries", title, description, queries, **field) | {"options": options}


def stat(title: str, description: str, unit: str, query: str, **field: Any) -> Json:
    """One number for each gate."""
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"]},
        "textMode": "value_and_name",
        "graphMode": "none",
    }
    field = {"unit": unit, "color": {"mode": "fixed", "fixedColor": "text"}} | field
    return panel("stat", title, description, {"{{gate}}": query}, **field) | {"options": options}


def overall(
    title: str, description: str, query: str, legend: str = "", shown: str = "value"
) -> Json:
    """Of the whole installation, whichever gates are chosen."""
    result = stat(title, description, "currencyUSD", query)
    result["targets"][0]["legendFormat"] = legend or title
    result["options"]["textMode"] = shown
    return result


def overview() -> list[list[Json]]:
    def series(name: str, by: str = "", more: str = "") -> str:
        return f"max by ({by}) (spangate_overview_{name}{{{HERE}{more}}})"

    figures = [
        overall(title, f"{meaning}.", series("monthly_usd", more=f', figure="{key}"'))
        for key, (title, meaning) in FIGURES.items()
    ]
    saved = "What moved calls have saved, less what Spangate spent."
    return [
        [*figures, overall("Saved so far", saved, series("net_savings_usd"))],
        [
            overall(
                "Next step",
                "Spangate's first page says why, and links to it.",
                series("next_step", "step"),
                "{{step}}",
                "name",
            ),
            overall(
                "The bill by state",
                "Dollars a month. Spangate's first page names the uses.",
                series("state_monthly_usd", "task, state"),
                "{{task}}: {{state}}",
                "value_and_name",
            ),
        ],
    ]


def timeline(title: str, description: str, name: str, label: str, colors: dict[str, str]) -> Json:
    """Number a gate's 0-or-1 series by their `label`, and map the numbers back to names."""
    states = dict(enumerate(colors, start=1))
    terms = (f'spangate_gate_{name}{{{GATE}, {label}="{s}"}} * {n}' for n, s in states.items())
    names = {"0": {"text": "none", "color": "transparent"}} | {
        str(n): {"text": state.replace("_", " "), "color": colors[state]}
        for n, state in states.items()
    }
    return panel(
        "state-timeline",
        title,
        description,
        {"{{gate}}": f"max by (gate) ({' or '.join(terms)})"},
        color={"mode": "fixed", "fixedColor": "text"},
        mappings=[{"type": "value", "options": names}],
    ) | {"options": {"mergeValues": True, "legend": _LEGEND | {"showLegend": False}}}


def interval() -> Json:
    def bound(aggregate: str, name: str) -> str:
        return f'{aggregate} by (gate) (spangate_gate_difference{{{GATE}, bound="{name}"}})'

    def style(name: str, color: str, **custom: object) -> Json:
        properties = [{"id": "color", "value": {"mode": "fixed", "fixedColor": color}}]
        others = [{"id": f"custom.{key}", "value": value} for key, value in custom.items()]
        return {"matcher": {"id": "byName", "options": name}, "properties": [*properties, *others]}

    result = graph(
        "Interval against threshold: $gate",
        "Candidate's score minus the reference's. The gate passes when the whole band is above "
        "the dashed line: minus the margin, tightened for a judge's error, or for superiority the "
        "margin itself.",
        "none",
        {
            "upper": bound("max", "upper"),
            "mean": bound("max", "mean"),
            "lower": bound("min", "lower"),
            "threshold": by_gate("threshold"),
        },
        decimals=3,
    )
    del result["fieldConfig"]["defaults"]["min"]
    result["fieldConfig"]["overrides"] = [
        style("upper", "blue", fillBelowTo="lower", fillOpacity=20, lineWidth=0),
        style("mean", "blue", lineWidth=2),
        style("lower", "blue", lineWidth=0),
        style("threshold", "red", lineStyle={"fill": "dash", "dash": [10, 10]}),
    ]
    return result | {"repeat": "gate", "repeatDirection": "h", "maxPerRow": 3}


def budget() -> Json:
    left, limit = (f"spangate_budget_{name}_usd{{{HERE}}}" for name in ("remaining", "limit"))
    return graph(
        "Spend against budget",
        "Spent or reserved in each budget's window. Replays stop at the limit.",
        "currencyUSD",
        {
            "{{window}} spent": f"max by (window) ({limit} - {left})",
            "{{window}} limit": f"max by (window) ({limit})",
        },
    )


def sections() -> dict[str, list[list[Json]]]:
    """Each section is a list of lines, and a line's panels share its width."""
    last_pair = by_gate("last_pair_timestamp_seconds")
    spool = f"spangate_spool_bytes{{{HERE}}} / spangate_spool_limit_bytes{{{HERE}}}"
    queue = " / ".join(f"spangate_forward_queue_{n}{{{CLUSTER}}}" for n in ("bytes", "limit_bytes"))
    return {
        "Your LLM bill": overview(),
        "Verdicts": [
            [timeline("Verdict", "Each gate's verdict over time.", "verdict", "verdict", VERDICTS)],
            [
                stat(
                    "Pairs to go",
                    "Roughly, to pass. 0 once decided; absent when no pass is in sight.",
                    "short",
                    by_gate("pairs_needed"),
                ),
                stat(
                    "Reviews owed",
                    "Answers that a person must compare: open /review on Spangate's pages.",
                    "short",
                    by_gate("reviews_owed"),
                ),
                stat(
                    "Projected monthly saving",
                    "On the invoice, if the candidate served the covered calls. 0 once it fails.",
                    "currencyUSD",
                    by_gate("projected_monthly_savings_usd"),
                ),
                stat(
                    "Saving realised",
                    "The candidate's calls since the first pass, at today's prices.",
                    "currencyUSD",
                    by_gate("realised_savings_usd"),
                    noValue="No pass yet",
                ),
                stat(
                    "Traffic on the candidate",
                    "Share of the task's recent calls.",
                    "percentunit",
                    by_gate("switched_ratio"),
                ),
                stat(
                    "Regression alarm",
                    "On from an alarm that withdrew a pass, until a new pass.",
                    "bool_on_off",
                    by_gate("regression_alarm"),
                    color={"mode": "thresholds"},
                    thresholds={
                        "mode": "absolute",
                        "steps": [{"color": "green", "value": None}, {"color": "red", "value": 1}],
                    },
                ),
            ],
            [interval()],
        ],
        "Evidence": [
            [
                graph(
                    "Pairs", "Pairs behind the verdict.", "short", {"{{gate}}": by_gate("pairs")}
                ),
                timeline("Waiting for", "Why the last run stopped short.", "held", "cause", HOLDS),
                stat(
                    "Age of the newest pair",
                    "A pass is watched with fresh pairs. Other verdicts rest until they expire.",
                    "s",
                    f"time() - ({last_pair} > 0)",
                ),
                stat(
                    "Coverage",
                    "Share of the recent calls that the test speaks for.",
                    "percentunit",
                    by_gate("coverage_ratio"),
                ),
                stat(
                    "Unknown scores",
                    "They count against the candidate. Above 5% a gate cannot pass.",
                    "percentunit",
                    by_gate("unknown_ratio"),
                ),
            ]
        ],
        "Money": [
            [
                budget(),
                graph(
                    "Spend by gate",
                    "What Spangate has spent, over all time.",
                    "currencyUSD",
                    {
                        "{{gate}}": "sum by (gate) (max by (gate, model, purpose) "
                        f"(spangate_spend_usd_total{{{GATE}}}))"
                    },
                ),
                graph(
                    "Traffic cost per hour",
                    "What the application spends. Calls with no known price are left out.",
                    "currencyUSD",
                    {
                        "{{task}} on {{model}}": "3600 * max by (task, model) "
                        f"({rate('traffic_cost_usd')})"
                    },
                ),
            ]
        ],
        "Ingest": [
            [
                graph(
                    "Spans received",
                    "Made durable. A span counts at its sidecar, and again at the hub.",
                    "cps",
                    {"{{job}}": f"sum by (job) ({rate('spans_received')})"},
                ),
                graph(
                    "Calls curated",
                    "Model calls found in those spans.",
                    "cps",
                    {"{{task}}": f"max by (task) ({rate('calls')})"},
                ),
                graph(
                    "Calls that cannot be replayed",
                    "Over all time. `spangate status` says how to mend each reason.",
                    "short",
                    {
                        "{{task}}: {{reason}}": "max by (task, reason) "
                        f"(spangate_calls_not_replayable{{{HERE}}})"
                    },
                    noValue="None",
                ),
            ],
            [
                graph(
                    "Refused and rejected",
                    "Whole requests refused, and bad spans or log records in accepted ones.",
                    "cps",
                    {
                        "requests: {{cause}}": f"sum by (cause) ({rate('requests_refused')})",
                        "items: {{signal}}": f"sum by (signal) ({rate('items_rejected')})",
                    },
                ),
                graph(
                    "Redactions",
                    "Values replaced, by rule.",
                    "cps",
                    {"{{rule}}": f"sum by (rule) ({rate('redactions')})"},
                ),
                graph(
                    "Spool",
                    "The fullest spool. At 100% senders get a retryable refusal.",
                    "percentunit",
                    {"used": f"max({spool})"},
                    max=1,
                ),
            ],
        ],
        # Sidecars run beside their applications, not beside the hub.
        "Forwarding, in all namespaces": [
            [
                graph(
                    "Forwarded requests",
                    "Those refused or dropped are lost.",
                    "reqps",
                    {
                        "{{namespace}} to {{destination}}: {{outcome}}": "sum by "
                        f"(namespace, destination, outcome) ({rate('forward_requests', CLUSTER)})"
                    },
                    noValue="Nothing is forwarded",
                ),
                graph(
                    "Forwarding queues",
                    "The fullest queue for each destination.",
                    "percentunit",
                    {
                        "{{namespace}} to {{destination}}": "max by (namespace, destination) "
                        f"({queue})"
                    },
                    max=1,
                    noValue="Nothing is forwarded",
                ),
            ]
        ],
    }


def laid_out() -> Iterator[Json]:
    y = 0
    for title, lines in sections().items():
        row = {"type": "row", "title": title, "collapsed": False, "panels": []}
        yield row | {"gridPos": {"x": 0, "y": y, "w": _WIDTH, "h": 1}}
        y += 1
        for line in lines:
            edges = [_WIDTH * n // len(line) for n in range(len(line) + 1)]
            for each, (left, right) in zip(line, pairwise(edges), strict=True):
                yield each | {"gridPos": {"x": left, "y": y, "w": right - left, "h": _HEIGHT}}
            y += _HEIGHT


def variables() -> list[Json]:
    def values(label: str, series: str) -> Json:
        query = f"label_values({series}, {label})"
        on_time_change, alphabetical = 2, 1
        return {"type": "query", "name": label, "datasource": _DATASOURCE, "query": query} | {
            "refresh": on_time_change,
            "sort": alphabetical,
        }

    # Not every Spangate process: a namespace with only sidecars has nothing to show.
    hub = '__name__=~"spangate_calls_total|spangate_gate_margin"'
    everything = {"multi": True, "includeAll": True, "current": {"text": "All", "value": "$__all"}}
    return [
        {"type": "datasource", "name": "datasource", "label": "data source", "query": "prometheus"},
        values("cluster", f"{{{hub}}}"),
        values("namespace", f"{{{hub}, {CLUSTER}}}"),
        values("gate", f"spangate_gate_verdict{{{HERE}}}") | everything,
    ]


def render() -> str:
    dashboard = {
        "uid": "spangate",
        "title": "Spangate",
        "description": "Generated by scripts/build_dashboard.py. Edit that, not this.",
        "tags": ["spangate"],
        "schemaVersion": 39,
        "editable": False,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-24h", "to": "now"},
        "templating": {"list": variables()},
        "panels": [{"id": n} | each for n, each in enumerate(laid_out(), start=1)],
    }
    return json.dumps(dashboard, indent=2) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render())
