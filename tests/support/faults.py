"""Cause faults in real processes, and check what must be true after any of them."""

import contextlib
import itertools
import json
import os
import resource
from pathlib import Path

import httpx
import pytest

from tests.support.scenario import BIG, CHEAP, verdict_is
from tests.support.spangate import PATIENCE, eventually
from tests.support.telemetry import chat, span, traces

#: For a longer search: FAULT_SEEDS=100 pytest tests/faults/test_kills.py
SEEDS = pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_SEEDS", "1"))))

_numbers = itertools.count()


def inject(command, **settings):
    """Set faults of `injected/sitecustomize.py`. One must be set before the process starts."""
    folder = command.folder / "injected"
    folder.mkdir(exist_ok=True)
    paths = str(Path(__file__).with_name("injected")), os.environ.get("PYTHONPATH")
    command.environment |= {
        "INJECTED": str(folder),
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
    }
    for name, value in settings.items():
        (folder / "next").write_text(json.dumps(value))
        (folder / "next").replace(folder / name)


@contextlib.contextmanager
def full_disk(server):
    """Refuse its writes to the database, and leave room for its log."""
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**14, -1))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


def new_calls(count):
    asked = (f"question {next(_numbers)}" for _ in range(count))
    return traces(*(span(chat(question, "OK", expected="OK")) for question in asked))


def span_ids(*requests):
    groups = (group for request in requests for group in request.resource_spans)
    return sorted(s.span_id.hex() for g in groups for scope in g.scope_spans for s in scope.spans)


def answer_of(server, path):
    return httpx.get(server.url("web", path), timeout=PATIENCE).status_code


def billed(provider):
    return sum(BIG if model == "big" else CHEAP for model, *_ in provider.billed)


def assert_each_call_once(server, requests):
    expected = span_ids(*requests)
    eventually(lambda: (server.metrics()("spangate_calls_total") or 0) >= len(expected))
    eventually(lambda: server.metrics()("spangate_spool_bytes") == 0)
    counted = server.metrics()
    assert (counted("spangate_calls_total"), counted("spangate_cases")) == (len(expected),) * 2
    # gpt-4o's list price is $2.50 and $10 for a million tokens.
    assert counted("spangate_traffic_cost_usd_total") == pytest.approx(len(expected) * 0.00035)


def assert_passed_once(server, provider, gate="good"):
    """The verdict is that of a run without faults, and the ledger covers the provider's bill."""
    eventually(verdict_is(server, gate, "meets_gate"))
    counted = server.metrics()
    # Equal models need 15 pairs at this margin, and more on a second attempt.
    assert counted("spangate_gate_pairs", gate=gate) == 15
    assert counted("spangate_gate_verdict_changes_total", gate=gate) == 1
    assert counted("spangate_gate_unknown_ratio", gate=gate) == 0
    eventually(lambda: server.metrics()("spangate_spend_usd_total") >= billed(provider) - 1e-9)
