"""Findings and scores as columns. The previous release refuses a field or a value that it does
not know, so those go in a second column, and a rollback reads the first alone.
"""

from dataclasses import asdict
from typing import Any

from spangate_core.records.calls import JsonObject
from spangate_core.records.verdicts import Finding, QualityMetric, Scores

_FINDING = (
    *("verdict", "reason", "quality_metric", "final", "pairs", "pairs_needed", "mean", "lower"),
    *("upper", "guarded_lower", "candidate_score", "reference_score", "candidate_failures"),
    *("both_failed", "unknown", "saving_per_call", "cost_ratio", "p95_latency", "field_losses"),
    "versions",
)
_SIDE = "score", "failure", "notes", "cost", "seconds", "fingerprint", "version", "fields"
_ROLES = "candidate", "reference"


def of_finding(finding: Finding) -> JsonObject:
    more = asdict(finding)
    first = {name: more.pop(name) for name in _FINDING}
    if finding.quality_metric is QualityMetric.PREFERENCE:
        first["quality_metric"], more["quality_metric"] = (
            QualityMetric.JUDGE,
            finding.quality_metric,
        )
    return {"finding": first, "finding_more": more}


def finding_in(row: Any) -> Finding:
    return Finding.from_json(row.finding | (row.finding_more or {}))


def of_scores(scores: Scores) -> JsonObject:
    more = asdict(scores)
    first = {name: more.pop(name) for name in ("agreement", "calls")}
    first |= {role: {name: more[role].pop(name) for name in _SIDE} for role in _ROLES}
    del more["placing"]  # It is stored with the draw.
    item = scores.contest and scores.contest.item
    return {"scores": first, "scores_more": more, "item": item or None}


def scores_in(row: Any) -> Scores:
    first, more = row.scores, row.scores_more or {}
    sides = {role: first[role] | more.get(role, {}) for role in _ROLES}
    return Scores.from_json(first | more | sides | {"placing": row.placing})
