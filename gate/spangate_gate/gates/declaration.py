"""A gate's declaration: all that could change its verdict, fixed before a sealed case is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from spangate_core.config import RECORDED, Config, Gate, Task
from spangate_core.config.assertions import Python
from spangate_core.config.slices import as_stated
from spangate_core.records.calls import CANDIDATE_ARM, JsonObject, model_family
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import QualityMetric
from spangate_core.store import Connection
from spangate_core.store.cases import uses
from spangate_core.store.cases.billing import CallKind
from spangate_gate.decide.betting import BettingTest
from spangate_gate.decide.interface import StatisticalTest
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.verdict import named_test
from spangate_gate.grade import assertions
from spangate_gate.grade.judge.prompt import judge_digest
from spangate_gate.replay.model_identity import model_terms, replay_terms

_EFFORT = "reasoning_effort"
_ALWAYS = "margin", "alpha", "window"
_WHERE_SET = "min_reference_score", "max_cost_ratio", "max_p95_latency"


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration:
    name: str
    gate: Gate
    task: Task
    #: For what is not declared, such as prices.
    config: Config = field(repr=False, compare=False)
    #: Leaves out names, prices and pacing, which can change without starting the test again.
    terms: JsonObject
    digest: str
    #: Before any attempt is counted.
    rule: Rule
    #: Model families, as recorded calls name them. The reference has none when it is `recorded`.
    candidate_family: str
    reference_family: str | None
    #: The model that compares prose for the watch: the task's judge, or else the reference.
    judge: str | None = None
    #: Where this machine finds the pages.
    pages: str = ""

    @classmethod
    def of(cls, config: Config, name: str) -> Self:
        return cls._of(config, name, config.gates[name], BettingTest())

    @classmethod
    def for_one_look(cls, config: Config, gate: Gate) -> Self:
        return cls._of(config, f"{gate.task}:{gate.candidate}:{gate.reference}", gate, OneLook())

    @classmethod
    def _of(cls, config: Config, name: str, gate: Gate, test: StatisticalTest) -> Self:
        task = config.task(gate.task)
        if gate.decided_by == "assertions":
            task = task.model_copy(update={"judge": None})
        terms: JsonObject = {
            "task": gate.task,
            "candidate": model_terms(config, gate.candidate),
            "reference": model_terms(config, gate.reference),
            "assertions": assertions.terms_of(task),
            "metric": assertions.best_metric(task),
            "test": test.name,
            "rule": _rule_terms(gate, task, test),
            **replay_terms(task),
        }
        above, _, use = gate.task.rpartition("/")
        if merged := config.exact_task(above).uses.get(use):
            terms["uses"] = sorted(set(merged))
        if gate.where:
            terms["where"] = as_stated(gate.where)
        if gate.slices:
            terms["slices"] = sorted(set(gate.slices))
        if decided_by := _decided_by_term(config, gate, task, test):
            terms["decided_by"] = decided_by
        if task.judge:
            terms["judge"] = {
                "digest": judge_digest(config, task.judge),
                "model": model_terms(config, task.judge.model),
                **task.judge.model_dump(exclude={"model"}),
            }
        reference = config.models.get(gate.reference)
        # A prompt of its own would take the place of the judge's instructions.
        fallback = gate.reference if reference and not reference.system_prompt else None
        return cls(
            name=name,
            gate=gate,
            task=task,
            config=config,
            terms=terms,
            digest=digest(terms),
            rule=Rule.of(terms, gate.candidate, gate.reference),
            candidate_family=model_family(config.models[gate.candidate].model),
            reference_family=model_family(reference.model) if reference else None,
            judge=task.judge.model if task.judge else fallback,
            pages=pages_of(config),
        )

    @property
    def lineage(self) -> str:
        """Is shared by all tries on this task and these two models, whatever else was changed."""
        models = self.terms["candidate"]["model"], self.terms["reference"]["model"]
        return digest(self.gate.task, *models)

    @property
    def metric(self) -> QualityMetric:
        return self.rule.metric

    @property
    def test(self) -> StatisticalTest:
        return named_test(self.rule.test)

    @property
    def models(self) -> list[str]:
        """The configured models that answer its cases."""
        return [name for name in (self.gate.candidate, self.gate.reference) if name != RECORDED]

    @property
    def called(self) -> list[str]:
        """The same, and the judge's."""
        return self.models + ([self.task.judge.model] if self.task.judge else [])

    def scope(self, connection: Connection) -> uses.Scope:
        return uses.scope_of(connection, self.config, self.gate.task)

    def may_be_candidate(self, family: str) -> bool:
        """Recorded calls do not tell two snapshots or settings of one model apart."""
        return family in (self.candidate_family, model_family(self.gate.candidate))

    def has_moved(self, kind: CallKind, replied: set[str]) -> bool:
        """Whether the candidate served these calls. ``replied`` has the families of its replies."""
        families = kind.families
        if self.reference_family not in families:
            return bool(families & replied) or any(map(self.may_be_candidate, families))
        if self.candidate_family != self.reference_family:
            return False
        ours, theirs = (self.terms[role]["model"] for role in ("candidate", "reference"))
        return self.has_setting(kind.setting) or kind.model == ours != theirs

    def has_setting(self, setting: str) -> bool:
        """Of two ways to use one model, whether this ``Call.setting`` is the new one."""
        ours, theirs = self.terms["candidate"], self.terms["reference"]
        effort, seen = _params(ours).get(_EFFORT), setting.removesuffix(CANDIDATE_ARM)
        if seen != setting:
            return not (effort and seen) or seen == effort
        return seen == effort and _besides_effort(ours) == _besides_effort(theirs)

    @property
    def can_undo_a_switch(self) -> bool:
        """Whether the reference is still another than the candidate, on a call that has moved."""
        ours, theirs = self.terms["candidate"], self.terms["reference"]
        stated = _params(ours).keys() <= _params(theirs).keys()
        same_prompt = ours.get("system_prompt") in (None, theirs.get("system_prompt"))
        return ours["model"] != theirs["model"] or (stated and same_prompt)


