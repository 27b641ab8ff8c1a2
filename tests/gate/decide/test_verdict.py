from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_core.config import Config
from spangate_core.records.verdicts import JUDGE_ABSTAINED, Scores, Side
from spangate_gate.decide.evidence import unaided_difference
from spangate_gate.decide.verdict import decide
from spangate_gate.gates.declaration import Declaration

TIE, ZEROS = Scores(Side(1), Side(1)), Scores(Side(0), Side(0))
WIN, LOSS = Scores(Side(1), Side(0)), Scores(Side(0), Side(1))
UNKNOWN = Scores(Side(1), Side(None, "truncated"))
AGREES, BOTH_DIFFER = Scores(Side(1), Side(1), True), Scores(Side(0), Side(0), True)
UNJUDGED = Scores(Side(None, JUDGE_ABSTAINED), Side(1))
BETTER, MUCH_BETTER = {"mode": "superiority"}, {"mode": "superiority", "margin": 0.2}
JUDGED = {"judge": {"model": "big", "rubric": "correctness"}}


def rule_of(task=None, *, look=None, **gate):
    """`look` is the size of a single look."""
    config = {
        "providers": {"p": {}},
        "models": {name: {"provider": "p", "model": name} for name in ("small", "big")},
        "tasks": {"t": task or {}},
        "gates": {"g": {"task": "t", "candidate": "small", "reference": "big"} | gate},
    }
    loaded = Config.model_validate(config)
    if look is None:
        return Declaration.of(loaded, "g").rule
    return replace(Declaration.for_one_look(loaded, loaded.gates["g"]).rule, max_pairs=look)


def found(scores, task=None, **gate):
    return decide(scores, rule_of(task, **gate))


@pytest.mark.parametrize(
    ("scores", "gate", "verdict", "final", "pairs", "reason"),
    [
        ([], {}, "insufficient_data", False, 0, "No pair has been graded yet."),
        ([TIE] * 104, {}, "insufficient_data", False, 104, "Undecided after 104 pairs; more"),
        ([TIE] * 200, {}, "meets_gate", True, 105, "not worse than big by more than 0.05."),
        ([TIE] * 105 + [LOSS] * 500, {}, "meets_gate", True, 105, "not worse"),
        ([LOSS] * 50, {}, "fails", True, 8, "small is worse than big by more than 0.05."),
        ([TIE] * 200, {"min_pairs": 150}, "meets_gate", True, 150, "not worse"),
        ([LOSS] * 50, {"min_pairs": 30}, "fails", True, 30, "is worse"),
        ([TIE] * 105 + [LOSS] * 95, {"min_pairs": 200}, "fails", True, 200, "is worse"),
        ([TIE] * 200, {"max_pairs": 104}, "insufficient_data", True, 104, "max_pairs (104)"),
        ([TIE] * 200, {"max_pairs": 105}, "meets_gate", True, 105, "not worse"),
        ([ZEROS] * 200, {}, "insufficient_data", True, 8, "under min_reference_score (0.5)"),
        ([ZEROS] * 200, {"margin": 0.9}, "insufficient_data", True, 8, "min_reference_score"),
        ([WIN] * 200, {}, "insufficient_data", True, 8, "The reference scores 0.00"),
        ([UNKNOWN] * 5, {}, "insufficient_data", False, 5, "Undecided"),
        ([UNKNOWN] * 9, {}, "insufficient_data", True, 6, "unknown score: 6 truncated."),
        ([Scores(Side(0, "refused"), Side(1))] * 9, {}, "fails", True, 8, "pairs: 8 refused."),
    ],
)
def test_verdicts(scores, gate, verdict, final, pairs, reason):
    finding = found(scores, **gate)
    assert (finding.verdict, finding.final, finding.pairs) == (verdict, final, pairs)
    assert reason in finding.reason


@pytest.mark.parametrize(
    ("margin", "attempt", "pairs"),
    [(0.02, 1, 267), (0.05, 1, 105), (0.1, 1, 51), (0.05, 2, 137), (0.05, 3, 156)],
)
def test_the_pairs_that_models_need_when_they_always_tie(margin, attempt, pairs):
    assert decide([TIE] * 400, rule_of(margin=margin).on_attempt(attempt)).pairs == pairs


