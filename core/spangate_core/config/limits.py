"""``limits``: what telemetry may take up. The fixed limits are in ``docs/limits.md``."""

from pydantic import Field

from spangate_core.config.section import Section
from spangate_core.config.values import Size


class Limits(Section):
    request_size: Size = Field(
        default=128 * 2**20,
        ge=1024,
        le=2**30,
        description="The largest OTLP request after decompression, with which peak memory grows.",
    )
    spool_size: Size = Field(
        default=2**30,
        ge=1024,
        description="What may wait for curation, and as much again for forwarding, before "
        "senders get a retryable refusal.",
    )
    media_size: Size = Field(
        default=2 * 2**30,
        ge=1024,
        description="All the images and PDFs in the store. Past it, new ones are not kept "
        "until old ones have gone.",
    )
    tasks: int = Field(
        default=200,
        ge=1,
        description="How many task names telemetry may bring before further ones become `(other)`.",
    )
    models: int = Field(
        default=200,
        ge=1,
        description="How many model names telemetry may bring before further ones become "
        "`(other)` in metrics and totals.",
    )
