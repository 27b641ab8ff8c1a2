"""What a target accepts."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

SAMPLING = frozenset({"temperature", "top_p", "top_k"})
PENALTIES = frozenset({"frequency_penalty", "presence_penalty"})
TOOL_USE = frozenset({"tool_choice", "parallel_tool_calls"})
# Not logit_bias: its token ids mean something else to another tokenizer.
USUAL = SAMPLING | PENALTIES | TOOL_USE | {"seed", "stop"}


class Schemas(Enum):
    """Which JSON schemas a target can hold its output to."""

    ANY = auto()
    OPENAI = auto()
    CLAUDE = auto()
    #: None, though it can be held to some JSON object.
    JSON_ONLY = auto()
    NONE = auto()


class Thinking(Enum):
    """How Claude is told to think."""

    BUDGET = auto()
    ADAPTIVE = auto()


class StrictLimits(NamedTuple):
    """The most of each in all the strict schemas of one request."""

    tools: int
    optional: int
    unions: int


@dataclass(frozen=True, slots=True, eq=False)
class Traits:
    """The defaults are for an open model, whose chat template may be strict."""

    params: frozenset[str] = USUAL
    max_temperature: float = 2
    max_stops: int | None = None
    blank_stops: bool = True
    temperature_with_top_p: bool = True
    efforts: tuple[str, ...] = ()
    thinking: Thinking | None = None
    #: Whether Gemini takes its effort as a number of tokens.
    effort_in_tokens: bool = False
    #: The type of thinking that stops a Claude which thinks unasked.
    thinking_off: str | None = None
    #: The efforts at which it takes sampling parameters, if not all. ``None`` is its default.
    samples_at: tuple[str | None, ...] | None = None
    #: Whether it takes tools only if it is told not to reason.
    tools_need_no_effort: bool = False
    least_output: int = 1
    #: Whether it takes messages in any order and with any content, and their speakers' names.
    lenient: bool = False
    speakers: bool = False
    #: Whether the last message may be the assistant's, and whether it may then end in a space.
    prefill: bool = True
    trims_prefill: bool = False
    #: Whether it can be made to call a tool, and not to.
    forced_tools: bool = True
    barred_tools: bool = True
    call_id: re.Pattern[str] = re.compile(r"[A-Za-z0-9_-]{1,40}")
    schemas: Schemas = Schemas.ANY
    strict_limits: StrictLimits | None = None
    json_mode: bool = True
    formats_with_tools: bool = True
    #: What must stand in for the reasoning that led to an earlier tool call.
    thought_signature: bool = False
    reasoning_content: bool = False
    #: Input tokens that it adds to explain tools or a response format.
    preamble_tokens: int = 0
    #: Where Bedrock takes its effort and its ``top_k``, as a path among the model's own fields.
    effort_path: str = "reasoning_effort"
    top_k_path: str = "top_k"
