"""``spangate gate``: the single look, which ``eval`` takes too."""

import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from pydantic import ValidationError

from spangate.access.paying import Session, blocking, session
from spangate.access.seal import as_logged, require_reason, user
from spangate.output.render import console, print_gates, print_json
from spangate_core.clock import day_of
from spangate_core.config import Gate
from spangate_core.config.load import describe_flag
from spangate_core.config.settings import Settings
from spangate_core.config.source import ConfigSource, parse_yaml
from spangate_core.errors import SpangateError
from spangate_core.records.money import format_usd
from spangate_gate.gates.declaration import Declaration
from spangate_gate.gates.single_test import SingleTest, SingleTestEstimate, SingleTestOutcome
from spangate_gate.gates.status import gate_status
from spangate_gate.holds import Lack


def run(
    path: Path | None, terms: Mapping[str, object], *, paid: bool, cap: float | None, as_json: bool
) -> int:
    name, outcome, paying = look(path, terms, paid=paid, cap=cap)
    show(name, outcome, paying, as_json=as_json)
    return finish(outcome, paying)


@blocking
async def look(
    path: Path | None, terms: Mapping[str, object], *, paid: bool, cap: float | None
) -> tuple[str, SingleTestOutcome, Session]:
    """``terms`` are keys of a gate in the config."""
    settings = Settings.load(path)
    if (where := terms["where"]) is not None:
        # Read as empty, it would quietly be a look at the whole task.
        given = str(where).removeprefix("where:")  # As a hold suggests it, for the config.
        terms = {**terms, "where": parse_yaml(given, ConfigSource("--where")) or where}
    try:
        gate = Gate.model_validate(dict(terms))
    except ValidationError as error:
        raise SpangateError(describe_flag(error).replace("--max-pairs", "--pairs")) from None
    require_reason(gate.reason)
    if gate.candidate not in settings.config.models:
        settings.config.require_model(gate.task, gate.candidate)
        raise SpangateError("--candidate must be a model. `recorded` can be the reference.")
    if gate.decided_by == "judge" and not settings.config.task(gate.task).judge:
        raise SpangateError(f'--decided-by: task "{gate.task}" has no judge.')
    async with session(settings, gate.task, [gate.candidate, gate.reference], cap) as paying:
        reason = as_logged(gate.reason, paying.redactor)
        declaration = Declaration.for_one_look(
            settings.config, gate.model_copy(update={"reason": reason})
        )
        looking = SingleTest(settings, declaration, paying.store, time.time)
        if not paid:
            return declaration.name, await looking.preview(), paying
        taking = looking.take(paying.replayer, user(), random.SystemRandom())
        outcome = await paying.pay(taking, lambda: looking.progress)
        # A halt that this run caused came after the opening.
        if paying.held and not paying.replayer.halted:
            raise SpangateError(f"{paying.held} Nothing was opened.")
        outcome = outcome or SingleTestOutcome(
            await paying.store.read(gate_status, declaration, time.time())
        )
        return declaration.name, outcome, paying


def show(name: str, outcome: SingleTestOutcome, paying: Session, *, as_json: bool) -> None:
    if as_json:
        about = {"gate": name, "stored": outcome.stored, "estimate": outcome.estimate}
        about |= {"warnings": outcome.warnings, "spent_usd": paying.spent_usd}
        print_json(asdict(outcome.status) | about)
        return
    more = list(_estimated(outcome.estimate)) if outcome.estimate else []
    more += remarks(outcome)
    if outcome.status.final:  # The name stands for the last look only.
        more.append(("evidence", f"spangate verify {outcome.status.declaration[:12]}"))
    print_gates(
        console(), {name: outcome.status}, more, "an estimate" if outcome.estimate else None
    )


def remarks(outcome: SingleTestOutcome) -> list[tuple[str, str]]:
    found = [("warning", each) for each in outcome.warnings]
    if outcome.stored:
        when = f", on {day_of(at)}" if (at := outcome.status.last_pair_at) else ""
        stands = f"This look was taken before{when}, so its verdict stands. Nothing was opened."
        found.append(("stored", stands))
    return found


def finish(outcome: SingleTestOutcome, paying: Session) -> int:
    """A provider's fault is an error, so that CI does not take it for a verdict."""
    held = paying.replayer.halted or outcome.held
    if held and held.cause is not Lack.BUDGET and not paying.stop.is_set():
        raise SpangateError(f"{held} The same command goes on with the same pairs.")
    paying.held = held
    return paying.finish()


def _estimated(estimate: SingleTestEstimate) -> Iterator[tuple[str, str]]:
    available = estimate.sealed_conversations
    of = f", from {available:,} sealed conversations" if available else ", claimed earlier"
    yield "would grade", f"{estimate.pairs:,} pairs{of}"
    likely = "unknown" if estimate.likely_usd is None else format_usd(estimate.likely_usd)
    worst = format_usd(estimate.worst_case_usd)
    yield "would cost", f"likely {likely}, and about {worst} if every answer ran to its limit"
    for number, each in enumerate(estimate.passes_from):
        differ = f"on {each.discordance:.0%} of pairs" if each.discordance else "rarely"
        passes = f"{each.difference:+.3f} or more, if the models differ {differ}"
        yield ("", passes) if number else ("passes 4 in 5 at", f"a true difference of {passes}")
