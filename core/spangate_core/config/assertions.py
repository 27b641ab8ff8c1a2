"""The settings of each assertion. What they do is in ``spangate_gate.grade.assertions``."""

from enum import IntEnum
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import orjson
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from spangate_core.config.functions import Function
from spangate_core.config.matching import Flags, JsonPath, Pointer, Regex, Schema, steps_of
from spangate_core.config.section import KeyFault, Section, suggest
from spangate_core.config.values import Duration, JsonMap

#: As a ``path``: the answer's text, and not a place in its JSON.
CONTENT = "content"

Text = Annotated[str, Field(min_length=1)]


class Reach(IntEnum):
    """How much passing says of an answer."""

    #: It has an allowed form. An empty or a meaningless answer can pass.
    SHAPE = 1
    #: It holds a value that the config names. The same answer can pass every case.
    CONTENT = 2
    #: It fits this case.
    CASE = 3


class _KeepsNull(Section):
    """Elsewhere a null is a key left out. Here it can be the value to look for."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = super()._known_keys(data)  # type: ignore[operator]
        if not isinstance(data, dict):
            return known
        return known | {key: data[key] for key in ("value", "equals") if key in data}


class BaseAssertion(_KeepsNull):
    type: str = Field(description="What is checked.")
    required: bool = Field(
        default=True,
        description="Failing it scores 0. Partial credit counts instead if it is above 0.",
    )
    weight: float = Field(
        default=1,
        ge=0,
        le=10**6,
        description="Its part of the score. With `0` it must pass in full, and earns nothing.",
    )

    _REACH: ClassVar[Reach] = Reach.SHAPE

    @property
    def reach(self) -> Reach:
        return self._REACH

    @property
    def compares(self) -> bool:
        """Whether it reads the expected answer."""
        return False

    @property
    def gives_credit(self) -> bool:
        """Whether an answer can pass it in part."""
        return False

    @model_validator(mode="after")
    def _counts(self) -> Self:
        if not (self.weight or self.required):
            raise KeyFault(("weight",), "with no weight it must be required, or it does nothing.")
        return self


class _AtPath(BaseAssertion):
    path: JsonPath = Field(
        default=CONTENT,
        description="The place to check. `content` is the answer's text. "
        "`json_path_equals` must name it.",
    )


class ValidJson(_AtPath):
    type: Literal["valid_json"]


class JsonSchema(_AtPath):
    type: Literal["json_schema"]
    schema_: Schema = Field(alias="schema", description="The JSON Schema that must accept it.")


class MaxLength(_AtPath):
    type: Literal["max_length"]
    max: int = Field(ge=0, description="The most characters.")


class OneOf(_AtPath):
    type: Literal["one_of"]
    values: list[JsonValue] = Field(min_length=1, description="The values that pass.")


class MatchesRegex(_AtPath):
    type: Literal["regex"]
    pattern: Regex = Field(description="What must be found in it.")
    flags: Flags = Field(default="", description="Any of `i`, `m` and `s`.")


class Contains(_AtPath):
    type: Literal["contains", "not_contains"]
    value: Text = Field(description="The text to look for.")
    ignore_case: bool = Field(default=False, description="Take upper and lower case as the same.")

    @property
    def reach(self) -> Reach:
        return Reach.CONTENT if self.type == "contains" else Reach.SHAPE


class Equals(_AtPath):
    type: Literal["equals", "json_path_equals"]
    value: JsonValue = Field(description="What it must be.")

    _REACH = Reach.CONTENT

    @model_validator(mode="after")
    def _has_path(self) -> Self:
        if self.type == "json_path_equals" and "path" not in self.model_fields_set:
            raise KeyFault(("path",), "this key is required.")
        return self


class JsonPointer(BaseAssertion):
    type: Literal["json_pointer"]
    pointer: Pointer = Field(description="The place to check.")
    value: JsonValue = Field(
        default=None, description="What must be there. Give this or `pattern`."
    )
    pattern: Regex | None = Field(default=None, description="What must be found there.")

    @property
    def reach(self) -> Reach:
        return Reach.SHAPE if self.pattern else Reach.CONTENT

    @model_validator(mode="after")
    def _one_way_to_match(self) -> Self:
        if len(self.model_fields_set & {"value", "pattern"}) != 1:
            raise ValueError("give either a value or a pattern.")
        return self


class TextSimilarity(_AtPath):
    type: Literal["text_similarity"]
    metric: Literal["fuzzy", "cosine", "jaccard", "rouge_1", "rouge_2", "rouge_l"] = Field(
        description="How [closeness](grading.md#assertions) is scored."
    )
    pass_threshold: float = Field(gt=0, le=1, description="The least score that passes.")
    reference: Text | None = Field(
        default=None, description="The text to be close to. Default: the expected answer."
    )
    ignore_case: bool = Field(default=False, description="Take upper and lower case as the same.")

    @property
    def reach(self) -> Reach:
        return Reach.CASE if self.compares else Reach.CONTENT

    @property
    def compares(self) -> bool:
        return self.reference is None


class ToolCalled(BaseAssertion):
    type: Literal["tool_called"]
    name: Text = Field(description="The tool.")
    min_times: int = Field(default=1, ge=1, description="The fewest calls.")


class ToolNotCalled(BaseAssertion):
    type: Literal["tool_not_called"]
    name: Text = Field(description="The tool.")


class ToolArgEquals(BaseAssertion):
    type: Literal["tool_arg_equals"]
    name: Text = Field(description="The tool.")
    arg: JsonPath = Field(description="The place in its arguments.")
    value: JsonValue = Field(description="What it must be.")
    every: bool = Field(
        default=False, description="All calls of the tool must pass, and not just one."
    )

    _REACH = Reach.CONTENT


class Matcher(_KeepsNull):
    equals: JsonValue = Field(default=None, description="What it must be.")
    regex: Regex | None = Field(default=None, description="What must be found in it.")
    flags: Flags = Field(default="", description="Any of `i`, `m` and `s`, for `regex`.")
    subset: Annotated[JsonMap, Field(min_length=1)] | None = Field(
        default=None, description="Keys that it must have, with these values."
    )
    schema_: Schema | None = Field(
        default=None, alias="schema", description="The JSON Schema that must accept it."
    )

    @model_validator(mode="after")
    def _one_way_to_match(self) -> Self:
        if len(self.model_fields_set - {"flags"}) != 1:
            raise ValueError("give one of equals, regex, subset and schema.")
        if self.flags and not self.regex:
            raise KeyFault(("flags",), "only a regex has flags. Remove them.")
        return self


class ToolCallArg(BaseAssertion):
    type: Literal["tool_call_arg"]
    name: Text = Field(description="The tool.")
    arg: JsonPath = Field(
        default="", description="The place in its arguments. Default: the arguments as a whole."
    )
    match: Matcher = Field(description="One of `equals`, `regex`, `subset` and `schema`.")
    every: bool = Field(
        default=False, description="All calls of the tool must pass, and not just one."
    )

    @property
    def reach(self) -> Reach:
        return Reach.CONTENT if self.match.model_fields_set & {"equals", "subset"} else Reach.SHAPE


class MatchesExpected(BaseAssertion):
    type: Literal["matches_expected"]
    tolerance: float = Field(default=0, ge=0, description="A number may be off by this much.")
    relative_tolerance: float = Field(
        default=0,
        ge=0,
        lt=1,
        description="Or by this share of the expected one, whichever is more.",
    )
    field_accuracy: bool = Field(
        default=False,
        description="Give the share of the expected record's fields that are right, and not 0 or "
        "1.",
    )
    ignore: list[Pointer] = Field(
        default=[],
        description="Places to leave out of both records. `*` is any key or index: `/items/*/id`.",
    )

    _REACH = Reach.CASE

    @property
    def compares(self) -> bool:
        return True

    @property
    def gives_credit(self) -> bool:
        return self.field_accuracy

    @field_validator("ignore")
    @classmethod
    def _leaves_something(cls, pointers: list[str]) -> list[str]:
        for index, pointer in enumerate(pointers):
            if set(steps_of(pointer)) <= {"*"}:
                raise KeyFault((index,), "this would ignore every field. Name one: /id.")
        return pointers


class MatchesRecordedCalls(BaseAssertion):
    type: Literal["matches_recorded_calls"]
    ordered: bool = Field(
        default=False, description="The order of the calls counts, also within a turn."
    )

    _REACH = Reach.CASE


class Python(BaseAssertion):
    type: Literal["python"]
    function: Annotated[Function, PlainValidator(Function.parse), PlainSerializer(str)] = Field(
        description="[Your function](grading.md#python): `file.py:name` or `package.module:name`."
    )
    reads_expected: bool = Field(
        default=True, description="Whether it is given the expected answer, and so needs one."
    )
    timeout: Duration = Field(
        default=10, gt=0, le=3600, description="For one answer. The score is then unknown."
    )

    _REACH = Reach.CASE

    @property
    def compares(self) -> bool:
        return self.reads_expected

    @property
    def gives_credit(self) -> bool:
        return True


_KINDS: tuple[type[BaseAssertion], ...] = (
    ValidJson,
    JsonSchema,
    MaxLength,
    OneOf,
    MatchesRegex,
    Contains,
    Equals,
    JsonPointer,
    TextSimilarity,
    ToolCalled,
    ToolNotCalled,
    ToolArgEquals,
    ToolCallArg,
    MatchesExpected,
    MatchesRecordedCalls,
    Python,
)
TYPES = {name: kind for kind in _KINDS for name in get_args(kind.model_fields["type"].annotation)}


def _by_type(data: object, info: ValidationInfo) -> BaseAssertion:
    if isinstance(data, BaseAssertion):
        return data
    if not isinstance(data, dict) or "type" not in data:
        raise ValueError("expected a mapping with a type, such as {type: valid_json}.")
    name = str(data["type"])
    if name not in TYPES:
        raise KeyFault(("type",), f'unknown assertion "{name}". {suggest(name, TYPES)}')
    assertion = TYPES[name].model_validate(data, context=info.context)
    try:
        orjson.dumps(data)  # As a declaration's digest will.
    except TypeError:
        raise ValueError("a whole number is beyond 64 bits. Match it with a pattern.") from None
    return assertion


Assertion = Annotated[SerializeAsAny[BaseAssertion], BeforeValidator(_by_type)]
