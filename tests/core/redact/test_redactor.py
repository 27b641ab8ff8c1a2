import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_core.config import Config
from spangate_core.redact import Redactor

KEY = b"k" * 32
EMAIL = "ada@example.com"
CARD = "4111" + "1111" * 3
BODY = "aB3d" * 10
API_KEY = "sk-" + "proj-" + BODY
JWT = ".".join(["eyJ" + BODY, BODY, BODY])


def with_rules(**patterns):
    rules = [{"name": name, "pattern": pattern} for name, pattern in patterns.items()]
    return Redactor(KEY, Config.model_validate({"redaction": {"rules": rules}}))


redact = with_rules().text


def kinds(text):
    """Shorten each placeholder to its kind."""
    return re.sub(r"_[0-9a-f]{12}>", ">", text)


def grouped(separator):
    return separator.join(re.findall("....", CARD))


HITS = {
    "EMAIL": [EMAIL, "o'neil+x@mail.example.co.uk", "zoë@bücher.example", "иван@пример.рф"],
    "CARD": [
        CARD,
        grouped(" "),
        "5555" + "555555554444",
        "2223" + "003122003222",
        "3782 " + "822463 10005",
        "3056 " + "930902 5904",
        "3566" + "002020360505",
        "6011" + "111111111117",
        "6205" + "500000000000004",
    ],
    "API_KEY": [
        API_KEY,
        "sk-" + "0a1b" * 8,
        "AKIA" + "A1B2" * 4,
        *(start + BODY for start in ["sk-ant-", "sk_live_", "AIza", "ghp_", "glpat-", "xoxb-"]),
        *(start + BODY for start in ["github_pat_", "hf_", "gsk_", "r8_", "xai-", "pplx-"]),
    ],
    "TOKEN": [JWT],
}


@pytest.mark.parametrize(("kind", "value"), [(k, v) for k, values in HITS.items() for v in values])
def test_a_value_has_one_placeholder_wherever_it_stands(kind, value):
    placeholder = redact(value)
    assert kinds(placeholder) == f"<{kind}>"
    for around in ["Use {}.", "({}),", "a='{}'", "x={}&y=1", "a\n{}\nb"]:
        assert redact(around.format(value)) == around.format(placeholder)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"请联系{EMAIL}谢谢", "请联系<EMAIL>谢谢"),
        (f"{EMAIL},bob@example.com", "<EMAIL>,<EMAIL>"),
        (f"{CARD}@example.com", "<EMAIL>"),
        (f"{grouped(' ')} 123", "<CARD> 123"),
        (f"12 27 {CARD} {CARD}", "12 27 <CARD> <CARD>"),
        (f"visa{CARD}", "visa<CARD>"),
        (f"key{API_KEY}", "key<API_KEY>"),
        ("key%20sk-" + "0a1b" * 8, "key%20<API_KEY>"),
        (f"Authorization: bearer {BODY}==", "Authorization: bearer <TOKEN>"),
        (f"Send Bearer {BODY}.", "Send Bearer <TOKEN>."),
    ],
)
def test_only_the_value_goes(text, left):
    assert kinds(redact(text)) == left


@pytest.mark.parametrize(
    "text",
    [
        "1748503543012 1647725122227 1748503543012345 1748503543012345678",
        "2026-01-05T10:00:00.123456789Z",
        "47223179-9330-4259-b66c-f2db26efb20c",
        f"abcd{grouped('-')}-abcdef123456",
        f"abcdef12-{grouped('-')}abcdef12",
        f"9f86d081{CARD}a3bf4f1b",
        f"0.{CARD}",
        f"{CARD}00000",
        CARD[:-1] + "2",
        "1234567812345670",
        "@ada, ada@localhost, react@18.2.0, claude-3-5-sonnet@20240620",
        "Bearer authentication-scheme",
        "task-" + "0a1b" * 8,
        "helpdesk-admin-password-reset-flow",
        "network_test_connection_timeout",
        "sk-short",
        r"C:\new\table",
    ],
)
def test_near_misses_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        (EMAIL, "Ada@EXAMPLE.com"),
        (EMAIL, "ada%40example.com"),
        (EMAIL, r"ada\u0040example.com"),
        (EMAIL, r"ada\x40example.com"),
        ("a+b@example.com", "a%2Bb%40example.com"),
        ("zoë@example.com", r"ZO\\u00cb@example.com"),
        *((CARD, grouped(separator)) for separator in " -.\xa0\u2013"),
    ],
)
def test_spellings_share_a_placeholder(value, spelling):
    assert redact(spelling) == redact(value) != value


@pytest.mark.parametrize("value", [API_KEY, JWT])
def test_a_key_is_the_same_behind_bearer(value):
    assert redact(f"Bearer {value}.") == f"Bearer {redact(value)}."


def test_the_placeholder_is_pinned_and_depends_on_value_and_key():
    assert redact(EMAIL) == "<EMAIL_ecaacc43e3db>"
    assert redact("bob@example.com") != redact(EMAIL)
    assert Redactor(b"j" * 32, Config()).text(EMAIL) != redact(EMAIL)


