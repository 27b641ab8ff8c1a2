"""See through escapes in text that is not valid JSON, HTML entities, and full-width characters."""

import bisect
import html
import re
import unicodedata

#: Beside a backslash, what shows that text needs this reading: an entity that can be part of a
#: value, a full-width digit or @, an Arabic-Indic digit, or a character without width.
DISGUISED = (
    r"&(?:amp;)?(?:#\d{2,5}|#[xX][0-9a-fA-F]{2,4}|commat|period|nbsp|plus|hyphen|ndash|quot|apos"
    r"|[A-Za-z](?:acute|grave|uml|tilde|circ|cedil)|szlig);"
    r"|[\x{FF10}-\x{FF19}\x{FF20}\x{660}-\x{669}\x{6F0}-\x{6F9}\x{200B}\x{2060}\x{AD}]"
)
_ESCAPE = re.compile(
    # Any run of backslashes, since each level of nesting doubles them.
    rb"\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([bfnrt/]))?"
    rb"|&(?:amp;)?((?!lt;|gt;)#?\w{2,8};)"
    rb"|(\xef\xbc[\x81-\xbf]|\xef\xbd[\x80-\x9e]|\xe3\x80\x80|\xd9[\xa0-\xa9]|\xdb[\xb0-\xb9]"
    rb"|\xe2\x80\x8b|\xe2\x81\xa0|\xc2\xad)"
)
_SHORT = {b"b": "\b", b"f": "\f", b"n": "\n", b"r": "\r", b"t": "\t", b"/": "/"}
_WITHOUT_WIDTH = "\u200b\u2060\xad"


class Unescaped:
    """``text`` with its escapes decoded, and the way back to positions in the original."""

    def __init__(self, raw: bytes) -> None:
        text = bytearray()
        self._decoded, self._raw = [0], [0]
        for found in _ESCAPE.finditer(raw):
            if code := found[1] or found[2]:
                character = chr(int(code, 16))
            elif found[3]:
                character = _SHORT[found[3]]
            elif found[4]:
                character = html.unescape(f"&{found[4].decode()}")
            elif found[5]:
                character = found[5].decode()
            else:
                continue
            text += raw[self._raw[-1] : found.start()] + _plain(character).encode(errors="replace")
            self._decoded.append(len(text))
            self._raw.append(found.end())
        self.text = bytes(text + raw[self._raw[-1] :])

    def in_raw(self, position: int) -> int:
        index = bisect.bisect_right(self._decoded, position) - 1
        return self._raw[index] + position - self._decoded[index]


def _plain(character: str) -> str:
    if character in _WITHOUT_WIDTH:
        return ""
    if character.isdecimal():
        return str(int(character))
    is_wide = character == "\u3000" or "\uff01" <= character <= "\uff5e"
    return unicodedata.normalize("NFKC", character) if is_wide else character
