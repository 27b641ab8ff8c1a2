"""Why no call is in the store: the way from the application's exporter to curation."""

from collections.abc import Iterator

from spangate_core.config import Config
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError
from spangate_core.net.access import Role
from spangate_core.redact.key import FILE_NAME, VARIABLE, find_key, key_fingerprint
from spangate_core.store.engine.tallies import Tally, still_aside
from spangate_core.store.reports.survey import Survey
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity
from spangate_gate.present.doctor.libraries import CAPTURE
from spangate_gate.present.doctor.listeners import Listeners, local

# A running collector empties the spool within moments.
_STALLED_SECONDS = 60
_SERVE, _SIDECAR = "`spangate serve`", "`spangate collector --forward URL`"
_REFUSALS = {
    "malformed": "Send OTLP, with a Content-Type that says whether it is protobuf or JSON.",
    "unauthenticated": "Send the ingest token: "
    "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20TOKEN.",
    "not_found": "OTEL_EXPORTER_OTLP_ENDPOINT takes no path, while "
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must end in /v1/traces.",
    "wrong_method": "Exporters must POST. A browser or a health check also causes this.",
    "too_large": "Their spans are lost, unless a sidecar sent them: it tries again in parts. "
    "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE, or raise limits.request_size.",
    "unsupported": "Send application/x-protobuf or application/json, plain or with gzip.",
    "unavailable": "The spool was full or could not be written. See the log of {command}.",
}


def check_key(settings: Settings, survey: Survey, listeners: Listeners) -> Iterator[Notice]:
    if fault := _key_fault(settings, survey.key_fingerprint):
        yield Notice(Code.REDACTION_KEY, Severity.BLOCKER, *fault)
    if listeners.other_key:
        yield Notice(
            Code.REDACTION_KEY,
            Severity.WARNING,
            f"{counted(listeners.other_key, 'request')} came from a sidecar with another "
            "redaction key, which can put one conversation on both sides of the seal.",
            f"Give every sidecar this store's {VARIABLE}.",
        )


def _key_fault(settings: Settings, recorded: str | None) -> tuple[str, str] | None:
    config, path = settings.config, settings.config.data_dir / FILE_NAME
    restore = f"Set {VARIABLE} to the key that filled it, or restore {path}."
    try:
        key = find_key(config, settings.environment)
    except ConfigError as error:
        return "The redaction key cannot be loaded.", str(error)
    if key is None:
        missing = (
            "The redaction key is missing: the store was filled under the one with fingerprint "
            f"{recorded}, so `spangate serve` will not start."
        )
        return (missing, restore) if recorded else None
    if recorded in (None, found := key_fingerprint(key)):
        return None
    return (
        f"The store was filled under the redaction key with fingerprint {recorded}, and the key "
        f"here has {found}, so `spangate serve` will not start.",
        restore,
    )


def check_arrival(
    settings: Settings, survey: Survey, listeners: Listeners, *, calls_wait: bool, now: float
) -> Iterator[Notice]:
    """``calls_wait`` says that a trace which is not curated yet holds a model call."""
    # A store that retention has emptied proves that the way is open.
    empty = not survey.calls and not any(survey.tallies[Tally.RETIRED].values())
    severity = Severity.BLOCKER if empty else Severity.WARNING
    yield from _listening(settings.config, listeners, empty and not survey.requests, _SERVE)
    yield from _turned_away(listeners, severity, _SERVE)

    spooled = survey.oldest_spooled_at
    if spooled is not None and (empty or now - spooled > _STALLED_SECONDS):
        seen = "Requests have arrived, and wait in the spool."
        fix = "Keep `spangate serve` running, or run `spangate curate --now`."
        yield Notice(Code.NOT_CURATED, Severity.WARNING, seen, fix)
    elif empty and calls_wait:
        seen = "Model calls have arrived, and wait for the rest of their traces."
        fix = "Wait while `spangate serve` runs, or run `spangate curate --now`."
        yield Notice(Code.NOT_CURATED, Severity.WARNING, seen, fix)
    elif empty and survey.requests:
        yield Notice(
            Code.NO_MODEL_CALLS,
            Severity.BLOCKER,
            f"{counted(survey.requests, 'OTLP request')} arrived, but no span in them is a model "
            "call.",
            "Instrument the model's client as well as the application, with the same tracer "
            "provider, before the first call. For OpenAI in Python, install "
            "opentelemetry-instrumentation-genai-openai and run:",
            "from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor\n"
            "OpenAIInstrumentor().instrument()",
        )
    elif empty and listeners.spans:
        yield Notice(
            Code.OTHER_STORE,
            Severity.BLOCKER,
            f"The collector on this machine took {counted(listeners.spans, 'span')}, but none is "
            "in this store. It uses another or is a sidecar, or its store was deleted.",
            "Run `spangate doctor` in the folder of `spangate serve`, or with its --config.",
        )
    elif empty:
        yield _nothing_arrived(settings, survey)

    if count := still_aside(survey.tallies):
        seen = f"Requests or traces that could not be processed, and were set aside: {count:,}."
        fix = "The log of `spangate serve` names the fault. Each start tries them again."
        yield Notice(Code.SET_ASIDE, Severity.WARNING, seen, fix)


