"""``spangate forget``."""

import asyncio
import shlex
import sys
import time
from pathlib import Path

from spangate.access.seal import entry
from spangate.access.store_key import key_for, require_key
from spangate.output.render import print_json
from spangate_collector.forget.erase import Erasure
from spangate_collector.forget.subject import Forgettable
from spangate_collector.forget.waiting_turns import traces_continuing
from spangate_collector.pipeline import Pipeline
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.redact import Redactor
from spangate_core.store import Lane, open_store
from spangate_core.store.engine import audit
from spangate_core.store.engine.opening import FILE_NAME
from spangate_core.store.upkeep.compaction import compact_postgresql, compact_sqlite
from spangate_core.text import counted

_SHORTEST_VALUE = 3


def run(
    path: Path | None, *, conversations: list[str], value: str | None, dry_run: bool, as_json: bool
) -> None:
    if bool(conversations) == (value is not None):
        raise SpangateError("give either --conversation ID or --value TEXT.")
    typed = conversations or [value or ""]
    # So that the value need not be in a shell's history or the list of processes.
    given = [(sys.stdin.read() if each == "-" else each).strip() for each in typed]
    if not all(given):
        raise SpangateError("the id or value is empty, so nothing was erased.")
    if value is not None and len(given[0].encode(errors="replace")) < _SHORTEST_VALUE:
        raise SpangateError(
            f"a value under {_SHORTEST_VALUE} characters is in too many calls. Give more of it."
        )
    counts, left = asyncio.run(_forget(Settings.load(path), given, value is None, dry_run))
    if as_json:
        remaining = {"calls": sum(left.values()), "conversations": list(left)}
        print_json({"dry_run": dry_run} | counts | {"remaining": remaining})
        return
    if any(counts.values()):
        print(f"{'Would erase' if dry_run else 'Erased'} {_in_words(counts)}.")
    else:
        print("Nothing in the store matches.")
    if left:
        _print_remaining(left, path, dry_run)


def _print_remaining(left: dict[str, int], path: Path | None, dry_run: bool) -> None:
    """Many people can share an id, so going further is the user's choice."""
    # By id, since the value no longer leads to them once it is erased.
    command = ["spangate", "forget", *(["--config", str(path)] if path else [])]
    command += [word for id in left for word in ("--conversation", id)]
    same = "conversation" if len(left) == 1 else counted(len(left), "conversation")
    print(
        f"{'Would leave' if dry_run else 'Left'} {counted(sum(left.values()), 'other call')} of "
        f"the same {same}, without the value but perhaps about the same person. "
        f"To erase the rest too:\n  {shlex.join(command)}"
    )


async def _forget(
    settings: Settings, given: list[str], is_conversation: bool, dry_run: bool
) -> tuple[dict[str, int], dict[str, int]]:
    """Return the counts, and the calls that remain of each conversation that lost some."""
    config = settings.config
    # Not `existing_store`: in the wrong folder, "nothing matches" would be a false assurance.
    async with open_store(config, create=False) as store:
        key = await key_for(store, settings)
        # Another key gives other placeholders, and so would find nothing.
        await require_key(store, key)
        spellings = set[str]().union(*map(Redactor(key, config).spellings, given))
        subject, traces = Forgettable(spellings, is_conversation=is_conversation), set[str]()
        if is_conversation:  # A value is in the history of each later turn.
            await Pipeline(config, store, time.time, sorts=False).catch_up()
            traces = await store.read(traces_continuing, subject, config, time.time())
        work = Erasure(subject, store, time.time, traces)
        if dry_run:
            return await work.count(), await work.remaining()
        counts = await work.run()
        kind = "conversation" if is_conversation else "value"
        what = f"a {kind}" if len(given) == 1 else counted(len(given), kind)
        reason = f"Forgot {what}: {_in_words(counts) or 'nothing matched'}."
        await store.commit(Lane.GATES, audit.record, entry("forget", reason))
        remaining = await work.remaining()
    if not config.store:
        await asyncio.to_thread(compact_sqlite, config.data_dir / FILE_NAME)
    elif left := await compact_postgresql(config.store):
        print(
            "The rows are erased, but some tables were too large or too busy to rewrite, so the "
            f"bytes remain. At a quiet time, run as their owner: VACUUM FULL {', '.join(left)};",
            file=sys.stderr,
        )
    return counts, remaining


def _in_words(counts: dict[str, int]) -> str:
    named = ((name.replace("_", " "), count) for name, count in counts.items() if count)
    return ", ".join(f"{n:,} {name.removesuffix('s') if n == 1 else name}" for name, n in named)
