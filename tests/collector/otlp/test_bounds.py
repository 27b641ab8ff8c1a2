"""The fixed limits at their real values. tests/cli/test_limits.py has statuses and memory."""

import json
import random

import pytest
import zstandard

from spangate_collector.otlp import bounds
from spangate_collector.otlp.batch import response_to
from spangate_collector.otlp.prepare import Arrival, prepare
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.refusals import Refusal, Refused
from spangate_collector.otlp.signals import LOGS, METRICS, TRACES
from spangate_core.config import Config
from spangate_core.redact import Redactor
from tests.support.overload import chats, field, good, request_of
from tests.support.telemetry import span, traces

LIMIT = Config().limits.request_size
REDACTOR = OtlpRedactor(Redactor(b"a key for the tests", Config()))
EMPTY_ATTRIBUTE = field(9, b"")


def take(body, limit=LIMIT, *, is_json=False):
    """Return the items kept and the response's message, once a next hop has kept them all too."""
    done = prepare(Arrival(TRACES, body, "identity", is_json), REDACTOR, limit)
    again = [prepare(Arrival(TRACES, part, "zstd"), REDACTOR, limit) for part in done.parts]
    assert [(each.parts, each.rejected) for each in again] == [([p], {}) for p in done.parts]
    assert sum(each.accepted for each in again) == done.accepted
    return done.accepted, response_to(TRACES, done.rejected).partial_success.error_message


def causes(body, signal=TRACES):
    return {cause: len(items) for cause, items in bounds.faults_of(signal, body).items() if cause}


def attribute(value):
    return field(9, field(1, b"key") + field(2, value))


@pytest.fixture
def few_values(monkeypatch):
    """A million values take seconds to count."""
    monkeypatch.setattr(bounds, "MAX_VALUES", 25_000)
    monkeypatch.setattr(bounds, "MAX_ITEM_VALUES", 10_000)


@pytest.mark.parametrize(
    ("kind", "signal", "make"),
    [
        ("spans", TRACES, lambda n: request_of(*[b""] * n)),
        ("log records", LOGS, lambda n: request_of(*[b""] * (n - 1)) + request_of(b"")),
        ("scopes", METRICS, lambda n: field(1, field(2, b"") * n)),
        ("resources", TRACES, lambda n: field(1, b"") * n),
    ],
)
def test_too_many_items_refuse_the_request(kind, signal, make):
    assert causes(make(32_768), signal) == {}
    with pytest.raises(Refused, match=f"over 32,768 {kind}") as refused:
        causes(make(32_769), signal)
    assert refused.value.refusal is Refusal.TOO_LARGE


