"""What each model can do, and when it retires.

``scripts/build_catalogue.py`` extracts ``catalogue.csv`` from LiteLLM's published table, whose
licence is in ``catalogue.LICENSE``.
"""

import csv
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from importlib import resources

from spangate_core.config import Config, Provider
from spangate_core.records.calls import model_family

#: The catalogue's hosts, each with what a provider's name, API or address says of it.
#: A cloud comes before the makers whose models it serves.
HOSTS = {
    "azure": r"azure|az\.ai",
    "bedrock": r"bedrock|\baws\b",
    "vertex": r"vertex|aiplatform",
    "gemini": r"gemini|generativelanguage|gen_ai|^google",
    "groq": r"groq",
    "cerebras": r"cerebras",
    "mistral": r"mistral",
    "deepseek": r"deepseek",
    "xai": r"\bx[._-]?ai\b",
    "anthropic": r"anthropic",
    "openai": r"^openai|api\.openai\.com",
}
# These keep their weights, so a proxy's copy of a model ends when theirs does.
_CLOSED = "openai", "anthropic", "gemini", "xai"
#: Bedrock offers one model under an id for each region.
REGION = re.compile(r"^(us|us-gov|eu|apac|au|ca|in|jp|global)\.")


class Feature(StrEnum):
    TOOLS = "tools"
    SCHEMAS = "schemas"
    IMAGES = "images"
    REASONING = "reasoning"


@dataclass(frozen=True, slots=True)
class ModelFacts:
    host: str
    model: str
    retires: date | None
    #: The model that the host names in its place.
    successor: str | None
    #: The most tokens of input and of output.
    context: int | None
    output: int | None
    features: frozenset[Feature]


def host_named(provider: str | None) -> str | None:
    """Return the host that telemetry calls ``provider``; ``None`` for a proxy or any other."""
    name = (provider or "").lower()
    return next((host for host, pattern in HOSTS.items() if re.search(pattern, name)), None)


def host_of(provider: Provider) -> str | None:
    if provider.api in ("azure", "bedrock", "vertex", "gemini"):
        return provider.api
    return host_named(provider.base_url)


def models_at(host: str) -> list[ModelFacts]:
    return list(_table().get(host, {}).values())


def facts_of(names: Iterable[str | None], host: str | None) -> ModelFacts | None:
    """Look up the first of a model's names that is listed. Each host sets its own dates."""
    for name in filter(None, names):
        prefix, _, rest = name.lower().partition("/")
        bare = REGION.sub("", name.lower().rpartition("/")[2])
        for where in _places(host_named(prefix) if rest else None, host):
            listed = _table()[where]
            for key in name.lower(), rest, bare, model_family(bare), _tuned_from(bare):
                if key in listed:
                    return listed[key]
    return None


def facts_of_model(config: Config, name: str) -> ModelFacts | None:
    model = config.models[name]
    return facts_of([model.model], host_of(config.providers[model.provider]))


def _tuned_from(name: str) -> str:
    """``ft:gpt-4o-2024-08-06:acme::id`` is listed by its first two parts."""
    return ":".join(name.split(":")[:2])


def _places(prefixed: str | None, host: str | None) -> list[str]:
    # Many hosts and proxies are called through OpenAI's or Anthropic's client, under its name.
    if host in (None, "openai", "anthropic"):
        return [each for each in (prefixed, host, *_CLOSED) if each]
    return [str(host)]


@functools.cache
def _table() -> dict[str, dict[str, ModelFacts]]:
    text = resources.files(__package__).joinpath("catalogue.csv").read_text(encoding="utf-8")
    found: dict[str, dict[str, ModelFacts]] = {host: {} for host in HOSTS}
    for row in csv.DictReader(text.splitlines()):
        found[row["host"]][row["model"].lower()] = ModelFacts(
            row["host"],
            row["model"],
            date.fromisoformat(row["retires"]) if row["retires"] else None,
            row["successor"] or None,
            int(row["context"]) if row["context"] else None,
            int(row["output"]) if row["output"] else None,
            frozenset(map(Feature, row["features"].split())),
        )
    return found
