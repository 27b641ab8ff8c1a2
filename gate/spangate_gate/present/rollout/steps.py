"""A rollout as steps to read and text to copy, the same in a terminal and on a page."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from spangate_core.config import RECORDED, Config
from spangate_core.config.section import suggest
from spangate_core.errors import SpangateError
from spangate_core.records.verdicts import Verdict
from spangate_core.store import Connection
from spangate_gate.gates.known import NoSuchGate, declaration_of, gate_names
from spangate_gate.gates.status import GateStatus, gate_status, running_out
from spangate_gate.present import wording
from spangate_gate.present.markdown import escaped, fact_table, fenced
from spangate_gate.present.rollout import plain_code, router_config
from spangate_gate.present.rollout.tested import CANARY_PERCENT, Tested, slug_of, tested_by

_MIN_OUTCOMES = 500
_IN_A_SUMMARY = "why", "difference", "pairs", "coverage", "slices", "projected saving", "basis"


class NotMet(SpangateError):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout:
    """Its fields are the keys of ``rollout --json``."""

    gate: str
    status: GateStatus
    tested: Tested
    litellm: str
    #: ``None`` where code picks the arm.
    litellm_rollback: str | None
    python: str
    abtest: str
    summary: str
    #: The saving realised, less what the gate has spent; ``None`` until traffic has moved.
    net_savings_usd: float | None


@dataclass(frozen=True, slots=True)
class RolloutStep:
    title: str
    text: str
    code: str


def rollout_of(connection: Connection, config: Config, name: str, now: float) -> Rollout:
    if name not in (known := gate_names(connection, config)):
        raise NoSuchGate(f'there is no gate "{name}". {suggest(name, known)}')
    declaration = declaration_of(connection, config, name)
    status = gate_status(connection, declaration, now)
    if not wording.is_met(status):
        state = "no longer holds" if status.verdict is Verdict.MEETS_GATE else "is not met"
        raise NotMet(f'gate "{name}" {state}, so there is nothing to roll out. {status.reason}')
    tested = tested_by(connection, declaration, status.verdict_changed_at or now)
    saved, group = status.realised_savings_usd, slug_of(name)
    return Rollout(
        gate=name,
        status=status,
        tested=tested,
        litellm=router_config.canary(tested, group),
        litellm_rollback=router_config.rollback(tested, group),
        python=plain_code.canary(tested),
        abtest=_abtest(tested.task, *tested.arms.values()),
        summary=_summary(name, status, tested, declaration.can_undo_a_switch),
        net_savings_usd=saved - status.spend_usd if saved else None,
    )


def facts(status: GateStatus, tested: Tested) -> Iterator[tuple[str, str]]:
    """What was tested, and how far the switch has come."""
    where = f", where {_json(tested.where)}" if tested.where else ""
    yield "calls", f"{tested.task}{where}"
    yield "from", tested.current.model
    yield "to", f"{tested.candidate.model} at {tested.candidate.base_url}"
    changed = [f"{name}={_json(value)}" for name, value in tested.params.items()]
    changed += [f"no {name}" for name in tested.without]
    yield "parameters", f"{', '.join(changed)}; the rest as today" if changed else "as today"
    yield "prompt", _prompt_change(tested)
    if tested.adapted:
        yield "also adapted", f"{'; '.join(tested.adapted)}. Your client must do the same."
    if status.uncovered:
        missed = ", ".join(f"{count:,} {cause}" for cause, count in status.uncovered.items())
        yield "not tested", f"of the recent calls, {missed}. Keep such calls where they are."
    against = "production's answers" if status.reference == RECORDED else status.reference
    yield "tested against", against
    if status.watch_days_left is not None:
        yield "budget", running_out(status.watch_days_left)
    if status.switched_ratio:
        yield "moved", f"{status.switched_ratio:.0%} of the recent calls of {tested.task}"
    if status.realised_savings_usd:
        yield "saved so far", wording.net_saving(status.realised_savings_usd, status.spend_usd)


def steps_of(rollout: Rollout) -> Iterator[RolloutStep]:
    tested, arms = rollout.tested, rollout.tested.arms
    if text := (tested.system_prompt or {}).get("text"):
        yield RolloutStep("The prompt that was tested", "", text)
    yield RolloutStep(
        "Canary, in plain code",
        f"Save this as `canary.py`, and send these calls, and no others, through `complete`. It "
        f"gives the candidate {CANARY_PERCENT}% of the conversations. To roll back, set "
        "`CANARY_PERCENT = 0`.",
        rollout.python,
    )
    if why := router_config.why_code_is_needed(tested):
        yield RolloutStep(
            "Canary, with LiteLLM's router",
            f"{why}, so the code above picks the arm and does the rollback. Add these models, and "
            f"have `current` ask for `{arms['current']}` and `candidate` for "
            f"`{arms['candidate']}`.",
            rollout.litellm,
        )
    else:
        yield RolloutStep(
            "Or: canary, with LiteLLM's router",
            f"Have these calls, and no others, ask for the model `{slug_of(rollout.gate)}`. The "
            "router's default strategy splits them by weight.",
            rollout.litellm,
        )
        yield RolloutStep("Rollback, with LiteLLM's router", "", rollout.litellm_rollback or "")
    by_model = " With the router alone, give the two models' ids as the arms."
    yield RolloutStep(
        "Make it a live A/B test",
        "The code sets `spangate.arm`. Set `spangate.outcome` to `success` or `failure` on a span "
        "of each conversation, and then run this. `--share-b` is the canary's share, which is "
        f"checked against the counts.{'' if why else by_model}",
        rollout.abtest,
    )
    yield RolloutStep("Summary for the pull request", "", rollout.summary)


def _prompt_change(tested: Tested) -> str:
    if not (prompt := tested.system_prompt):
        return "as today"
    changes = [f"{_json(old)} becomes {_json(new)}" for old, new in prompt.get("patch", {}).items()]
    if "old_text" in prompt:
        changes.append("a new template, with the same variables")
    elif "text" in prompt:
        appended = prompt.get("mode") == "append"
        changes.append("text is added to the system prompt" if appended else "a new system prompt")
    return "; ".join(changes)


def _abtest(task: str, a: str, b: str) -> str:
    flags = f"--a {a} --b {b} --share-b {CANARY_PERCENT / 100:g} --min-outcomes {_MIN_OUTCOMES}"
    if task.startswith("-"):
        return f"spangate abtest {flags} -- {shlex.quote(task)}"
    return f"spangate abtest {shlex.quote(task)} {flags}"


def _summary(name: str, status: GateStatus, tested: Tested, undoes: bool) -> str:
    evidence = [each for each in wording.facts(status) if each[0] in _IN_A_SUMMARY]
    watch = "Spangate keeps checking fresh calls" if status.watched else "No, it was tested once"
    if status.watched and (status.reference == RECORDED or not undoes):
        watch = "Only while some calls still go to the old model"
    rows = [*facts(status, tested), *evidence, ("watched", watch)]
    prompt = (tested.system_prompt or {}).get("text")
    parts = [
        f"### Switch {escaped(tested.task)} to {escaped(tested.candidate.model)}",
        f"Spangate's gate {escaped(name)} is met. This starts at {CANARY_PERCENT}% of the traffic, "
        "and setting that share to 0 rolls it back.",
        fact_table([*rows, ("declaration", status.declaration)]),
        *(["The prompt that was tested:", fenced(prompt, "text")] if prompt else []),
    ]
    return "\n\n".join(parts) + "\n"


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
