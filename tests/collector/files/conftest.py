"""Import in this process, from bytes, as the command does."""

import contextlib

import pytest

from spangate_collector.files.delivery import Delivery
from spangate_collector.files.reading import FileReader
from spangate_collector.files.stage import Stage
from spangate_collector.otlp.redaction import OtlpRedactor
from spangate_collector.otlp.signals import LOGS, TRACES
from spangate_core.config import Config
from spangate_core.redact import Redactor

KEY = b"a key for these tests only"


class Importer:
    def __init__(self, folder):
        self._folder = folder
        self._redactor = OtlpRedactor(Redactor(KEY, Config()))

    def read(self, *contents, **options):
        """Stage files, and keep what came of each in `readings`."""
        with contextlib.closing(Stage()) as stage:
            reader = FileReader(stage=stage, redactor=self._redactor, key=KEY, **options)
            self.readings = []
            for content in contents:
                path = self._folder / "export"
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                self.readings.append(reader.read(path, lambda _size: None))
            self.faults = [(f.line, f.cause) for each in self.readings for f in each.faults]
            self.unanswered = stage.join_halves()
            self.parcels = list(stage.parcels())
        return self

    def items(self, signal):
        bodies = b"".join(parcel.requests[signal.name] for parcel in self.parcels)
        return [
            item for each in signal.item_lists(signal.request.FromString(bodies)) for item in each
        ]

    def spans(self):
        return self.items(TRACES)

    def feedback(self):
        """Each evaluation's attributes by their last word, with its ids."""
        return [
            {"trace": record.trace_id.hex(), "span": record.span_id.hex()}
            | {
                pair.key.rpartition(".")[2]: getattr(pair.value, pair.value.WhichOneof("value"))
                for pair in record.attributes
            }
            for record in self.items(LOGS)
        ]


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


@pytest.fixture
def load(importer, configure, store, clock, timeline):
    """Import files, and return every call in the store."""

    async def run(*contents, **options):
        delivery = Delivery(configure(), store, clock)
        for parcel in importer.read(*contents, **options).parcels:
            await delivery.deliver(parcel)
        importer.delivered = delivery.delivered
        return await timeline.filed()

    return run
