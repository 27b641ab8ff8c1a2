import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from spangate_core.config import Address, Config, Schedule, Shares, Task, load_config
from spangate_core.errors import ConfigError

EXAMPLE = r"""
data_dir: spangate-data            # the SQLite store and a generated redaction key
store: postgresql://...            # or SPANGATE_STORE; default is SQLite in data_dir
listen:
  otlp_grpc: 127.0.0.1:4317
  otlp_http: 127.0.0.1:4318
  web: 127.0.0.1:4320              # /metrics, /healthz, /readyz, /api/v1, pages
  api: 127.0.0.1:4321              # gRPC spangate.v1
forward:
  - endpoint: http://hub:4317
    protocol: grpc                 # or http
redaction:
  rules:
    - {name: order, pattern: 'ORD-\d{8}'}     # beside the built-in detectors
curation:
  settle: 10s                      # wait for the rest of a call
  conversation_idle: 10m           # before a gate may draw from a conversation
  retention: 30d
  max_cases_per_task: 100000       # beyond it conversations are sampled; all cost is still counted
  partitions: {train: 40, validation: 15, calibration: 15, decision: 30}
providers:
  openai: {api: openai, base_url: "https://api.openai.com/v1", api_key_env: OPENAI_API_KEY}
  local: {api: openai, base_url: "http://127.0.0.1:8080/v1", concurrency: 4}
models:
  big: {provider: openai, model: gpt-4o}
  small:
    provider: local
    model: qwen3-8b
    price: {input: 0.10, output: 0.40}        # USD per million tokens; known models need none
    params: {max_tokens: 256}
budget: {daily_usd: 5, monthly_usd: 50}       # UTC; also total_usd
tasks:
  support:
    match: {service.name: support-bot}
    assertions:
      - {type: valid_json}
      - {type: matches_expected}
  chat:
    allowed_providers: [openai]
    judge: {model: big, rubric: "The answer is correct and supported by the documents."}
gates:
  support-small:
    task: support
    candidate: small
    reference: big                 # or: recorded
    margin: 0.05
    schedule: 1h                   # an interval from 1s, or cron
    window: 30d
    pairs_per_run: 200
    max_pairs: 5000
    watch_pairs_per_run: 5         # after a pass
    reason: quarterly cost review
"""
MODELS = "providers: {p: {}}\nmodels: {a: {provider: p, model: a}, b: {provider: p, model: b}}\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content, **environment):
    Path("spangate.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(None, environment)


def fault(content):
    with pytest.raises(ConfigError) as caught:
        load(content)
    return str(caught.value)


def model(settings):
    return f"providers: {{p: {{}}}}\nmodels:\n  m: {{provider: p, {settings}}}"


def gate(settings):
    return f"{MODELS}gates:\n  g: {{task: t, candidate: a, {settings}}}"


def rule(settings):
    return f"redaction:\n  rules:\n    - {{{settings}}}"


def assertion(text):
    return f"tasks:\n  t:\n    assertions:\n      - {text}"


def test_the_whole_example_loads():
    config = load(EXAMPLE)
    assert config.store == "postgresql://..."
    assert config.listen.web == Address("127.0.0.1", 4320)
    assert config.forward[0].endpoint == "http://hub:4317"
    assert config.redaction.rules[0].pattern == r"ORD-\d{8}"
    assert config.curation == Config().curation
    assert config.providers["local"].concurrency == 4
    assert config.models["small"].price.input == Decimal("0.1")
    assert config.models["small"].params == {"max_tokens": 256}
    assert (config.budget.daily_usd, config.budget.total_usd) == (5, None)
    assert config.task("support").match == {"service.name": "support-bot"}
    assert [a.type for a in config.task("support").assertions] == ["valid_json", "matches_expected"]
    assert config.task("chat").judge.model == "big"
    assert config.task("seen only in telemetry") == Task()
    declared = config.gates["support-small"]
    assert (declared.schedule, declared.window) == (Schedule(interval=3600), 30 * 86400)


@pytest.mark.parametrize(
    "saved",
    [
        EXAMPLE.encode("utf-8-sig"),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace("\n", "\r"),
        f"---{EXAMPLE}...\n",
    ],
    ids=["bom", "utf-16", "crlf", "cr", "document-markers"],
)
def test_any_way_of_saving_gives_the_same_config(saved):
    assert dict(load(saved)) == dict(load(EXAMPLE))


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "listen:\nforward:\nbudget:\n"])
def test_what_is_empty_has_its_default(text):
    assert dict(load(text)) == dict(Config())


