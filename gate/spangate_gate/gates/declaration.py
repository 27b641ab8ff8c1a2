"""A gate's declaration: all that could change its verdict, fixed before a sealed case is read."""

from dataclasses import dataclass
from typing import Self

from spangate_core.config import RECORDED, Config, Gate, Task
from spangate_core.config.slices import as_stated
from spangate_core.records.calls import JsonObject, model_family
from spangate_core.records.digest import digest
from spangate_core.records.verdicts import QualityMetric
from spangate_gate.decide.betting import BettingTest
from spangate_gate.decide.interface import StatisticalTest
from spangate_gate.decide.one_look import OneLook
from spangate_gate.decide.rule import Rule
from spangate_gate.decide.verdict import named_test
from spangate_gate.grade import assertions
from spangate_gate.grade.judge.prompt import judge_digest
from spangate_gate.replay.model_identity import model_terms, replay_terms

_ALWAYS = "margin", "alpha", "window"
_WHERE_SET = "min_reference_score", "max_cost_ratio", "max_p95_latency"


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration:
    name: str
    gate: Gate
    task: Task
    #: Leaves out names, prices and pacing, which can change without starting the test again.
    terms: JsonObject
    digest: str
    #: Before any attempt is counted.
    rule: Rule
    #: Model families, as recorded calls name them. The reference has none when it is `recorded`.
    candidate_family: str
    reference_family: str | None

    @classmethod
    def of(cls, config: Config, name: str) -> Self:
        return cls._of(config, name, config.gates[name], BettingTest())

    @classmethod
    def for_one_look(cls, config: Config, gate: Gate) -> Self:
        return cls._of(config, f"{gate.task}:{gate.candidate}:{gate.reference}", gate, OneLook())

    @classmethod
    def _of(cls, config: Config, name: str, gate: Gate, test: StatisticalTest) -> Self:
        task = config.task(gate.task)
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
        if gate.where:
            terms["where"] = as_stated(gate.where)
        if task.judge:
            terms["judge"] = {
                "digest": judge_digest(config, task.judge),
                "model": model_terms(config, task.judge.model),
                **task.judge.model_dump(exclude={"model"}),
            }
        reference = config.models.get(gate.reference)
        return cls(
            name=name,
            gate=gate,
            task=task,
            terms=terms,
            digest=digest(terms),
            rule=Rule.of(terms, gate.candidate, gate.reference),
            candidate_family=model_family(config.models[gate.candidate].model),
            reference_family=model_family(reference.model) if reference else None,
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

    def may_be_candidate(self, family: str) -> bool:
        """Recorded calls do not tell two snapshots or settings of one model apart."""
        return family == self.candidate_family

    def is_candidate(self, family: str) -> bool:
        return self.may_be_candidate(family) and family != self.reference_family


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
