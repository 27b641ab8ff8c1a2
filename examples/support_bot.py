"""An application with the official OpenAI instrumentation. It routes the tickets on standard input.

Each line is a ticket, then optionally a tab and the queue that solved it. All else is set by the
standard OPENAI_* and OTEL_* variables:

    pip install openai opentelemetry-instrumentation-genai-openai opentelemetry-exporter-otlp
    export OTEL_SERVICE_NAME=support OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4317
    export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only
    python support_bot.py gpt-6.1-terra billing shipping account < tickets.tsv
"""

import json
import os
import sys
from importlib import import_module
from typing import Any

from openai import OpenAI
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def instrument() -> TracerProvider:
    protocol = "http" if "http" in os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL", "") else "grpc"
    exporters = f"opentelemetry.exporter.otlp.proto.{protocol}"
    traces, logs = TracerProvider(), LoggerProvider()
    span_exporter = import_module(f"{exporters}.trace_exporter").OTLPSpanExporter()
    log_exporter = import_module(f"{exporters}.log_exporter").OTLPLogExporter()
    traces.add_span_processor(BatchSpanProcessor(span_exporter))
    logs.add_log_record_processor(BatchLogRecordProcessor(log_exporter))
    OpenAIInstrumentor().instrument(tracer_provider=traces, logger_provider=logs)
    return traces


def response_format(queues: list[str]) -> Any:
    """Telemetry does not carry this, so the task's `response_format` must repeat it."""
    schema = {
        "type": "object",
        "properties": {"queue": {"type": "string", "enum": queues}},
        "required": ["queue"],
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": "route", "schema": schema}}


def main(model: str, queues: list[str]) -> None:
    tracer, client = instrument().get_tracer("support-bot"), OpenAI()
    instructions = f"Route the support ticket to one of these queues: {', '.join(queues)}."
    for line in sys.stdin:
        ticket, _, solved_by = line.rstrip("\n").partition("\t")
        with tracer.start_as_current_span("route ticket") as span:
            reply = client.chat.completions.create(
                model=model,
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": ticket},
                ],
                response_format=response_format(queues),
                reasoning_effort="none",  # Not in telemetry: repeat it in the model's `params`.
                temperature=0,
                max_completion_tokens=32,
            )
            print(reply.choices[0].message.content)
            if solved_by:
                span.set_attribute("spangate.expected", json.dumps({"queue": solved_by}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
