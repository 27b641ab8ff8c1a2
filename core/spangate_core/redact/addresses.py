"""IP addresses. Loopback, "any" and netmasks point at nobody, and are left alone."""

import ipaddress
import re
from collections.abc import Iterator

from spangate_core.redact.context import Span, before, is_a_code

V4 = r"\d+(?:\.\d+){3,}"
# What is routed, link-local or private, or written in full. "a::b" and "x[1::2]" are code.
V6 = (
    r"\b(?:[23][0-9a-fA-F]{3}|[fF][c-eC-E][0-9a-fA-F]{2})(?::[0-9a-fA-F]{0,4}){2,7}"
    r"|\b[0-9a-fA-F]{3,4}(?::[0-9a-fA-F]{1,4}){7}\b"
)

# "v1.2.3.4", "Chrome/120.0.0.0", "numpy==1.2.3.4", "libfoo.so.1.2.3.4"
_VERSION_BEFORE = re.compile(
    rb"(?:(?<!%[0-9A-F])[A-Za-z]|\b[A-Z][A-Za-z]+/|[=<>~]=|\^|\.so\.|\xc2\xa7 ?)\Z"
)
_VERSION_AFTER = re.compile(rb"[A-Za-z]|[-.+](?:alpha|beta|rc|dev|post|SNAPSHOT|jar|tar|zip|whl)")


def canonical(value: bytes) -> bytes:
    address = _parse(value)
    return address.packed if address else value


def find_v4(text: bytes, start: int, end: int) -> Iterator[Span]:
    if text.endswith(b"%", 0, start):  # The digits of %20.
        start += 2 * text[start : start + 2].isdigit()
    if (
        _parse(text[start:end])
        and not text.startswith((b"0.", b"127.", b"255."), start)
        and not _VERSION_BEFORE.search(before(text, start))
        and not _VERSION_AFTER.match(text, end)
        and not is_a_code(text, start)
    ):
        yield start, end


def find_v6(text: bytes, start: int, end: int) -> Iterator[Span]:
    if not _parse(text[start:end]):  # A colon, or a port, may follow.
        end = text.rfind(b":", start, end)
    is_a_slice = re.fullmatch(rb"\[\d+::\d?\]", text[max(start - 1, 0) : end + 1])
    if _parse(text[start:end]) and not is_a_slice and not text[end : end + 1].isalpha():
        yield start, end


def _parse(value: bytes) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(value.decode(errors="replace"))
    except ValueError:
        return None
