"""Write the fixture of the current format: python -m tests.upgrades.write [--force]"""

import argparse
import getpass
import json
import os
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

from spangate_core.store.engine.opening import HEAD
from spangate_core.store.upkeep import transfer
from tests.support.backend import DOWN, Backend
from tests.support.clock import START
from tests.support.spangate import Spangate
from tests.support.telemetry import chat, details, logs, span, traces
from tests.upgrades import fixture, history
from tests.upgrades.fixture import CONFIG, RECORD, SPOOL, STORE, Fixture
from tests.upgrades.product import ENVIRONMENT, anonymous, running

_GATES = "passed", "failed", "judged", "pending", "support:once:big"
#: Wording, advice and forecasts, which a later release is free to improve.
_FREE = {
    *("reason", "hold", "warnings", "trade", "proposal", "cascades", "rule", "estimate"),
    *("pairs_needed", "outcomes_needed_per_arm", "projected_monthly_savings_usd"),
    *("calls_a_month", "monthly_usd", "recomputed", "spool_bytes"),
}
#: Stored as they are printed, so all that is in them is kept.
_STORED = {"calls", "cases", "audit", "openings", "terms"}
_REPORTS = [
    ("status",),
    ("spend",),
    ("audit",),
    *(("verify", gate) for gate in _GATES),
    ("compare", "support"),
    history.ABTEST,
    ("judge", "calibrate", "reply"),
    ("calls",),
    ("cases",),
    # Last, since these open the seal.
    ("calls", "--reason", "to compare"),
    ("cases", "--reason", "to compare"),
]
_FILED = "trace_id", "span_id", "task", "conversation", "partition", "case"


def write(parent, *, force=False):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        forwarded = _fill_spool(work)
        target = parent / fixture.name_of(HEAD, work / SPOOL)
        if target.exists() and not force:
            sys.exit(
                f"{target} exists, and was left alone. If no release has that format, "
                "--force writes it again."
            )
        config = Path(__file__).with_name(CONFIG).read_text()
        record = _fill_store(work, config)
        record["requests"] |= forwarded
        record |= _observe(work, config, record)
        (work / RECORD).write_text(json.dumps(record))
        if found := marks_of_this_machine(work):
            sys.exit(f"Nothing was written, since it would hold {', '.join(found)}.")
        target.mkdir(parents=True, exist_ok=True)
        (target / CONFIG).write_text(config)
        for file in STORE, SPOOL, RECORD:
            Fixture(target).write(file, (work / file).read_bytes())
    return target


def marks_of_this_machine(folder):
    """Name what a fixture's unpacked files hold and must not."""
    # Short names are whole words, and are not sought in the files' bytes, where chance makes them.
    names = {socket.gethostname(), getpass.getuser()} - {"user"}  # That is also a role.
    paths = {str(Path.home()), str(Path.cwd()), tempfile.gettempdir(), sys.prefix} - {"/"}
    marks = {*names, *paths, "127.0.0.1"}
    values = [each for file in (STORE, SPOOL) for each in fixture.plain_values(folder / file)]
    record = json.loads((folder / RECORD).read_text())
    values += [
        fixture.decoded(each).SerializeToString() for each in record.pop("requests").values()
    ]
    plain = b"\n".join([*values, json.dumps(record).encode()])
    raw = b"".join((folder / file).read_bytes() for file in (STORE, SPOOL))
    return sorted(
        mark
        for mark in marks
        if re.search(rb"(?<!\w)%b(?!\w)" % re.escape(mark.encode()), plain)
        or (len(mark) > 5 and mark.encode() in raw)
    )


def _fill_spool(work):
    """Kill a sidecar whose hub is down, and return what it had acknowledged."""
    call = span(chat())
    requests = {
        "sidecar traces": traces(call, span(chat("Is the hub up?", "No."))),
        "sidecar logs": logs(details(call, chat("Is it kept?", "Yes.", structured=True))),
    }
    sidecar = Spangate(work / "sidecar")
    sidecar.environment = ENVIRONMENT
    sidecar.configure()
    with Backend() as hub:
        hub.otherwise = DOWN
        with sidecar.start("collector", "--forward", hub.urls["grpc"]) as server:
            for request in requests.values():
                server.send(request)
    transfer.back_up(sidecar.folder / "spangate-data" / SPOOL, work / SPOOL)
    return {name: fixture.encoded(request) for name, request in requests.items()}


def _fill_store(work, config):
    (work / "hub").mkdir()
    with running(work / "hub", config, START) as product, anonymous():
        life = history.History(product)
        life.live(work / STORE)
    requests = {name: fixture.encoded(request) for name, request in life.requests.items()}
    return {"format": HEAD, "now": product.now, "waiting": life.waiting, "requests": requests}


def _observe(work, config, record):
    """Record what this version says of the store, and where it files the calls that come next."""

    def on_a_copy(name):
        (work / name / "spangate-data").mkdir(parents=True)
        shutil.copy(work / STORE, work / name / "spangate-data")
        return running(work / name, config, record["now"])

    with on_a_copy("read") as product:
        reports = [[each, _promised(each[0], product.json(*each))] for each in _REPORTS]
    with on_a_copy("continued") as product:
        before = len(product.json("calls"))
        product.send(*(fixture.decoded(record["requests"][name]) for name in ("parent", "new")))
        product.run("curate", "--now")
        filed = {c["span_id"]: {k: c[k] for k in _FILED} for c in product.json("calls")[before:]}
    return {"reports": reports, "filed_next": filed}


def _promised(name, value):
    if name in _STORED or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_promised(name, each) for each in value]
    return {key: _promised(key, each) for key, each in value.items() if key not in _FREE}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.upgrades.write")
    parser.add_argument("--force", action="store_true", help="replace an unreleased format's")
    force = parser.parse_args().force
    # As in the tests, the developer's settings must not lead to their store, collector or proxy.
    for name in list(os.environ):
        if name.startswith(("SPANGATE_", "OTEL_")):
            del os.environ[name]
    os.environ["no_proxy"] = "127.0.0.1"
    print(f"Wrote {write(fixture.FOLDER, force=force)}.")


if __name__ == "__main__":
    main()
