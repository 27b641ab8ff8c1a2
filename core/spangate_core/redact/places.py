"""Where a value stands: what its key says about it, and which paths of the config reach it."""

import functools
import re
from enum import Enum, auto
from typing import Any, NamedTuple

import re2

from spangate_core.config.redaction import Redaction
from spangate_core.redact import accounts, cards, identities, media, people, phones
from spangate_core.redact.context import CODES


class KeyMeaning(Enum):
    PLAIN = auto()
    SECRET = auto()
    #: A secret if it looks like one. A "token" may be a word, an "authorization" may be "denied".
    CREDENTIAL = auto()
    PIN = auto()
    PHONE = auto()
    SSN = auto()
    CARD = auto()
    ACCOUNT = auto()
    NATIONAL_ID = auto()
    PASSPORT = auto()
    BIRTH_DATE = auto()
    STREET = auto()
    POSTCODE = auto()
    NAME = auto()
    #: A name or a login.
    USER_NAME = auto()
    #: A name if it is written as one, or an object with a "name".
    PERSON = auto()
    #: An object with a "name", or what a user typed.
    USER = auto()
    #: A conversation's or a user's id, which may be a phone number.
    ID = auto()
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


# Of scripts that put no mark between a key's words.
_UNSPACED = "密码|密碼|口令|パスワード|비밀번호"
_SECRETS = (
    "pass_?word|passwd|passwort|pwd|pass_?phrase|passcode|secret"
    "|contrase[ñn]a|senha|palavra_?passe|mot_?de_?passe|kennwort|wachtwoord|has[łl]o|heslo|jelsz[óo]"
    f"|l[öo]senord|passord|adgangskode|salasana|[şs]ifre|пароль|kata_?sandi|mật_?khẩu|{_UNSPACED}"
    "|(?:api|secret|private|access|account|signing|encryption|subscription|master)_?key"
    "|(?:access|refresh|id|auth|session|security|api|bearer|bot)_?token"
)
_CREDENTIALS = "token|authorization|auth|cookie|credentials?|pass|clave|parola"
_PINS = "pin|pin_?code|cvv2?|cvc|otp|security_?code"
_SSNS = "ssn|social_?security(?:_?number)?"
_STREETS = (
    "address|addr|street|address_?line|adresse|direcci[oó]n|endere[cç]o|indirizzo|stra(?:ss|ß)e"
)
_IDS = "(?:conversation|session|thread)_?id"
_PERSONS = f"{people.PERSONS}|(?:{people.MAYBE_PERSONS})_?name"
_PERSONAL = "|".join(
    [
        *(cards.KEYS, identities.ID_KEYS, identities.PASSPORT_KEYS, identities.BIRTH_KEYS),
        *(accounts.KEYS, _STREETS, _IDS, people.NAME_KEYS, "user_?name", r"user\.id"),
    ]
)
#: How a key that guards a secret ends, as a pattern for text.
SECRET_WORDS = f"{_SECRETS}|{_CREDENTIALS}|{_PINS}".replace("_?", "[ _.-]?")
#: Matches the end of every key or label that can have its value replaced, whatever marks part
#: its words, and any sign of media. It must cover each such line of ``_ROLES``.
TELLING_KEYS = (
    # Seeking these only inside a key or a label halves the work of the scan.
    r'(?:[{,]|"(?:[Nn]ame|[Kk]ey)"\s*:)\s*"(?:[^"]|"+[^:,"])*"*'
    rf"(?i:(?:{_SECRETS}|{_CREDENTIALS}|{_PINS}|{_SSNS}|{phones.WORDS}|{_PERSONAL}"
    r'|b64_?json|base64|data)_?(?:number|num|no|id|hash|confirm(?:ation)?|\pN)?s?_?"\s*[:,]'
    rf'|(?:{_PERSONS}|{people.USERS})s?_?"\s*:)|"name"\s*:\s*"[^a-z"][^"]* '
).replace("_?", "[^a-z0-9]*") + f"|{media.SIGN}"

