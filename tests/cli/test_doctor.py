"""`spangate doctor`. Every address here is port 0, which is never asked, or the test's own."""

import asyncio
import io
import socket
from dataclasses import replace

import orjson
import pytest
import yaml
from rich.console import Console
from sqlalchemy import select

from spangate.commands import status
from spangate.commands.doctor import diagnose, print_diagnosis
from spangate_collector.curate.retention import Retention
from spangate_collector.pipeline import Pipeline
from spangate_core.config import Address, Config
from spangate_core.config.settings import Settings
from spangate_core.redact import key_fingerprint
from spangate_core.store import Lane, schema
from spangate_core.store.engine import identity
from spangate_core.store.reports.survey import survey
from spangate_gate.present.doctor.listeners import Listeners, local, probe
from tests.support.databases import ON_BOTH, database  # noqa: F401
from tests.support.spangate import ANY_PORTS, SHARED_KEY, eventually
from tests.support.telemetry import acknowledge, chat, said, span, traces

OPEN = {"partitions": {"train": 100}}
ROUTER, WRITER = "Route the ticket. It is an okapi's.", "Write a reply. It is to an okapi."


class Clinic:
    def __init__(self, configure, store, clock):
        self._configure, self._store, self._clock = configure, store, clock
        self.configure()

    def configure(self, **sections):
        self.config = self._configure(**{"curation": OPEN} | sections)

    async def send(self, *calls, scope="", curate=True, service="support"):
        start = self._clock()
        request = traces(*(span(c, at=start + n) for n, c in enumerate(calls)), service=service)
        request.resource_spans[0].scope_spans[0].scope.name = scope
        await acknowledge(self._store, request, start)
        await Pipeline(self.config, self._store, self._clock).catch_up(force=curate)
        self._clock.advance(len(calls) if curate else 0)

    async def diagnosis(self, environment=SHARED_KEY, **listeners):
        settings = Settings(self.config, environment)
        found = await diagnose(settings, Listeners(**listeners), self._clock())
        # Made-up traffic is on gpt-4o, whose end has tests of its own.
        return replace(found, findings=[f for f in found.findings if f.code != "model_retiring"])

    async def look(self, *arguments, **listeners):
        return {f.code: f for f in (await self.diagnosis(*arguments, **listeners)).findings}


@pytest.fixture
def clinic(configure, store, clock):
    return Clinic(configure, store, clock)


def prompted(prompts, **more):
    return [
        chat([said("system", prompt), said("user", f"okapi {n}")], "OK", **more)
        for n, prompt in enumerate(prompts)
    ]


@ON_BOTH
async def test_from_nothing_to_a_first_case(clinic, store, clock):
    assert list(await clinic.look()) == ["nothing_arrived"]
    assert list(await clinic.look(spans=3)) == ["other_store"]

    await acknowledge(store, traces(span({"http.route": "/"})), clock())
    assert list(await clinic.look()) == ["not_curated"]
    for curate in False, True:
        await clinic.send({"http.route": "/"}, curate=curate)
        assert list(await clinic.look()) == ["no_model_calls"]

    await clinic.send(chat("a", "b"), curate=False)
    assert list(await clinic.look()) == ["not_curated"]
    await clinic.send()
    assert list(await clinic.look()) == ["no_gate"]


async def test_it_and_status_say_what_retention_removed(clinic, store, clock, capsys, tmp_path):
    clinic.configure(curation=OPEN | {"retention": "1m", "max_cases_per_task": 2})
    await clinic.send(*prompted([ROUTER] * 5))
    assert "calls_removed" not in await clinic.look()
    retention = Retention(clinic.config, store, clock)
    await retention.catch_up(trust_clock=True)
    finding = (await clinic.look())["calls_removed"]
    assert (finding.task, finding.facts) == ("support", {"age": 0, "sampling": 3})
    assert finding.fix.endswith("To keep more, raise curation.max_cases_per_task.")

    clock.advance(120)
    await retention.catch_up(trust_clock=True)
    assert list(await clinic.look()) == ["calls_removed"]
    (path := tmp_path / "status.yaml").write_text(f"data_dir: {clinic.config.data_dir}")
    await asyncio.to_thread(status.run, path, None, server=None, as_json=False)
    # The bill outlasts retention, so the overview comes before this.
    said = " ".join(capsys.readouterr().out.split())
    assert said.partition("The store holds no call now. ")[2].startswith(
        "support: Retention has removed 5 calls: 2 older than "
        "curation.retention, and 3 sampled out beyond curation.max_cases_per_task."
    )


