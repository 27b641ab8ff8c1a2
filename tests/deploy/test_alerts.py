"""Every alert on timelines, through `promtool test rules`, in its Prometheus and Grafana forms.

A story says what differs from a healthy installation, and lists every alert that fires in its
90 minutes. Each must fire once: one that ends and starts again fails the story.
"""

import re
from dataclasses import dataclass, field

import pytest
import yaml

from spangate_core.records.verdicts import Verdict
from tests.support.prometheus import RULES, grafana_rules, promtool, rules

END, DAY = 90, 86400
# promtool's clock starts at 0, which is also how a gate says "never". So stories start later.
START = 23
# Not a round minute, since real scrapes and evaluations fall between the steps of a subquery.
MINUTE = 61
MODELS = {"gate": "g", "task": "support", "candidate": "small", "reference": "big"}

ALARM = 'gate_regression_alarm{gate="g"}'
SWITCHED = 'gate_switched_ratio{gate="g"}'
VERSIONS = 'gate_model_version_changes{gate="g"}'
LAST_PAIR = 'gate_last_pair_timestamp_seconds{gate="g"}'
UNKNOWN, PAIRS = 'gate_unknown_ratio{gate="g"}', 'gate_pairs{gate="g"}'
PROVIDER, CASES = (f'gate_held{{gate="g",cause="{cause}"}}' for cause in ("provider", "cases"))
OWED, COVERAGE = 'gate_reviews_owed{gate="g"}', 'gate_held{gate="g",cause="coverage"}'
REMAINING, LIMIT = (f'budget_{name}_usd{{window="daily"}}' for name in ("remaining", "limit"))
NO_CONTENT = 'calls_without_content{task="support"}'
QUEUE = 'forward_queue_bytes{destination="hub"}'
RETIRES = 'model_retirement_timestamp_seconds{task="support",model="old",successor="new"}'
RELOADED = "config_last_reload_successful"


def forwarded(outcome):
    return f'forward_requests_total{{destination="hub",outcome="{outcome}"}}'


# A value is a constant, a dictionary from minutes to the value from then on, or a function of
# the minute. None is an absent series.
HEALTHY = {
    ALARM: 0,
    SWITCHED: 0,
    VERSIONS: 0,
    LAST_PAIR: lambda minute: 60 * minute,
    UNKNOWN: 0,
    PAIRS: 100,
    PROVIDER: 0,
    CASES: 0,
    OWED: 0,
    COVERAGE: 0,
    REMAINING: 5,
    LIMIT: 5,
    'calls_total{task="support"}': lambda minute: 5000 + 100 * minute,
    "spool_bytes": 0,
    "spool_limit_bytes": 100,
    QUEUE: 0,
    'forward_queue_limit_bytes{destination="hub"}': 100,
    forwarded("sent"): lambda minute: 100 * minute,
    "key_mismatches_total": 0,
    "store_up": 1,
    RELOADED: 1,
}


def at(minute, value):
    if isinstance(value, dict):
        return next((value[m] for m in sorted(value, reverse=True) if m <= minute), None)
    return value(minute) if callable(value) else value


@dataclass
class Pod:
    """`verdicts` maps minutes to verdicts. Minute 0 stands for long ago."""

    series: dict = field(default_factory=dict)
    verdicts: dict = field(default_factory=lambda: {0: "insufficient_data"})
    candidate: object = "small"
    scraped: tuple = ((0, END + 1),)
    #: How many minutes old its samples are, as when it is scraped just before another pod.
    lag: int = 0
    namespace: str = "a"

    def values(self, minute):
        if not any(start <= minute < end for start, end in self.scraped):
            return {}
        minute = max(minute - self.lag, 0)
        values = {name: at(minute, value) for name, value in (HEALTHY | self.series).items()}
        changed = max(m for m in self.verdicts if m <= minute)
        stamp = changed and MINUTE * (START + changed)
        values['gate_verdict_changed_timestamp_seconds{gate="g"}'] = stamp
        for verdict in Verdict:
            labels = MODELS | {"candidate": at(minute, self.candidate), "verdict": verdict}
            values["gate_verdict" + selector(labels)] = int(verdict == self.verdicts[changed])
        return {name: value for name, value in values.items() if value is not None}

    def inputs(self, number):
        own = dict.fromkeys(("pod", "instance", "service", "job", "container", "endpoint"), number)
        target = selector(own | {"namespace": self.namespace})
        scrapes = [self.values(minute) for minute in range(END + 1)]
        for name in sorted(set().union(*scrapes)):
            values = ["_"] * START
            for scrape in scrapes:
                ended = values[-1] in ("_", "stale")
                values.append(str(scrape.get(name, "_" if ended else "stale")))
            yield {
                "series": f"spangate_{name}{target}".replace("}{", ","),
                "values": " ".join(values),
            }


