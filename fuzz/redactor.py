"""Any text is redacted in linear time: JSON stays valid, nothing planted stays, and once is all."""

import json
import sys
import time
import zlib
from collections.abc import Iterator
from random import Random

from fuzz.support.mutation import Mutator
from spangate_core.config import Config
from spangate_core.redact import Redactor
from spangate_core.redact.documents import is_json

_EMAIL, _CARD = "planted@example.com", "5555" + "555555554444"
_OWN = {
    "rules": [{"name": "order", "pattern": r"ORD-\d+"}, {"name": "client", "words": ["Acme Inc"]}],
    "mask": ["user.name"],
    "drop": ["header"],
    "allow": {"values": ["help@example.com"]},
}
_REDACTORS = [Redactor(b"k" * 32, Config(redaction=each)) for each in ({}, _OWN)]
_MUTATOR = Mutator("tests/core/redact")
_TEXTS = [
    *("ada@example.com", "4111 1111 1111 1111", "+1 415 555 0132", "call me on 4155550132"),
    *("078-05-1120", "DE89 3704 0044 0532 0130 00", "8.8.8.8", "2001:db8::1", "ORD-1", "Acme Inc"),
    *("password: hunter2", "password='hunter2'", "https://ada:hunter2@example.com", "cvv 123"),
    *("Bearer " + "aB3d" * 5, "sk-" + "aB3d" * 5, "data:image/png;base64," + "aB3d" * 5),
    "-----BEGIN " + "PRIVATE KEY-----\n" + "aB3d" * 5,
]
_PIECES = [*_TEXTS, *"\\\"'[]{}<>:,.-_@ \n1", "\\n", "\\u0040", "\\x40", "<EMAIL_0123456789ab>"]


def seeds() -> Iterator[bytes]:
    for text in _TEXTS:
        arguments = json.dumps({"user": {"name": "Ada"}, "header": [1], "pin": 1234, "to": text})
        message = json.dumps([{"role": "user", "content": f"Hi,\n{text}", "arguments": arguments}])
        yield from (each.encode() for each in (text, f"See {arguments}.", message, message[:-9]))


def mutate(data: bytes, rng: Random) -> bytes | None:
    match rng.randrange(4):
        case 0:
            return _MUTATOR.mutate(data, rng)
        case 1:
            at = rng.randint(0, len(data))
            return data[:at] + rng.choice(_PIECES).encode() + data[at:]
    return None


def check(data: bytes) -> None:
    # The input decides what is left to chance, so that a failure can be run again.
    chance = zlib.crc32(data)
    redactor, text = _REDACTORS[chance % 2], data.decode(errors="replace")
    once = redactor.data(data)
    assert is_json(once) or not is_json(data), "JSON is no longer valid"
    assert redactor.data(once) == once, "a second pass changed it"

    at = chance // 2 % (len(text) + 1)
    planted = f"{text[:at]} ({_EMAIL}) ({_CARD}) {text[at:]}"
    # With its escapes, a value can be seen only by reading the JSON.
    quoted = json.dumps([planted]).replace("@", "\\u0040")
    for left in (redactor.text(planted), json.loads(redactor.text(quoted))[0]):
        assert _EMAIL not in left or _EMAIL in text, "an e-mail address survived"
        assert _CARD not in left or _CARD in text, "a card survived"

    # Only while fuzzing, since no test may depend on the time taken.
    if "atheris" in sys.modules and data and chance % 101 == 0:
        _check_linear(redactor, data[at : at + 1 + chance % 64] or data)


def _check_linear(redactor: Redactor, piece: bytes) -> None:
    def seconds(size: int) -> float:
        started = time.thread_time()
        redactor.data(piece * (size // len(piece) + 1))
        return time.thread_time() - started

    short, long = seconds(2**12), seconds(2**15)
    assert long < 0.1 + 32 * short, "eight times the text took over 32 times as long"
