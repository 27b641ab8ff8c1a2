"""Content addresses. They are stored, so their spelling must never change."""

import hashlib

import orjson


def digest(*values: object) -> str:
    """Return 128 bits, in hex, of the SHA-256 of ``values`` as JSON with sorted keys."""
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
