"""A task: which calls belong to it, how they are replayed, and how answers are graded."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from spangate_core.config.assertions import Assertion, MatchesRecordedCalls
from spangate_core.config.choosing import Compare, Outcomes
from spangate_core.config.curation import Shares
from spangate_core.config.rubrics import RUBRICS
from spangate_core.config.section import KeyFault, Section, suggest
from spangate_core.config.values import (
    JsonMap,
    Name,
    Pattern,
)
from spangate_core.records.calls import Scalar


def _check_match(value: object) -> object:
    # Not a fraction either: version 1.10 would be read as 1.1, and never match.
    if not isinstance(value, str | int):
        raise ValueError("expected one string, whole number or boolean. Quote a version: '1.10'.")
    return value


def _check_use(name: str) -> str:
    if "/" in name:
        raise ValueError("a use's name has no slash. Leave out its task.")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


UseName = Annotated[Name, AfterValidator(_check_use)]


class Judge(Section):
    model: str = Field(
        description="A name under `models`, which may not replace the system prompt. Unless its "
        "`params` say otherwise, it gets temperature 0 and 2,048 output tokens."
    )
    rubric: str = Field(
        default="correctness",
        description="Your own sentences on what a passing answer is, or the name of a "
        "[rubric](grading.md#the-judge).",
    )
    min_kappa: float = Field(
        default=0.6,
        ge=0.4,
        lt=1,
        description="What the lower bound of its agreement with people, as kappa, must reach.",
    )

    @field_validator("rubric")
    @classmethod
    def _words_or_a_name(cls, rubric: str) -> str:
        if len(rubric.split()) < 2 and rubric.strip() not in RUBRICS:
            raise ValueError(f"expected a sentence or a rubric's name. {suggest(rubric, RUBRICS)}")
        return rubric.strip()


class ToolRule(Section):
    """How a replayed call of one tool is compared with the recorded ones, and answered."""

    match: list[str] | None = Field(
        default=None,
        description="The top-level arguments that count when calls are compared. Default: all.",
    )
    result: JsonValue = Field(
        default=None, description="Answers the calls that the recording does not hold."
    )
    final: bool = Field(
        default=False, description="Calling it ends a trajectory, and is its answer."
    )

    @model_validator(mode="after")
    def _answered_or_final(self) -> Self:
        if self.final and self.result is not None:
            raise KeyFault(("result",), "a final tool is never answered. Remove one of the two.")
        return self


class Task(Section):
    match: dict[str, Annotated[Scalar, BeforeValidator(_check_match)]] = Field(
        default={},
        description="Attributes that put a call in this task, such as `{service.name: "
        "support-bot}`: strings, whole numbers or booleans.",
    )
    match_prompt: Pattern | None = Field(
        default=None, description="What the system prompt must also hold."
    )
    uses: dict[UseName, Annotated[list[UseName], BeforeValidator(_listed)]] = Field(
        default={},
        description="Your own name for a [use](curation.md#uses), or for several as one: "
        "`{route: [route-ticket, classify-ticket]}`.",
    )
    partitions: Shares | None = Field(
        default=None, description="This task's own shares. Default: as `curation.partitions`."
    )
    assertions: list[Assertion] = Field(
        default=[],
        description="[How answers are graded](grading.md#assertions). Default: without a judge, "
        "`matches_expected`, and for a trajectory also `matches_recorded_calls`.",
    )
    allowed_providers: list[str] | None = Field(
        default=None,
        description="The only providers that may be sent this task's cases. Default: all.",
    )
    keep_media: bool = Field(
        default=False,
        description="Store [inline images and PDFs](collecting.md#images-and-documents), so that "
        "calls with them can be replayed. They cannot be redacted.",
    )
    judge: Judge | None = Field(
        default=None, description="A [model that grades](grading.md#the-judge)."
    )
    tools: list[JsonMap] = Field(
        default=[], description="Tool definitions in OpenAI's shape, for telemetry that lacks them."
    )
    response_format: JsonMap | None = Field(
        default=None,
        description="The same for `{type: json_object}`, `{type: json_schema, json_schema: "
        "{...}}` or `{type: text}`.",
    )
    params: JsonMap = Field(
        default={}, description="The same for request parameters. Recorded ones win."
    )
    replay_without: list[str] = Field(
        default=[],
        description="[Request fields that a replay cannot send](collecting.md#request-fields), "
        "such as `verbosity`, and that may be left out.",
    )
    replay: Literal["call", "trajectory"] = Field(
        default="call",
        description="Whether a case is one model call, or an [agent's whole "
        "run](grading.md#agents).",
    )
    max_turns: int = Field(
        default=8, ge=1, le=100, description="The most model calls of one trajectory."
    )
    tool_rules: dict[str, ToolRule] = Field(
        default={}, description="How the replayed calls of the tool NAME are compared and answered."
    )
    outcomes: Outcomes = Field(
        default=Outcomes(),
        description="The task's own [values](rollout.md#live-ab-tests) of `spangate.outcome`.",
    )
    compare: Compare = Field(
        default=Compare(), description="How [`spangate compare`](experiments.md#comparing) chooses."
    )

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

    @field_validator("uses")
    @classmethod
    def _one_name_each(cls, uses: dict[str, list[str]]) -> dict[str, list[str]]:
        names: dict[str, str] = {}
        for name, found in uses.items():
            for use in found:
                if names.setdefault(use, name) != name:
                    raise KeyFault((name,), f'"{use}" is already under "{names[use]}". Keep one.')
        return uses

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
