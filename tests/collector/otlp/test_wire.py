"""Joining a request by hand gives the request."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spangate_collector.otlp.signals import SIGNALS
from spangate_collector.otlp.wire import encode

TEXT = st.sampled_from([0, 1, 120, 127, 128, 16_380, 20_000]).map(lambda size: "x" * size)


def levels(header, children, of):
    optional = {"schema_url": TEXT, children: st.lists(of, max_size=3)} | header
    return st.fixed_dictionaries({}, optional=optional)


@pytest.mark.parametrize("signal", SIGNALS.values(), ids=SIGNALS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data())
def test_an_encoded_request_reads_back_equal(signal, data):
    named = "event_name" if signal.name == "logs" else "name"
    items = st.fixed_dictionaries({}, optional={named: TEXT})
    scopes = levels({"scope": st.fixed_dictionaries({"name": TEXT})}, signal.items, items)
    groups = levels({"resource": st.just({})}, signal.scopes, scopes)
    request = signal.request(**{signal.groups: data.draw(st.lists(groups, max_size=3))})
    encoded = encode(request)
    assert (signal.request.FromString(encoded), len(encoded)) == (request, request.ByteSize())