_NUMBER = "(?:_?(?:number|num|no|id))?"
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
            rf"(?:^|_)(?:{_SECRETS})(?:_?\d|_hash|_confirm(?:ation)?)?$|(?:passwords?|{_UNSPACED})$",
        ),
        (KeyMeaning.CREDENTIAL, rf"(?:^|_)(?:{_CREDENTIALS})$"),
        (KeyMeaning.PIN, rf"(?:^|_)(?:{_PINS})$"),
        (KeyMeaning.PHONE, rf"(?:^|_)(?:telephone|{phones.WORDS})(?:_?(?:number|no))?s?$"),
        (KeyMeaning.SSN, rf"(?:^|_)(?:{_SSNS})$"),
        (KeyMeaning.NATIONAL_ID, rf"(?:^|_)(?:{identities.ID_KEYS}){_NUMBER}$"),
        (KeyMeaning.PASSPORT, rf"(?:^|_)(?:{identities.PASSPORT_KEYS}){_NUMBER}$"),
        (KeyMeaning.CARD, rf"(?:^|_)(?:{cards.KEYS})(?:_?(?:number|num|no))?s?$"),
        (KeyMeaning.ACCOUNT, rf"(?:^|_)(?:{accounts.KEYS})s?$"),
        (KeyMeaning.BIRTH_DATE, rf"(?:^|_)(?:{identities.BIRTH_KEYS})$"),
        (KeyMeaning.STREET, rf"(?:^|_)(?:{_STREETS})(?:_?\d)?$"),
        (KeyMeaning.NAME, rf"(?:^|_)(?:{people.NAME_KEYS})s?$"),
        (KeyMeaning.USER_NAME, r"(?:^|_)(?:end)?user_?name$"),
        (KeyMeaning.PERSON, rf"(?:^|_)(?:{_PERSONS})s?$"),
        (KeyMeaning.USER, rf"(?:^|_)(?:{people.USERS})s?$"),
        (KeyMeaning.ID, rf"(?:^|_){_IDS}$"),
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
    KeyMeaning.CARD,
    KeyMeaning.ACCOUNT,
    KeyMeaning.NATIONAL_ID,
    KeyMeaning.PASSPORT,
    KeyMeaning.BIRTH_DATE,
    KeyMeaning.STREET,
    KeyMeaning.NAME,
    KeyMeaning.USER_NAME,
)
# Keys that mean something only below a key of a certain meaning.
_MEMBERS = {
    (parent, key): role
    for parents, keys, role in [
        ((KeyMeaning.PERSON, KeyMeaning.USER), "name display_name displayName", KeyMeaning.NAME),
        ((KeyMeaning.NAME,), "first last middle given family full", KeyMeaning.NAME),
        ((KeyMeaning.STREET,), "line1 line2 line_1 line_2 line", KeyMeaning.STREET),
        (
            (KeyMeaning.STREET,),
            "zip zip_code zipCode postcode postal_code postalCode",
            KeyMeaning.POSTCODE,
        ),
    ]
    for parent in parents
    for key in keys.split()
}
# Keys that only wrap the value of the key above them.
_WRAPPERS = {"value", "values", "stringValue", "string_value", "old", "new", "current", "number"}
# Calls are filed by these attributes, and an agent may well be called "Emma Stone".
_OF_THE_PROGRAM = (
    *("service.name", "agent.name", "prompt.name", "tool.name", "function.name"),
    *("spangate.task", "task_key"),
)
# Only this much of a key or a path is read, so that a long one cannot be paid for many times.
_KEY_LENGTH, _PATH_LENGTH = 80, 400


def role_of(key: str) -> KeyMeaning:
    return _role_of(key[-_KEY_LENGTH:])


@functools.lru_cache(maxsize=4096)
def _role_of(key: str) -> KeyMeaning:
    # Only as an attribute. A tool's "user_id" is a number that must stay one.
    if key.endswith("user.id"):
        return KeyMeaning.ID
    if key.endswith(_OF_THE_PROGRAM):
        return KeyMeaning.TERM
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
        self.has_own_rules = self.has_paths or bool(config.rules)

    def below(self, parent: Place, key: str, *, label: str = "", schema: bool = False) -> Place:
        """Return the place of ``key``. ``label`` is the name in a ``{name, value}`` pair."""
        role = _MEMBERS.get((parent.role, key)) or role_of(key)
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
