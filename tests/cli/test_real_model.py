"""The whole path with nothing faked. The model is tiny, so no verdict is asserted."""

import itertools
import subprocess

import pytest

from spangate.demo.tickets import QUEUES, tickets
from tests.support.example import response_format, route_tickets
from tests.support.programs import llama_server
from tests.support.spangate import Spangate, eventually

pytestmark = pytest.mark.real

MODEL, PAIRS = "smollm2-135m", 5


def test_tickets_are_replayed_on_llama_cpp(tmp_path, database):
    spangate = Spangate(tmp_path / "work", **database)
    spangate.environment["SPANGATE_REDACTION_KEY"] = "for this test only"
    shape = response_format(QUEUES)
    assertions = [
        {"type": "json_schema", "schema": shape["json_schema"]["schema"]},
        {"type": "matches_expected", "required": False},
    ]
    model = {"provider": "llama", "model": MODEL, "price": {"input": 1, "output": 2}}
    gate = {"task": "support", "candidate": "warm", "reference": "cold", "schedule": "1s"}
    with llama_server(tmp_path) as base_url:
        spangate.configure(
            curation={"settle": "0", "conversation_idle": "1s", "partitions": {"decision": 100}},
            providers={"llama": {"base_url": base_url, "concurrency": 1}},
            models={"cold": model, "warm": model | {"params": {"temperature": 0.5, "seed": 1}}},
            budget={"total_usd": 0.05},
            tasks={"support": {"response_format": shape, "assertions": assertions}},
            gates={"warm": gate | {"max_pairs": PAIRS}},
        )
        with spangate.serve() as server:
            sent = itertools.islice(tickets(seed=7), PAIRS)
            route_tickets(
                sent, QUEUES, model=MODEL, base_url=base_url, otlp=server.url("otlp_grpc")
            )
            eventually(lambda: server.metrics()("spangate_gate_pairs") == PAIRS, patience=300)
            metrics = server.metrics()
            assert server.stop() == 0

    status, spend = spangate.json("status")["gates"]["warm"], spangate.json("spend")
    assert (status["final"], status["quality_metric"], status["unknown_ratio"]) == (
        True,
        "value",
        0,
    )
    # llama.cpp enforces the replayed schema, and the right shape alone is worth a half.
    assert min(status["candidate_score"], status["reference_score"]) >= 0.5
    assert [item["calls"] for item in spend["items"]] == [PAIRS, PAIRS]
    assert (spend["assumed_usd"], spend["reserved_usd"]) == (0, 0)
    assert metrics("spangate_spend_usd_total") == pytest.approx(spend["total_usd"])
    assert spend["total_usd"] > 0
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics.page, capture_output=True, text=True
    )
    assert lint.returncode == 0, lint.stdout + lint.stderr
