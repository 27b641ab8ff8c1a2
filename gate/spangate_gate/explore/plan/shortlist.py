"""The few ways of serving a use that are worth a try, the cheapest first. Pure."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from spangate_core.config import Config, Model
from spangate_core.prices import Price
from spangate_core.prices.catalogue import REGION, Feature
from spangate_core.records.calls import EFFORTS, model_family
from spangate_gate.explore.plan.demand import Demand
from spangate_gate.explore.plan.sellers import Offer
from spangate_gate.gates.savings import Lengths
from spangate_gate.providers.adapt.hosts import traits_of

_MOST_MODELS, _MOST_DEARER = 6, 3
#: A smaller cut than this share of the cost is lost in a change of tokenizer.
_LEAST_CUT = 0.1
# Made for another job, open to few, or an alias that will come to mean another model.
_UNSUITED = re.compile(
    r"(^|[-_/.:])(audio|tts|realtime|live|transcribe|whisper|embed(ding)?s?|image|moderation|"
    r"guard|rerank|ocr|search|research|codex|computer|robotics|cyber|healthcare|law|preview|"
    r"exp|experimental|latest|ft|free)($|[-_/.:])"
)


@dataclass(frozen=True, slots=True)
class Contender:
    model: Model
    #: The best that can be hoped of its token counts.
    lengths: Lengths
    #: Of the use's recent calls, in nano-dollars.
    cost: int


def shortlist(
    demand: Demand, config: Config, offers: list[Offer], current: Model | None, price: Price
) -> list[Contender]:
    """``offers`` are those that the use may be sent to, and ``price`` is what it pays now.

    ``config`` has only the user's own models.
    """
    failed = [config.models[name] for name in demand.failed]
    lost = {each.model for each in failed}
    priced = [
        (each, Contender(each.model, Lengths(), _cost(demand, each.price, Lengths())))
        for each in _distinct(demand, offers)
        if not _misfit(each, demand) and each.model.model not in lost
    ]
    # The sort keeps the order of equals, so of two at one price the later version comes first.
    priced.sort(key=lambda pair: _version(pair[0].model.model), reverse=True)
    priced.sort(key=lambda pair: pair[1].cost)
    worthwhile = (1 - _LEAST_CUT) * _cost(demand, price, Lengths())
    cheaper = [pair for pair in priced if pair[1].cost <= worthwhile]
    found = [contender for offer, contender in cheaper if offer.stated]
    found += _ladder([pair for pair in cheaper if not pair[0].stated])
    if demand.ending:
        named = model_family(demand.ending.successor)
        found += [c for _, c in priced if c.cost > worthwhile][:_MOST_DEARER]
        found += [c for _, c in priced if model_family(c.model.model) == named][:1]
    elif current:
        lesser = _with_less_effort(demand, config, current, price)
        found += [e for e in lesser if e.cost <= worthwhile and e.model not in failed]
    found = [replace(each, model=_like_for_like(demand, config, each.model)) for each in found]
    unique = {each.model.model_dump_json(): each for each in found}
    return sorted(unique.values(), key=lambda each: each.cost)


def left_out(
    demand: Demand, config: Config, offers: list[Offer], price: Price, chosen: Iterable[Model]
) -> Iterator[tuple[str, str]]:
    """Yield each model that is not among ``chosen``, and why, but for one that is merely dearer."""
    allowed = config.task(demand.name).allowed_providers
    lost = {config.models[name].model for name in demand.failed}
    seen = {model_family(each.model) for each in chosen} | demand.served.families
    now = _cost(demand, price, Lengths())
    for offer in sorted(offers, key=lambda each: _cost(demand, each.price, Lengths())):
        name, cost = offer.model.model, _cost(demand, offer.price, Lengths())
        if model_family(name) in seen or (cost >= now and not demand.ending):
            continue
        seen.add(model_family(name))
        if allowed is not None and offer.model.provider not in allowed:
            yield name, "not in allowed_providers"
        elif name in lost:
            yield name, "failed its gate"
        elif not (offer.stated or is_suited(name)):
            yield name, "a preview, an alias or made for another job"
        elif why := _misfit(offer, demand):
            yield name, why
        elif cost > (1 - _LEAST_CUT) * now and not demand.ending:
            yield name, f"under {_LEAST_CUT:.0%} cheaper"
        else:
            yield name, "the shortlist is full"


def is_suited(model: str) -> bool:
    return not _UNSUITED.search(model.lower())


def _distinct(demand: Demand, offers: list[Offer]) -> Iterator[Offer]:
    """Leave out further snapshots of a model, and production's own."""
    seen, region = set(demand.served.families), REGION.match(demand.served.model)
    for offer in sorted(offers, key=lambda each: (not each.stated, len(each.model.model))):
        family = model_family(offer.model.model)
        if offer.stated:
            if family not in demand.served.families:
                yield offer
        elif family not in seen and is_suited(offer.model.model):
            # Bedrock serves most models only through a region's profile.
            routed = region and offer.facts and offer.facts.host == "bedrock"
            prefix = region[0] if region and routed else ""
            if family != REGION.sub("", model_family(demand.served.model)):
                named = offer.model.model_copy(update={"model": prefix + offer.model.model})
                yield replace(offer, model=named)
        seen.add(family)