def test_comparisons_divide_alpha_as_attempts_do():
    assert found([TIE] * 400, comparisons=4).pairs == 137
    assert rule_of(comparisons=5).on_attempt(2).alpha == 0.025 / 20
    verdicts = [found([TIE] * 110, look=110, comparisons=k).verdict for k in (1, 5)]
    assert verdicts == ["meets_gate", "insufficient_data"]


@pytest.mark.parametrize("look", [None, 400], ids=["sequential", "one look"])
@pytest.mark.parametrize(
    ("cycle", "gate", "verdict", "words"),
    [
        ([TIE], {}, "meets_gate", "small is not worse than big by more than 0.05."),
        ([TIE, WIN], BETTER, "meets_gate", "small is better than big."),
        ([TIE, WIN], MUCH_BETTER, "meets_gate", "better than big by more than 0.2."),
        ([TIE, LOSS], {}, "fails", "worse than big by more than 0.05. Try another"),
        ([TIE, LOSS], BETTER, "fails", "small is worse than big. Try another"),
        ([TIE], MUCH_BETTER, "no_reliable_improvement", "rule that much out. More of them would"),
        ([TIE] * 9 + [UNJUDGED], {}, "judge_abstained", "the judge's model a higher max_tokens"),
        ([TIE] * 9 + [UNJUDGED], BETTER, "judge_abstained", "the judge abstained"),
        ([TIE] * 9 + [UNKNOWN], BETTER, "insufficient_data", "truncated. Mend that"),
        ([TIE] * 19 + [LOSS], {}, "insufficient_data", "more pairs would not pass it"),
        ([TIE] * 3 + [LOSS, WIN], {}, "insufficient_data", "in all. "),
        ([TIE], BETTER, "no_reliable_improvement", "neither shown to be better than big"),
        ([ZEROS, ZEROS, WIN, TIE], BETTER, "insufficient_data", "Check the assertions"),
    ],
)
def test_the_decision_table(look, cycle, gate, verdict, words):
    finding = found((cycle * 400)[:400], look=look, max_pairs=400, **gate)
    assert (finding.verdict, finding.final) == (verdict, True)
    assert words in finding.reason


@pytest.mark.parametrize("gate", [{}, BETTER])
@pytest.mark.parametrize("cycle", [[TIE, WIN], [LOSS]])
def test_too_early_nothing_is_decided_and_one_look_shows_nothing(gate, cycle):
    scores = (cycle * 199)[:199]
    early = found(scores, min_pairs=200, **gate)
    assert (early.verdict, early.final) == ("insufficient_data", False)
    blind = found(scores, look=200, **gate)
    assert blind == found([TIE] * 199, look=200, **gate)
    assert (blind.final, blind.mean, blind.lower, blind.pairs_needed) == (False, None, -1, 1)


def test_one_look_allows_for_losses_that_it_has_not_seen():
    finding = found([TIE] * 60, look=60)
    assert (finding.verdict, finding.lower, finding.upper) == ("insufficient_data", 0, 0)
    assert "Allowing for losses not yet seen, the lower bound is -0.081." in finding.reason
    enough = 60 + finding.pairs_needed
    assert found([TIE] * enough, look=enough).verdict == "meets_gate"
    # The guarded bound is 5 losses in 100, and a bound on the margin is not above it.
    assert found([TIE] * 98, look=98).guarded_lower == pytest.approx(-0.05)
    assert [found([TIE] * n, look=n).verdict for n in (98, 99)] == [finding.verdict, "meets_gate"]


def test_one_look_gives_up_early_only_where_it_could_not_pass():
    finding = found([ZEROS] * 50, look=400)
    assert (finding.verdict, finding.final, finding.pairs) == ("insufficient_data", True, 8)
    assert [found([UNKNOWN] * n, look=400).final for n in (20, 21)] == [False, True]


@pytest.mark.parametrize("look", [None, 120])
def test_a_judges_error_tightens_the_margin(look):
    rule = rule_of(JUDGED, look=look)
    assert decide([TIE] * 120, rule).verdict == "meets_gate"
    assert decide([TIE] * 120, replace(rule, judge_factor=0.6)).verdict == "insufficient_data"
    assert "tightened to 0.045" in decide([TIE] * 120, replace(rule, judge_factor=0.9)).reason
    assert replace(rule_of(JUDGED, **MUCH_BETTER), judge_factor=0.6).threshold == 0.2


def tie(cost=10, seconds=1.0, reference_cost=100):
    return Scores(Side(1, cost=cost, seconds=seconds), Side(1, cost=reference_cost))