def _params(model: JsonObject) -> JsonObject:
    return dict(model.get("params", {}))


def _besides_effort(model: JsonObject) -> JsonObject:
    return model | {"params": _params(model) | {_EFFORT: None}}


_last_declared: tuple[Config, Mapping[str, Declaration]] | None = None


def declarations_of(config: Config) -> Mapping[str, Declaration]:
    """Return those of all the config's gates. They are worked out once, as it cannot change."""
    global _last_declared
    if (known := _last_declared) is None or known[0] is not config:
        known = _last_declared = config, {n: Declaration.of(config, n) for n in config.gates}
    return known[1]


def has_own_grader(task: Task) -> bool:
    """Whether a task's assertions check content by more than what production once answered."""
    own = any(isinstance(each, Python) for each in task.assertions)
    imitating = assertions.compares(task) or assertions.imitates(task)
    return not task.judge and (own or (_checks_content(task) and not imitating))


def _checks_content(task: Task) -> bool:
    return assertions.best_metric(task) in (QualityMetric.VALUE, QualityMetric.AGREEMENT)


def _decided_by_term(config: Config, gate: Gate, task: Task, test: StatisticalTest) -> str | None:
    """Is left out where the task's graders may decide, so that naming them restarts no test."""
    if gate.decided_by:
        return "people" if gate.decided_by == "people" else None
    same = gate.task, gate.candidate, gate.reference, "assertions"
    # Two gates with one declaration would take its test from each other.
    twin = test.anytime and any(
        (each.task, each.candidate, each.reference, each.decided_by) == same
        for each in config.gates.values()
    )
    return None if _checks_content(task) and not twin else "default"


def pages_of(config: Config) -> str:
    """Return the pages' address, or nothing if the config leaves their port to chance."""
    if not (web := config.listen.web).port:
        return ""
    return f"http://{replace(web, host='127.0.0.1') if web.host in ('0.0.0.0', '::') else web}"


def _rule_terms(gate: Gate, task: Task, test: StatisticalTest) -> JsonObject:
    """Settings at their defaults are left out, so that a later release can add one."""
    terms: JsonObject = {key: float(getattr(gate, key)) for key in _ALWAYS}
    optional = {key: getattr(gate, key) for key in _WHERE_SET} | {
        "superiority": gate.mode == "superiority",
        "comparisons": gate.comparisons if gate.comparisons > 1 else None,
        "compares": assertions.compares(task),
        "free_score": assertions.free_score(task),
    }
    terms |= {key: getattr(gate, key) for key in test.declares}
    return terms | {key: value for key, value in optional.items() if value}
