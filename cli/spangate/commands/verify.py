"""``spangate verify``."""

from pathlib import Path

from spangate.access.store import read_store
from spangate.output.render import console, print_json, table
from spangate_core.clock import iso
from spangate_core.config.settings import Settings
from spangate_core.errors import SpangateError
from spangate_core.records.money import format_usd
from spangate_gate.gates.verify import Test, verify


def run(path: Path | None, name: str, *, as_json: bool) -> None:
    found = read_store(Settings.load(path).config, verify, name)
    if as_json:
        print_json(found)
    else:
        out = console()
        out.print(
            f"{found.gate}: declaration {found.declaration}, of {iso(int(found.declared_at))}"
        )
        headers = "Test", "Opened for", ">Pairs", "Stored", "Recomputed", "Interval", ">Spend", ""
        out.print(table(headers, map(_row, found.tests)))
        if found.verified:
            out.print(
                "Verified: the stored pairs give the stored verdicts under the declared rule."
            )
    if not found.verified:
        what = (
            "its pairs do not give its verdict" if found.terms_intact else "its terms have changed"
        )
        raise SpangateError(f'"{name}" does not verify: {what}. The store was altered or damaged.')


def _row(test: Test) -> list[str]:
    again = test.recomputed
    return [
        str(test.epoch),
        test.cause,
        f"{again.pairs:,}",
        test.stored.verdict,
        again.verdict,
        "-" if again.mean is None else f"[{again.lower:+.3f}, {again.upper:+.3f}]",
        format_usd(test.spend_usd),
        f"differs in {', '.join(test.mismatches)}" if test.mismatches else "same",
    ]
