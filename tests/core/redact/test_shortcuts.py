"""Each shortcut gives what the long way gives, and counts the same matches."""

import json
import random

import pytest

from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.redact import Redactor
from spangate_core.redact.known import KnownClean, Sightings
from spangate_core.redact.places import KeyMeaning, Place
from spangate_core.redact.recent import RecentResults, Redacted
from tests.collector.otlp.test_redaction import CARD, EMAIL, only_span, traces

KEYS = ["a", "role", "content", "value", "pass word", "password 2", "secret hash", "api key"]
KEYS += ["auth", "pin code", "téléphone", "phone numbers", "social security number", "b64 json"]
KEYS += ["file data", "mime type", "customer name", "passport no", "card", "session id", "dob"]
KEYS += ["account number", "my own pin"]
MARKS = ["", "_", "_", "-", "__", "!", "\n", "/", '"', " — "]
VALUES = ["hello", "hello", "1234", "4155550132", "078051120", "aB3d" * 5, EMAIL, CARD, "x\nx"]
VALUES += ["password:\thunter2", f"a\\n{CARD}", "ada\\x40example.com", "\nsk-" + "aB3d" * 5]
VALUES += ["Ada Lovelace", "1990-03-04", "Maria Keller", "Sarah said", "12345678"]
CONFIGS = [
    {},
    {"rules": [{"name": "lines", "pattern": r"x\nx"}], "allow": {"values": [EMAIL]}},
    {"rules": [{"name": "whole", "pattern": r"^\d{4}$"}]},
    {"mask": ["a.value"], "drop": ["role"], "allow": {"paths": ["auth"]}},
]


def a_key(rng):
    return rng.choice(KEYS).replace(" ", rng.choice(MARKS)) + rng.choice([""] * 9 + MARKS)


def a_string(rng, text):
    """Write it as JSON, with some characters escaped that need not be."""
    spelled = (
        f"\\u{ord(each):04x}" if rng.random() < 0.1 else json.dumps(each)[1:-1] for each in text
    )
    return f'"{"".join(spelled)}"'


def a_document(rng, depth=0):
    if depth and rng.random() < 0.7:
        return rng.choice([a_string(rng, rng.choice(VALUES))] * 9 + [CARD])
    key, inner = a_string(rng, a_key(rng)), a_document(rng, depth + 1)
    shapes = [f"[{inner}]", f'{{"name": {key},\n\t"value": {inner}}}', a_string(rng, inner)]
    # Of a key that comes twice, a parser keeps only the last value.
    return rng.choice([*shapes, f"{{{key}: {inner}}}", f"{{{key}: {inner}, {key}: null}}"])


class Forgetful(dict):
    def __setitem__(self, key, value):
        pass


def counting(redaction):
    counted = []
    return Redactor(b"k" * 32, Config(redaction=redaction), counted.append), counted


@pytest.mark.parametrize("redaction", CONFIGS)
def test_one_scan_of_escaped_json_agrees_with_the_walk(redaction):
    (quick, quick_count), (slow, slow_count) = counting(redaction), counting(redaction)
    slow._is_harmless = lambda *_: False
    slow._scanner.only_the_end, slow._keys = None, Forgetful()
    rng = random.Random(1)
    for _ in range(1000):
        document, place = (
            a_document(rng),
            Place(rng.choice([KeyMeaning.PLAIN] * 20 + list(KeyMeaning))),
        )
        assert quick.text(document, place) == slow.text(document, place)
    assert quick_count == slow_count


def test_clean_messages_with_escapes_are_not_walked():
    redactor, _ = counting({})
    redactor._json = None
    messages = json.dumps([{"role": "user", "content": 'Café "Zoë",\norder #12345'}], indent=1)
    assert redactor.text(messages) == messages