@pytest.mark.parametrize("test", [{"min_pairs": 40}, {"look": 40}])
@pytest.mark.parametrize(
    ("odd", "count", "verdict", "words"),
    [
        (tie(), 0, "meets_gate", "not worse"),
        (tie(cost=50, seconds=2), 40, "meets_gate", "not worse"),
        (tie(cost=1650), 1, "fails", "0.51 times as much, over max_cost_ratio (0.5)"),
        (tie(seconds=9), 2, "meets_gate", "not worse"),
        (tie(seconds=9), 3, "fails", "p95 latency is 9 s, over max_p95_latency (2 s)"),
        (tie(cost=None, seconds=None), 2, "meets_gate", "not worse"),
        (tie(cost=None), 3, "insufficient_data", "max_cost_ratio cannot be checked"),
        (tie(reference_cost=0), 40, "insufficient_data", "a price above 0"),
        (tie(seconds=None), 3, "insufficient_data", "max_p95_latency cannot be checked"),
    ],
)
def test_conditions_on_cost_and_latency(test, odd, count, verdict, words):
    scores = [odd] * count + [tie()] * (40 - count)
    finding = found(scores, margin=0.5, max_cost_ratio=0.5, max_p95_latency="2s", **test)
    assert (finding.verdict, finding.final) == (verdict, True)
    assert words in finding.reason


@pytest.mark.parametrize("look", [None, 200])
def test_what_shape_alone_earns_does_not_reach_the_floor(look):
    soft = [{"type": "valid_json", "weight": 3}, {"type": "matches_expected", "required": False}]
    shape_only = Scores(Side(0.75), Side(0.75))
    finding = found([shape_only] * 200, {"assertions": soft}, look=look)
    assert finding.verdict == "insufficient_data"
    assert "min_reference_score (0.875)" in finding.reason
    assert found([TIE, shape_only] * 100, {"assertions": soft}, look=look).verdict == "meets_gate"


@pytest.mark.parametrize(
    ("pairs", "shown"), [(100, {"/total": 30, "/date": 5}), (600, {"/total": 30})]
)
def test_a_field_that_few_pairs_share_is_never_named(pairs, shown):
    def losing(*fields):
        return Scores(Side(0.9, fields=list(fields)), Side(1))

    scores = [losing("/date", "/total")] * 5 + [losing("/total")] * 25
    scores += [losing("/owed/alice", "/owed/alice")] * 4
    finding = found(scores + [TIE] * (pairs - len(scores)), look=pairs)
    assert list(finding.field_losses.items()) == list(shown.items())
    assert "alice" not in str(finding)


def test_figures():
    paid = Scores(Side(0, "truncated", cost=100), Side(1, cost=1000))
    finding = found([TIE, WIN, paid, Scores(Side(0.5, cost=300), Side(1, cost=400))])
    assert (finding.mean, finding.candidate_score, finding.reference_score) == (-0.125, 0.625, 0.75)
    assert (finding.candidate_failures, finding.unknown, finding.saving_per_call) == (1, 0, 500)
    ties = found([TIE] * 20)
    assert (round(ties.lower, 4), round(ties.upper, 4), ties.pairs_needed) == (-0.2323, 0.2323, 85)
    assert found([TIE] * 20, min_pairs=500).pairs_needed == 480


@pytest.mark.parametrize(
    ("cycle", "gate", "passes"),
    [
        ([TIE, ZEROS], {}, True),
        ([ZEROS] + [ZEROS, TIE] * 10, {}, False),
        ([ZEROS, ZEROS, TIE], {"min_reference_score": 0.3}, True),
        ([TIE, TIE, TIE, ZEROS], {"min_reference_score": 0.9}, False),
        ([AGREES] * 4 + [BOTH_DIFFER], {}, True),
        ([AGREES] * 3 + [BOTH_DIFFER], {}, False),
        ([TIE] * 3 + [BOTH_DIFFER], {}, False),
    ],
)
def test_no_pass_while_the_reference_is_under_its_floor(cycle, gate, passes):
    finding = found((cycle * 200)[:400], **gate)
    assert (finding.verdict == "meets_gate") is passes
    assert passes or "min_reference_score" in finding.reason


