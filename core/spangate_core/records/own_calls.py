"""How Spangate's own model calls are told from an application's, so that none is ever curated."""

import secrets

#: Is true on the span of every call that Spangate makes.
OWN_ATTRIBUTE = "spangate.replay"
# A gateway that reports our calls, prompts and all, knows nothing of that attribute, but it
# continues the trace. Samplers read only the last seven bytes of an id, which stay random.
_TRACE_PREFIX = b"spangat"


def new_trace_id() -> bytes:
    return _TRACE_PREFIX + secrets.token_bytes(16 - len(_TRACE_PREFIX))


def is_own_trace(trace_id: str) -> bool:
    return trace_id.startswith(_TRACE_PREFIX.hex())
