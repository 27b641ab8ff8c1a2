import pytest

from spangate_core.config import Config
from spangate_core.errors import ConfigError
from spangate_gate.gates.daemon import check_gates
from spangate_gate.gates.declaration import Declaration
from tests.support.clock import START


def config(provider=(), model=(), task=(), gate=(), name="small"):
    return Config.model_validate(
        {
            "providers": {"p": dict(provider)},
            "models": {
                name: {"provider": "p", "model": "gpt-4o-mini"} | dict(model),
                "big": {"provider": "p", "model": "gpt-4o"},
            },
            "tasks": {"support": dict(task)},
            "gates": {"g": {"task": "support", "candidate": name, "reference": "big"} | dict(gate)},
        }
    )


def declared(**changes):
    return Declaration.of(config(**changes), "g")


def test_the_digests_are_pinned():
    # If either moves, an upgrade drops every stored verdict or forgets the attempts made.
    assert declared().digest == "99f9353823a18d96034f710340fc64b0"
    assert declared().lineage == "9ddaddb4137acf1b238fb6e194b511d6"


@pytest.mark.parametrize(
    ("changes", "same_lineage"),
    [
        ({"gate": {"margin": 0.1}}, True),
        ({"gate": {"alpha": 0.05}}, True),
        ({"gate": {"mode": "superiority", "margin": 0.05}}, True),
        ({"gate": {"comparisons": 2}}, True),
        ({"gate": {"max_cost_ratio": 0.5}}, True),
        ({"gate": {"max_p95_latency": "2s"}}, True),
        ({"gate": {"min_reference_score": 0.1}}, True),
        ({"gate": {"min_pairs": 2}}, True),
        ({"gate": {"max_pairs": 9}}, True),
        ({"gate": {"window": "1d"}}, True),
        ({"model": {"params": {"temperature": 0}}}, True),
        ({"provider": {"base_url": "http://127.0.0.1:8080/v1"}}, True),
        ({"task": {"assertions": [{"type": "valid_json"}]}}, True),
        ({"task": {"assertions": [{"type": "matches_expected", "required": False}]}}, True),
        ({"task": {"judge": {"model": "big", "rubric": "correctness"}}}, True),
        ({"model": {"model": "gpt-4.1-mini"}}, False),
        ({"gate": {"reference": "recorded"}}, False),
        ({"gate": {"task": "other"}}, False),
    ],
)
def test_what_can_change_a_verdict_is_another_declaration(changes, same_lineage):
    assert declared(**changes).digest != declared().digest
    assert (declared(**changes).lineage == declared().lineage) is same_lineage


@pytest.mark.parametrize(
    "changes",
    [
        {"name": "renamed"},
        {"model": {"price": {"input": 1, "output": 2}}},
        {"gate": {"schedule": "5m", "pairs_per_run": 7, "watch_pairs_per_run": 0, "reason": "x"}},
        {"gate": {"margin": 0.05, "window": "30d", "comparisons": 1, "mode": "non_inferiority"}},
        {"gate": {"budget": {"daily_usd": 1}}},
        {"provider": {"concurrency": 1, "timeout": "5s", "api_key_env": "KEY"}},
        {"provider": {"max_tokens_field": "max_tokens"}},
        {"task": {"assertions": [{"type": "matches_expected", "weight": 1}]}},
    ],
)
def test_names_prices_pacing_and_spelled_out_defaults_are_not(changes):
    assert declared(**changes).digest == declared().digest


def test_a_model_without_a_price_is_refused_at_start():
    check_gates(config(), START)
    with pytest.raises(ConfigError, match='model "small" has no known price'):
        check_gates(config(model={"model": "home-made"}), START)