def test_no_file_is_needed():
    assert load_config(None, {}) == Config()


def test_a_named_file_must_exist():
    with pytest.raises(ConfigError, match=r"^other\.yaml: no such file\. `spangate init`"):
        load_config(Path("other.yaml"), {})


def test_a_misnamed_file_is_not_passed_over():
    Path("spangate.yml").touch()
    with pytest.raises(ConfigError, match=r"Rename it to spangate\.yaml"):
        load_config(None, {})


@pytest.mark.parametrize(
    ("given", "folder"), [("data", "etc/data"), ("/srv/d", "/srv/d"), ("~/d", "/home/ada/d")]
)
def test_data_dir_is_relative_to_the_file(given, folder, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    Path("etc").mkdir()
    Path("etc/c.yaml").write_text(f"data_dir: {given}")
    assert load_config(Path("etc/c.yaml"), {}).data_dir == Path(folder)


def test_the_environment_names_the_store_over_the_file():
    assert load("store: a", SPANGATE_STORE="b").store == "b"
    assert load("store: a", SPANGATE_STORE="").store == "a"


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("curation.settle", "0", 0),
        ("curation.settle", "500ms", 0.5),
        ("curation.settle", "1h 30m", 5400),
        ("curation.partitions", "{decision: 100}", Shares(decision=100)),
        ("limits.spool_size", "1.5 MiB", 1_572_864),
        ("limits.spool_size", "2GB", 2 * 10**9),
        ("limits.tasks", "1_000", 1000),
        ("limits.tasks", "010", 10),
        ("budget.daily_usd", "010", 10),
        ("budget.daily_usd", "0.07", Decimal("0.07")),
        ("listen.web", "'[::1]:80'", Address("::1", 80)),
    ],
)
def test_values(key, text, value):
    section, name = key.split(".")
    assert getattr(getattr(load(f"{section}:\n  {name}: {text}"), section), name) == value


def test_free_form_values_are_typed_as_in_json():
    params = "{top_p: 1e-1, stop: [NO, 1:30, 2026-01-05, 007], logit_bias: {13: -100}, x: true}"
    assert load(model(f"model: m, params: {params}")).models["m"].params == {
        "top_p": 0.1,
        "stop": ["NO", "1:30", "2026-01-05", "007"],
        "logit_bias": {"13": -100},
        "x": True,
    }


def test_a_switch_may_still_say_yes_or_no():
    assert [load(f"insecure: {word}").insecure for word in ("yes", "no")] == [True, False]


def test_names_keep_their_spelling():
    assert list(load("tasks:\n  no:\n  1.10:\n  null:").tasks) == ["no", "1.10", "null"]


def test_anchors_merge():
    config = load("providers:\n  a: &a {concurrency: 2, timeout: 5s}\n  b: {<<: *a, timeout: 9s}")
    assert (config.providers["b"].concurrency, config.providers["b"].timeout) == (2, 9)


def test_a_schema_may_refer_to_itself():
    schema = "{$ref: '#/$defs/a', $defs: {a: {type: string}}}"
    config = load(assertion(f"{{type: json_schema, schema: {schema}}}"))
    assert config.task("t").assertions[0].schema_["$defs"] == {"a": {"type": "string"}}