def check_sidecar_folder(settings: Settings, listeners: Listeners) -> Iterator[Notice]:
    """Only the hub can tell whether calls arrive, so nothing that is turned away here blocks."""
    took = f" It took {counted(listeners.spans, 'span')} since it started."
    yield Notice(
        Code.OTHER_STORE,
        Severity.NOTE,
        f"{settings.config.data_dir} is a sidecar's folder, and has no store."
        + (took if listeners.spans else ""),
        "Run `spangate doctor` at the hub that it forwards to, which has the calls. If they do "
        "not arrive there, the sidecar's log says why.",
    )
    yield from check_key(settings, Survey(), listeners)
    yield from _listening(settings.config, listeners, False, _SIDECAR)
    yield from _turned_away(listeners, Severity.WARNING, _SIDECAR)


def _turned_away(listeners: Listeners, severity: Severity, command: str) -> Iterator[Notice]:
    for cause, count in listeners.refused.items():
        seen = f"The collector refused {counted(count, 'request')} since it started: {cause}."
        fix = _REFUSALS.get(cause, "See the log of {command}.").format(command=command)
        yield Notice(Code.REQUESTS_REFUSED, severity, seen, fix, facts={cause: count})
    for name, count in listeners.not_forwarded.items():
        seen = f"{counted(count, 'request')} could not be forwarded to {name}, and will not be."
        fix = f"See the log of {command}. A span may be larger than the destination takes."
        yield Notice(Code.NOT_FORWARDED, Severity.WARNING, seen, fix, facts={name: count})
    if listeners.rejected:
        # The sender is told, but not every exporter reads a partial success.
        yield Notice(
            Code.ITEMS_REJECTED,
            severity,
            f"The collector rejected {counted(listeners.rejected, 'item')} since it started: "
            "spans, log records or metrics that were malformed or past a limit.",
            "Look for a huge prompt or an inline file, and for ids that are not OTLP's. "
            "docs/limits.md lists what one item may hold.",
            facts={"items": listeners.rejected},
        )


def _listening(
    config: Config, listeners: Listeners, untouched: bool, command: str
) -> Iterator[Notice]:
    answers = {"otlp_grpc": listeners.otlp_grpc, "otlp_http": listeners.otlp_http}

    def those(state: bool) -> list[str]:
        return [str(getattr(config.listen, n)) for n, found in answers.items() if found is state]

    if those(True) and listeners.web is False:
        yield Notice(
            Code.PORT_TAKEN,
            Severity.BLOCKER if untouched else Severity.WARNING,
            f"Something listens on {' and '.join(those(True))}, but not on {config.listen.web}, "
            "as Spangate would. It is probably another collector.",
            "Give Spangate other ports under `listen`, and have the application or that collector "
            "send to them.",
        )
    elif those(False):
        # Calls may come from files, or from collectors on other machines.
        yield Notice(
            Code.NOT_LISTENING,
            Severity.BLOCKER if untouched else Severity.NOTE,
            f"Nothing listens on {' or '.join(those(False))}.",
            f"Start {command} to receive traffic.",
        )


def _nothing_arrived(settings: Settings, survey: Survey) -> Notice:
    config = settings.config
    grpc, http = config.listen.otlp_grpc, config.listen.otlp_http
    scheme = "https" if config.tls else "http"
    lines = [
        "OTEL_SERVICE_NAME=my-feature",
        f"OTEL_EXPORTER_OTLP_ENDPOINT={scheme}://{local(grpc) or grpc}",
        "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
        f"{CAPTURE}=span_only",
    ]
    if settings.environment.get(Role.INGEST.variable):
        lines.append(f"OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20${Role.INGEST.variable}")
    where = "in the database" if config.store else f"in {config.data_dir}"
    return Notice(
        Code.NOTHING_ARRIVED,
        Severity.BLOCKER,
        "Nothing has arrived."
        if survey.exists
        else f"Nothing has arrived: there is no store {where}. If yours is elsewhere, name its "
        "config with --config.",
        "Read exported traces with `spangate import FILE`, or start the instrumented application "
        f"with these. An exporter that speaks HTTP needs http/protobuf and port {http.port}.",
        "\n".join(lines),
    )
