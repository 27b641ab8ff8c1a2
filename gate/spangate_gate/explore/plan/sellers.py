"""Which providers a use may be sent to, and what each of them offers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import ValidationError

from spangate_core.config import Config, Model, Provider
from spangate_core.errors import ConfigError
from spangate_core.prices import Price, Prices, catalogue
from spangate_core.records.calls import model_family
from spangate_gate.explore.plan.demand import Demand
from spangate_gate.explore.plan.draft import ConfigDraft
from spangate_gate.providers.model_list import ListedModel

#: By provider: its list, or why it cannot be had. One that was not asked is absent.
ModelLists = Mapping[str, list[ListedModel] | str]


class _Usual(NamedTuple):
    """How a host's own client is set up."""

    api: str
    keys: tuple[str, ...]
    address: str | None = None
    address_variable: str = ""


_USUAL = {
    "openai": _Usual("openai", ("OPENAI_API_KEY",), None, "OPENAI_BASE_URL"),
    "anthropic": _Usual("anthropic", ("ANTHROPIC_API_KEY",), None, "ANTHROPIC_BASE_URL"),
    "gemini": _Usual("gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    "azure": _Usual("azure", ("AZURE_OPENAI_API_KEY",), None, "AZURE_OPENAI_ENDPOINT"),
    "openrouter": _Usual("openrouter", ("OPENROUTER_API_KEY",)),
    "groq": _Usual("openai", ("GROQ_API_KEY",), "https://api.groq.com/openai/v1"),
    "cerebras": _Usual("openai", ("CEREBRAS_API_KEY",), "https://api.cerebras.ai/v1"),
    "mistral": _Usual("openai", ("MISTRAL_API_KEY",), "https://api.mistral.ai/v1"),
    "deepseek": _Usual("openai", ("DEEPSEEK_API_KEY",), "https://api.deepseek.com/v1"),
    "xai": _Usual("openai", ("XAI_API_KEY",), "https://api.x.ai/v1"),
}


def gateway_of(host: str, environment: Mapping[str, str]) -> str | None:
    """Return the address that the host's own client is told to call in its place."""
    return environment.get(_USUAL[host].address_variable) if host in _USUAL else None


def propose_providers(
    draft: ConfigDraft, demands: list[Demand], environment: Mapping[str, str]
) -> dict[str, str]:
    """Add the provider that served each use, and return it by use.

    A key that happens to be in the environment is no reason to send text somewhere new, so a use
    goes only where it went in production. Telemetry picks among known addresses, and gives none.
    """
    serving = {}
    for demand in (each for each in demands if not each.obstacle):
        if (host := _host_of(demand)) not in _USUAL:
            continue
        usual = _USUAL[host]
        key = next(filter(environment.get, usual.keys), usual.keys[0])
        own = gateway_of(host, environment)
        entry = {"api": usual.api, "base_url": own or usual.address, "api_key_env": key}
        entry = {name: value for name, value in entry.items() if value}
        try:
            provider = Provider.model_validate(entry)
        except ValidationError:
            if own:
                raise ConfigError(
                    f"{usual.address_variable} is not a provider's address."
                ) from None
            continue
        if own or _went_to(demand, host, provider):
            draft.add_provider(host, entry)
            serving[demand.name] = host
    return serving


def _addresses(demand: Demand) -> set[str]:
    return {str(each.attributes.get("server.address", "")).lower() for each in demand.sample} - {""}


def _host_of(demand: Demand) -> str:
    """Many hosts are called through OpenAI's client, and then only the address tells."""
    named = [*sorted(_addresses(demand)), demand.served.provider]
    if any("openrouter" in each.lower() for each in named):
        return "openrouter"
    facts = None if demand.served.provider else catalogue.facts_of(demand.served.names, None)
    return next(filter(None, map(catalogue.host_named, named)), facts.host if facts else "")


def _went_to(demand: Demand, host: str, provider: Provider) -> bool:
    if addresses := _addresses(demand):
        return addresses == {urlsplit(provider.base_url).hostname}
    facts = catalogue.facts_of(demand.served.names, host)
    return host == "openrouter" or (facts is not None and facts.host == host)


@dataclass(frozen=True, slots=True)
class Offer:
    model: Model
    price: Price
    listed: ListedModel
    facts: catalogue.ModelFacts | None
    #: Whether the config names it.
    stated: bool = False


def offers_of(draft: ConfigDraft, lists: ModelLists, now: float) -> list[Offer]:
    """Return the configured models, and the providers' others that have a known price."""
    config = draft.config
    stated = [each for each in draft.stated.models.values() if not each.system_prompt]
    listed = {
        (name, each.id): each
        for name in config.providers
        for each in _listed_at(config, name, lists.get(name))
    }
    # An entry with a price or a deployment of its own says how that model is to be called.
    known = {(each.provider, each.sent_as) for each in stated if not each.params or each.price}
    models = [*stated, *filter(None, (_model(*key) for key in listed if key not in known))]
    everything = config.model_copy(update={"models": {str(n): m for n, m in enumerate(models)}})
    prices = Prices(everything)
    return [
        Offer(
            model,
            price,
            listed.get((model.provider, model.sent_as), ListedModel(model.model)),
            catalogue.facts_of_model(everything, str(number)),
            stated=number < len(stated),
        )
        for number, model in enumerate(models)
        if (price := prices.of_model(str(number), now))
    ]


def _listed_at(config: Config, name: str, own: list[ListedModel] | str | None) -> list[ListedModel]:
    if isinstance(own, list):
        return own
    host = catalogue.host_of(config.providers[name]) or catalogue.host_named(name)
    if host in (None, "azure"):  # Azure serves only what was deployed.
        return []
    return [ListedModel(each.model) for each in catalogue.models_at(str(host))]


def _model(provider: str, id: str) -> Model | None:
    try:
        return Model(provider=provider, model=id)
    except ValidationError:  # Such as one that searches for a fee.
        return None


def in_use(
    demand: Demand, config: Config, providers: list[str], offers: list[Offer], now: float
) -> Model | None:
    """Return production's model as it can be called, with no change to the recorded request."""
    for model in _ways_to_call(demand, config, providers, offers):
        if Prices(config.model_copy(update={"models": {"it": model}})).of_model("it", now):
            return model
    return None


def _ways_to_call(
    demand: Demand, config: Config, providers: list[str], offers: list[Offer]
) -> Iterator[Model]:
    served, host = demand.served, catalogue.host_named(demand.served.provider)

    def is_home(provider: str) -> bool:
        return host is not None and catalogue.host_of(config.providers[provider]) == host

    same = [
        each
        for each in offers
        if each.model.provider in providers
        and served.families & {model_family(each.model.model), model_family(each.model.sent_as)}
    ]
    for each in sorted(same, key=lambda e: (not e.stated, not is_home(e.model.provider))):
        model = each.model
        if each.stated:
            params = {k: v for k, v in model.params.items() if k != "reasoning_effort"}
            yield model.model_copy(update={"params": params})
        elif "/" in model.model:
            yield model
        else:  # A list may name another snapshot than the one that the application asks for.
            yield model.model_copy(update={"model": served.model.rpartition("/")[2]})
    for provider in filter(is_home, providers):
        if asked := _model(provider, served.model):
            yield asked
            if served.response_model:
                update = {"model": served.response_model, "deployment": served.model}
                yield asked.model_copy(update=update)
