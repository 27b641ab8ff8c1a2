"""The collector's series that are tallies in the store, and so the same on every replica."""

from collections import Counter

from prometheus_client.core import Metric

from spangate_core.net.monitoring import family
from spangate_core.records.calls import Reason
from spangate_core.records.cases import Partition
from spangate_core.records.money import to_usd
from spangate_core.store import Connection
from spangate_core.store.engine import tallies
from spangate_core.store.engine.tallies import Tally

_PLAIN = {
    Tally.CURATED: ("spangate_calls_total", "Model calls curated.", ["task"]),
    Tally.RETIRED: (
        "spangate_calls_removed_total",
        "Calls that retention removed, by age or by sampling.",
        ["task", "cause"],
    ),
    Tally.NOT_REPLAYABLE: (
        "spangate_calls_not_replayable",
        "Calls that cannot become cases.",
        ["task", "reason"],
    ),
    Tally.UNPRICED_CALLS: (
        "spangate_traffic_unpriced_calls_total",
        "Calls left out of the traffic cost, for want of a price or of token counts.",
        ["task", "model"],
    ),
    Tally.FEEDBACK: (
        "spangate_feedback_total",
        "Evaluation results and outcomes: attached, unclear, or unmatched after their wait.",
        ["result"],
    ),
    Tally.SET_ASIDE: (
        "spangate_set_aside_total",
        "Requests and traces that could not be processed, and are kept in the store.",
        ["stage"],
    ),
}


def curation_metrics(connection: Connection) -> list[Metric]:
    found = tallies.read_all(connection)
    # A zero from the start, or increase() would miss the first.
    for stage in ("traces", "logs", "assembly", "feedback"):
        found[Tally.SET_ASIDE].setdefault((stage, ""), 0)
    cases = [
        ((task, partition), found[Tally.CASES].get((task, partition), 0))
        for task, _ in found[Tally.CALLS]
        for partition in Partition
    ]
    bare = Counter({task: n for (task, _), n in found[Tally.RETIRED_WITHOUT_CONTENT].items()})
    for task, _ in found[Tally.CALLS]:
        bare[task] += found[Tally.NOT_REPLAYABLE].get((task, Reason.NO_CONTENT), 0)
    cost = [(labels, to_usd(nanos)) for labels, nanos in found[Tally.TRAFFIC_COST].items()]
    return [
        *(family(*description, found[tally].items()) for tally, description in _PLAIN.items()),
        family(
            "spangate_calls_without_content",
            "Calls that came without messages. Late content lowers it, and retention does not.",
            ["task"],
            (([task], count) for task, count in bare.items()),
        ),
        family("spangate_cases", "Distinct replayable calls.", ["task", "partition"], cases),
        family(
            "spangate_traffic_cost_usd_total", "The application's bill.", ["task", "model"], cost
        ),
    ]
