import base64
import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from pydantic import ValidationError

from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.redact import Redactor

BODY = "aB3d" * 10
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(60))
IMAGE = base64.b64encode(PNG).decode()
VALUES = {
    "PHONE": ["+44 20 7946 0958", "+14155550132", "(415) 555-0132", "415.555.0132"],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "GB29NWBK60161331926819"],
    "SSN": ["078-05-1120"],
    "IP": ["203.0.113.7", "2001:db8::8a2e:370:7334"],
    "PRIVATE_KEY": [f"{BEGIN}\n{BODY}\nab==\n{END}"],
    "MEDIA": [IMAGE, f"data:image/png;base64,{IMAGE}"],
    "API_KEY": ["nvapi-" + BODY, "ya29." + BODY],
}
VALUES["PHONE"] += ["020 7946 0958", "06 39 98 12 34", "07700 900123", "+49 (0)30 23125 123"]
PLANTED = [(kind, value) for kind, values in VALUES.items() for value in values]
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def redactor(**redaction):
    return Redactor(b"k" * 32, Config.model_validate({"redaction": redaction}))


redact = redactor().text


def kinds(text):
    return re.sub(r"_[0-9a-f]{12}>", ">", text)


@pytest.mark.parametrize(("kind", "value"), PLANTED)
def test_a_value_has_one_placeholder_wherever_it_stands(kind, value):
    assert kinds(redact(value)) == f"<{kind}>"
    for around in ["Use {}.", "({}),", "a='{}'", "x={}&y=1", "a\n{}\nb"]:
        assert redact(around.format(value)) == around.format(redact(value))


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Call me on 4155550132 today", "Call me on <PHONE> today"),
        ("+1 415 555 0132 12 times", "<PHONE> 12 times"),
        ("SSN: 078051120", "SSN: <SSN>"),
        ("user-415-555-0132-chat", "user-<PHONE>-chat"),
        ("http://203.0.113.7:80/", "http://<IP>:80/"),
        ("postgres://ada:p@ss@db.example.com/x", "postgres://<SECRET>@db.example.com/x"),
        ("DB_PASSWORD=swordfish x", "DB_PASSWORD=<SECRET> x"),
        ("My password is hunter2.", "My password is <SECRET>."),
        ("?api_key=abc123&page=2", "?api_key=<SECRET>&page=2"),
        ("{'password': 'a b', 'n': 1}", "{'password': '<SECRET>', 'n': 1}"),
        (r'["{\"password\": \"a b\", \"cu', r'["{\"password\": \"<SECRET>\", \"cu'),
        ("Authorization: Basic YWRhOnNlc2FtZQ==", "Authorization: Basic <TOKEN>"),
        (f"{BEGIN}\n{BODY}\nab", "<PRIVATE_KEY>"),
        (
            '{"dbPassword": 1234, "pin": ["0000"]}',
            '{"dbPassword": "<SECRET>", "pin": ["<SECRET>"]}',
        ),
        ('{"name": "secret", "value": "a"}', '{"name": "secret", "value": "<SECRET>"}'),
        ('{"password_hash": "a"}', '{"password_hash": "<SECRET>"}'),
        ('{"phone": 4155550132}', '{"phone": "<PHONE>"}'),
        (f'{{"content": "{BODY}", "type": "blob"}}', '{"content": "<MEDIA>", "type": "blob"}'),
    ],
)
def test_only_the_value_goes(text, left):
    assert kinds(redact(text)) == left
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-05 10:00:00.123456+01:00, 05.01.2026 10:00, 01-05-2026 1200, 09/2026 1234",
        "v1.2.3.4, version 10.2.3.4, Chrome/120.0.0.0, 1.3.6.1.4.1, 1.0.0+20130313144700",
        "+12345678.90, $1,234,567.00, +1 000 000 000, 1 234 567 890",
        "order 415-555-0132, ORD-415-555-0132, 112-1234567-1234567, invoice no. 078-05-1120",
        "9400 0111 2222 3333 4444, DE89 3704 0044 0532 0130 01",
        "127.0.0.1, std::bad, x[2000::2], 00:1a:2b:3c:4d:5e",
        'My password is wrong. Password: see below. input("Password: ") or password=password',
        "max_tokens=217, password: str, api_key=os.environ['KEY'], http://a:${PW}@host",
        '{"properties": {"password": {"type": "string"}}, "required": ["password"]}',
        '{"max_tokens": 217, "token": "Hello", "has_password": "no", "version": "10.2.3.4"}',
        f'{{"type": "text", "content": "{BODY}"}}',
    ],
)
def test_near_misses_stay(text):
    assert redact(text) == text


