"""Where a value stands: what its key says about it, and which paths of the config reach it."""

import functools
import re
from enum import Enum, auto
from typing import Any, NamedTuple

import re2

from spangate_core.config.redaction import Redaction
from spangate_core.redact import media, phones
from spangate_core.redact.context import CODES


class KeyMeaning(Enum):
    PLAIN = auto()
    SECRET = auto()
    #: A secret if it looks like one. A "token" may be a word, an "authorization" may be "denied".
    CREDENTIAL = auto()
    PIN = auto()
    PHONE = auto()
    SSN = auto()
    #: A version or an order number, whatever else it resembles.
    CODE = auto()
    #: Token counts and sampling settings, which must stay numbers.
    MEASURE = auto()
    #: A model, a role or a type, and never a person's name.
    TERM = auto()
    #: Media, if its siblings say so.
    PAYLOAD = auto()
    MEDIA = auto()
    # These three come from the config, and hold for all that is below.
    ALLOWED = auto()
    MASKED = auto()
    DROPPED = auto()

    # Enum's own is written in Python, and a role is looked up for every value.
    __hash__ = object.__hash__


_SECRETS = (
    "pass_?word|passwd|passwort|pwd|pass_?phrase|passcode|secret"
    "|(?:api|secret|private|access|account|signing|encryption|subscription|master)_?key"
    "|(?:access|refresh|id|auth|session|security|api|bearer|bot)_?token"
)
_CREDENTIALS = "token|authorization|auth|cookie|credentials?|pass"
_PINS = "pin|pin_?code|cvv2?|cvc|otp|security_?code"
_SSNS = "ssn|social_?security(?:_?number)?"
#: How a key that guards a secret ends, as a pattern for text.
SECRET_WORDS = f"{_SECRETS}|{_CREDENTIALS}|{_PINS}".replace("_?", "[ _.-]?")
#: Matches the end of every key or label that can have its value replaced, whatever marks part
#: its words, and any sign of media. It must cover each such line of ``_ROLES``.
TELLING_KEYS = (
    rf"(?i:(?:{_SECRETS}|{_CREDENTIALS}|{_PINS}|{_SSNS}|{phones.WORDS}|b64_?json|base64|data)"
    r'_?(?:number|no|hash|confirm(?:ation)?|\pN)?s?_?")'
).replace("_?", "[^a-z0-9]*") + f"|{media.SIGN}"

# On a key in snake case. The first that matches decides.
_ROLES = [
    (role, re.compile(pattern))
    for role, pattern in [
        # Flags, names of intents, and cursors.
        (
            KeyMeaning.PLAIN,
            r"(?:^|_)(?:has|is|use|show|reset|forgot|change|requires?|page)_[a-z]+$",
        ),
        (
            KeyMeaning.SECRET,
            rf"(?:^|_)(?:{_SECRETS})(?:_?\d|_hash|_confirm(?:ation)?)?$|passwords?$",
        ),
        (KeyMeaning.CREDENTIAL, rf"(?:^|_)(?:{_CREDENTIALS})$"),
        (KeyMeaning.PIN, rf"(?:^|_)(?:{_PINS})$"),
        (KeyMeaning.PHONE, rf"(?:^|_)(?:telephone|{phones.WORDS})(?:_?(?:number|no))?s?$"),
        (KeyMeaning.SSN, rf"(?:^|_)(?:{_SSNS})$"),
        (
            KeyMeaning.TERM,
            r"(?:^|_)(?:model|model_name|provider|role|type|enum|required|reason_code)$",
        ),
        (
            KeyMeaning.MEASURE,
            r"^gen_ai_(?:usage|request)_|(?:^|_)(?:tokens|token_count|seed)(?:_|$)",
        ),
        (KeyMeaning.CODE, rf"(?:^|_)(?:{CODES})(?:_(?:number|no|id|code))?$"),
        (KeyMeaning.MEDIA, r"(?:^|_)(?:b64_json|base64|(?:file|audio|image|inline_data)_data)$"),
        (KeyMeaning.PAYLOAD, r"(?:^|_)(?:data|content|bytes|blob|image|audio)$"),
    ]
]
_FROM_CONFIG = KeyMeaning.ALLOWED, KeyMeaning.MASKED, KeyMeaning.DROPPED
_GUARDED = (
    KeyMeaning.SECRET,
    KeyMeaning.CREDENTIAL,
    KeyMeaning.PIN,
    KeyMeaning.PHONE,
    KeyMeaning.SSN,
)
# Keys that only wrap the value of the key above them.
_WRAPPERS = {"value", "values", "stringValue", "string_value", "old", "new", "current", "number"}
# Only this much of a key or a path is read, so that a long one cannot be paid for many times.
_KEY_LENGTH, _PATH_LENGTH = 80, 400


def role_of(key: str) -> KeyMeaning:
    return _role_of(key[-_KEY_LENGTH:])


@functools.lru_cache(maxsize=4096)
def _role_of(key: str) -> KeyMeaning:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", key).lower().strip("_")
    return next((role for role, pattern in _ROLES if pattern.search(words)), KeyMeaning.PLAIN)


class Place(NamedTuple):
    role: KeyMeaning = KeyMeaning.PLAIN
    #: The keys that lead here, each after a dot. Empty unless the config has paths.
    path: str = ""
    #: Inside a property of a JSON schema, which describes data and holds none.
    in_schema: bool = False


ANYWHERE = Place()
NAMING = Place(KeyMeaning.TERM)
_PLACES = {role: Place(role) for role in KeyMeaning}


class Places:
    def __init__(self, config: Redaction) -> None:
        listed = {
            KeyMeaning.DROPPED: config.drop,
            KeyMeaning.MASKED: config.mask,
            KeyMeaning.ALLOWED: config.allow.paths,
        }
        self._paths = [(role, _compile(paths)) for role, paths in listed.items() if paths]
        self.has_paths = bool(self._paths)

    def below(self, parent: Place, key: str, *, label: str = "", schema: bool = False) -> Place:
        """Return the place of ``key``. ``label`` is the name in a ``{name, value}`` pair."""
        role = role_of(key)
        if key in _WRAPPERS:
            if label and key == "value" and role_of(label) in _GUARDED:
                role = role_of(label)
            elif parent.role in _GUARDED:
                role = parent.role
        if not self._paths:
            return _PLACES[role]
        path = f"{parent.path}.{key}"
        in_schema = parent.in_schema or (schema and parent.path.endswith(".properties"))
        if parent.role in _FROM_CONFIG:
            role = parent.role
        if not in_schema:
            # The path is matched whole, so a parent's match holds here too, unless it was cut off.
            role = next((listed for listed, paths in self._paths if paths.search(path)), role)
        return Place(role, path[-_PATH_LENGTH:], in_schema)


def _compile(paths: list[str]) -> Any:
    globs = (".*".join(map(re2.escape, path.split("*"))) for path in paths)
    return re2.compile(rf"(?is)\.(?:{'|'.join(globs)})(?:\.|$)")
