"""The config, with what a plan would add to it."""

import itertools
import re
from collections.abc import Container

from spangate_core.config import RECORDED, Budget, Config, Model, Provider
from spangate_core.records.calls import JsonObject

_LONGEST_NAME = 80


class ConfigDraft:
    def __init__(self, config: Config) -> None:
        self.stated = config
        self.config = config
        #: As they would be written.
        self._providers: dict[str, JsonObject] = {}
        self._models: dict[str, JsonObject] = {}
        self._budget: JsonObject = {}

    def add_provider(self, name: str, entry: JsonObject) -> None:
        self._providers[name] = entry
        self._update(providers=self.config.providers | {name: Provider.model_validate(entry)})

    def add_budget(self, total_usd: float) -> None:
        self._budget = {"total_usd": total_usd}
        self._update(budget=Budget.model_validate({"total_usd": str(total_usd)}))

    def name_of(self, model: Model) -> str:
        """Return its name under ``models``, where it is added unless it is there."""
        for name, known in self.config.models.items():
            if known.model_dump() == model.model_dump():
                return name
        effort = model.params.get("reasoning_effort", "")
        effort = "default" if effort is None else effort
        wanted = model.model.rpartition("/")[2] + (f"-reasoning-{effort}" if effort else "")
        name = free_name(wanted, {*self.config.models, RECORDED})
        entry = model.model_dump(mode="json", exclude_defaults=True)
        if "price" in entry:
            entry["price"] = {key: float(usd) for key, usd in entry["price"].items()}
        self._models[name] = entry
        self._update(models=self.config.models | {name: model})
        return name

    def additions(self, gates: list[JsonObject]) -> dict[str, JsonObject]:
        """Return, by section, these gates and all that they need."""
        named: JsonObject = {}
        for gate in gates:
            use, taken = gate["task"].rpartition("/")[2], {*self.config.gates, *named}
            named[free_name(gate["task"] if use in taken else use, taken)] = gate
        called = [gate[role] for gate in gates for role in ("reference", "candidate")]
        models = {name: self._models[name] for name in called if name in self._models}
        used = {entry["provider"] for entry in models.values()}
        sections = {
            "providers": {name: e for name, e in self._providers.items() if name in used},
            "models": models,
            "budget": self._budget if gates else {},
            "gates": named,
        }
        return {section: entries for section, entries in sections.items() if entries}

    def _update(self, **sections: object) -> None:
        self.config = self.config.model_copy(update=sections)


def free_name(wanted: str, taken: Container[str]) -> str:
    """It is typed in commands, so it holds nothing that a shell would read."""
    plain = re.sub(r"[^\w.]+", "-", wanted).strip("-")[:_LONGEST_NAME] or "model"
    names = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
