"""The models in use that have an announced end."""

import functools
from dataclasses import dataclass
from datetime import date

from spangate_core.clock import day_of
from spangate_core.config import Config
from spangate_core.prices import catalogue
from spangate_core.store import Connection
from spangate_core.store.cases import billing
from spangate_core.text import counted
from spangate_gate.gates.traffic_costs import retiring_model

#: Time enough to find a successor, test it and roll it out. The alert has the same.
SOON_DAYS = 90


@dataclass(frozen=True, slots=True, order=True)
class Retirement:
    retires: date
    task: str
    #: As the application or the config names it.
    model: str
    #: Empty where the provider names none.
    successor: str
    #: The gate that calls it; empty where the application does.
    gate: str = ""

    def days_left(self, now: float) -> int:
        return (self.retires - date.fromisoformat(day_of(now))).days

    def in_words(self, now: float) -> str:
        if (days := self.days_left(now)) < 0:
            when = f"was due to retire on {self.retires}, and may stop answering at any time"
        else:
            when = f"retires on {self.retires}, in {counted(days, 'day')}"
        named = f" Its provider names {self.successor} in its place." if self.successor else ""
        return f"{self.model} {when}.{named}"


def retirements(
    connection: Connection, config: Config, now: float, since: float = 0
) -> list[Retirement]:
    """Return those of the gates and of each task's latest traffic, the soonest first.

    A task that has had no call ``since`` is left out.
    """
    found = [
        (facts, task, kind.model, "")
        for task in billing.tasks(connection)
        if (volume := billing.volume(connection, task, now)).until > since
        and not billing.has_stopped(connection, task)
        for kind in volume.lines
        if (facts := retiring_model(kind))
    ]
    facts_of = functools.cache(functools.partial(catalogue.facts_of_model, config))
    for name, gate in config.gates.items():
        judge = config.task(gate.task).judge
        for called in config.models.keys() & {
            gate.candidate,
            gate.reference,
            judge and judge.model,
        }:
            if facts := facts_of(called):
                found.append((facts, gate.task, config.models[called].model, name))
    ends = {
        Retirement(facts.retires, task, model, facts.successor or "", gate)
        for facts, task, model, gate in found
        if facts.retires
    }
    # One name can stand for several snapshots, of which the first to go counts.
    return sorted({(e.task, e.model, e.gate): e for e in sorted(ends, reverse=True)}.values())
