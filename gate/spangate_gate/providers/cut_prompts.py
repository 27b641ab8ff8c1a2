"""Notice a server that silently reads only part of a prompt, as Ollama does past its context."""

import re

from spangate_core.records.calls import BYTES_A_TOKEN
from spangate_gate.providers.api import Blame, Fault, Prepared, Reply

#: No server's context is smaller by default.
_SMALLEST_CONTEXT = 2048
# About a token each: two CJK characters, a short word or a piece of a long one, and punctuation
# that does not lead a word.
_PIECE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W_]{1,8}|[^\w\s]{2,}|[^\w\s](?!\w)")
#: Room for the tokenizers that pack text most tightly.
_SURE_SHARE = 2 / 3


def least_tokens(texts: list[str]) -> int:
    """Return a count that any tokenizer passes, or 0 for a prompt that no server would cut."""
    by_size = sum(len(text.encode()) for text in texts) / BYTES_A_TOKEN
    if by_size <= _SMALLEST_CONTEXT:
        return 0
    return int(_SURE_SHARE * min(by_size, sum(_PIECE.subn("", text)[1] for text in texts)))


def cut_prompt(reply: Reply, prepared: Prepared) -> Fault | None:
    read = reply.usage.input_tokens
    if read is None or read >= prepared.least_input:
        return None
    return Fault(
        Blame.MODEL,
        f"the prompt was cut: the server read {read:,} tokens of more than "
        f"{prepared.least_input:,}; raise its context, in Ollama with OLLAMA_CONTEXT_LENGTH",
        billable=True,
    )
