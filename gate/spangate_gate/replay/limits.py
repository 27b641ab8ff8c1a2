"""The limits that a config sets on spending, and what to tell someone whom one has stopped."""

from collections.abc import Iterable, Iterator

from spangate_core.config import Budget
from spangate_core.records.money import format_usd, limit_in_nanos, to_usd
from spangate_core.store.spend.ledger import Balances, Limit, Window

NO_BUDGET = (
    "no budget is set, so nothing is paid for. Add `budget: {daily_usd: ...}` to the config."
)
_RESUMES = {
    Window.DAILY: "Work resumes at midnight UTC; or raise",
    Window.MONTHLY: "Work resumes next month; or raise",
    Window.TOTAL: "It does not renew, so raise",
}
#: Opens the reason of a hold that no new window would lift.
NEVER_FITS = "one call may cost"
_LOWER = "or set a lower max_tokens in the model's params."


def limits_of(budget: Budget, gate: str | None = None, section: str | None = None) -> list[Limit]:
    stated = {window: getattr(budget, f"{window}_usd") for window in Window}
    return [
        Limit(w, limit_in_nanos(usd), gate, section=section)
        for w, usd in stated.items()
        if usd is not None
    ]


def explain(limit: Limit, amount: int) -> str:
    window, key = limit.window, f"budget.{limit.window}_usd"
    if limit.share:
        return (
            f"its share of the {window} budget is spent, and the rest is kept for the other "
            f"gates. Later runs take what they leave; or raise {key}."
        )
    budget = f"the {window} budget of {_usd(limit.amount)}"
    if limit.section is not None:
        key = f"{limit.section}.{window}_usd"
    elif limit.gate is not None:
        budget, key = budget.replace("the", "the gate's", 1), f"gates.{limit.gate}.{key}"
    if amount > limit.amount:
        return f"{NEVER_FITS} {_usd(amount)}, more than all of {budget}. Raise {key}, {_LOWER}"
    return (
        f"{budget} is spent: the next call may cost {_usd(amount)}, more than is left. "
        f"{_RESUMES[window]} {key}."
    )


def explain_run(cap: int, spent: int, amount: int) -> str:
    if amount > cap:
        return f"{NEVER_FITS} {_usd(amount)}, more than --cap {_usd(cap)}. Raise it, {_LOWER}"
    rest = f" but for {_usd(cap - spent)}" if spent < cap else ""
    return (
        f"the --cap of {_usd(cap)} is spent{rest}, and the next call may cost {_usd(amount)}. "
        "Run it again to go on."
    )


def crossed(limits: Iterable[Limit], standing: Balances) -> Iterator[str]:
    for limit in limits:
        booked = standing.balance(limit.window, limit.gate).booked
        if booked > limit.amount and not limit.share:
            name = f"the {limit.window} budget of {_usd(limit.amount)}"
            if limit.section is not None:
                name += f" in {limit.section}"
            elif limit.gate is not None:
                name += f' for gate "{limit.gate}"'
            yield _crossed(name, limit.amount, booked)


def crossed_run(cap: int | None, spent: int) -> Iterator[str]:
    if cap is not None and spent > cap:
        yield _crossed(f"the --cap of {_usd(cap)}", cap, spent)


def _crossed(name: str, cap: int, spent: int) -> str:
    return f"{name} is crossed by {_usd(spent - cap)}: {_usd(spent)} is spent."


def _usd(nanos: int) -> str:
    return format_usd(to_usd(nanos))
