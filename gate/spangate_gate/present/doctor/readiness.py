"""What a gate needs before it can call a model: keys, prices and room in a budget."""

from collections.abc import Iterator, Sequence

from spangate_core.clock import day_of
from spangate_core.config import Config, Provider
from spangate_core.records.money import format_usd, to_usd
from spangate_core.store.spend.halts import Halt
from spangate_core.store.spend.ledger import Limit, Window
from spangate_gate.gates.pair_costs import PairCost
from spangate_gate.holds import Held, Lack
from spangate_gate.notices import Code, Notice, Severity, as_yaml
from spangate_gate.present.doctor.gate_state import GateState
from spangate_gate.present.doctor.tasks import PRICE_FIX, SOME_BUDGET, SOME_PRICE
from spangate_gate.replay.limits import limits_of


def check_keys(cost: PairCost) -> Iterator[Notice]:
    for name, endpoint in {each.name: each for each in cost.endpoints.values()}.items():
        provider = endpoint.provider
        facts = {"provider": name, "variable": provider.api_key_env}
        if not provider.api_key_env and provider.base_url == Provider().base_url:
            seen = f'Provider "{name}" is OpenAI, and names no variable for its key.'
            fix = "Add `api_key_env: OPENAI_API_KEY` to it, and set that variable."
            yield Notice(Code.PROVIDER_KEY, Severity.BLOCKER, seen, fix, facts=facts)
        try:
            endpoint.credential.require()
        except Held as held:
            cause, _, fix = told(held).rpartition(". ")
            yield Notice(Code.PROVIDER_KEY, Severity.BLOCKER, f"{cause}.", fix, facts=facts)


def check_halts(halts: Sequence[Halt], code: Code = Code.GATE_HELD) -> Iterator[Notice]:
    for halt in halts:
        seen = f'Model "{halt.model}" has been halted since {day_of(halt.at)}, and is not called.'
        facts = {"cause": Lack.HALT, "model": halt.model}
        yield Notice(code, Severity.BLOCKER, seen, told(halt.reason), facts=facts)


def check_money(
    config: Config, cost: PairCost, limits: Sequence[Limit], standing: GateState
) -> Iterator[Notice]:
    reservation = cost.reservation()
    for model in (model for model, price in cost.prices.items() if price is None):
        seen = f'Model "{model}" has no known price, so `spangate serve` will not start.'
        snippet = as_yaml({"models": {model: {"price": SOME_PRICE}}})
        yield Notice(
            Code.MODEL_PRICE, Severity.BLOCKER, seen, PRICE_FIX, snippet, facts={"model": model}
        )
    paid = any(not price or price.worst_case(1, 1) for price in cost.prices.values())
    if paid and not limits_of(config.budget):  # The gate's own is only a part of that.
        seen, fix = "No budget is set, so nothing is paid for.", "Set a hard cap:"
        snippet = as_yaml({"budget": SOME_BUDGET})
        yield Notice(Code.NO_BUDGET, Severity.BLOCKER, seen, fix, snippet)
    for limit in limits:
        left = standing.left(limit) if limit.window is Window.TOTAL else limit.amount
        whose, at = ("the gate's", f"gates.{limit.gate}.") if limit.gate else ("the", "")
        if reservation > (left := max(left, 0)):
            yield Notice(
                Code.BUDGET_TOO_SMALL,
                Severity.BLOCKER,
                f"A call reserves its worst case, about {format_usd(to_usd(reservation))}"
                f", and {whose} {limit.window} budget has room for {format_usd(to_usd(left))}.",
                f"Raise {at}budget.{limit.window}_usd, or set a lower max_tokens in the "
                "models' params.",
            )


def told(hold: object) -> str:
    """A hold is worded to follow a colon."""
    text = str(hold)
    return text[:1].upper() + text[1:]
