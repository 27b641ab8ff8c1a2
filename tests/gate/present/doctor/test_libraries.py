import pytest

from spangate_gate.present.doctor.libraries import library_of


@pytest.mark.parametrize(
    ("scope", "switch"),
    [
        ("opentelemetry.instrumentation.genai.anthropic", "MESSAGE_CONTENT=span_only"),
        ("opentelemetry.instrumentation.openai_v2", "OPT_IN=gen_ai_latest_experimental"),
        ("opentelemetry.instrumentation.openai.v1", "TRACELOOP_TRACE_CONTENT=true"),
        ("openinference.instrumentation.langchain", "OPENINFERENCE_HIDE_INPUTS=false"),
        ("com.anthropic.sdk.python", "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content"),
        ("pydantic-ai", "include_content=True"),
        ("ai", "recordInputs: true"),
        ("openlit.instrumentation.openai", "MESSAGE_CONTENT=true"),
        ("import:langfuse", "Export it again"),
        ("airline.helpdesk", "the library that records these calls"),
        (None, "the library that records these calls"),
    ],
)
def test_each_scope_has_its_own_switch(scope, switch):
    advice = library_of(scope).capture
    assert switch in f"{advice.fix} {advice.snippet}"
