"""Whether a task mixes several system prompts, so that one verdict would average over them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from spangate_core.store.reports.survey import Glimpse, Survey
from spangate_core.text import counted
from spangate_gate.notices import Code, Notice, Severity, as_yaml

# Anything rarer is more likely one prompt with a name or a document filled in.
_LEAST_SHARE, _LEAST_CONVERSATIONS = 0.05, 3
_SHOWN = 5


def check_prompts(survey: Survey, task: str) -> Iterator[Notice]:
    calls = [each for each in survey.recent[task] if each.prompt]
    groups = max(_common(calls, "whole"), _common(calls, "opening"), key=len)
    if len(groups) < 2:
        return
    prompts = [
        {
            "hash": name,
            "share": len(group) / len(calls),
            "characters": group[-1].prompt and group[-1].prompt.length,
            "span_id": group[-1].call.span_id,
        }
        for name, group in groups.items()
    ]
    listed = "; ".join(
        f"{each['hash']} on {each['share']:.0%} "
        f"({each['characters']:,} characters, as in span {each['span_id']})"
        for each in prompts[:_SHOWN]
    )
    moments = ([each.call.started_at for each in group] for group in groups.values())
    periods = sorted((min(each), max(each)) for each in moments)
    in_turn = all(earlier[1] < later[0] for earlier, later in pairwise(periods))
    meaning = (
        "They follow one another, so they may be versions of one."
        if in_turn
        else "One verdict would average over them."
    )
    yield Notice(
        Code.MIXED_PROMPTS,
        Severity.NOTE if in_turn else Severity.WARNING,
        f"Its newest {counted(len(calls), 'unsealed call')} mix {len(groups)} system prompts: "
        f"{listed}. {meaning}",
        "If they do different jobs, set the span attribute spangate.task to a name for each, or "
        "give each a task with an RE2 pattern that only its prompt matches. "
        "`spangate calls --json` shows the prompts.",
        as_yaml({"tasks": {f"{task[:100]}-1": {"match_prompt": "WORDS OF THAT PROMPT"}}}),
        task,
        facts={"prompts": prompts},
    )


def _common(calls: list[Glimpse], by: str) -> dict[str, list[Glimpse]]:
    groups: defaultdict[str, list[Glimpse]] = defaultdict(list)
    for each in calls:
        groups[getattr(each.prompt, by)].append(each)
    return {
        name: group
        for name, group in sorted(groups.items(), key=lambda item: -len(item[1]))
        if len(group) >= _LEAST_SHARE * len(calls)
        and len({each.conversation for each in group}) >= _LEAST_CONVERSATIONS
    }
