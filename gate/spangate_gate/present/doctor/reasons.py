"""Why calls are not cases, and the way out in the library that recorded them."""

from collections import Counter
from collections.abc import Iterator

from spangate_core.records.calls import JsonObject, Reason
from spangate_core.store.engine.tallies import Tally
from spangate_core.store.reports.survey import Glimpse, Survey
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity, as_yaml
from spangate_gate.present.doctor.libraries import Library, Remedy, is_imported, library_of

_MOST_TOOLS = 8
# A fault is taken as mended once it would have recurred this often at its earlier rate.
_MISSED = 5
_LACKS = {
    Reason.NOT_CHAT: "they generate no text",
    Reason.CALL_FAILED: "they failed in the application",
    Reason.NO_CONTENT: "their messages were not recorded",
    Reason.CONTENT_LOST: "their messages arrived cut or incomplete",
    Reason.MEDIA: "their inline images or PDFs were not kept",
    Reason.MEDIA_LOST: "an image or a PDF was not recorded, or redaction changed its link",
    Reason.UNSUPPORTED_CONTENT: "they hold audio, uploaded files or provider-side tools",
    Reason.TOOLS_MISSING: "their tools' definitions were not recorded",
    Reason.TOOL_HISTORY_BROKEN: "a tool call lacks its result, or a result its call",
    Reason.SCHEMA_MISSING: "they asked for JSON, and the format was not recorded",
    Reason.NO_ANSWER: "no answer was recorded",
    Reason.SOLVED_BY_REDACTION: "redaction has done their task",
    Reason.ANSWER_CUT_SHORT: "their answers hit the output limit or a filter, or broke off",
    Reason.UNSUPPORTED_FIELD: "they have a request field that a replay cannot send",
}
#: Nothing that the user could set would make these into cases, or it has a finding of its own.
_BY_NATURE = Reason.NOT_CHAT, Reason.CALL_FAILED, Reason.UNSUPPORTED_CONTENT, Reason.MEDIA
_OTHER_LIBRARY = "record with opentelemetry-instrumentation-genai-openai or -anthropic"
#: No setting of an application changes a file, so these stand in for the advice that names one.
_IN_A_FILE = {
    Reason.CONTENT_LOST: "The file holds them cut. Export it again with whole inputs and outputs.",
    Reason.TOOL_HISTORY_BROKEN: "In the file, give each tool call and its result the same id.",
    Reason.NO_ANSWER: "The file holds no answer for them. Export it again with outputs.",
    Reason.ANSWER_CUT_SHORT: "Import calls whose answers are complete.",
}


def check_reasons(survey: Survey, task: str) -> Iterator[Notice]:
    recent, tallied = survey.recent[task], survey.of_task(Tally.NOT_REPLAYABLE, task)
    for name, total in sorted(tallied.items(), key=lambda item: -item[1]):
        reason = Reason(name)
        lack = _LACKS.get(reason, reason.value)
        seen = f"{total:,} of {counted(survey.calls[task], 'call')} cannot be replayed: {lack}."
        facts: JsonObject = {"reason": reason, "calls": total, "scope": None}
        scopes = Counter(each.call.library for each in recent if each.call.reason is reason)
        if not scopes:
            seen += f" None of the newest {len(recent):,} is among them."
            yield Notice(Code.NOT_REPLAYABLE, Severity.NOTE, seen, task=task, facts=facts)
        for scope, count in scopes.most_common():
            library = library_of(scope)
            own = [each for each in recent if each.call.library == scope]
            share = "Recorded" if len(scopes) == 1 else f"Of the newest, {count:,} recorded"
            said = f"{seen} {share} by {library.name}."
            advice = _advice(reason, library, task, own)
            if since := _mended_for(own, reason):
                severity, advice = Severity.NOTE, None
                said += f" It looks mended: the {since:,} calls since are free of it."
            elif reason in _BY_NATURE:
                severity = Severity.NOTE
            else:
                severity = Severity.WARNING if survey.cases(task) else Severity.BLOCKER
            fix, snippet = (advice.fix, advice.snippet) if advice else (None, None)
            about = facts | {"scope": scope}
            yield Notice(Code.NOT_REPLAYABLE, severity, said, fix, snippet, task, facts=about)


def _mended_for(calls: list[Glimpse], reason: Reason) -> int:
    """Return the number of calls since the last with ``reason``, if chance cannot explain it."""
    hit = [number for number, each in enumerate(calls, 1) if each.call.reason is reason]
    since = len(calls) - hit[-1]
    return since if since * len(hit) / hit[-1] >= _MISSED else 0


def _advice(reason: Reason, library: Library, task: str, calls: list[Glimpse]) -> Remedy | None:
    if is_imported(calls[0].call.library) and reason in _IN_A_FILE:
        return Remedy(_IN_A_FILE[reason])
    match reason:
        case Reason.NO_CONTENT:
            return library.capture
        case Reason.CONTENT_LOST:
            return Remedy(
                "In the application, unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
                f"OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT. {library.cuts or ''}".strip()
                + " Long conversations also outgrow the default of 128 attributes or events:",
                "OTEL_ATTRIBUTE_COUNT_LIMIT=4096\nOTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096\n"
                "OTEL_SPAN_EVENT_COUNT_LIMIT=4096",
            )
        case Reason.SCHEMA_MISSING:
            schema = {"name": "answer", "schema": {"type": "object", "properties": {}}}
            stated = {"response_format": {"type": "json_schema", "json_schema": schema}}
            return Remedy(
                "Give the task the response_format that these calls asked for, with its own "
                "schema in place of this one, or `{type: json_object}` for plain JSON mode:",
                as_yaml({"tasks": {task: stated}}),
            )
        case Reason.TOOLS_MISSING:
            names = Counter(n for each in calls if each.call.reason is reason for n in each.tools)
            tools = [_tool(name) for name, _ in names.most_common(_MOST_TOOLS)] or [_tool("NAME")]
            return Remedy(
                "Give the task every tool that the model was offered, with its own description "
                f"and parameters. {library.tools or ''}".strip(),
                as_yaml({"tasks": {task: {"tools": tools}}}),
            )
        case Reason.TOOL_HISTORY_BROKEN:
            return Remedy(f"If both are sent, the library drops one: {_OTHER_LIBRARY}.")
        case Reason.MEDIA_LOST:
            return Remedy(
                "If the library leaves inline images out, "
                f"{_OTHER_LIBRARY}. A link with a secret or an address in it is never replayed."
            )
        case Reason.NO_ANSWER:
            return Remedy(
                "Read streams to their end, and check that outputs are not hidden. If the library "
                f"does not record streamed answers, {_OTHER_LIBRARY}."
            )
        case Reason.UNSUPPORTED_FIELD:
            fields = sorted({name for each in calls for name in each.call.unsupported_fields})
            return Remedy(
                f"They have {', '.join(fields) or 'one'}. If the test means something without "
                "that, or your models' params supply it, add:",
                as_yaml({"tasks": {task: {"replay_without": fields}}}),
            )
        case Reason.ANSWER_CUT_SHORT:
            return Remedy("Raise max_tokens in the application.")
    return None if reason in _BY_NATURE else Remedy(reason.advice)


def _tool(name: str) -> JsonObject:
    parameters = {"type": "object", "properties": {}}
    function = {"name": name, "description": "...", "parameters": parameters}
    return {"type": "function", "function": function}
