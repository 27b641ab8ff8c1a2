"""A fixture: a store, a sidecar's spool, their config, and what their writer said of them."""

import base64
import contextlib
import functools
import json
import lzma
import sqlite3
from pathlib import Path

import yaml
import zstandard

from spangate_collector.otlp.signals import SIGNALS
from tests.support.telemetry import signal_of

FOLDER = Path(__file__).with_name("fixtures")
STORE, SPOOL, RECORD, CONFIG = "spangate.db", "spool.db", "record.json", "spangate.yaml"


def name_of(store_format, spool):
    with contextlib.closing(sqlite3.connect(spool)) as database:
        [[spool_format]] = database.execute("PRAGMA user_version")
    return f"store-{store_format}-spool-{spool_format}"


def encoded(request):
    return [signal_of(request), base64.b64encode(request.SerializeToString()).decode()]


def decoded(pair):
    signal, body = pair
    return SIGNALS[signal].request.FromString(base64.b64decode(body))


class Fixture:
    def __init__(self, folder):
        self.folder, self.name = folder, folder.name

    def read(self, name):
        return lzma.decompress((self.folder / f"{name}.xz").read_bytes())

    def write(self, name, content):
        (self.folder / f"{name}.xz").write_bytes(lzma.compress(content))

    def unpack(self, name, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(self.read(name))
        return folder / name

    @property
    def config(self):
        """With the steps of CHANGELOG.md taken, by which its gates go on as they were."""
        sections = yaml.safe_load(self.config_as_written)
        sections["gates"]["judged"]["decided_by"] = "judge"
        return yaml.safe_dump(sections, sort_keys=False)

    @property
    def config_as_written(self):
        return (self.folder / CONFIG).read_text()

    @functools.cached_property
    def record(self):
        return json.loads(self.read(RECORD))

    def request(self, name):
        return decoded(self.record["requests"][name])


def fixtures():
    return [Fixture(folder) for folder in sorted(FOLDER.glob("store-*"))]


def rows_of(path):
    """Return each table's rows, as SQLite has them."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return {
            table: [dict(row) for row in database.execute(f'SELECT * FROM "{table}"')]
            for [table] in database.execute(listed).fetchall()
        }


def plain_values(path):
    """Yield every value in a database as bytes, with the compressed ones unpacked."""
    for rows in rows_of(path).values():
        for value in (value for row in rows for value in row.values()):
            if not isinstance(value, bytes):
                yield str(value).encode()
            elif value.startswith(zstandard.FRAME_HEADER):
                yield zstandard.decompress(value)
            else:
                yield value
