"""Measure the share of calls in the right use, and the CPU that finding uses adds to a call.

Usage: python -m benchmarks.uses [MIX...] [--conversations N] [--seeds N]

Calls are filed 50 at a time, as they would arrive, so uses are found from the first few.
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from spangate_collector.curate.curator import Curator
from spangate_collector.curate.uses.finder import UseFinder
from spangate_collector.curate.uses.matching import uses_of
from spangate_core.config import Config
from spangate_core.records.calls import Call
from spangate_core.store import Lane, open_store
from spangate_core.store.cases import calls
from spangate_core.store.engine.sql import chunks
from tests.support import mixes

MIXES = {
    "shop": mixes.SHOP,
    "platform": mixes.PLATFORM,
    "clinic": mixes.CLINIC,
    "school": mixes.SCHOOL,
}


async def measure(made: list[tuple[str, Call]]) -> tuple[list[tuple[str, str]], float, float]:
    """Return each call's true and found use, and the seconds a call to match and search."""
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=Path(folder))
        async with open_store(config) as store:
            curator, finder = Curator(config, "salt"), UseFinder(config, store, lambda: 0)
            searching = 0.0
            for batch in chunks((call for _, call in made), 50):
                parents: dict[str, dict[str, str]] = {call.trace_id: {} for call in batch}
                filed = await store.commit(Lane.CURATION, curator.file, batch, parents, 0)
                await store.commit(Lane.CURATION, filed.count)
                start = time.process_time()
                while await finder.step():
                    pass
                searching += time.process_time() - start
            await finder.finish()
            start = time.process_time()
            for batch in chunks((call for _, call in made), 256):
                await store.read(uses_of, [("support", call) for call in batch])
            matching = time.process_time() - start
            stored = await store.read(calls.page, None, 0, len(made))
    found = {each.filed.call.span_id: each.filed.use for each in stored}
    pairs = [(use, found[call.span_id]) for use, call in made]
    return pairs, matching / len(made), searching / len(made)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.uses", description=__doc__)
    parser.add_argument("mixes", nargs="*", default=list(MIXES))
    parser.add_argument("--conversations", type=int, default=1500)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.mixes:
        for seed in range(options.seeds):
            made = list(mixes.made_by(MIXES[name], options.conversations, seed))
            pairs, matching, searching = asyncio.run(measure(made))
            print(
                f"{name}, seed {seed}: {mixes.share_right(pairs):.1%} of {len(made):,} calls; "
                f"{matching * 1e6:.0f} µs a call to match, {searching * 1e6:.0f} µs to search\n"
                f"  {mixes.confusion(pairs)}"
            )


if __name__ == "__main__":
    main()
