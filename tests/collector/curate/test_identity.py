from collections import Counter

import pytest

from spangate_collector.curate.identity import case_id, partition_of, threads_of
from spangate_core.config import Config, Shares
from spangate_core.records.calls import Call, Request

DEFAULT = Config().curation.partitions
NAMES = [f"c-{n}" for n in range(10_000)]


def call(tool_id="a", asked="Hi", model="gpt-4o", **request):
    tool_call = {"id": tool_id, "type": "function", "function": {"name": "f", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": asked},
        {"role": "assistant", "content": None, "tool_calls": [tool_call]},
        {"role": "tool", "tool_call_id": tool_id, "content": "1"},
    ]
    request = Request(messages, **{"params": {"temperature": 0.0}} | request)
    output = {"role": "assistant", "content": "Hello"}
    return Call(
        trace_id="t", span_id="s", started_at=0, model=model, request=request, output=output
    )


def test_stored_hashes_never_change():
    assert case_id("support", call()) == "577039ed3be60ee099d6de20007803cb"
    assert threads_of("support", call()) == (
        ["f753e5c30ce08137ccd7fd949f93d464"],
        "1a5a5aa24dbf97d0716820bc90423891",
    )
    assert "".join(partition_of(name, "salt", DEFAULT)[0] for name in NAMES[:24]) == (
        "cctdcdtctttdtcvtcvtddtdd"
    )


def test_what_makes_another_case():
    same = [call(), call("b"), call(model="other"), call(params={"temperature": 0, "seed": 1})]
    assert len({case_id("support", each) for each in same}) == 1
    others = [
        call(),
        call(asked="hi"),
        call(params={"temperature": 1}),
        call(tools=[{"function": {"name": "f"}}]),
        call(response_format={"type": "json_object"}),
    ]
    assert len({case_id(task, each) for task in ("support", "other") for each in others}) == 10


@pytest.mark.parametrize("shares", [DEFAULT, Shares(train=99, decision=1), Shares(validation=100)])
def test_partitions_follow_their_shares(shares):
    found = Counter(partition_of(name, "salt", shares) for name in NAMES)
    want = {name: share * 100 for name, share in shares.model_dump().items() if share}
    assert found == pytest.approx(want, rel=0.02, abs=60)


def test_the_seal_depends_on_the_salt_and_not_on_the_open_shares():
    def sealed(salt, shares):
        return {name for name in NAMES[:200] if partition_of(name, salt, shares) == "decision"}

    assert sealed("salt", DEFAULT) == sealed("salt", Shares(train=70, decision=30))
    assert sealed("salt", DEFAULT) < sealed("salt", Shares(train=40, decision=60))
    assert sealed("salt", DEFAULT) != sealed("pepper", DEFAULT)
