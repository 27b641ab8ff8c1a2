"""Measure Spangate against its targets, on Linux, and print one table.

Usage: make bench [ONLY="sidecar serve"] [SCALE=0.1] [ROUNDS=1] [FOLDER=DIR] [PROFILE=1]

Parts:
  sidecar     received, redacted, durable and forwarded
  serve       to a curated case, and on until nothing waits
  sampling    `serve` beyond its limit on cases
  fill        a store of a million calls, for the next two
  reports     /metrics and `status` on that store
  full        `serve` on that store, against an empty one
  import      files of 200 MB and 2 GB
  help        `spangate --help`
  single      one span a request
  postgresql  one, two and four collectors; needs the server's programs
  footprint   the sidecar's start-up and idle memory
  gates       200 gates: start, scrapes, the first page, a stop and rest
  growth      commands, draws and the first page, at 100,000 and a million calls

The store and the files take about 12 GB, in FOLDER and TMPDIR.
"""

import argparse
import contextlib
import os
import sys
import time
from pathlib import Path

from benchmarks.parts import PARTS, Bench


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("only", nargs="*", metavar="PART", help="all by default")
    add("--scale", type=float, default=1, help="multiplies spans, stored calls and file sizes")
    add("--rounds", type=int, default=3, help="runs that a median is taken of")
    add("--folder", type=Path, help="keeps the filled store, to be used again")
    add("--profile", action="store_true", help="adds a run under py-spy, and its top functions")
    options = parser.parse_args()
    if unknown := [name for name in options.only if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}. Choose from: {', '.join(PARTS)}.")
    if options.scale <= 0 or options.rounds < 1:
        parser.error("--scale and --rounds must be above 0.")
    # The caller's own settings could name a real store, or a real backend.
    for name in [name for name in os.environ if name.startswith(("SPANGATE_", "OTEL_"))]:
        del os.environ[name]

    took = []
    with contextlib.ExitStack() as stack:
        bench = Bench(stack, options.scale, options.rounds, options.folder, options.profile)
        print("| Measure | Target | Figure | Result |\n| --- | --- | --- | --- |", flush=True)
        for name in options.only or PARTS:
            started = time.monotonic()
            for row in PARTS[name](bench):
                result = {None: "", True: "met", False: "**missed**"}[row.met]
                print(f"| {row.measure} | {row.target} | {row.figure} | {result} |", flush=True)
            took.append(f"{name} {time.monotonic() - started:.0f} s")
    print(
        f"\nMedians of {options.rounds} at scale {options.scale:g}, with Python "
        f"{sys.version.split()[0]} on {os.cpu_count()} cores. Took: {', '.join(took)}."
    )
    for table in bench.profiles.values():
        print(f"\n{table}")


if __name__ == "__main__":
    main()