@pytest.mark.parametrize(
    "make",
    [
        lambda n: EMPTY_ATTRIBUTE * n,
        lambda n: b"\xca\0\0" * n,  # The same with a padded tag.
        lambda n: field(11, b"") * n,
        lambda n: field(13, field(4, b"") * (n - 1)),
        lambda n: attribute(field(5, field(1, b"") * (n - 1))),
        # No list at all: each change of a value's kind allocates anew.
        lambda n: attribute(
            (field(5, b"") + field(6, b"")) * (n // 2) + field(5, b"") * (1 + n % 2)
        ),
    ],
)
def test_a_span_of_too_many_values_costs_only_itself(few_values, make):
    assert causes(request_of(good(make(10_000)))) == {}
    kept, message = take(request_of(good(), good(make(10_001)), good()))
    assert kept == 2
    assert "Rejected 1 with over the limit of 400,000 attributes" in message


def test_items_are_kept_until_the_request_has_no_values_left(few_values):
    kept, message = take(request_of(*(good(EMPTY_ATTRIBUTE * 1000) for _ in range(30))))
    assert kept == 25
    assert "Rejected 5 with no room under a request's limit of 1,000,000 attributes" in message


def test_packed_numbers_are_values(few_values):
    def histogram(buckets):
        return field(10, field(1, field(8, field(2, b"A" * buckets))))

    assert list(causes(request_of(histogram(9000), histogram(30_000)), METRICS).values()) == [1]


def test_ordinary_spans_are_not_looked_into(monkeypatch):
    monkeypatch.delattr(bounds._Census, "_walk")
    body = request_of(*(s.SerializeToString() for s in next(TRACES.item_lists(chats(2**20)))))
    assert causes(body * 8) == {}


def test_a_long_text_costs_only_its_span():
    def text(size):
        return attribute(field(1, b" " * size))

    assert causes(request_of(good(text(8 * 2**20) * 2))) == {}
    kept, message = take(request_of(good(), good(text(8 * 2**20 + 1))))
    assert (kept, "over the limit of 8 MiB" in message) == (1, True)


def test_a_huge_span_costs_only_itself():
    huge = good(attribute(field(1, b" " * 2**23)) * 4)
    kept, message = take(request_of(good(), huge, good()))
    assert (kept, "over the limit of 32 MiB" in message) == (2, True)


def test_a_resource_past_a_limit_goes_with_its_spans(few_values):
    crowded = field(1, field(1, field(1, b"") * 10_001) + field(2, field(2, good())) * 2)
    body = crowded + request_of(good())
    done = prepare(Arrival(TRACES, body, "identity"), REDACTOR, LIMIT)
    assert (done.accepted, done.rejected.total()) == (1, 2)
    assert [len(zstandard.decompress(part)) < 100 for part in done.parts] == [True]


def test_a_resource_counts_once_for_each_of_its_spans():
    kept, message = take(
        traces(*(span() for _ in range(70)), service=" " * 2**20).SerializeToString()
    )
    assert (kept, "64 MiB of resources and scopes" in message) == (63, True)


@pytest.mark.parametrize(("arrays", "kept"), [(47, 1), (48, 0)])
def test_nesting_has_one_limit_whatever_the_encoding_and_the_neighbours(arrays, kept):
    binary, value = field(5, b""), {"arrayValue": {}}
    binary, value = (binary, value) if kept else (field(1, b"x"), {"stringValue": "x"})
    for _ in range(arrays):
        binary, value = field(5, field(1, binary)), {"arrayValue": {"values": [value]}}
    deep = good(attribute(binary))
    large = deep + attribute(field(1, b" " * 2**20))
    for items in [deep], [deep, good(field(5, b"\xff"))], [large]:
        assert take(request_of(*items))[0] == kept
    item = {"traceId": "1" * 32, "spanId": "1" * 16, "attributes": [{"key": "k", "value": value}]}
    document = {"resourceSpans": [{"scopeSpans": [{"spans": [item]}]}]}
    assert take(json.dumps(document).encode(), is_json=True)[0] == kept


def test_what_redaction_grows_past_a_limit_is_not_acknowledged(monkeypatch):
    body = traces(span(), span({"to": "a@example.com " * 2000}), span()).SerializeToString()
    assert take(body) == (3, "")
    kept, message = take(body, len(body))
    assert (kept, "limits.request_size once redacted" in message) == (2, True)

    growing = traces(*(span({"to": "a@example.com " * 200}) for _ in range(9))).SerializeToString()
    assert take(growing, len(growing)) == (9, "")

    monkeypatch.setattr(bounds, "MAX_TEXT_BYTES", len(body))
    assert take(body)[0] == 2


def test_json_marks_count_only_outside_strings(monkeypatch):
    rng = random.Random(1)
    for _ in range(200):
        texts = ["".join(rng.choices('\\"{[,a', k=rng.randrange(12))) for _ in range(20)]
        body = json.dumps(texts).encode()
        monkeypatch.setattr(bounds, "_STEP", rng.randrange(1, 20))
        monkeypatch.setattr(bounds, "MAX_JSON_MARKS", 20)
        bounds.require_few_marks(body)
        monkeypatch.setattr(bounds, "MAX_JSON_MARKS", 19)
        with pytest.raises(Refused, match="Send smaller batches, or protobuf"):
            bounds.require_few_marks(body)


def test_damaged_requests_are_refused_or_kept_and_never_an_internal_fault(monkeypatch):
    monkeypatch.setattr(bounds, "_SMALL", 0)
    monkeypatch.setattr(bounds, "MAX_ITEM_VALUES", 8)
    rng, outcomes = random.Random(1), set()
    whole = traces(*(span({"a": [1, 0.5, {"b": "c"}]}) for _ in range(3))).SerializeToString()
    for _ in range(500):
        body = bytearray(whole)
        body[rng.randrange(len(body))] = rng.randrange(256)
        try:
            outcomes.add(take(bytes(body))[0])
        except Refused as refused:
            outcomes.add(refused.refusal)
    assert outcomes - {0, 1} == {2, 3, Refusal.MALFORMED}