@pytest.mark.parametrize("depth", range(1, 11))
def test_json_stays_valid_at_any_depth_of_quoting(depth):
    email = "zoë@example.com"
    document = {email: f'"hi"\n{email}\\', "card": int(CARD), "n": 1.5}
    for _ in range(depth):
        document = json.dumps([document])
    document = redact(document)
    for _ in range(depth):
        (document,) = json.loads(document)
    assert document == {redact(email): f'"hi"\n{redact(email)}\\', "card": redact(CARD), "n": 1.5}


def test_absurdly_deep_quoting_is_dropped():
    document = EMAIL
    for _ in range(12):
        document = '"' + document.replace("\\", r"\u005c").replace('"', r"\u0022") + '"'
    document = redact(document)
    for _ in range(10):
        document = json.loads(document)
    assert document == "<TOO_DEEP>"


def test_json_keeps_its_layout():
    layout = '{ "a" : 1.50,\n\t"b": "caf\\u00e9", "to": "%s" }'
    assert redact(layout % EMAIL) == layout % redact(EMAIL)


@pytest.mark.parametrize(
    "around",
    [
        r'[{"content": "Hi,\n%s\nand then it was cu',
        r'{"arguments": "{\"to\": \"a\\n%s\\t',
        r"{'content': 'Hi\t%s'}",
        r'["\ud83d", "\n%s"]',
        r'["a\b%s\f',
    ],
)
@pytest.mark.parametrize("value", [EMAIL, CARD, API_KEY])
def test_escapes_are_seen_through_in_what_is_not_valid_json(around, value):
    assert redact(around % value) == around % redact(value)


def test_a_json_value():
    assert with_rules().json({"to": [EMAIL, int(CARD), 7, None]}) == {
        "to": [redact(EMAIL), redact(CARD), 7, None]
    }


def test_text_among_binary_data():
    around = b"\xff\x00\xc3 %b \xfe"
    assert with_rules().data(around % EMAIL.encode()) == around % redact(EMAIL).encode()


def test_each_replacement_is_counted_once():
    counted = []
    Redactor(KEY, Config(), counted.append).text(json.dumps([f"{EMAIL}\\n{CARD}", EMAIL]))
    assert counted == ["email", "card", "email"]


@pytest.mark.parametrize(
    ("pattern", "text", "left"),
    [
        (r"ORD-\d{8}", "ORD-12345678, ORD-123", "<OWN_ID2>, ORD-123"),
        (r"(?i)id (\d+)", "ID 7", "<OWN_ID2>"),
        (r"^\d{6}$", '{"a": "123456", "b": "x 123456"}', '{"a": "<OWN_ID2>", "b": "x 123456"}'),
        (r"\d{6}", '{"a": 123456}', '{"a": "<OWN_ID2>"}'),
        (r"com/\w+", f"{EMAIL}/private x", "<EMAIL> x"),
        (r"[0-9a-f]{12}", EMAIL, "<EMAIL>"),
        (r"[0-9a-f]{5}\W", f"{EMAIL} abcde!", "<EMAIL> <OWN_ID2>"),
        (r"[0-9a-f]{5}.*", f"{redact(EMAIL)} x abcde y", "<EMAIL> x <OWN_ID2>"),
        (r"Name: .*", f"Name: {redact(EMAIL)} Ada", "<OWN_ID2>"),
    ],
)
def test_own_rules(pattern, text, left):
    own = with_rules(**{"own-id2": pattern}).text
    assert kinds(own(text)) == left
    assert own(own(text)) == own(text)


PIECES = [EMAIL, CARD, grouped("-"), API_KEY, JWT, "Bearer ", "ORD-12345", r"\u0040", ".com"]
texts = st.lists(st.sampled_from([*PIECES, *"\\\"'[]{}<>:,.-_@ \n1anzé"]), max_size=10).map("".join)
documents = st.recursive(
    texts | st.integers() | st.just(int(CARD)),
    lambda inner: st.lists(inner, max_size=3) | inner.map(json.dumps),
    max_leaves=5,
)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=300)
strict = with_rules(order=r"ORD-\d+", code=r"\d{3}\D").text


@quick
@given(texts | documents.map(json.dumps))
def test_redacting_twice_changes_nothing(text):
    for redactor in (redact, strict):
        once = redactor(text)
        assert redactor(once) == once


@quick
@given(texts, texts)
def test_quoting_does_not_change_the_result(before, after):
    text = f"{before} {EMAIL} {after}"
    assert EMAIL not in redact(text)
    assert json.loads(redact(json.dumps([text]))) == [redact(text)]


@pytest.mark.parametrize(
    "value", [{"auth": f"user:{EMAIL}"}, {"token": f'["{EMAIL}"]'}, {"password": f"<{EMAIL}>"}]
)
def test_a_value_that_looks_secret_once_redacted_is_settled_in_one_pass(value):
    once = redact(json.dumps(value))
    assert EMAIL not in once
    assert redact(once) == once


@pytest.mark.parametrize("key", ["password!", "Password:", "api/key", "pass--word", "(secret)"])
def test_a_key_guards_its_value_however_it_is_punctuated(key):
    assert "hunter2" not in redact(json.dumps({key: "hunter2"}))