async def test_each_library_gets_its_own_switch_until_it_is_mended(clinic):
    await clinic.send(*[chat()] * 3, scope="com.anthropic.sdk.python")
    await clinic.send(chat(), scope="opentelemetry.instrumentation.genai.openai")
    diagnosis = await clinic.diagnosis()
    assert [(s.library, s.calls, s.replayable) for s in diagnosis.sources] == [
        ("Anthropic SDK", 3, 0),
        ("OpenTelemetry GenAI", 1, 0),
    ]
    assert [(f.severity, f.snippet) for f in diagnosis.findings] == [
        ("blocker", "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content"),
        ("blocker", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"),
    ]

    await clinic.send(*prompted([ROUTER] * 5), scope="com.anthropic.sdk.python")
    findings = (await clinic.diagnosis()).findings
    assert [f.severity for f in findings if f.code == "not_replayable"] == ["note", "warning"]


async def test_cut_content_names_the_limits(clinic):
    await clinic.send(chat("a", "b") | {"gen_ai.input.messages": '[{"role": "user", "par'})
    finding = (await clinic.look())["not_replayable"]
    assert finding.facts["reason"] == "content_lost"
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in finding.fix


TOOL_CALL = {"type": "tool_call", "id": "1", "name": "find_booking", "arguments": {}}


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (chat("a", "{}") | {"gen_ai.output.type": "json"}, "schema_missing"),
        (chat("a", [{"role": "assistant", "parts": [TOOL_CALL]}]), "tools_missing"),
    ],
)
async def test_the_yaml_for_a_task_makes_its_calls_whole(clinic, call, reason):
    await clinic.send(call, service="yes: no")
    finding = (await clinic.look())["not_replayable"]
    assert finding.facts["reason"] == reason
    assert ("find_booking" in finding.snippet) == (reason == "tools_missing")

    clinic.configure(**yaml.safe_load(finding.snippet))
    await clinic.send(call, service="yes: no")
    assert (await clinic.diagnosis()).sources[0].replayable >= 1


async def test_the_yaml_for_a_price_and_for_a_gate_loads(clinic):
    await clinic.send(*prompted([ROUTER] * 3, model="house-model"))
    found = await clinic.look()
    assert found["unpriced_calls"].facts == {"model": "house-model", "calls": 3}

    clinic.configure(**yaml.safe_load(found["unpriced_calls"].snippet))
    assert "unpriced_calls" not in await clinic.look()
    clinic.configure(**yaml.safe_load(found["no_gate"].snippet))
    (gate,) = clinic.config.gates.values()
    assert (gate.task, clinic.config.models[gate.reference].model) == ("support", "house-model")
    assert not {"no_gate", "no_budget"} & set(await clinic.look())