def _misfit(offer: Offer, demand: Demand) -> str | None:
    facts, listed = offer.facts, offer.listed
    if listed.retiring or (facts and facts.retires):
        return "retiring"
    if demand.longest_input > (listed.context or (facts and facts.context) or float("inf")):
        return "too short a context"
    said = {Feature.TOOLS: listed.tools, Feature.IMAGES: listed.images}

    def has(feature: Feature) -> bool:
        if (known := said.get(feature)) is not None:
            return known
        # Screening shows what nobody states, but a refused image would hold it up.
        return feature in facts.features if facts else offer.stated or feature != Feature.IMAGES

    lacking = sorted(each for each in demand.features if not has(each))
    return f"no support for {' or '.join(lacking)}" if lacking else None


def _ladder(cheaper: list[tuple[Offer, Contender]]) -> list[Contender]:
    """Spread the tries over the range of prices. A router lists hundreds, most of them obscure."""
    known = [pair for pair in cheaper if pair[0].facts]
    steps = [contender for _, contender in (known if len(known) >= _MOST_MODELS else cheaper)]
    if len(steps) <= _MOST_MODELS:
        return steps
    steps = [*{each.cost: each for each in reversed(steps)}.values()][::-1]
    return [steps[round(n * (len(steps) - 1) / (_MOST_MODELS - 1))] for n in range(_MOST_MODELS)]


def _like_for_like(demand: Demand, config: Config, model: Model) -> Model:
    """A model that reasons unasked would spend production's output limit, and the saving, on it."""
    if demand.effort or demand.tokens.reasoning or model in config.models.values():
        return model
    traits = traits_of(model, config.providers[model.provider], {})
    return _at(model, traits.efforts[0]) if traits.efforts and not traits.thinking else model


def _with_less_effort(
    demand: Demand, config: Config, current: Model, price: Price
) -> Iterator[Contender]:
    """The least effort that it takes, and the next below production's."""
    tokens, effort = demand.tokens, demand.effort or "medium"
    # A trajectory's recording is its reference, and cannot tell two settings of one model apart.
    if not tokens.reasoning or effort not in EFFORTS or config.task(demand.name).replay != "call":
        return
    taken = traits_of(current, config.providers[current.provider], {}).efforts or ("low", "medium")
    lower = [each for each in taken if EFFORTS.index(each) < EFFORTS.index(effort)]
    for each in dict.fromkeys(lower[:1] + lower[-1:]):
        # A guess, which only orders the tries: each step down halves the reasoning.
        kept = 0 if each == "none" else 0.5 ** (EFFORTS.index(effort) - EFFORTS.index(each))
        lengths = Lengths(output=1 - (1 - kept) * tokens.reasoning / max(tokens.output, 1))
        yield Contender(_at(current, each), lengths, _cost(demand, price, lengths))


def _at(model: Model, effort: str) -> Model:
    return model.model_copy(update={"params": model.params | {"reasoning_effort": effort}})


def _cost(demand: Demand, price: Price, lengths: Lengths) -> int:
    tokens = lengths.applied_to(demand.tokens)
    return price.cost(tokens.usage, tokens.calls) or 0


def _version(id: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", model_family(id))]