@pytest.mark.parametrize(("text", "hour"), [("90m", 2.5), ("'0 3 * * *'", 3)])
def test_a_schedule_gives_the_next_run_in_utc(text, hour):
    midnight = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    schedule = load(gate(f"reference: recorded, schedule: {text}")).gates["g"].schedule
    assert schedule.after(midnight + 3600) == midnight + hour * 3600


# The config, how the message goes on after "spangate.yaml:", and the way out.
BAD = [
    ("\nbugdet: {}", "2: bugdet: unknown key.", 'Did you mean "budget"?'),
    ("budget:\n  zzz: 1", "2: budget.zzz: unknown key.", "Choose from: daily_usd, monthly_usd"),
    ("budget: {}\nbudget: {}", "2: budget: already given on line 1.", "Keep one."),
    ("budget: 5", "1: budget: expected", "a mapping of keys to values."),
    ("budget: {daily_usd: $5}", "1: budget.daily_usd: expected a plain number", "such as 2.50"),
    ("budget: {daily_usd: .inf}", "1: budget.daily_usd: expected a plain number", "such as 2.50"),
    ("budget: {daily_usd: -1}", "1: budget.daily_usd: must be", "greater than or equal to 0."),
    ("data_dir: ~no-such-user/d", "1: data_dir: ~ names no known home", "Give the whole path."),
    ("data_dir: 2026", "1: data_dir: expected a path.", "single quotes"),
    ("log_level: loud", "1: log_level: must be", "'debug', 'info', 'warning' or 'error'."),
    ("forward: {endpoint: x}", "1: forward: expected", "a list."),
    ("listen: {web: 4320}", "1: listen.web: expected host:port", "such as 127.0.0.1:4317"),
    ("listen: {web: 'a:65536'}", "1: listen.web: expected host:port", "such as 127.0.0.1:4317"),
    ("limits: {tasks: 1:30}", "1: limits.tasks: must be", "a valid integer"),
    ("limits: {spool_size: 1X}", "1: limits.spool_size: expected a size", "such as 512KiB"),
    ("curation: {settle: 10}", "1: curation.settle: expected a duration", "such as 500ms"),
    ("curation: {partitions: {train: 1}}", "1: curation.partitions: the shares", "to 1, not 100"),
    (rule("name: a b, pattern: x"), "3: redaction.rules.0.name: use up to 40", "letters, digits"),
    (rule("name: a, pattern: '(?=x)'"), "3: redaction.rules.0.pattern: not an RE2", "look-around"),
    (rule("name: a, pattern: 'x*'"), "3: redaction.rules.0.pattern: the pattern matches", "Use +"),
    (rule(r'name: a, pattern: "\bx"'), "3: redaction.rules.0.pattern: in double", "single quotes"),
    (rule("name: a, pattern: [0-9]"), "3: redaction.rules.0.pattern: expected text.", "quotes"),
    ("providers: {p: {base_url: host}}", "1: providers.p.base_url: expected a URL", "such as"),
    (model("params: {}"), "3: models.m.model: this key", "is required."),
    (model("model: 3.10"), "3: models.m.model: expected text.", "single quotes"),
    (model("model: m, params: {n: 2}"), "3: models.m.params.n: replay sets this", "Remove it."),
    (model("model: m, params: {max_tokens: 0}"), "3: models.m.params.max_tokens: give", "from 1"),
    ("models: {m: {provider: p, model: m}}", '1: models.m.provider: "p" is not under', "None is"),
    (MODELS.replace("{a:", "{recorded:"), "2: models.recorded: this name", "production's answer"),
    ("tasks: {'': {}}", "1: tasks.: a name has", "1 to 128 printable characters."),
    ("tasks: {t: {match: {v: 1.10}}}", "1: tasks.t.match.v: expected one", "Quote a version"),
    ("tasks: {t: {match: {v: [a]}}}", "1: tasks.t.match.v: expected one", "string"),
    ("tasks: {t: {tools: [{name: f}]}}", "1: tasks.t.tools.0: expected", "{type: function"),
    ("tasks: {t: {response_format: {}}}", "1: tasks.t.response_format: expected", "json_object"),
    (assertion("valid_json"), "4: tasks.t.assertions.0: expected a mapping", "{type: valid_json}"),
    (assertion("type: valid-json"), "4: tasks.t.assertions.0.type: unknown", 'mean "valid_json"?'),
    *(
        (
            assertion(f"{{type: json_schema, schema: {schema}}}"),
            f"4: tasks.t.assertions.0.schema{cause}",
            way_out,
        )
        for schema, cause, way_out in [
            ("{type: objct}", ".type: not a JSON Schema", "'objct'"),
            ("{$schema: [1]}", ".$schema: expected the URL", "Remove it"),
            ("{$ref: other.json}", ': $ref "other.json" is not in this schema', "under $defs."),
            ("{allOf: [{}], $ref: '#/allOf/x'}", ': $ref "#/allOf/x" is not', "under $defs."),
        ]
    ),
    (gate("reference: bb"), '4: gates.g.reference: "bb" is not under models.', 'mean "b"?'),
    (gate("reference: a"), "4: gates.g.reference: candidate and reference", "the same model."),
    (gate("reference: b, margin: 5"), "4: gates.g.margin: must be", "less than 1."),
    (gate("reference: b, min_pairs: 9000"), "4: gates.g.min_pairs: above", "max_pairs (5000)."),
    (gate("reference: b, schedule: 5ms"), "4: gates.g.schedule: expected", "from 1s"),
    (gate("reference: b, schedule: 0 0 31 2 *"), "4: gates.g.schedule: expected", "or cron"),
    (
        gate("reference: b") + "\ntasks: {t: {allowed_providers: []}}",
        '4: gates.g.candidate: model "a" runs on "p"',
        'allowed_providers of task "t".',
    ),
    ("budget:\n\tdaily_usd: 5", "2: not valid YAML", "Indent with spaces, not tabs."),
    ("data_dir:\xa0d # here\nlisten:\n  web: a:1", "2: not valid YAML", "Line 1 has a no-break"),
    (rule(r'name: a, pattern: "\d"'), "3: not valid YAML", "in single quotes."),
    ("budget:\n---\nbudget:", "2: not valid YAML", "expected a single document"),
    ("insecure: !!bool maybe", " a value does not fit its !!tag.", "Remove the tag."),
    ("data_dir: é".encode("cp1252"), " not UTF-8 text.", "Save it as UTF-8."),
    (b"data_dir: d\x01", " holds control characters.", "Save it as UTF-8."),
]


@pytest.mark.parametrize(("text", "start", "way_out"), BAD, ids=[row[1] for row in BAD])
def test_a_bad_config_names_the_line_the_cause_and_the_way_out(text, start, way_out):
    (message,) = fault(text).splitlines()
    assert message.startswith(f"spangate.yaml:{start}")
    assert way_out in message


def test_several_faults_are_reported_at_once():
    message = fault("listen: {web: x}\nbudget: {daily_usd: x}")
    assert re.findall(r"(?m)^spangate.yaml:(\d)", message) == ["1", "2"]


@pytest.mark.parametrize(
    "text",
    [
        "store: 'postgresql://u:hunter2@db",
        "providers: {p: {api_key_env: sk-hunter2}}",
        "providers: {p: {base_url: 'https://u:hunter2@example.com'}}",
        "providers: {p: {base_url: 'https://example.com/?key=hunter2'}}",
    ],
)
def test_a_misplaced_secret_is_refused_unquoted(text):
    assert "hunter2" not in fault(text)


def test_a_later_fault_can_point_at_its_line():
    error = load(model("model: m")).fault(("models", "m", "price"), "unknown.")
    assert str(error) == "spangate.yaml:3: models.m.price: unknown."
