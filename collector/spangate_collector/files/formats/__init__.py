"""The formats that can be imported. A new one is a file here and a line in ``FORMATS``."""

from typing import Protocol

from spangate_collector.files.fields import Fields
from spangate_collector.files.formats import (
    batch,
    bedrock,
    calls,
    compound,
    dataset,
    jaeger,
    langfuse,
    langsmith,
    litellm,
    mlflow,
    otlp,
    phoenix,
    plain,
)
from spangate_collector.files.telemetry import Telemetry


class FileFormat(Protocol):
    def recognises(self, record: Fields) -> bool:
        """By the names of its fields alone, so that it also knows a CSV header."""

    def convert(self, record: Fields, out: Telemetry) -> None:
        """Raises ``BadRecord`` for a bad record."""


#: Asked in this order.
FORMATS: dict[str, FileFormat] = {
    "otlp": otlp,
    "mlflow": mlflow,
    "jaeger": jaeger,
    "calls": calls,
    "litellm": litellm,
    "batch": batch,
    "bedrock": bedrock,
    "langsmith": langsmith,
    "phoenix": phoenix,
    "plain": plain,
    "dataset": dataset,
    "langfuse": langfuse,
    "compound": compound,
}


def detect(record: Fields) -> str | None:
    return next((name for name, each in FORMATS.items() if each.recognises(record)), None)
