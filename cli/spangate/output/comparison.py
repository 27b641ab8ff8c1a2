"""A comparison in words and tables."""

import orjson

from spangate.output.report import Block, CodeBlock, Grid, Heading
from spangate_core.records.money import format_usd
from spangate_gate.explore.compare.comparison import Comparison
from spangate_gate.explore.compare.figures import ModelFigures, Regret
from spangate_gate.explore.compare.proposal import Proposal
from spangate_gate.explore.compare.slices import Slice
from spangate_gate.explore.scorecard import Share
from spangate_gate.gates.status import Difference
from spangate_gate.present.wording import seconds


def blocks_of(found: Comparison) -> list[Block]:
    metric = found.quality_metric + (", a forecast" if found.preview else "")
    warnings: list[Block] = [Heading("Warnings"), *found.warnings]
    return [
        Heading(f"{found.task}: {found.cases:,} shared cases (quality metric: {metric})"),
        _quality(found),
        "* On the frontier: no other model is as good and as cheap. Intervals are 95%.",
        f"These figures speak for {found.coverage:.0%} of the task's calls.",
        *_roles(found),
        Heading("Cost and speed"),
        _cost_and_speed(found),
        *_cascades(found),
        *_slices(found),
        *_proposal("Proposal", found.proposal),
        *(_proposal("For a slice", found.slice_proposal) if found.slice_proposal else []),
        *(warnings if found.warnings else []),
    ]


def _quality(found: Comparison) -> Grid:
    regret = bool(found.ceiling and found.ceiling.cases)
    headers = ["Model", "Quality", "Conformance", ">Cost a call"]
    headers += (["Regret"] if regret else []) + ([">Priority"] if found.priority else [])

    def row(name: str, each: ModelFigures) -> list[str]:
        cells = [
            f"{name} *" if each.frontier else name,
            _share(each.quality),
            _share(each.conformance),
        ]
        cells += [_usd(each.cost_per_call_usd), *([_signed(each.regret)] if regret else [])]
        return cells + ([f"{each.priority_score or 0:.2f}"] if found.priority else [])

    return Grid(headers, [row(*each) for each in found.models.items()])


def _roles(found: Comparison) -> list[Block]:
    said: list[Block] = []
    if incumbent := found.incumbent:
        said.append(f"The incumbent is {incumbent.model} ({incumbent.rule}).")
    if ceiling := found.ceiling:
        partial = (
            f" It is partial: it has answered {ceiling.cases:,} of the cases."
            if ceiling.partial
            else ""
        )
        said.append(f"The ceiling is {ceiling.model} ({ceiling.rule}).{partial}")
    return said


def _cost_and_speed(found: Comparison) -> Grid:
    headers = (
        *("Model", ">A month", ">1,000 conformant", ">1,000 passing"),
        *(">p50", ">p95", ">First token", ">Tokens/s"),
    )
    rows = [
        [
            name,
            *map(
                _usd, (e.monthly_usd, e.cost_per_1000_conformant_usd, e.cost_per_1000_passing_usd)
            ),
            *map(seconds, (e.latency_p50_seconds, e.latency_p95_seconds, e.first_token_seconds)),
            "-" if e.tokens_per_second is None else f"{e.tokens_per_second:,.0f}",
        ]
        for name, e in found.models.items()
    ]
    return Grid(headers, rows)


def _cascades(found: Comparison) -> list[Block]:
    if not found.cascades:
        return []
    heading = Heading(f"Cascade: {found.cascades[0].then} answers where an assertion fails")
    if not any(each.escalation_rate.mean for each in found.cascades):
        return [
            heading,
            "No answer fails an assertion that needs no expected one, so none escalates.",
        ]
    headers = "First", "Quality", ">Escalates", ">Stops saving at", ">Cost a call", ">A month"
    rows = [
        [
            each.first,
            _share(each.quality),
            f"{each.escalation_rate.mean:.1%}",
            f"{each.break_even_rate:.1%}",
            _usd(each.cost_per_call_usd),
            _usd(each.monthly_usd),
        ]
        for each in found.cascades
    ]
    return [heading, Grid(headers, rows)]


def _slices(found: Comparison) -> list[Block]:
    if not found.slices:
        return []

    def sizes(each: Slice) -> list[str]:
        shares = each.share_of_calls, each.share_of_bill
        where = "-" if each.where is None else orjson.dumps(each.where).decode()
        shown = ("-" if share is None else f"{share:.0%}" for share in shares)
        return [each.name[:40], f"{each.cases:,}", *shown, where]

    scores = [
        ["" if index else each.name[:40], name, f"{own.quality.mean:.3f}", _signed(own.difference)]
        for each in found.slices
        for index, (name, own) in enumerate(each.models.items())
    ]
    headers = "Slice", ">Cases", ">Of calls", ">Of the bill", "A gate's where"
    return [
        Heading(f"By {found.by}"),
        Grid(headers, [*map(sizes, found.slices)]),
        Heading("Quality by slice"),
        Grid(("Slice", "Model", ">Quality", "To the incumbent"), scores, keys=2),
    ]


def _proposal(title: str, proposal: Proposal) -> list[Block]:
    return [
        Heading(f"{title} ({proposal.objective}): {proposal.model or 'none'}"),
        proposal.reason,
        *([CodeBlock(proposal.gate)] if proposal.gate else []),
        *(f"Not {name}: {why}." for name, why in proposal.passed_over.items()),
    ]


def _share(share: Share) -> str:
    return f"{share.mean:.3f} [{share.lower:.3f}, {share.upper:.3f}]"


def _signed(gap: Regret | Difference | None) -> str:
    return f"{gap.mean:+.3f} [{gap.lower:+.3f}, {gap.upper:+.3f}]" if gap else "-"


def _usd(usd: float | None) -> str:
    return "-" if usd is None else format_usd(usd)
