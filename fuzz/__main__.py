"""Run a target under atheris, or run it again on inputs that failed."""

import argparse
import hashlib
import importlib
import random
import sys
from pathlib import Path

import atheris

from fuzz import TARGETS

_WORK = Path(__file__).parents[1] / ".tools" / "fuzz"
_MAX_BYTES, _MAX_SECONDS_AN_INPUT = 64 * 1024, 20


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("inputs", nargs="*", help="files to check, in place of fuzzing")
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    with atheris.instrument_imports(include=["spangate_collector", "spangate_core"]):
        target = importlib.import_module(f"fuzz.{options.target}")

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        changed = target.mutate(data, random.Random(seed)) if hasattr(target, "mutate") else None
        fits = changed is not None and len(changed) <= max_size
        return changed if fits else atheris.Mutate(data, max_size)

    # Kept between runs, so that each goes on from what the last one reached.
    corpus = _WORK / options.target
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in target.seeds():
        (corpus / hashlib.sha256(seed).hexdigest()).write_bytes(seed)
    flags = [
        f"-max_total_time={options.seconds}",
        f"-max_len={_MAX_BYTES}",
        f"-timeout={_MAX_SECONDS_AN_INPUT}",
        f"-artifact_prefix={corpus}-",
    ]
    arguments = [sys.argv[0], *flags, *(options.inputs or [str(corpus)])]
    atheris.Setup(arguments, target.check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
