"""``spangate optimize``."""

import shlex
import time
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spangate.access.paying import blocking, print_quotes, session
from spangate.output.render import console, print_json, table
from spangate_core.clock import iso
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.calls import JsonObject
from spangate_core.records.money import format_usd, to_usd
from spangate_core.text import printable
from spangate_gate.explore.optimize import files
from spangate_gate.explore.optimize.estimate import SearchEstimate, estimate
from spangate_gate.explore.optimize.findings import Findings, Tried, findings
from spangate_gate.explore.optimize.models import Cast
from spangate_gate.explore.optimize.search import Search

_DIFF_LINES = 60
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


@blocking
async def run(
    path: Path | None,
    task: str,
    model: str,
    *,
    paid: bool,
    cap: float | None,
    reflector: str | None,
    rounds: int,
    cases: int,
    append: bool,
    fresh: bool,
    folder: Path | None,
    as_json: bool,
) -> int:
    settings, now = Settings.load(path), time.time()
    cast = Cast.of(settings.config, task, model, reflector, now)
    home = path.parent if path else Path()
    folder = folder or home / "prompts"
    if paid:
        files.require_writable(folder)
    calling = replace(settings, config=cast.calling)
    async with session(calling, task, [model, cast.reflector], cap) as paying:
        search = await Search.open(
            cast,
            paying.store,
            paying.replayer,
            rounds=rounds,
            cases=cases,
            append=append,
            fresh=fresh,
            now=now,
        )
        estimated, resumed = await estimate(search), search.pinned.at != now
        paying.held = search.dead_end
        if paid and not search.dead_end:
            _require_room(search, estimated, cap)
            await paying.pay(search.run(), lambda: (search.rounds_done, rounds))
        found = await findings(search)
    written = None
    if paid and found.prompt:
        written = files.write(cast, search.target, found.prompt, folder, home)
    if as_json:
        money = {"paid": paid} | paying.costs(estimated.quotes)
        result = {"improved": found.prompt is not None, **asdict(found), "written": written}
        print_json(_terms(search, resumed) | money | result)
        return paying.finish()
    out = console()
    _print_terms(out, search, resumed)
    if paid:
        spent = format_usd(paying.spent_usd)
        out.print(f"{_progress(search)} Spent {spent}.")
    else:
        _print_estimate(out, search, estimated, found)
    if found.before and (paid or search.rounds_done or search.finished):
        _print_scores(out, search, found)
    if written:
        _print_diff(out, written)
    for warning in found.warnings:
        out.print(Text(f"\n{printable(warning)}", "yellow"))
    if written:
        _print_next_steps(out, cast, written)
    return paying.finish()


def _require_room(search: Search, estimated: SearchEstimate, cap: float | None) -> None:
    reserve = to_usd(estimated.reflection_reserve)
    if cap is not None and cap < reserve and not (search.finished or search.reflections):
        raise SpangateError(
            f'one reflection by "{search.cast.reflector}" may cost {format_usd(reserve)}, more '
            f"than --cap {format_usd(cap)}. Raise it, or name a cheaper model with --reflector."
        )


def _terms(search: Search, resumed: bool) -> JsonObject:
    cast, pinned = search.cast, search.pinned
    return {
        "task": cast.task,
        "model": cast.model,
        "reflector": cast.reflector,
        "mode": "replace" if pinned.whole else "append",
        "cases": {"train": len(pinned.train), "validation": len(pinned.validation)},
        "drawn_at": pinned.at,
        "resumed": resumed,
        "rounds": search.rounds,
        "rounds_done": search.rounds_done,
        "finished": search.finished,
    }


def _print_terms(out: Console, search: Search, resumed: bool) -> None:
    cast, pinned = search.cast, search.pinned
    what = "the system prompt" if pinned.whole else "an instruction after each case's own prompt"
    out.print(f"{printable(cast.task)} on {cast.model}: {cast.reflector} rewrites {what}.")
    drawn = f", as drawn at {iso(int(pinned.at))} (--fresh draws anew)" if resumed else ""
    out.print(
        f"{len(pinned.train):,} train and {len(pinned.validation):,} validation cases{drawn}."
    )


def _progress(search: Search) -> str:
    done = f"Rounds done: {search.rounds_done:,} of {search.rounds:,}"
    early = search.finished and search.rounds_done < search.rounds
    return f"{done}, and no validation case is left to win." if early else f"{done}."


def _print_estimate(
    out: Console, search: Search, estimated: SearchEstimate, found: Findings
) -> None:
    if search.finished or search.dead_end:
        free = " With --paid it writes the files, at no cost." if found.prompt else ""
        out.print(f"{_progress(search)} Nothing was called.{free}")
        return
    out.print(_progress(search) if search.rounds_done else f"Up to {search.rounds:,} rounds.")
    out.print()
    print_quotes(out, estimated.quotes)
    out.print("The likely cost assumes that one rewrite in three goes on to validation.")


def _print_scores(out: Console, search: Search, found: Findings) -> None:
    assert found.before is not None
    assert found.after is not None
    out.print(f"\nOn {found.compared:,} validation cases (quality metric: {found.quality_metric}):")
    score = ">Preview score" if found.preview else ">Score"
    headers = "Prompt", score, ">Not graded", ">Characters", ">Cost a case"
    out.print(table(headers, (_row(each, found) for each in found.validated)))
    so_far = "" if search.finished else " so far"
    if found.prompt is None:
        out.print(f"\nNo improvement{so_far}: {_why_not(search, found)} No entry was written.")
        return
    out.print(
        f"\nThe best{so_far} takes the score from {found.before.score:.3f} to "
        f"{found.after.score:.3f}: better on {found.better:,} and worse on {found.worse:,} of the "
        "cases.\nIt was chosen on these cases, so its score is optimistic. Only a gate proves it."
    )


def _row(tried: Tried, found: Findings) -> list[str]:
    name = f"round {tried.round}" if tried.round else "before"
    cost = tried.cost_per_case_usd
    return [
        f"{name} (best)" if tried is found.after and found.prompt is not None else name,
        f"{tried.score:.3f}",
        f"{tried.unknown:,}",
        f"{tried.characters:,}",
        "-" if cost is None else format_usd(cost),
    ]


def _why_not(search: Search, found: Findings) -> str:
    if found.before and found.before.score == 1:
        return "the prompt already passes every validation case."
    if len(found.validated) > 1:
        return "no rewrite scored higher on validation."
    if None in search.reflections.values():
        return "no rewrite did better on the train cases that it was written for."
    return "no rewrite was proposed."


def _print_diff(out: Console, written: files.Written) -> None:
    lines = written.diff.splitlines()[2:]
    out.print()
    for line in lines[:_DIFF_LINES]:
        out.print(Text(printable(line), _DIFF_STYLES.get(line[:1], "")), soft_wrap=True)
    if len(lines) > _DIFF_LINES:
        out.print(f"... and {len(lines) - _DIFF_LINES:,} more lines.")


def _print_next_steps(out: Console, cast: Cast, written: files.Written) -> None:
    references = (gate.reference for gate in cast.config.gates.values() if gate.task == cast.task)
    gate = (
        f"spangate gate {shlex.quote(printable(cast.task))} --candidate {written.name} "
        f"--reference {next(references, 'MODEL')} --reason 'optimized prompt'"
    )
    # Unwrapped, since these lines are copied.
    out.print(
        f"\nWrote {written.prompt_file}, with a .diff and a .yaml beside it.\n"
        f"Read the prompt, and add this entry to the config's models:\n\n{written.yaml}\n"
        f"Then prove it on sealed cases:\n\n  {gate}",
        soft_wrap=True,
    )
