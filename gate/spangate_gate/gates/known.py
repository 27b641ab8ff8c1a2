"""The gates that are known by name: those of the config, and those that looked once."""

from spangate_core.config import RECORDED, Config, Gate, Task
from spangate_core.config.tasks import Judge
from spangate_core.config.where import Condition
from spangate_core.errors import ConfigError, SpangateError
from spangate_core.records.calls import JsonObject, model_family
from spangate_core.store import Connection
from spangate_core.store.cases.uses import is_within
from spangate_core.store.gates import epochs, gates
from spangate_core.store.reports import browsing
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.verdict import named_test
from spangate_gate.gates.declaration import Declaration, declarations_of, pages_of

_FROM_THE_CONFIG = "candidate", "reference", "assertions", "judge", "uses"


class NoSuchGate(SpangateError):
    pass


def gate_names(connection: Connection, config: Config, task: str | None = None) -> list[str]:
    """The config's come first, and then the looks, newest first."""
    looks = sorted(_looks(connection, config).items(), key=lambda each: -each[1].at)
    tasks = {name: gate.task for name, gate in config.gates.items()}
    tasks |= {name: declared.terms["task"] for name, declared in looks}
    return [name for name, own in tasks.items() if task is None or is_within(own, task)]


def declaration_of(connection: Connection, config: Config, name: str) -> Declaration:
    if name in config.gates:
        return declarations_of(config)[name]
    if (declared := _looks(connection, config).get(name)) is None:
        raise NoSuchGate("There is no gate of that name.")
    # From the store alone: the look may have been taken in CI, under another config.
    terms, names = declared.terms, declared.names
    rule = Rule.of(terms, names["candidate"], names["reference"])
    stated: JsonObject = {key: v for key, v in terms["rule"].items() if key in Gate.model_fields}
    judge = Judge.model_construct(**terms["judge"]) if "judge" in terms else None
    [epoch] = epochs.latest(connection, declared.digest)
    decided_by = epoch.basis.decided_by if epoch.basis else "judge" if judge else None
    stated |= {"decided_by": "assertions" if decided_by == "expected" else decided_by}
    stated |= {"margin": rule.of_epoch(epoch).margin, "slices": terms.get("slices", [])}
    return Declaration(
        name=name,
        gate=Gate.model_construct(
            task=terms["task"],
            candidate=rule.candidate,
            reference=rule.reference,
            mode="superiority" if rule.superiority else "non_inferiority",
            where={k: Condition.model_validate(v) for k, v in terms.get("where", {}).items()},
            **stated,
        ),
        task=Task().model_copy(update={"judge": judge}),
        config=config,
        terms=terms,
        digest=declared.digest,
        rule=rule,
        pages=pages_of(config),
        candidate_family=model_family(terms["candidate"]["model"]),
        reference_family=(
            None if rule.reference == RECORDED else model_family(terms["reference"]["model"])
        ),
    )


def as_configured(config: Config, declaration: Declaration) -> bool:
    """Whether a gate's models and graders are still what this config means by their names."""
    if declaration.name in config.gates:
        return True
    try:
        now = Declaration.for_one_look(config, declaration.gate).terms
    except (KeyError, ConfigError):
        return False
    return all(now.get(key) == declaration.terms.get(key) for key in _FROM_THE_CONFIG)


def _looks(connection: Connection, config: Config) -> dict[str, epochs.Declared]:
    named = {n: d for n, d in gates.declarations(connection).items() if n not in config.gates}
    stored = browsing.declarations(connection, named.values())
    return {
        n: stored[d] for n, d in named.items() if not named_test(stored[d].terms["test"]).anytime
    }
