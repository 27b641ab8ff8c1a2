"""A fault that costs sound records is told from one that costs only a bad record."""

import gzip
import json

import pytest


def call(text, **more):
    return json.dumps({"messages": [{"role": "user", "content": text}], "output": "a"} | more)


A, B, BAD = call("a"), call("b"), call("c").replace('"c"', "c")
IDS = {"trace_id": "run", "span_id": "1"}
ASKED = {"custom_id": "1", "body": {"messages": [{"role": "user", "content": "a"}]}}
CUT_REQUEST = '{"resourceSpans": [{"scopeSpans": [oops'
INCOMPLETE = {
    "minified list": f"[{A},{BAD},{B}]",
    "minified list that starts badly": f"[{BAD},{B}]\n{A}",
    "minified page": f'{{"data": [{BAD},{B}]}}\n{A}',
    "records on one line": f"{A}{BAD}{B}",
    "not Unicode in a minified list": f"[{A},{call('?')},{B}]".encode().replace(b"?", b"\xff"),
    "damaged gzip": gzip.compress(f"{A}\n{B}\n".encode())[:-9],
    "one custom_id": f"{json.dumps(ASKED)}\n{json.dumps(ASKED).replace('user', 'system')}",
    "one span_id": f"{call('a', **IDS)}\n{call('b', **IDS)}",
}
COMPLETE = {
    "lines": f"{A}\n{BAD}\n{B}",
    "a list with a record on each line": f"[\n{A},\n{BAD},\n{B}\n]",
    "a request on its own line": f"{A}\n{CUT_REQUEST}\n{B}",
    "a list that is still being written": f"[{A},{B[:20]}",
    "a repeat": f"{call('a', **IDS)}\n{call('a', **IDS)}",
}


@pytest.mark.parametrize("name", INCOMPLETE | COMPLETE)
def test_a_file_is_incomplete_if_sound_records_were_left_out(importer, name):
    [reading] = importer.read((INCOMPLETE | COMPLETE)[name]).readings
    assert reading.records
    assert reading.incomplete is (name in INCOMPLETE)
