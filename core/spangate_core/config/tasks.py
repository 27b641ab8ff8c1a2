"""A task: which calls belong to it, how they are replayed, and how answers are graded."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from spangate_core.calls import Scalar
from spangate_core.config.assertions import Assertion, MatchesRecordedCalls
from spangate_core.config.choosing import Compare, Outcomes
from spangate_core.config.curation import Shares
from spangate_core.config.rubrics import RUBRICS
from spangate_core.config.section import KeyFault, Section, suggest
from spangate_core.config.values import (
    JsonMap,
    Pattern,
)


def _check_match(value: object) -> object:
    # Not a fraction either: version 1.10 would be read as 1.1, and never match.
    if not isinstance(value, str | int):
        raise ValueError("expected one string, whole number or boolean. Quote a version: '1.10'.")
    return value


class Judge(Section):
    model: str
    #: What a passing answer is, or the name of a rubric that is shipped.
    rubric: str = "correctness"
    min_kappa: float = Field(default=0.6, ge=0.4, lt=1)

    @field_validator("rubric")
    @classmethod
    def _words_or_a_name(cls, rubric: str) -> str:
        if len(rubric.split()) < 2 and rubric.strip() not in RUBRICS:
            raise ValueError(f"expected a sentence or a rubric's name. {suggest(rubric, RUBRICS)}")
        return rubric.strip()


class ToolRule(Section):
    """How a replayed call of one tool is compared with the recorded ones, and answered."""

    #: The arguments that count. By default all do.
    match: list[str] | None = None
    #: Answers the calls that the recording does not hold.
    result: JsonValue = None
    #: Calling it ends a trajectory, and is its answer.
    final: bool = False

    @model_validator(mode="after")
    def _answered_or_final(self) -> Self:
        if self.final and self.result is not None:
            raise KeyFault(("result",), "a final tool is never answered. Remove one of the two.")
        return self


class Task(Section):
    match: dict[str, Annotated[Scalar, BeforeValidator(_check_match)]] = {}
    match_prompt: Pattern | None = None
    partitions: Shares | None = None
    assertions: list[Assertion] = []
    allowed_providers: list[str] | None = None
    judge: Judge | None = None
    tools: list[JsonMap] = []
    response_format: JsonMap | None = None
    params: JsonMap = {}
    replay: Literal["call", "trajectory"] = "call"
    max_turns: int = Field(default=8, ge=1, le=100)
    tool_rules: dict[str, ToolRule] = {}
    outcomes: Outcomes = Outcomes()
    compare: Compare = Compare()

    @model_validator(mode="after")
    def _has_recorded_calls(self) -> Self:
        for index, each in enumerate(self.assertions):
            if isinstance(each, MatchesRecordedCalls) and self.replay != "trajectory":
                raise KeyFault(
                    ("assertions", index, "type"),
                    "only a trajectory has earlier calls. "
                    "Set replay: trajectory, or use matches_expected.",
                )
        return self

    @field_validator("tools")
    @classmethod
    def _openai_tools(cls, tools: list[JsonMap]) -> list[JsonMap]:
        for index, tool in enumerate(tools):
            function = tool.get("function")
            if not isinstance(function, dict) or not isinstance(function.get("name"), str):
                raise KeyFault((index,), "expected {type: function, function: {name: ..., ...}}.")
        return tools

    @field_validator("response_format")
    @classmethod
    def _openai_format(cls, value: JsonMap) -> JsonMap:
        if value.get("type") in ("text", "json_object") or (
            value.get("type") == "json_schema" and isinstance(value.get("json_schema"), dict)
        ):
            return value
        raise ValueError("expected {type: json_object} or {type: json_schema, json_schema: {...}}.")
