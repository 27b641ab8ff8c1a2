"""Names of tools and formats that every provider accepts."""

import functools
import re

from spangate_core.records.digest import digest

_SAFE = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


@functools.lru_cache(maxsize=1024)
def safe_name(name: str) -> str:
    """Keep a name readable, and apart from any other that differs only in what is replaced."""
    if _SAFE.fullmatch(name):
        return name
    readable = _UNSAFE.sub("_", name)[:54]
    return f"{'' if _SAFE.match(readable) else '_'}{readable}_{digest(name)[:8]}"
