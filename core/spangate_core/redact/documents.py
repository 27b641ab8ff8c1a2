"""Rewrite the values of valid JSON by where they stand, and keep the layout of the rest."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import orjson

from spangate_core.redact import media, people
from spangate_core.redact.places import NAMING, KeyMeaning, Place, Places

# The first kind of string is only a shortcut, since a single end mark is found much faster.
_TOKEN = re.compile(
    rb'("[^"]*+(?<!\\)"|"[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*+:)?|(-?\d[\d.eE+-]*+)|[{}\[\],]'
)
# Half of the tokens of a list of messages, in which only an own rule or a path can find anything.
_PAST_TERMS = re.compile(rb'"(?:role|type)": ?"[a-z]{1,12}",|' + _TOKEN.pattern)
_SCHEMA = re.compile(
    rb'\s*+\{\s*+"(?:type"\s*+:\s*+(?:\[|"(?:string|number|integer|boolean|object|array)")'
    rb"|(?:description|title|anyOf|oneOf|allOf|enum|items|properties|default|format|\$ref"
    rb'|additionalProperties)")'
)
_SIBLINGS = 200
_KNOWN_KEYS, _KNOWN_LENGTH = 4096, 60
#: Keys in which nothing is replaced, by the place above them: each decoded, and with its place.
KnownKeys = dict[tuple[Place, bytes], tuple[str, Place]]
#: As a number, which `in` finds several times as fast as it does bytes.
BACKSLASH = ord("\\")
_COMMA = ord(",")


@dataclass(slots=True)
class _Container:
    place: Place
    #: The last comma that stays.
    comma: int = 0
    #: The string under "name" or "key", which says what a later "value" is.
    label: str = ""


def is_json(raw: bytes) -> bool:
    if not raw.lstrip().startswith((b"{", b"[", b'"')):
        return False
    try:
        orjson.loads(raw)
    except orjson.JSONDecodeError:
        return False
    return True


def unescaped(document: bytes) -> bytes | None:
    """Return valid JSON with each escape as what it stands for, unless one is a backslash."""
    # Read as the inside of one string, which leaves all the work to the parser.
    inside = document.replace(b'\\"', b'"').replace(b'"', b'\\"')
    for space in (b"\n", b"\r", b"\t"):
        inside = inside.replace(space, b" ")
    try:
        text: bytes = orjson.loads(b'"%b"' % inside).encode()
    except orjson.JSONDecodeError:
        return None
    return None if BACKSLASH in text else text


def rewrite(
    document: bytes,
    root: Place,
    places: Places,
    redact: Callable[[bytes, Place, int], bytes],
    depth: int,
    known: KnownKeys,
) -> bytes:
    edits: list[tuple[int, int, bytes]] = []
    stack, place, key = [_Container(root)], root, ""
    tokens = (_TOKEN if places.has_own_rules else _PAST_TERMS).finditer(document)
    # A member of an enum is slow to look up.
    dropped, allowed, payload = KeyMeaning.DROPPED, KeyMeaning.ALLOWED, KeyMeaning.PAYLOAD

    def visit(value: bytes, where: Place, span: tuple[int, int]) -> None:
        if (redacted := redact(value, where, depth)) != value:
            edits.append((*span, orjson.dumps(redacted.decode(errors="replace"))))

    for token in tokens:
        string, colon, number = token.groups()
        if colon and (seen := known.get((stack[-1].place, string))):
            key, place = seen
        elif colon:
            key, inside, edited = orjson.loads(string), stack[-1], len(edits)
            schema = places.has_paths and bool(_SCHEMA.match(document, token.end()))
            place = places.below(inside.place, key, label=inside.label, schema=schema)
            if place.role is not dropped:
                if inside.place.role is not allowed:
                    visit(key.encode(), NAMING, token.span(1))
                # With paths, and under "value", a place depends on what stands around the key.
                lasts = not places.has_paths and key != "value" and len(edits) == edited
                if lasts and len(known) < _KNOWN_KEYS and len(string) < _KNOWN_LENGTH:
                    known[inside.place, string] = key, place
                continue
            last = _end_of_member(tokens)
            if last[0] == b",":
                edits.append((token.start(), last.end(), b""))
                continue
            edits.append((token.start(), last.start(), b""))
            if comma := stack.pop().comma:
                edits.append((comma, comma + 1, b""))
        elif string:
            raw = orjson.loads(string).encode() if BACKSLASH in string else string[1:-1]
            if key in ("name", "key", "Name", "Key"):
                stack[-1].label = raw.decode()
            role = place.role
            if role is payload:
                if media.is_base64(raw) and media.has_sign(_siblings(document, *token.span())):
                    role = KeyMeaning.MEDIA
            # Tools and products have a "name" too, but no telephone.
            elif key == "name" and role is KeyMeaning.PLAIN and b" " in raw:
                siblings = _siblings(document, *token.span())
                role = KeyMeaning.PERSON if people.has_contact_key(siblings) else role
            visit(raw, place if role is place.role else place._replace(role=role), token.span())
        elif number:
            if place.role is not KeyMeaning.MEASURE:
                visit(number, place, token.span())
        elif (mark := document[token.end() - 1]) == _COMMA:
            stack[-1].comma, place = token.start(), stack[-1].place
        elif mark in b"{[":
            stack.append(_Container(place))
        else:
            stack.pop()
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        pieces += [document[done:start], text]
        done = end
    return b"".join([*pieces, document[done:]]) if edits else document


def _end_of_member(tokens: Iterator[re.Match[bytes]]) -> re.Match[bytes]:
    """Skip a value, and return the comma or brace after it."""
    depth = 0
    while (token := next(tokens))[0] not in (b",", b"}") or depth:
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
    return token


def _siblings(document: bytes, start: int, end: int) -> bytes:
    earlier = document[max(start - _SIBLINGS, 0) : start].rpartition(b"{")[2]
    return earlier + document[end : end + _SIBLINGS].partition(b"}")[0]
