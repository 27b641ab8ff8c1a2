"""Text in base64, which can hide whatever text can hold."""

import base64
import binascii
from collections.abc import Iterator

_ANY = r"[A-Za-z0-9+/_-]"
# Three bytes of ASCII text. Ids and hashes seldom begin with four such groups.
_OF_TEXT = rf"[CDI-Za-f][AC-HQS-Xgi-nwyz0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_ANY}"
PATTERN = rf"\b(?:{_OF_TEXT}){{4}}{_ANY}*(?:\r?\n{_ANY}{{60,}})*(?:\r?\n{_ANY}+)?=*"


def readings(text: bytes, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Yield where a match ends and what it says, if it is text."""
    # Only a full line is continued on the next, and what follows the last may be prose.
    first = text.find(b"\n", start, end)
    is_wrapped = first - start >= 60
    for stop in (end, text.rfind(b"\n", start, end)) if is_wrapped else (max(first, 0) or end,):
        value = text[start:stop].rstrip()
        try:
            plain = base64.urlsafe_b64decode(value + b"==")
            plain.decode()
        except (binascii.Error, UnicodeDecodeError):
            continue
        yield start + len(value), plain
        return