def test_spellings_share_a_placeholder():
    assert redact("+44 20 7946 0958") == redact("020 7946 0958")
    assert redact("+14155550132") == redact("1-415-555-0132") != redact("215-555-0132")
    key = "sk-" + BODY
    assert json.loads(redact(json.dumps({"api_key": key}))) == {"api_key": redact(key)}


def test_words_and_allow_lists():
    own = redactor(
        rules=[{"name": "client", "words": ["Acme", "Acme Rockets", "Zoë"]}],
        allow={"values": ["Help@example.com"], "patterns": [r"10\..*"], "paths": ["server"]},
    ).text
    assert kinds(own("ACME  rockets, Acme Rocketship, Acmes, ZOË")) == (
        "<CLIENT>, <CLIENT> Rocketship, Acmes, <CLIENT>"
    )
    assert kinds(own("help@example.com 10.1.1.1 11.1.1.1")) == "help@example.com 10.1.1.1 <IP>"
    assert own(kept := '{"server": {"at": "11.1.1.1"}}') == kept


def test_paths_reach_into_quoted_json_and_spare_schemas():
    own = redactor(mask=["$.user[*].home"], drop=["dob"]).text
    inner = json.dumps({"user": [{"home": {"street": "A", "no": 1}, "dob": [1]}], "home": "B"})
    assert json.loads(json.loads(kinds(own(json.dumps([inner]))))[0]) == {
        "user": [{"home": {"street": "<MASKED>", "no": "<MASKED>"}}],
        "home": "B",
    }
    assert own(schema := '{"properties": {"dob": {"type": "string"}}}') == schema
    assert kinds(own("{'dob': '1 May', 'cu")) == "{'dob': '<MASKED>', 'cu"


@pytest.mark.parametrize("wrong", [{"mask": ["a[0]"]}, {"drop": ["*"]}, {"rules": [{"name": "a"}]}])
def test_bad_settings_are_refused(wrong):
    with pytest.raises(ValidationError):
        redactor(**wrong)


def test_attributes():
    def logs(**values):
        attributes = [{"key": key, "value": value} for key, value in values.items()]
        records = [{"attributes": attributes}]
        return ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": records}]}])

    request = logs(
        dob={"int_value": 1},
        password={"string_value": "a"},
        content={"bytes_value": PNG},
        max_tokens={"int_value": 217},
    )
    OtlpRedactor(redactor(drop=["dob"])).redact(request)
    assert request == logs(
        password={"string_value": secret("a")},
        content={"string_value": redact(IMAGE)},
        max_tokens={"int_value": 217},
    )


def secret(value):
    return json.loads(redact(json.dumps({"secret": value})))["secret"]


trees = st.recursive(
    st.sampled_from([1, None, "},"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abxy"), inner),
    max_leaves=8,
)
dropping = redactor(drop=["x", "y"]).text


@quick
@given(trees)
def test_dropping_leaves_the_rest_as_valid_json(tree):
    text = json.dumps([tree])
    assert json.loads(dropping(text)) == json.loads(
        text, object_hook=lambda members: {k: v for k, v in members.items() if k in "ab"}
    )


def escaped(text):
    return '"' + "".join(f"\\u{ord(character):04x}" for character in text) + '"'


@quick
@given(
    st.sampled_from(PLANTED),
    st.sampled_from([str, escaped]),
    st.lists(st.sampled_from([json.dumps, repr, lambda t: json.dumps({t: 1})]), max_size=3),
)
def test_no_value_survives_any_quoting(planted, innermost, quotings):
    kind, value = planted
    text = f"é\n{value}\t."
    for quote in [innermost, *quotings]:
        text = quote(text)
    assert f"<{kind}_" in redact(text)
    assert value[-8:] not in redact(text)


PIECES = [value for _, value in PLANTED] + ["password", "pin", " is ", "tel", "://", "12", "a"]
PIECES += ["Dear ", "my name is ", "Ada", "Oak St", "card", "&#64;", "passport"]


@quick
@given(st.lists(st.sampled_from([*PIECES, *"\\\"'{}:=,.-+@ \n"]), max_size=8).map("".join))
def test_redacting_twice_changes_nothing(text):
    for given_text in (text, json.dumps({"password": text, "a": text})):
        assert redact(redact(given_text)) == redact(given_text)


@pytest.mark.parametrize(
    "unit",
    [
        "a.",
        "1 ",
        "+1 ",
        "DE89 ",
        "password=",
        'pin:"',
        "://a:",
        f"{BEGIN} a@b.cd ",
        "2001:",
        "Dear Ada ",
        "1 Oak St ",
        "Ada Lee\na@b.cd\n",
        " -u a:b",
    ],
)
def test_work_is_linear(unit):
    def calls(text):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            redact(text)
        finally:
            sys.setprofile(None)
        return len(events)

    redact(unit * 100)
    assert calls(unit * 800) <= 4.5 * calls(unit * 200)