def selector(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"


def alert(name, severity="warning", *, ends=False, **labels):
    return {"alertname": f"Spangate{name}", "severity": severity, "namespace": "a"} | labels, ends


def changed(verdict, **labels):
    return alert("VerdictChanged", "info", ends=True, verdict=verdict, **MODELS | labels)


PASSES = {0: "insufficient_data", 10: "meets_gate"}
PASSED = {0: "meets_gate"}
WITHDRAWN = {0: "meets_gate", 10: "insufficient_data"}
PAGE = alert("RegressionInProduction", "critical", **MODELS)

#: The states that last, each with its one alert.
TROUBLES = {
    "regression": ({ALARM: {0: 0, 10: 1}}, WITHDRAWN, alert("Regression", **MODELS)),
    "regression in production": ({ALARM: {0: 0, 10: 1}, SWITCHED: 0.01}, WITHDRAWN, PAGE),
    "a new version": ({VERSIONS: {0: 0, 10: 1}}, PASSED, alert("ModelVersionChanged", gate="g")),
    "stale evidence": ({LAST_PAIR: -3 * DAY}, PASSED, alert("EvidenceStale", gate="g")),
    "unknown scores": ({UNKNOWN: 0.06}, PASSED, alert("ScoresUnknown", gate="g")),
    "owed reviews": ({OWED: 23}, PASSED, alert("ReviewsOwed", "info", gate="g")),
    "low coverage": ({COVERAGE: 1}, PASSED, alert("CoverageLow", gate="g")),
    "a paused provider": ({PROVIDER: 1}, PASSED, alert("ProviderPaused", gate="g")),
    "a halt": ({'gate_held{gate="g",cause="halt"}': 1}, PASSED, alert("ModelHalted", gate="g")),
    "a retirement": (
        {RETIRES: 89 * DAY},
        PASSED,
        alert("ModelRetiring", task="support", model="old"),
    ),
    "a spent budget": ({REMAINING: 0}, PASSED, alert("BudgetNearlySpent", window="daily")),
    "a full spool": ({"spool_bytes": 60, QUEUE: 60}, PASSED, alert("SpoolFilling")),
    "a full queue": ({QUEUE: 60}, PASSED, alert("SpoolFilling")),
    "no content": (
        {NO_CONTENT: lambda minute: 50 * minute or None},
        PASSED,
        alert("CallsWithoutContent", task="support"),
    ),
    "lost data": (
        {forwarded("dropped"): lambda minute: minute, forwarded("refused"): lambda minute: minute},
        PASSED,
        alert("ForwardedDataLost", destination="hub"),
    ),
    "stalled forwarding": (
        {forwarded("sent"): 0, forwarded("retried"): lambda minute: minute},
        PASSED,
        alert("ForwardingStalled", destination="hub"),
    ),
    "a failed run": ({'gate_held{gate="g",cause="fault"}': 1}, PASSED, alert("InternalFault")),
    "data set aside": ({"set_aside_total": lambda minute: minute}, PASSED, alert("InternalFault")),
    "another key": (
        {"key_mismatches_total": lambda minute: minute},
        PASSED,
        alert("RedactionKeyMismatch"),
    ),
    "an unreadable store": ({"store_up": 0}, PASSED, alert("StoreUnreadable")),
    "a stuck loop": ({'loop_stuck{loop="gate g"}': 1}, PASSED, alert("LoopStuck", loop="gate g")),
    "a bad config": ({RELOADED: 0}, PASSED, alert("ConfigReloadFailed")),
}


def unsteady(*state):
    """Two replicas, a gap in scraping both, and then a new pod in their place."""
    lives = ((0, 30), (38, 50)), ((5, 30), (38, 52)), ((58, END + 1),)
    return [Pod(*state, scraped=life) for life in lives]


STORIES = {
    "health, through restarts": (unsteady({}, PASSED), []),
    "a new gate": ([Pod({LAST_PAIR: 0, PAIRS: 0, CASES: 1})], []),
    "the first change": ([Pod(verdicts=PASSES)], [changed("meets_gate")]),
    "a change before the first scrape": (
        [Pod(verdicts=PASSES, scraped=[(12, END)])],
        [changed("meets_gate")],
    ),
    "a change during a long outage": (
        [Pod(verdicts=PASSES, scraped=[(0, 9)]), Pod(verdicts=PASSES, scraped=[(50, END)])],
        [changed("meets_gate")],
    ),
    "a change that replicas show at different times": (
        [Pod(verdicts=PASSES, lag=2), Pod(verdicts=PASSES)],
        [changed("meets_gate")],
    ),
    "a change between two pods, then a gap, then more pods": (
        [Pod(verdicts=PASSES, scraped=[life]) for life in [(0, 9), (11, 13), (22, 40), (70, END)]],
        [changed("meets_gate")],
    ),
    "two changes in a few minutes": (
        [Pod(verdicts={0: "meets_gate", 10: "insufficient_data", 14: "meets_gate"})],
        [changed("insufficient_data"), changed("meets_gate")],
    ),
    "a reload that changes the candidate": (
        [Pod(verdicts=WITHDRAWN, candidate={0: "small", 10: "tiny"})],
        [changed("insufficient_data", candidate="tiny")],
    ),
    "a rolling upgrade that changes the candidate": (
        [
            Pod(verdicts={0: "meets_gate", 10: "meets_gate"}, scraped=[(0, 14)]),
            Pod(verdicts=WITHDRAWN, candidate="tiny", scraped=[(10, END)]),
        ],
        [changed("insufficient_data", candidate="tiny")],
    ),
    "two installations with a gate of one name": (
        [
            Pod({SWITCHED: 1}, PASSES),
            Pod({ALARM: 1}, {0: "insufficient_data", 10: "fails"}, namespace="b"),
        ],
        [
            changed("meets_gate"),
            changed("fails", namespace="b"),
            alert("Regression", namespace="b", **MODELS),
        ],
    ),
    "a regression that the next test confirms": (
        [Pod({ALARM: {0: 0, 10: 1}, SWITCHED: 1}, WITHDRAWN | {40: "fails"})],
        [PAGE, changed("fails")],
    ),
    "a regression that a new pass ends": (
        [Pod({ALARM: {0: 0, 10: 1, 40: 0}, SWITCHED: 1}, WITHDRAWN | {40: "meets_gate"})],
        [alert("RegressionInProduction", "critical", ends=True, **MODELS), changed("meets_gate")],
    ),
    "a failing model that serves traffic, with no alarm": (
        [Pod({SWITCHED: 1}, {0: "insufficient_data", 10: "fails"})],
        [changed("fails")],
    ),
    "a failed gate at rest": ([Pod({LAST_PAIR: -20 * DAY}, {0: "fails"})], []),
    "one early unknown": ([Pod({UNKNOWN: 0.25, PAIRS: 4})], []),
    "a test that six unknowns closed": (
        [Pod({UNKNOWN: 1, PAIRS: 6})],
        [alert("ScoresUnknown", gate="g")],
    ),
    "an old change of version, then a new declaration": (
        [Pod({VERSIONS: 1}, scraped=[(0, 34)]), Pod(scraped=[(30, END)])],
        [],
    ),
    "a distant retirement": ([Pod({RETIRES: 91 * DAY})], []),
    "a budget of zero": ([Pod({REMAINING: 0, LIMIT: 0})], []),
    "old calls without content": ([Pod({NO_CONTENT: {0: 4000, 30: 3999}})], []),
    "retries": ([Pod({forwarded("retried"): lambda minute: minute})], []),
    "counters that a restart resets": (
        [Pod({forwarded("dropped"): {0: 9, 30: 0}, "key_mismatches_total": {0: 9, 30: 0}})],
        [],
    ),
    "everything just short of its threshold": (
        [
            Pod(
                {LAST_PAIR: -2.9 * DAY, UNKNOWN: 0.05, REMAINING: 0.51, QUEUE: 50}
                | {"spool_bytes": 50, NO_CONTENT: lambda minute: 9 * minute},
                PASSED,
            )
        ],
        [],
    ),
    "a pod that dies in brief trouble": (
        [
            Pod(
                {PROVIDER: {0: 0, 29: 1}, REMAINING: {0: 5, 29: 0}, "spool_bytes": {0: 0, 29: 99}}
                | {"store_up": {0: 1, 29: 0}, RELOADED: {0: 1, 29: 0}},
                scraped=[(0, 30)],
            ),
            Pod(scraped=[(32, END)]),
        ],
        [],
    ),
} | {name: (unsteady(*state), [fired]) for name, (*state, fired) in TROUBLES.items()}


def as_prometheus(rule):
    """Do what Grafana does with a rule: query, then compare each value."""
    query, threshold = (step["model"] for step in rule["data"])
    assert (threshold["refId"], threshold["expression"]) == (rule["condition"], query["refId"])
    (condition,) = threshold["conditions"]
    assert condition["evaluator"]["type"] == "gt"
    expr = f"({query['expr']}) > {condition['evaluator']['params'][0]}"
    return {"alert": rule["title"], "expr": expr, "for": rule["for"], "labels": rule["labels"]}


@pytest.fixture(scope="module", params=["prometheus", "grafana"])
def rule_file(request, tmp_path_factory):
    if request.param == "prometheus":
        return RULES
    path = tmp_path_factory.mktemp("grafana") / "rules.yaml"
    group = {"name": "grafana", "rules": [as_prometheus(rule) for rule in grafana_rules()]}
    path.write_text(yaml.safe_dump({"groups": [group]}))
    return path


@pytest.mark.real
@pytest.mark.parametrize("story", STORIES)
def test_alerts(story, rule_file, tmp_path):
    pods, expected = STORIES[story]

    def check(expr, value, alerts):
        samples = [{"labels": selector(labels), "value": value} for labels in alerts]
        return {"expr": expr, "eval_time": f"{MINUTE * (START + END)}s", "exp_samples": samples}

    firing = 'ALERTS{alertstate="firing"}'
    # ALERTS_FOR_STATE holds the time at which an alert began, so it changes if one begins again.
    again = f"changes((ALERTS_FOR_STATE and ignoring (alertstate) {firing})[2h:1m])"
    test = {
        "interval": f"{MINUTE}s",
        "input_series": [series for n, pod in enumerate(pods) for series in pod.inputs(n)],
        "promql_expr_test": [
            check(again, 0, [labels for labels, _ in expected]),
            check(f"sum without (alertstate) ({firing})", 1, [a for a, end in expected if not end]),
        ],
    }
    path = tmp_path / "test.yaml"
    suite = {"rule_files": [str(rule_file)], "evaluation_interval": f"{MINUTE}s", "tests": [test]}
    path.write_text(yaml.safe_dump(suite))
    promtool("test", "rules", path)


@pytest.mark.parametrize("rule", rules(), ids=lambda rule: rule["alert"])
def test_each_alert_fires_in_a_story_with_the_labels_that_its_text_names(rule):
    fired = [a for _, each in STORIES.values() for a, _ in each if a["alertname"] == rule["alert"]]
    named = set(re.findall(r"\.Labels\.(\w+)", str(rule["annotations"])))
    assert fired
    assert all(named <= labels.keys() for labels in fired)
