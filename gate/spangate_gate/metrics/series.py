"""Gate and spend series. They are read from the store, so every replica reports the same."""

import calendar
from collections import defaultdict
from collections.abc import Callable

from prometheus_client.core import Metric

from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.net.monitoring import family
from spangate_core.records.money import to_usd
from spangate_core.records.verdicts import Verdict
from spangate_core.store import Connection
from spangate_core.store.engine.sharing import shared_reads
from spangate_core.store.spend import ledger
from spangate_gate.explore.bill.retirements import retirements
from spangate_gate.gates.declaration import declarations_of
from spangate_gate.gates.status import GateStatus, gate_statuses
from spangate_gate.holds import Lack
from spangate_gate.present.overview.figures import Overview, overview_of
from spangate_gate.replay.spending import allowances

_BY_GATE: dict[str, tuple[str, Callable[[GateStatus], float | None]]] = {
    "verdict_changes_total": ("Times the verdict has changed.", lambda s: s.verdict_changes),
    "verdict_changed_timestamp_seconds": (
        "When the verdict last changed; 0 if it never has.",
        lambda s: s.verdict_changed_at or 0,
    ),
    "pairs": ("Pairs behind the verdict.", lambda s: s.pairs),
    "pairs_needed": ("A rough count of the pairs still needed to pass.", lambda s: s.pairs_needed),
    "coverage_ratio": ("Share of its recent calls that the test speaks for.", lambda s: s.coverage),
    "reviews_owed": ("Reviews that it waits for.", lambda s: s.reviews_owed),
    "margin": ("How much worse it may score, or how much better it must.", lambda s: s.margin),
    "threshold": ("What the difference must be shown to be above.", lambda s: s.threshold),
    "both_failed_ratio": ("Share of pairs where both scored 0.", lambda s: s.both_failed_ratio),
    "model_version_changes": (
        "Times that a provider's replies have named a new model version, under this declaration.",
        lambda s: s.version_changes,
    ),
    "regression_alarm": ("1 from an alarm until a new pass.", lambda s: s.regression_alarm),
    "unknown_ratio": ("Share of pairs with an unknown score.", lambda s: s.unknown_ratio),
    "last_run_timestamp_seconds": (
        "When a run last finished; 0 if none has.",
        lambda s: s.last_run_at or 0,
    ),
    "last_pair_timestamp_seconds": (
        "When the newest pair was graded; 0 if none was.",
        lambda s: s.last_pair_at or 0,
    ),
    "switched_ratio": (
        "Share of the task's recent calls that the candidate served.",
        lambda s: s.switched_ratio,
    ),
    "projected_monthly_savings_usd": (
        "What the candidate would take off the invoice in 30 days, before the watch's cost.",
        lambda s: s.projected_monthly_savings_usd,
    ),
    "watch_monthly_usd": ("What watching a pass costs in 30 days.", lambda s: s.watch_monthly_usd),
    "realised_savings_usd": (
        "What the candidate's calls have saved since the first pass.",
        lambda s: s.realised_savings_usd,
    ),
}


def _overview_metrics(overview: Overview) -> list[Metric]:
    """A use's name comes from its prompt, and /metrics is open. So they go by task."""
    by_state: dict[tuple[str, ...], float] = defaultdict(float)
    for use in overview.uses:
        if use.spend_usd is not None:
            by_state[use.task, use.state.title_words] += use.spend_usd
    return [
        family(
            "spangate_overview_monthly_usd",
            "What is spent, safe to cut, cut, and being tested. No saving is counted twice.",
            ["figure"],
            (([key], usd) for key, usd in overview.figures.items()),
        ),
        family(
            "spangate_overview_state_monthly_usd",
            "What a task spends on its uses that are in this state.",
            ["task", "state"],
            by_state.items(),
        ),
        family(
            "spangate_overview_net_savings_usd",
            "What moved calls have saved so far, less all that Spangate spent.",
            [],
            [((), overview.saved_usd - overview.spent_usd)],
        ),
        family(
            "spangate_overview_next_step",
            "1, with the one thing to do next.",
            ["step"],
            [([overview.next_step.title], 1)],
        ),
    ]


def gate_metrics(connection: Connection, config: Config, now: float) -> list[Metric]:
    declarations = declarations_of(config).values()
    with shared_reads(connection):
        statuses = gate_statuses(connection, declarations, now)
        budgets = allowances(ledger.standing_at(connection, now), config.budget)
        overview = overview_of(connection, config, now, statuses)
        ending = retirements(connection, config, now, since=now - 7 * DAY)
    # While replicas hold different configs, only the declaration in force is reported.
    gates = {name: status for name, status in statuses.items() if not status.superseded}
    # Zeros from the start, or increase() would miss the first money spent.
    paid: dict[tuple[str, ...], float] = {
        (d.name, model, "replay"): 0.0 for d in declarations for model in d.models
    }
    paid |= {(d.name, d.task.judge.model, "judge"): 0.0 for d in declarations if d.task.judge}
    paid.update((account, to_usd(cost)) for account, cost in ledger.totals(connection).items())
    return [
        *_overview_metrics(overview),
        family(
            "spangate_gate_verdict",
            "1 for the gate's current verdict, 0 for the others.",
            ["gate", "task", "candidate", "reference", "verdict"],
            (
                ((name, s.task, s.candidate, s.reference, verdict), s.verdict is verdict)
                for name, s in gates.items()
                for verdict in Verdict
            ),
        ),
        family(
            "spangate_gate_difference",
            "Candidate minus reference: the mean score difference and its interval.",
            ["gate", "bound"],
            (
                ((name, bound), getattr(status.difference, bound))
                for name, status in gates.items()
                for bound in ("lower", "mean", "upper")
            ),
        ),
        family(
            "spangate_gate_held",
            "1 for what stopped the last run short, if anything did. `spangate status` says more.",
            ["gate", "cause"],
            (((name, cause), s.hold_cause == cause) for name, s in gates.items() for cause in Lack),
        ),
        *(
            family(
                f"spangate_gate_{key}", meaning, ["gate"], [([n], get(s)) for n, s in gates.items()]
            )
            for key, (meaning, get) in _BY_GATE.items()
        ),
        family(
            "spangate_model_retirement_timestamp_seconds",
            "The announced end of a model that served in the last week, or that a gate calls.",
            ["task", "model", "successor"],
            {
                (e.task, e.model, e.successor): calendar.timegm(e.retires.timetuple())
                for e in reversed(ending)
            }.items(),
        ),
        family(
            "spangate_spend_usd_total",
            "What Spangate spent.",
            ["gate", "model", "purpose"],
            paid.items(),
        ),
        family(
            "spangate_budget_limit_usd",
            "The cap on spending.",
            ["window"],
            (([window], each.limit_usd) for window, each in budgets.items()),
        ),
        family(
            "spangate_budget_remaining_usd",
            "The cap, less what is spent or reserved.",
            ["window"],
            (([window], each.remaining_usd) for window, each in budgets.items()),
        ),
    ]
