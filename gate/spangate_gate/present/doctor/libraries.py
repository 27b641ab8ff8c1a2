"""The libraries that record model calls, by instrumentation scope, and the switches of each."""

from collections import Counter
from dataclasses import dataclass

from spangate_core.store.reports.survey import Survey

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SET = "Set this in the application, and restart it:"
_ON_BY_DEFAULT = "It records content by default, so something turned that off. "
_STRIPPED = (
    "It always records content, so look for what removes it on the way: {}or a processor in "
    "an OpenTelemetry Collector."
)


@dataclass(frozen=True, slots=True)
class Remedy:
    fix: str
    snippet: str | None = None


@dataclass(frozen=True, slots=True)
class Library:
    name: str
    #: How to make it record messages.
    capture: Remedy
    #: What else, besides the SDK's attribute limits, makes it cut them.
    cuts: str | None = None
    #: How to make it record tool definitions, where it can and does not by default.
    tools: str | None = None


_OFFICIAL = Remedy(
    f"Content capture is off by default. {_SET}",
    f"{CAPTURE}=span_only",
)
# Without the opt-in it takes only `true`, and sends content as log records.
_OFFICIAL_V2 = Remedy(
    _OFFICIAL.fix,
    f"OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental\n{CAPTURE}=span_only",
)
_OPENLLMETRY = Library(
    "OpenLLMetry",
    Remedy(
        f"{_ON_BY_DEFAULT}With use_attributes=False it needs an OTLP log exporter. "
        "Otherwise set this in the application:",
        "TRACELOOP_TRACE_CONTENT=true",
    ),
    cuts="It also loses all input beside an inline image, which no limit mends.",
)
_VERCEL = Library(
    "Vercel AI SDK",
    Remedy(
        f"{_ON_BY_DEFAULT}Put this in the call's telemetry settings:",
        "recordInputs: true, recordOutputs: true",
    ),
)
_SEMANTIC_KERNEL = Library(
    "Semantic Kernel",
    Remedy(
        f"In Python it needs an OTLP log exporter. {_OFFICIAL.fix}",
        "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true",
    ),
)
_HIDDEN = "INPUTS", "OUTPUTS", "INPUT_MESSAGES", "OUTPUT_MESSAGES", "INPUT_TEXT", "OUTPUT_TEXT"

#: A scope is one of these, or continues one after a dot or a colon. The first that fits applies.
_BY_SCOPE = {
    "opentelemetry.instrumentation.genai": Library("OpenTelemetry GenAI", _OFFICIAL),
    "opentelemetry.instrumentation.google_genai": Library("OpenTelemetry GenAI", _OFFICIAL),
    "opentelemetry.instrumentation.openai_v2": Library("OpenTelemetry openai-v2", _OFFICIAL_V2),
    "opentelemetry.util.genai": Library("OpenTelemetry GenAI", _OFFICIAL),
    "opentelemetry.instrumentation.openai": _OPENLLMETRY,
    "opentelemetry.instrumentation.anthropic": _OPENLLMETRY,
    "openinference": Library(
        "OpenInference",
        Remedy(
            f"{_ON_BY_DEFAULT}Remove any hide_ option from its TraceConfig, and set these:",
            "\n".join(f"OPENINFERENCE_HIDE_{what}=false" for what in _HIDDEN),
        ),
        cuts="An OPENINFERENCE_HIDE_ variable has the same effect.",
    ),
    "com.anthropic.sdk": Library(
        "Anthropic SDK",
        Remedy(_OFFICIAL.fix, "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content"),
        cuts="It also cuts at ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES.",
    ),
    "pydantic-ai": Library(
        "Pydantic AI",
        Remedy(
            f"{_ON_BY_DEFAULT}Instrument the agent with:",
            "InstrumentationSettings(include_content=True)",
        ),
    ),
    "ai": _VERCEL,
    "gen_ai": _VERCEL,
    "openlit": Library(
        "OpenLIT",
        Remedy(
            f"{_ON_BY_DEFAULT}Remove capture_message_content=False from openlit.init(), and set:",
            f"{CAPTURE}=true",
        ),
        cuts="It also cuts at OPENLIT_MAX_CONTENT_LENGTH.",
    ),
    "logfire": Library("Logfire", Remedy(_STRIPPED.format("its scrubbing, "))),
    "litellm": Library(
        "LiteLLM",
        Remedy(
            "Leave turn_off_message_logging off, and set these. The second gives each call a span:",
            f"{CAPTURE}=span_only\nUSE_OTEL_LITELLM_REQUEST_SPAN=true",
        ),
    ),
    "langfuse-sdk": Library(
        "Langfuse SDK",
        Remedy(
            f"{_ON_BY_DEFAULT}Check its mask function, remove capture_input=False and "
            "capture_output=False from @observe, and set:",
            "LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true",
        ),
    ),
    "strands": Library(
        "Strands Agents",
        Remedy(
            f"{_ON_BY_DEFAULT}Remove gen_ai_unredacted_attributes from "
            "OTEL_SEMCONV_STABILITY_OPT_IN."
        ),
        tools=(
            "Or add gen_ai_latest_experimental,gen_ai_tool_definitions to "
            "OTEL_SEMCONV_STABILITY_OPT_IN in the application."
        ),
    ),
    "gcp.vertex.agent": Library(
        "Google ADK",
        Remedy(f"{_ON_BY_DEFAULT}{_SET}", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true"),
    ),
    "mlflow": Library("MLflow", Remedy(_STRIPPED.format("a span processor of its own, "))),
    "Microsoft.SemanticKernel": _SEMANTIC_KERNEL,
    "semantic_kernel": _SEMANTIC_KERNEL,
    "import": Library(
        "an imported file",
        Remedy("The file holds no messages. Export it again with inputs and outputs."),
    ),
}
_UNKNOWN = Library(
    "an unknown library",
    Remedy(
        "Turn on content capture in the library that records these calls. If it sends content as "
        "log records, add an OTLP log exporter. The official instrumentations take:",
        f"{CAPTURE}=span_only",
    ),
)


def is_imported(scope: str | None) -> bool:
    return (scope or "").startswith("import:")


def library_of(scope: str | None) -> Library:
    padded = f"{scope or ''}.".replace(":", ".")
    return next((each for key, each in _BY_SCOPE.items() if padded.startswith(f"{key}.")), _UNKNOWN)


@dataclass(frozen=True, slots=True)
class Source:
    """How many of a task's recent calls one library recorded."""

    task: str
    library: str
    scope: str | None
    calls: int
    replayable: int


def sources(survey: Survey) -> list[Source]:
    found = []
    for task, recent in survey.recent.items():
        whole = Counter(each.call.library for each in recent if not each.call.reason)
        for scope, calls in Counter(each.call.library for each in recent).most_common():
            found.append(Source(task, library_of(scope).name, scope, calls, whole[scope]))
    return found
