"""Measure how often a gate errs and how long it takes, on made-up pass-or-fail scores.

Every verdict comes from the product's own ``decide``, and every alarm from its detector.

Usage: .venv/bin/python -m benchmarks.error_rates [SECTION...]
"""

import bisect
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy.stats import binom

from spangate_core.config.tasks import Judge
from spangate_core.records.calibrations import Agreement, Measurement
from spangate_core.records.verdicts import QualityMetric, Scores, Side, Verdict
from spangate_gate.decide.betting import BettingTest
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.stats import agreement, bootstrap, detector
from spangate_gate.decide.verdict import decide
from spangate_gate.explore.calibrate.measure import agreement_of
from spangate_gate.grade.judge.trust import fault_of

SEED, ALPHA = 20260105, 0.025
LOOK_EVERY, MAX_PAIRS = 25, 5000
RULE = Rule(
    candidate="candidate",
    reference="reference",
    test=BettingTest.name,
    metric=QualityMetric.VALUE,
    seed=SEED,
    margin=0.05,
    alpha=ALPHA,
    window=0,
    max_pairs=MAX_PAIRS,
)
# A pair is known by its kind: twice the candidate's score, plus the reference's.
_BOTH_FAIL, _LOSS, _WIN, _BOTH_PASS = range(4)
_SCORES = [Scores(Side(float(kind // 2)), Side(float(kind % 2))) for kind in range(4)]
_DIFFERENCES = np.array([0.0, -1, 1, 0])
_HARD = 0.1  # The share of cases that both models fail.


def pairs(rng: np.random.Generator, count: int, mean: float, differ: float) -> np.ndarray:
    """``differ`` is the share of pairs that one model passes and the other fails."""
    shares = [_HARD, (differ - mean) / 2, (differ + mean) / 2, 1 - differ - _HARD]
    return rng.choice(4, count, p=shares)


def scheduled(kinds: np.ndarray, rule: Rule) -> tuple[Verdict, int]:
    """Return the verdict and pairs of a gate that is read every 25 pairs, or at any other pace.

    ``decide`` itself stops at the first pair that settles the test, so the last read is enough.
    """
    finding = decide([_SCORES[kind] for kind in kinds.tolist()], rule)
    return finding.verdict, finding.pairs


def bootstrap_ever_passes(kinds: np.ndarray, threshold: float) -> bool:
    differences = _DIFFERENCES[kinds]
    for seen in range(LOOK_EVERY, len(kinds) + 1, LOOK_EVERY):
        so_far = differences[:seen]
        # Resampling is slow, so hopeless looks are skipped. That can only flatter the bootstrap.
        if so_far.mean() - 1.8 * so_far.std() / math.sqrt(seen) > threshold and (
            bootstrap.lower_bound(so_far, ALPHA, SEED) > threshold + bootstrap.TOLERANCE
        ):
            return True
    return False


def _look_passes(rule: Rule, losses: int, wins: int, guarded: bool) -> bool:
    # Wins last: a run of them at the start would close the test for the reference's low score.
    kinds = np.repeat([_BOTH_PASS, _LOSS, _WIN], [rule.max_pairs - losses - wins, losses, wins])
    if guarded:
        return scheduled(kinds, rule)[0] is Verdict.MEETS_GATE
    bound = bootstrap.lower_bound(_DIFFERENCES[kinds], rule.alpha, rule.seed)
    return bound > rule.threshold + bootstrap.TOLERANCE


def one_look(rule: Rule, size: int, mean: float, differ: float, *, guarded: bool = True) -> float:
    """Return the chance of a pass, summed over the counts of wins and losses: not simulated."""
    rule, win, loss = replace(rule, test=OneLook.name, max_pairs=size), differ + mean, differ - mean
    likely = binom.ppf([1e-3 * rule.alpha, 1 - 1e-3 * rule.alpha], size, win / 2).astype(int)

    def fails(losses: int) -> bool:
        return not _look_passes(rule, losses, int(likely[0]), guarded)

    chance, most_losses = 0.0, bisect.bisect_left(range(size // 2), True, key=fails) - 1
    for wins in range(likely[0], likely[1] + 1):
        # A win in place of a tie never takes a pass away, so the border only moves outward.
        most_losses = min(most_losses, size - wins)
        while most_losses < size - wins and _look_passes(rule, most_losses + 1, wins, guarded):
            most_losses += 1
        few_enough = binom.cdf(most_losses, size - wins, loss / (2 - win))
        chance += binom.pmf(wins, size, win / 2) * few_enough
    return float(chance)


def trusted_judge(rng: np.random.Generator, error: float) -> Agreement:
    """Calibrate on 100 labels, of which people pass four in five, until luck has it trusted."""
    shares = np.array([0.8 * (1 - error), 0.8 * error, 0.2 * error, 0.2 * (1 - error)])
    while True:
        found = agreement_of(rng.multinomial(1, shares, 100).tolist(), 100, ALPHA, SEED)
        measured = Measurement(calibration=1, judge="", attempt=1, result=found)
        if fault_of(measured, Judge(model="judge")) is None:
            return found


def as_judged(rng: np.random.Generator, kinds: np.ndarray, error: float) -> np.ndarray:
    wrong = rng.random((2, len(kinds))) < error
    return kinds ^ (2 * wrong[0] + wrong[1])


def pairs_to_alarm(kinds: np.ndarray, state: list[float]) -> int | None:
    for count, difference in enumerate(_DIFFERENCES[kinds].tolist(), start=1):
        state[:] = detector.advance(state, difference, RULE.threshold)
        if detector.alarmed(state):
            return count
    return None


def rate(outcomes: Iterable[bool]) -> str:
    """With one standard error of the simulation."""
    seen = np.fromiter(outcomes, bool)
    return f"{seen.mean():.1%} ± {100 * seen.std() / math.sqrt(len(seen)):.1f}"


def _quantile(counts: Iterable[float], share: float) -> str:
    """With one standard error, from the order statistics."""
    seen = np.fromiter(counts, float)
    spread = math.sqrt(share * (1 - share) / len(seen))
    low, at, high = np.quantile(seen, [share - spread, share, share + spread], method="higher")
    return f"{at:,.0f} ± {(high - low) / 2:,.0f}" if math.isfinite(high) else "beyond the limit"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *headers: str) -> None:
    print(f"\n{title}\n")
    row(*headers)
    row(*["---"] * len(headers))


def repeated_looks(rng: np.random.Generator, runs: int = 1000, limit: int = 2500) -> None:
    table(
        f"A candidate exactly at the margin, read every {LOOK_EVERY} pairs up to {limit:,} "
        f"({runs:,} runs)",
        *("Mode", "Margin", "Differ", "Gate passes", "Gate fails", "Plain bootstrap passes"),
    )
    settings = [(False, 0.05, 0.05), (False, 0.05, 0.1), (False, 0.05, 0.25), (False, 0.02, 0.1)]
    for superiority, margin, differ in [*settings, (True, 0, 0.1)]:
        rule = replace(RULE, superiority=superiority, margin=margin, max_pairs=limit)
        drawn = [pairs(rng, limit, rule.threshold, differ) for _ in range(runs)]
        verdicts = [scheduled(kinds, rule)[0] for kinds in drawn]
        row(
            *("superiority" if superiority else "non-inferiority", margin, f"{differ:.0%}"),
            rate(verdict is Verdict.MEETS_GATE for verdict in verdicts),
            rate(verdict is Verdict.FAILS for verdict in verdicts),
            rate(bootstrap_ever_passes(kinds, rule.threshold) for kinds in drawn),
        )


def single_look(_rng: np.random.Generator) -> None:
    table(
        "One look at a candidate exactly at the margin: the worst over 50 to 1,000 pairs, margins "
        "of 0.02, 0.05 and 0.1, and few or many differences (exact)",
        *("Mode", "Alpha", "Gate passes", "Plain bootstrap passes"),
    )
    only_losses = [
        (n, m, m) for n in (50, 100, 200, 300, 400, 700, 1000) for m in (0.02, 0.05, 0.1)
    ]
    mixed = [(n, 0.05, differ) for n in (100, 400) for differ in (0.1, 0.25)]
    gains = [(n, m, differ) for n in (100, 400) for m in (0, 0.05) for differ in (0.05, 0.25)]
    strict = [(False, ALPHA / attempt**2) for attempt in (1, 2, 3, 5)]
    for superiority, alpha in [*strict, (True, ALPHA)]:
        rates = []
        for size, margin, differ in gains if superiority else only_losses + mixed:
            rule = replace(RULE, superiority=superiority, margin=margin, alpha=alpha)
            given = rule, size, rule.threshold, differ
            rates.append([one_look(*given), one_look(*given, guarded=False)])
        mode = "superiority" if superiority else "non-inferiority"
        row(mode, f"{alpha:.2%}", *(f"{each:.2%}" for each in np.max(rates, axis=0)))


def noisy_judge(rng: np.random.Generator, runs: int = 600) -> None:
    table(
        f"False passes at the margin with a judge that was trusted on 100 labels, within "
        f"{MAX_PAIRS:,} pairs; the models differ on the margin plus 5% of pairs ({runs} runs)",
        *("Judge errs", "Margin", "Untightened", "By the measured factor", "By its bound (gate)"),
        "Median bound",
    )
    for error, margin in (0.05, 0.05), (0.1, 0.05), (0.1, 0.1):
        passes, bounds = [], []
        for _ in range(runs):
            found = trusted_judge(rng, error)
            cells = found.both_pass, found.person_only, found.judge_only, found.both_fail
            kinds = as_judged(rng, pairs(rng, MAX_PAIRS, -margin, margin + 0.05), error)
            passing, outcomes = True, []
            for factor in 1, agreement.youden(cells), found.factor:
                rule = replace(RULE, margin=margin, judge_factor=factor)
                # What a wider margin does not pass, a tighter one does not either.
                passing = passing and scheduled(kinds, rule)[0] is Verdict.MEETS_GATE
                outcomes.append(passing)
            passes.append(outcomes)
            bounds.append(found.factor)
        row(f"{error:.0%}", margin, *map(rate, np.transpose(passes)), f"{np.median(bounds):.2f}")


def _pairs_to(verdict: Verdict, kinds: np.ndarray, rule: Rule) -> float:
    for count in 500, 2000, len(kinds):  # Most runs end early, and the rest would be wasted.
        reached, used = scheduled(kinds[:count], rule)
        if reached is not Verdict.INSUFFICIENT_DATA:
            break
    return used if reached is verdict else math.inf


def pairs_needed(rng: np.random.Generator, runs: int = 200, limit: int = 15_000) -> None:
    table(
        f"Pairs to the right verdict, up to {limit:,} ({runs} runs)",
        *("Margin", "True difference", "Differ", "Judge errs", "Median", "Four in five"),
        "One look at 400 passes",
    )
    equal = [(m, 0, differ, 0) for m in (0.1, 0.05, 0.02) for differ in (0, 0.02, 0.1, 0.25)]
    others = [(0.05, 0.02, 0.1, 0), (0.05, -0.025, 0.1, 0), (0.05, -0.1, 0.25, 0)]
    for margin, mean, differ, error in [*equal, *others, (0.1, 0, 0.1, 0.05), (0.05, 0, 0.1, 0.05)]:
        rule, counts = replace(RULE, margin=margin, max_pairs=limit), []
        right = Verdict.MEETS_GATE if mean > -margin else Verdict.FAILS
        for _ in range(runs):
            kinds = as_judged(rng, pairs(rng, limit, mean, differ), error)
            factor = trusted_judge(rng, error).factor if error else 1
            counts.append(_pairs_to(right, kinds, replace(rule, judge_factor=factor)))
        row(
            *(margin, mean, f"{differ:.0%}", f"{error:.0%}"),
            *(_quantile(counts, share) for share in (0.5, 0.8)),
            "" if error else f"{one_look(rule, 400, mean, differ):.0%}",
        )


def watch(rng: np.random.Generator, runs: int = 200, quiet: int = 500_000) -> None:
    table(
        f"Pairs from a drop to the alarm at margin 0.05, after 500 healthy ones ({runs} runs)",
        *("Drops to", "Differ", "Median", "Nine in ten"),
    )
    for mean, differ in (-0.3, 0.4), (-0.15, 0.25), (-0.1, 0.25):
        delays = []
        while len(delays) < runs:
            state: list[float] = []
            if pairs_to_alarm(pairs(rng, 500, 0, 0.1), state) is None:
                delays.append(pairs_to_alarm(pairs(rng, 10_000, mean, differ), state) or math.inf)
        row(mean, f"{differ:.0%}", _quantile(delays, 0.5), _quantile(delays, 0.9))
    table(f"False alarms in {quiet:,} pairs at margin 0.05", "True difference", "Differ", "Alarms")
    for mean, differ in (0, 0.1), (0, 0.25), (-0.05, 0.1):
        left, alarms = pairs(rng, quiet, mean, differ), 0
        while used := pairs_to_alarm(left, []):
            left, alarms = left[used:], alarms + 1
        row(mean, f"{differ:.0%}", f"{alarms} ± {math.sqrt(alarms):.0f}")


def main(sections: list[Callable[[np.random.Generator], None]]) -> None:
    wanted, names = sys.argv[1:], [section.__name__ for section in sections]
    if not set(wanted) <= set(names):
        sys.exit(f"The sections are {', '.join(names)}.")
    for number, section in enumerate(sections):
        if section.__name__ in (wanted or names):
            section(np.random.default_rng([SEED, number]))


if __name__ == "__main__":
    main([repeated_looks, single_look, noisy_judge, pairs_needed, watch])
