"""The parts of a request hold its items, each under its own resource and scope."""

import json

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_collector.otlp.json import decode_json
from spangate_collector.otlp.json_parts import json_parts
from spangate_collector.otlp.refusals import Refused
from spangate_collector.otlp.signals import SIGNALS
from spangate_collector.otlp.wire import split

TEXT = st.sampled_from([0, 1, 120, 127, 128, 16_380, 20_000]).map(
    lambda size: ('"],{\\' * size)[:size]
)


def levels(header, children, of):
    optional = {"schema_url": TEXT, children: st.lists(of, max_size=3)} | header
    return st.fixed_dictionaries({}, optional=optional)


def items_of(signal, requests):
    return [
        (group.resource, group.schema_url, scope.scope, scope.schema_url, item)
        for request in requests
        for group in getattr(request, signal.groups)
        for scope in getattr(group, signal.scopes)
        for item in getattr(scope, signal.items)
    ]


@pytest.mark.parametrize("signal", SIGNALS.values(), ids=SIGNALS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_the_parts_of_a_request_hold_what_it_held(signal, data):
    named = "event_name" if signal.name == "logs" else "name"
    items = st.fixed_dictionaries({}, optional={named: TEXT})
    scopes = levels({"scope": st.fixed_dictionaries({"name": TEXT})}, signal.items, items)
    groups = levels({"resource": st.just({})}, signal.scopes, scopes)
    request = signal.request(**{signal.groups: data.draw(st.lists(groups, max_size=3))})
    size, whole = data.draw(st.sampled_from([1, 150, 400, 17_000])), items_of(signal, [request])

    parts = list(split(request.SerializeToString(), size))
    decoded = [signal.request.FromString(part) for part in parts]
    assert items_of(signal, decoded) == whole
    for part, each in zip(parts, decoded, strict=True):
        assert len(part) <= size or len(items_of(signal, [each])) == 1

    text = json.dumps(MessageToDict(request), sort_keys=data.draw(st.booleans())).encode()
    decoded = [decode_json(signal, part).request for part in json_parts(text, size)]
    assert items_of(signal, decoded) == whole
    assert size > 1 or len(decoded) >= len(whole)


@pytest.mark.parametrize("body", [b'{"resourceSpans": [{}, {}', b'{"a": "b}', b"{}]"])
def test_large_json_that_is_cut_off_is_refused(body):
    with pytest.raises(Refused, match="not JSON"):
        list(json_parts(body, 1))
