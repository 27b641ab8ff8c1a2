"""Any file is imported, or its faults are named. What is staged must then become calls.

An input's first line is a layout. The rest is the file, or JSON lines to be saved in that layout.
"""

import contextlib
import gzip
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

import pyarrow
import pyarrow.parquet
import zstandard
from google.protobuf.json_format import MessageToJson

from fuzz import dialects
from fuzz.support import captures
from fuzz.support.mutation import Mutator
from spangate_collector.files import binary, json_records
from spangate_collector.files.reading import FileReader
from spangate_collector.files.stage import Stage
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_core.config import Config
from spangate_core.redact import Redactor
from tests.support import exports

_KEY = b"a key for fuzzing only"
_REDACTOR = OtlpRedactor(Redactor(_KEY, Config()))
_REPORTS = Path(__file__).parents[1] / "tests/collector/files/reports"
_MUTATOR = Mutator("collector/spangate_collector/files", "tests/collector/files")


def _rows(content: bytes) -> list[Any]:
    return [json.loads(line) for line in content.splitlines()]


def _parquet(content: bytes) -> bytes:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(_rows(content)), file := io.BytesIO())
    return file.getvalue()


_LAYOUTS = {
    b"raw": bytes,
    b"gzip": gzip.compress,
    b"zstd": zstandard.compress,
    b"array": lambda content: json.dumps(_rows(content), indent=1).encode(),
    b"page": lambda content: json.dumps({"data": _rows(content)}, indent=1).encode("utf-16"),
    b"csv": lambda content: exports.as_csv(*_rows(content)).encode(errors="surrogatepass"),
    b"parquet": _parquet,
}


def seeds() -> Iterator[bytes]:
    plain = {"messages": exports.ASKED, "output": "billing", "model": "gpt-4o", "seed": 1}
    plain |= {"started_at": "25.01.2026 14:05", "duration_seconds": 2, "usage": {"input_tokens": 9}}
    ours = plain | {"trace_id": exports.TRACE, "span_id": exports.SPAN, "partition": "train"}
    rows = plain, ours, exports.compound_trace(), exports.SCORE, exports.TRACE_ROW
    files = [*exports.otlp_files().values(), *exports.langfuse_files().values()]
    files.append(MessageToJson(captures.batch_in(captures.FILES[0]).request))
    files += (path.read_bytes() for path in sorted(_REPORTS.iterdir()))
    for file in [*files, *map(exports.lines, rows)]:
        yield b"raw\n" + (file.encode() if isinstance(file, str) else file)
    yield from (layout + b"\n" + exports.lines(plain, plain).encode() for layout in _LAYOUTS)
    yield b"raw\ntitle" + b"\n" * 60_000  # Past the time limit, for a search that is quadratic.
    yield from (b"raw\n" + save(exports.lines(plain).encode()) for save in _LAYOUTS.values())


def mutate(data: bytes, rng: Random) -> bytes | None:
    layout, _, content = data.partition(b"\n")
    if rng.random() < 0.2 or (changed := _MUTATOR.mutate(content, rng)) is None:
        return None
    return (rng.choice([*_LAYOUTS]) if rng.random() < 0.1 else layout) + b"\n" + changed


def check(data: bytes) -> None:
    layout, _, content = data.partition(b"\n")
    with contextlib.suppress(Exception):  # What does not fit its layout is read as it stands.
        content = _LAYOUTS[layout](content)
    _import(content)
    # No input is long enough to be read in pieces otherwise.
    with mock.patch.object(json_records, "_PIECE", 64), mock.patch.object(binary, "_LONG", 64):
        _import(content)


def _import(content: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file, contextlib.closing(Stage()) as stage:
        Path(file.name).write_bytes(content)
        reader = FileReader(stage=stage, redactor=_REDACTOR, key=_KEY)
        reading = reader.read(Path(file.name), lambda _size: None)
        assert reading.records or reading.faults
        for fault in reading.faults:
            fault.cause.encode()
        stage.join_halves()
        for parcel in stage.parcels():
            dialects.check_requests((name, bytes(body)) for name, body in parcel.requests.items())