def test_an_unknown_counts_against_the_candidate_but_cannot_fail_it():
    unknown = found([Scores(Side(0), Side(None))] + [TIE] * 400)
    lost = found([LOSS] + [TIE] * 400)
    assert (unknown.verdict, unknown.unknown) == ("meets_gate", 1)
    assert (unknown.pairs, unknown.lower) == (lost.pairs, lost.lower)
    assert unknown.pairs > 105
    assert found([Scores(Side(0), Side(None))] * 5, margin=0.01).upper > 0
    assert unaided_difference(UNKNOWN) == 1


def test_no_pass_while_over_a_twentieth_is_unknown():
    assert found([UNKNOWN] * 2 + [TIE] * 99, margin=0.5).pairs == 40


@pytest.mark.parametrize(
    ("scores", "task", "metric", "caveat"),
    [
        ([TIE] * 105, {}, "value", "by more than 0.05."),
        ([TIE] * 104 + [AGREES], {}, "agreement", "not correctness."),
        ([TIE] * 105, {"assertions": [{"type": "valid_json"}]}, "conformance", "answer passes."),
        ([TIE] * 105, JUDGED, "judge", "a style that it favours can pass."),
    ],
)
def test_a_verdict_states_its_quality_metric(scores, task, metric, caveat):
    finding = found(scores, task)
    assert (finding.verdict, finding.quality_metric) == ("meets_gate", metric)
    assert finding.reason.endswith(caveat)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([TIE, ZEROS, WIN, LOSS, UNKNOWN, AGREES, BOTH_DIFFER]),
            st.integers(1, 12),
        ),
        min_size=3,
        max_size=8,
    ),
    st.integers(1, 7),
    st.integers(1, 20),
    st.sampled_from(["non_inferiority", "superiority"]),
)
def test_the_verdict_is_the_same_however_pairs_are_split(runs, step, min_pairs, mode):
    scores = [pair for pair, repeats in runs for _ in range(repeats)]
    rule = rule_of(margin=0.4, min_pairs=min_pairs, max_pairs=40, mode=mode)
    for end in range(step, len(scores) + step, step):
        if (finding := decide(scores[:end], rule)).final:
            break
    assert finding == decide(scores, rule)


def simulated(runs, pairs, **shares):
    kinds = {"loss": LOSS, "win": WIN, "hidden_loss": Scores(Side(0), Side(None, "truncated"))}
    pool = [*(kinds[kind] for kind in shares), TIE]
    chances = [*shares.values(), 1 - sum(shares.values())]
    draws = np.random.default_rng(7).choice(len(pool), (runs, pairs), p=chances)
    rule = rule_of()
    return [decide([pool[i] for i in row], rule) for row in draws.tolist()]


@pytest.mark.parametrize(
    "shares", [{"loss": 0.15, "win": 0.1}, {"loss": 0.02, "hidden_loss": 0.03}]
)
def test_a_candidate_at_the_margin_passes_no_more_often_than_alpha(shares):
    # About 1.5% pass. With fewer runs, chance alone would often put that above alpha.
    findings = simulated(1000, 1000, **shares)
    assert sum(finding.verdict == "meets_gate" for finding in findings) <= 0.025 * 1000


@pytest.mark.parametrize(("differ", "median"), [(0.02, 150), (0.1, 350), (0.25, 900)])
def test_the_pairs_that_equally_good_models_need(differ, median):
    findings = simulated(100, 2000, loss=differ / 2, win=differ / 2)
    assert np.median([finding.pairs for finding in findings]) == pytest.approx(median, rel=0.15)


def test_a_reason_names_every_broken_condition_and_no_needless_cure():
    dear = [tie(cost=1650, seconds=9)] * 40
    reason = found(dear, margin=0.5, max_cost_ratio=0.5, max_p95_latency="2s").reason
    assert ("max_cost_ratio" in reason, "max_p95_latency" in reason) == (True, True)
    assert "max_tokens" in found([UNKNOWN] * 9).reason
    assert "max_tokens" not in found([Scores(Side(1), Side(None, "refused"))] * 9).reason


@pytest.mark.parametrize(
    ("note", "said"),
    [
        ("matches_expected: another value", "Most often its answer is not the expected one."),
        ("matches_expected: an empty answer", "is not the expected one (an empty answer)."),
        ("max_length: too long", "Most often it fails the max_length check (too long)."),
    ],
)
def test_the_usual_fault_is_in_plain_words(note, said):
    assert said in found([Scores(Side(0, notes=[note]), Side(1))] * 50).reason