@pytest.mark.parametrize("redaction", [CONFIGS[0], CONFIGS[-1]])
def test_remembering_attributes_changes_nothing(redaction):
    def attributes(depth=0):
        for _ in range(rng.randint(1, 4)):
            value = {"string_value": rng.choice(["pin", "1234", "aB3d" * 5, EMAIL])}
            if not depth and rng.random() < 0.3:
                value = {"kvlist_value": {"values": list(attributes(1))}}
            keys = ["a", "name", "value", "number", "pin", "content", "mime_type", "role", "auth"]
            yield {"key": rng.choice(keys), "value": value}

    (one, quick_count), (other, slow_count) = counting(redaction), counting(redaction)
    quick, slow, rng = OtlpRedactor(one), OtlpRedactor(other), random.Random(1)
    slow._walk._clean = KnownClean(0)
    for _ in range(500):
        given = list(attributes())
        request, expected = traces(attributes=given), traces(attributes=given)
        quick.redact(request)
        slow.redact(expected)
        assert only_span(request) == only_span(expected)
    assert quick_count == slow_count
    assert quick._walk._clean


def test_what_held_a_match_is_not_remembered():
    redactor, _ = counting({})
    otlp = OtlpRedactor(redactor)
    given = {"to": EMAIL, "password": "hunter2", "arguments": '{"pin": "1234"}', "model": "small"}
    pairs = [{"key": key, "value": {"string_value": value}} for key, value in given.items()]
    for remembered in (0, 1, 1):
        otlp.redact(traces(attributes=pairs))
        assert len(otlp._walk._clean) == remembered
    held = b" ".join([*otlp._walk._clean, *redactor._clean])
    assert [each for each in (EMAIL, "hunter2", "1234", "small") if each.encode() in held] == [
        "small"
    ]


def test_a_text_that_recurs_is_redacted_once_and_its_values_are_not_kept():
    redactor, counted = counting({})
    text = json.dumps([f"Write to {EMAIL}, or ask Maria Keller. " + "Be brief. " * 9, "Keller"])
    first = redactor.text(text)
    assert "Keller" not in first
    assert redactor.text(text) == first
    redactor._closely = None
    assert redactor.text(text) == first
    assert counted == ["email", "name", "name"] * 3
    held = repr(redactor._recent._entries)
    assert EMAIL not in held
    assert "Maria" not in held


def test_recent_results_are_bounded():
    recent = RecentResults(16_000)
    for number in range(100):
        text = b"%d" % number * 300
        assert recent.get(text, None, lambda text=text: Redacted(text, [], [])).text == text
        assert 0 < sum(len(entry.text) for entry in recent._entries.values()) <= 16_000
    assert not any(recent.recurs(b"x" * 1001) for _ in range(2))


@pytest.mark.parametrize("answer", ["Hi. Keller?", '["\\u004beller"]', '["a\\nKeller"]'])
def test_the_second_pass_skips_no_spelling_of_a_name(answer):
    given = {"question": "I met Maria Keller", "answer": answer}
    request = traces(
        attributes=[{"key": k, "value": {"string_value": v}} for k, v in given.items()]
    )
    OtlpRedactor(counting({})[0]).redact(request)
    assert "<NAME_" in only_span(request).attributes[1].value.string_value


def test_an_own_rule_reaches_a_role():
    redactor, _ = counting({"rules": [{"name": "client", "words": ["acme"]}]})
    assert "acme" not in redactor.text('[{"role": "acme", "content": "Hello"}]')


def test_what_is_remembered_is_bounded():
    known = KnownClean(16_000)
    for number in range(1000):
        known.note(value := b"%d" % number * 200)
        assert value in known
        assert sum(map(len, known)) <= 16_000
    known.note(large := b"x" * 1001)
    assert large not in known


def test_sightings_are_bounded():
    seen = Sightings()
    for number in range(10_000):
        assert [seen.again(b"%d" % number) for _ in range(2)] == [False, True]
    assert len(seen._hashes) < 5000
