"""What the rest of a search may cost. Its prompts are not written yet, so their size is assumed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import orjson

from spangate_core.records.calls import BYTES_A_TOKEN, Usage
from spangate_core.records.cases import Partition
from spangate_core.records.money import to_usd
from spangate_gate.explore.optimize import reflection
from spangate_gate.explore.optimize.search import Search
from spangate_gate.explore.optimize.search_cases import BATCH, Example
from spangate_gate.explore.trials import Quote
from spangate_gate.grade.judge import prompt
from spangate_gate.replay.answer import Answer
from spangate_gate.replay.plan import Plan
from spangate_gate.replay.prompts import with_prompt
from spangate_gate.replay.recording import Recording

# Assumptions, not measurements: the share of rounds whose proposal goes on to validation, the
# tokens that a proposal adds to the prompt, and those of the diagnosis before it.
_VALIDATED, _GROWTH, _DIAGNOSIS = 1 / 3, 250, 200


@dataclass(frozen=True, slots=True)
class _Cost:
    calls: float
    likely: float
    worst: int


@dataclass(frozen=True, slots=True)
class SearchEstimate:
    quotes: dict[str, Quote]
    #: What a usual reflection sets aside, in nano-dollars.
    reflection_reserve: int


async def estimate(search: Search) -> SearchEstimate:
    cast, pinned, seed = search.cast, search.pinned, search.target.seed
    train = await search.examples(Partition.TRAIN, pinned.train)
    validation = await search.examples(Partition.VALIDATION, pinned.validation)
    rounds = 0 if search.finished else search.rounds - search.rounds_done
    costs: defaultdict[str, list[_Cost]] = defaultdict(list)

    def add(model: str, cost: _Cost, likely_times: float, most_times: int) -> None:
        costs[model].append(
            _Cost(cost.calls * likely_times, cost.likely * likely_times, cost.worst * most_times)
        )

    for model, cost_of in (cast.model, _answering), (cast.judge, _judging):
        if model is None:
            continue
        for example in validation:
            unpaid = (seed, example.case.id) not in search.scorer.done
            add(model, cost_of(search, example), rounds * _VALIDATED + unpaid, rounds + unpaid)
        each = [cost_of(search, example) for example in train]
        calls, likely = fmean(c.calls for c in each), fmean(c.likely for c in each)
        # A round's cases are answered under the parent, and again under the proposal.
        times = 2 * BATCH * rounds
        add(model, _Cost(calls, likely, max(c.worst for c in each)), times, times)
    reflecting, reserve = _reflecting(search, train)
    add(cast.reflecting, reflecting, rounds, rounds)
    quotes = {
        model: Quote(
            cache_hits=len(search.caller.hits[model]),
            calls=math.ceil(round(sum(each.calls for each in parts), 6)),
            likely_usd=to_usd(round(sum(each.likely for each in parts))),
            worst_case_usd=to_usd(sum(each.worst for each in parts)),
        )
        for model, parts in costs.items()
    }
    return SearchEstimate(quotes, reserve)


def _answering(search: Search, example: Example) -> _Cost:
    call, target, task = example.case.call, search.target, search.task
    request = with_prompt(call.request, target.own)[0]
    plan = search.replayer.planner.plan(search.cast.model, request)
    limit, recorded = plan.prepared.output_limit, len(orjson.dumps(call.request))
    own = (len(orjson.dumps(request)) - recorded) // BYTES_A_TOKEN
    read = max((call.usage.input_tokens or recorded // BYTES_A_TOKEN) + own, 0) + _GROWTH
    written = (
        call.usage.output_tokens or len(orjson.dumps(call.output or call.expected)) // BYTES_A_TOKEN
    )
    most = plan.most_input + target.most_bytes - len(target.seed.encode())
    worst = plan.price.worst_case(most, limit)
    if task.replay == "trajectory":
        # Each turn may hold the whole recording, and all that the model wrote before.
        inputs = (most + recorded + turn * limit for turn in range(task.max_turns))
        worst = sum(plan.price.worst_case(each, limit) for each in inputs)
    turns = Recording(task, call.request).turns
    return _Cost(turns, turns * _likely(plan, read, written), worst)


def _judging(search: Search, example: Example) -> _Cost:
    judge, planner = search.task.judge, search.replayer.planner
    assert judge is not None
    exhibit = search.scorer.marker.exhibit(example.question, _recorded(search, example))
    own = search.cast.config.models[judge.model].system_prompt
    plan = planner.plan(judge.model, with_prompt(prompt.request_for(exhibit, judge), own)[0])
    turns = search.task.max_turns if search.task.replay == "trajectory" else 1
    answer = planner.plan(search.cast.model, example.question.request).prepared.output_limit
    most = plan.most_input + turns * answer * BYTES_A_TOKEN
    likely = _likely(plan, _tokens(plan), prompt.likely_usage(0).output_tokens or 0)
    return _Cost(1, likely, plan.price.worst_case(most, plan.prepared.output_limit))


def _reflecting(search: Search, train: Sequence[Example]) -> tuple[_Cost, int]:
    task, target = search.task, search.target

    def plan_for(examples: Sequence[Example]) -> Plan:
        lessons = [
            reflection.lesson(task, target, e, _recorded(search, e), 0, []) for e in examples
        ]
        sample = examples[0].question.request
        request = reflection.request_for(task, target, target.seed, lessons, sample)
        return search.replayer.planner.plan(search.cast.reflecting, request)

    wordiest = max(train, key=lambda example: plan_for([example]).most_input)
    usual, longest = plan_for(train[:BATCH]), plan_for([wordiest] * BATCH)
    seed = len(target.seed.encode())
    written = seed // BYTES_A_TOKEN + _GROWTH + _DIAGNOSIS
    most = longest.most_input + target.most_bytes - seed + BATCH * reflection.MOST_ANSWERED
    worst = longest.price.worst_case(most, longest.prepared.output_limit)
    likely = _likely(usual, _tokens(usual) + _GROWTH, written)
    return _Cost(1, likely, worst), usual.worst_case


def _recorded(search: Search, example: Example) -> Answer:
    """It stands in for an answer that is not there yet."""
    call = example.case.call
    return Answer.recorded(search.task, call.request, call.output or {}, None, None)


def _tokens(plan: Plan) -> int:
    return len(orjson.dumps(plan.prepared.body)) // BYTES_A_TOKEN


def _likely(plan: Plan, read: int, written: int) -> int:
    usage = Usage(read, output_tokens=min(written, plan.prepared.output_limit))
    return plan.price.cost(usage) or 0