@pytest.mark.parametrize(
    ("model", "url", "variable"),
    [
        ("gpt-4o", "api.openai.com/v1", "OPENAI_API_KEY"),
        ("anthropic/claude-haiku-4-5", "api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        ("gemini-2.5-flash", "generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
        ("gpt-oss-20b", "YOUR-PROVIDER.invalid/v1", "YOUR_PROVIDER_API_KEY"),
    ],
)
async def test_a_model_is_put_under_its_maker(clinic, model, url, variable):
    clinic.configure(providers={"mine": {}})
    await clinic.send(chat("a", "b", model=model))
    sections = yaml.safe_load((await clinic.look())["no_gate"].snippet)
    assert ("providers" in sections) == (model != "gpt-4o")

    clinic.configure(providers={})
    sections = yaml.safe_load((await clinic.look())["no_gate"].snippet)
    ((name, provider),) = sections["providers"].items()
    assert provider == {"base_url": f"https://{url}", "api_key_env": variable}
    assert list(sections["models"].values()) == [
        {"provider": name, "model": each}
        for each in (model.removeprefix("anthropic/"), "CHEAPER-MODEL")
    ]


@pytest.mark.parametrize(("model", "maker"), [("gpt-4o", "OPENAI"), ("claude-next", "ANTHROPIC")])
async def test_a_gateways_key_is_never_pointed_at_the_maker(clinic, model, maker):
    await clinic.send(chat("a", "b", model=model))
    found = await clinic.look(SHARED_KEY | {f"{maker}_BASE_URL": "http://127.0.0.1:1/v1"})
    assert "YOUR-PROVIDER.invalid" in found["no_gate"].snippet
    assert maker.lower() not in "".join(each.snippet or "" for each in found.values()).lower()


async def test_one_gate_is_offered_for_the_task_with_most_cases(clinic):
    await clinic.send(chat("a", "b"), *[chat()] * 4, service="busy")
    await clinic.send(*prompted([ROUTER] * 3), service="rich")
    (finding,) = (f for f in (await clinic.diagnosis()).findings if f.code == "no_gate")
    assert (finding.task, finding.facts) == ("rich", {"cases": {"rich": 3, "busy": 1}})
    assert finding.seen.endswith("no gate: busy (1).")
    assert finding.fix.startswith("`spangate plan` finds cheaper models")


CUT = chat("a", "b") | {"gen_ai.input.messages": '[{"role": "user", "par'}


async def test_openllmetry_also_loses_input_beside_an_image(clinic):
    await clinic.send(CUT, scope="opentelemetry.instrumentation.openai.v1")
    assert "inline image" in (await clinic.look())["not_replayable"].fix


async def test_advice_for_imported_calls_is_about_the_file(clinic):
    uncounted = {k: v for k, v in chat("a", "b").items() if "usage" not in k}
    json = chat("c", "{}") | {"gen_ai.output.type": "json"}
    tool = chat("d", [{"role": "assistant", "parts": [TOOL_CALL]}])
    await clinic.send(uncounted, CUT, chat(), chat("e"), json, tool, scope="import:plain")
    findings = (await clinic.diagnosis()).findings
    assert sum(f.code == "not_replayable" and bool(f.fix) for f in findings) == 5
    advice = " ".join(f"{f.fix} {f.snippet}" for f in findings)
    assert "`usage` field" in advice
    assert [w for w in ("application", "OTEL_", "stream", "library") if w in advice] == []


async def test_calls_without_token_counts(clinic):
    await clinic.send({k: v for k, v in chat("a", "b").items() if "usage" not in k})
    assert set(await clinic.look()) == {"no_token_counts", "no_gate"}


@pytest.mark.parametrize(
    ("prompts", "shares"),
    [
        ([ROUTER, ROUTER, ROUTER, WRITER] * 8, [0.75, 0.25]),
        ([f"{ROUTER} Today is day {n % 2}." for n in range(32)], None),
    ],
)
async def test_several_uses(clinic, prompts, shares):
    await clinic.send(*prompted(prompts))
    finding = (await clinic.look()).get("several_uses")
    assert (finding and list(finding.facts["uses"].values())) == shares


@ON_BOTH
async def test_it_writes_nothing_quotes_nothing_and_fits_a_terminal(clinic, store):
    def everything(connection):
        return [connection.execute(select(t)).all() for t in schema.metadata.sorted_tables]

    models = {name: {"provider": "p", "model": name} for name in ("gpt-4o", "gpt-4o-mini")}
    gate = {"task": "support", "candidate": "gpt-4o-mini", "reference": "gpt-4o"}
    sealed = {"sealed": {"partitions": {"decision": 100}}}
    gates = {"g": gate, "h": gate | {"task": "sealed"}}
    clinic.configure(providers={"p": {}}, models=models, gates=gates, tasks=sealed)
    await clinic.send(*prompted([ROUTER, WRITER] * 5), chat(), scope="\x1b[2Jmine")
    await clinic.send(*prompted([ROUTER, WRITER] * 5), service="sealed")
    before = await store.read(everything)

    diagnosis, screen = await clinic.diagnosis(), io.StringIO()
    print_diagnosis(Console(file=screen, width=80, markup=False), diagnosis)

    assert await store.read(everything) == before
    assert [f.task for f in diagnosis.findings if f.code == "several_uses"] == ["support", "sealed"]
    assert "names no variable for its key" in screen.getvalue()
    assert "okapi" not in f"{screen.getvalue()}{orjson.dumps(diagnosis)}{await store.read(survey)}"
    assert "\x1b" not in screen.getvalue()
    assert max(map(len, screen.getvalue().splitlines())) <= 80


async def test_only_the_newest_calls_are_read(clinic):
    await clinic.send(chat())
    await clinic.send(*[chat("a", "b")] * 500)
    diagnosis = await clinic.diagnosis()
    assert (diagnosis.calls, diagnosis.sources[0].calls) == (501, 500)
    assert "None of the newest 500" in diagnosis.findings[0].seen


@ON_BOTH
async def test_another_or_a_missing_redaction_key(clinic, store):
    (key,) = SHARED_KEY.values()
    await store.commit(Lane.SCHEMA, identity.require_key, key_fingerprint(key.encode()))
    assert "redaction_key" not in await clinic.look()
    for environment in {}, dict.fromkeys(SHARED_KEY, "another key, long enough"):
        assert (await clinic.look(environment))["redaction_key"].severity == "blocker"
    assert not (clinic.config.data_dir / "redaction.key").exists()


async def test_closed_ports_and_ports_that_another_program_holds(clinic):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as taken:
        closed.bind(("127.0.0.1", 0))
        shut, held = (f"127.0.0.1:{each.getsockname()[1]}" for each in (closed, taken))
        for otlp, code in (shut, "not_listening"), (held, "port_taken"):
            clinic.configure(listen=ANY_PORTS | {"otlp_grpc": otlp, "web": shut})
            found = probe(clinic.config)
            assert otlp in (await clinic.look(otlp_grpc=found.otlp_grpc, web=found.web))[code].seen


def test_only_this_machine_is_asked():
    assert local(Address("0.0.0.0", 1)) == Address("127.0.0.1", 1)
    assert local(Address("hub.example", 1)) is local(Address("127.0.0.1", 0)) is None


def test_with_no_store_it_lists_what_a_gate_lacks_and_creates_nothing(spangate):
    spangate.configure(
        providers={"p": {"api_key_env": "OPENAI_API_KEY"}},
        models={"small": {"provider": "p", "model": "house-model"}},
        gates={"g": {"task": "support", "candidate": "small", "reference": "recorded"}},
    )
    assert [finding["code"] for finding in spangate.json("doctor")["findings"]] == [
        "nothing_arrived",
        "provider_key",
        "model_price",
        "no_budget",
        "task_without_traffic",
        "gate_not_running",
    ]
    assert [path.name for path in spangate.folder.iterdir()] == ["spangate.yaml"]


async def test_a_store_that_cannot_be_read_is_a_finding(tmp_path):
    (tmp_path / "spangate.db").write_text("not a database, " * 100)
    settings = Settings(Config(data_dir=tmp_path))
    (finding,) = (await diagnose(settings, Listeners(), 0)).findings
    assert finding.code == "store_unreadable"


def test_beside_a_running_server(spangate):
    with spangate.serve() as server:
        spangate.configure(listen={name: server.addresses[name] for name in ANY_PORTS})
        assert server.post(traces(), **{"Content-Type": "text/plain"}).status_code == 415
        request = traces(span({"http.route": "/"}), span({"http.route": "/"}))
        request.resource_spans[0].scope_spans[0].spans[1].trace_id = b"short"
        server.send(request)
        eventually(lambda: not server.metrics()("spangate_spool_bytes"))
        shown = " ".join(spangate.run("doctor").stdout.split())
    assert "Both OTLP ports answer." in shown
    assert "refused 1 request since it started: unsupported. fix Send application/" in shown
    assert "rejected 1 item since it started" in shown
    assert "1 OTLP request arrived, but no span" in shown


def test_a_sidecars_folder_points_to_the_hub(spangate, backend, capsys):
    def findings(path, **listeners):
        settings = Settings.load(path)
        found = Listeners(**listeners) if listeners else probe(settings.config)
        return asyncio.run(diagnose(settings, found, 0)).findings

    path = spangate.folder / "spangate.yaml"
    spangate.environment |= SHARED_KEY
    with spangate.start("collector", "--forward", backend.urls["http"]) as server:
        spangate.configure(
            listen={name: server.addresses.get(name, port) for name, port in ANY_PORTS.items()},
            providers={"p": {"api_key_env": "UNSET_KEY"}},
            models={"small": {"provider": "p", "model": "house-model"}},
            gates={"g": {"task": "support", "candidate": "small", "reference": "recorded"}},
        )
        assert server.post(traces(), **{"Content-Type": "text/plain"}).status_code == 415
        request = traces(span(chat("a", "b")), span())
        request.resource_spans[0].scope_spans[0].spans[1].trace_id = b"short"
        server.send(request)
        running = findings(path)
    assert [(f.code, f.severity) for f in running] == [
        ("other_store", "note"),
        ("requests_refused", "warning"),
        ("items_rejected", "warning"),
    ]
    assert ("sidecar's folder" in running[0].seen, "hub" in running[0].fix) == (True, True)
    _, stopped, full = findings(path, otlp_grpc=False, refused={"unavailable": 1})
    assert all("collector --forward" in f.fix and f.severity != "blocker" for f in (stopped, full))

    for as_json in False, True:
        status.run(path, None, server=None, as_json=as_json)
        out, err = capsys.readouterr()
        assert "is a sidecar's folder" in (err if as_json else out)
        assert "spangate serve" not in out + err

    # A hub that was once a sidecar.
    (spangate.folder / "spangate-data" / "spangate.db").touch()
    assert findings(path, spans=1)[0].severity == "blocker"


async def test_a_field_that_cannot_be_replayed_is_named_with_what_mends_it(clinic):
    await clinic.send(chat("a", "b") | {"gen_ai.request.min_p": 0.1})
    finding = (await clinic.look())["not_replayable"]
    assert "They have min_p." in finding.fix
    clinic.configure(**yaml.safe_load(finding.snippet))
    await clinic.send()
    assert "not_replayable" not in await clinic.look()
