"""What a model's reason for stopping says of its answer. The APIs' words do not clash."""

BAD_TOOL_CALL, OFF_SCHEMA, UNFINISHED = "bad tool call", "off the schema", "unfinished"
_OUTCOMES = {
    None: "stop tool_calls function_call end_turn stop_sequence tool_use eos eos_token complete",
    "truncated": "length model_length max_tokens model_context_window_exceeded pause_turn",
    "refused": "refusal",
    "filtered": """content_filter content_filtered guardrail_intervened safety recitation
        blocklist prohibited_content spii image_safety image_prohibited_content model_armor""",
    BAD_TOOL_CALL: """function_call_filter malformed_function_call unexpected_tool_call
        malformed_tool_use""",
    OFF_SCHEMA: "schema_enforcement_failed",
}
_FAILURES = {word: failure for failure, words in _OUTCOMES.items() for word in words.split()}
#: The server's doing and not the model's, each as the type of error that it amounts to.
_ERRORS = {
    "abort": "overloaded",
    "insufficient_system_resource": "overloaded",
    "error": "error",
    "network_error": "error",
    "missing_thought_signature": "error",
    "pup_limited_disabled": "error",
}


def failure_of(reason: object) -> str | None:
    """An ending that is not known to mean "complete" does not."""
    return _FAILURES.get(_word(reason), UNFINISHED)


def error_of(reason: object) -> str | None:
    return _ERRORS.get(_word(reason))


def _word(reason: object) -> str:
    return str(reason).partition(":")[0].strip().lower()
