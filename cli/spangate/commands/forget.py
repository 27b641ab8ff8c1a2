"""``spangate forget``."""

import asyncio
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

_SHORTEST_VALUE = 3


def run(
    path: Path | None, *, conversation: str | None, value: str | None, dry_run: bool, as_json: bool
) -> None:
    if (conversation is None) == (value is None):
        raise SpangateError("give either --conversation ID or --value TEXT.")
    given = conversation or value or ""
    # So that the value need not be in a shell's history or the list of processes.
    given = (sys.stdin.read() if given == "-" else given).strip()
    if not given:
        raise SpangateError("the id or value is empty, so nothing was erased.")
    if value is not None and len(given.encode(errors="replace")) < _SHORTEST_VALUE:
        raise SpangateError(
            f"a value under {_SHORTEST_VALUE} characters is in too many calls. Give more of it."
        )
    counts = asyncio.run(_forget(Settings.load(path), given, value is None, dry_run))
    if as_json:
        print_json({"dry_run": dry_run} | counts)
    elif any(counts.values()):
        print(f"{'Would erase' if dry_run else 'Erased'} {_in_words(counts)}.")
    else:
        print("Nothing in the store matches.")


async def _forget(
    settings: Settings, given: str, is_conversation: bool, dry_run: bool
) -> dict[str, int]:
    config = settings.config
    # Not `existing_store`: in the wrong folder, "nothing matches" would be a false assurance.
    async with open_store(config, create=False) as store:
        key = await key_for(store, settings)
        # Another key gives other placeholders, and so would find nothing.
        await require_key(store, key)
        spellings = Redactor(key, config).spellings(given)
        subject, traces = Forgettable(spellings, is_conversation=is_conversation), set[str]()
        if is_conversation:  # A value is in the history of each later turn.
            await Pipeline(config, store, time.time, sorts=False).catch_up()
            traces = await store.read(traces_continuing, subject, config, time.time())
        work = Erasure(subject, store, time.time, traces)
        if dry_run:
            return await work.count()
        counts = await work.run()
        kind = "conversation" if is_conversation else "value"
        reason = f"Forgot a {kind}: {_in_words(counts) or 'nothing matched'}."
        await store.commit(Lane.GATES, audit.record, entry("forget", reason))
    if not config.store:
        await asyncio.to_thread(compact_sqlite, config.data_dir / FILE_NAME)
    elif left := await compact_postgresql(config.store):
        print(
            "The rows are erased, but some tables were too large or too busy to rewrite, so the "
            f"bytes remain. At a quiet time, run as their owner: VACUUM FULL {', '.join(left)};",
            file=sys.stderr,
        )
    return counts


def _in_words(counts: dict[str, int]) -> str:
    named = ((name.replace("_", " "), count) for name, count in counts.items() if count)
    return ", ".join(f"{n:,} {name.removesuffix('s') if n == 1 else name}" for name, n in named)
