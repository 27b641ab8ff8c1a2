"""What decides a model's answers, without the names, prices and pacing that do not."""

from spangate_core.config import RECORDED, Config, Task
from spangate_core.records.calls import JsonObject


def model_terms(config: Config, name: str) -> JsonObject:
    """Settings at their defaults are left out, so that a later release can add one."""
    if name == RECORDED:
        return {"model": RECORDED}
    model = config.models[name]
    provider = config.providers[model.provider]
    own = model.model_dump(mode="json", exclude_defaults=True, exclude={"provider", "price"})
    return {"api": provider.api, "base_url": provider.base_url} | own


def replay_terms(task: Task) -> JsonObject:
    keys = {"replay", "max_turns", "tool_rules"}
    return task.model_dump(mode="json", include=keys, exclude_defaults=True)
