"""Which model a task runs on now, and which is its ceiling."""

from dataclasses import dataclass

from spangate_core.clock import DAY
from spangate_core.config import Config
from spangate_core.config.choosing import AUTO
from spangate_core.prices import Prices
from spangate_core.records.calls import Usage, model_family
from spangate_core.store import Connection
from spangate_core.store.cases import billing, uses

_AUTO_USAGE = Usage(input_tokens=3000, output_tokens=1000)
_AUTO_RULE = (
    "the dearest configured model that the task may use, at three input tokens to one of output"
)


@dataclass(frozen=True, slots=True)
class ChosenModel:
    model: str
    #: How it was chosen.
    rule: str


def allowed_models(config: Config, task: str) -> list[str]:
    allowed = config.task(task).allowed_providers
    return [name for name, m in config.models.items() if allowed is None or m.provider in allowed]


def incumbent_of(
    connection: Connection, config: Config, task: str, now: float
) -> ChosenModel | None:
    if named := config.task(task).compare.incumbent:
        return ChosenModel(named, "named")
    scope = uses.scope_of(connection, config, task)
    spans = (billing.calls_by_model(connection, scope, since) for since in (now - 7 * DAY, 0))
    if traffic := next(filter(None, spans), None):
        most = max(traffic, key=lambda family: traffic[family])
        same = [
            m for m in allowed_models(config, task) if model_family(config.models[m].model) == most
        ]
        # Of several entries for one model, the one that changes least is what production runs.
        same.sort(
            key=lambda m: (bool(config.models[m].system_prompt), len(config.models[m].params))
        )
        if same:
            return ChosenModel(same[0], "serves most of the task's traffic")
    references = {gate.reference for gate in config.gates.values() if gate.task == task}
    return (
        ChosenModel(references.pop(), "the reference of the task's gates")
        if len(references) == 1
        else None
    )


def ceiling_of(config: Config, task: str, now: float) -> ChosenModel | None:
    named = config.task(task).compare.ceiling
    if named != AUTO or AUTO in config.models:
        return ChosenModel(named, "named") if named else None
    prices = Prices(config)
    costs = {
        name: price.cost(_AUTO_USAGE) or 0
        for name in allowed_models(config, task)
        if (price := prices.of_model(name, now))
    }
    return ChosenModel(max(costs, key=lambda name: costs[name]), _AUTO_RULE) if costs else None
