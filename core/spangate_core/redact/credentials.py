"""Secrets: by a provider's prefix, by their armour, or by the word that they follow."""

import base64
import binascii
import re
import string
from collections.abc import Iterator

from spangate_core.redact.context import Span, before
from spangate_core.redact.places import SECRET_WORDS, KeyMeaning, role_of

API_KEYS = "|".join(
    [
        r"(?:\bsk-|sk-(?:proj|svcacct|admin|ant|or|lf)-)[\w-]{16,}",  # OpenAI and those like it
        r"sk-[A-Za-z0-9]{32,}",
        r"[rs]k_(?:live|test)_\w{16,}|\bwhsec_[A-Za-z0-9+/]{24,}=*",  # Stripe
        r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
        r"\b(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{40,}=*",
        r"AIza[\w-]{35,}|\bya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{20,}",  # Google
        r"gh[opsur]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
        r"(?:xox[abeprs]|\bxapp)-[\w-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",  # Slack
        # Hugging Face, Groq, Replicate, xAI, Perplexity, Cerebras, npm, DigitalOcean, Shopify
        r"\b(?:hf_|gsk_|r8_|xai-|pplx-|csk-|npm_|do[opr]_v1_|shpat_)[A-Za-z0-9]{30,}",
        # NVIDIA, Together, Pinecone, LangSmith, Tavily, PyPI, Vault
        r"\b(?:nvapi-|tgp_v1_|pcsk_|lsv2_(?:pt|sk)_|tvly-|pypi-AgE|hvs\.)[\w-]{30,}",
        r"\bfw_[A-Za-z0-9]{22,}|\bdapi[0-9a-f]{32}",  # Fireworks, Databricks
        r"\bSG\.[\w-]{20,}\.[\w-]{20,}",  # SendGrid
    ]
)
JWT = r"eyJ[\w-]{8,}\.(?:[\w-]{8,}|e30|\.[\w-]{8,})(?:\.[\w-]+)+|eyJ[\w-]{8,}\.[\w-]{8,}\.?"
BEARER = r"(?i:\bbearer)(?: +|%20)[\w.~+/-]{15,}[\w~+/-]=*"
BASIC = r"\bBasic +[A-Za-z0-9+/]{8,}=*"
# To its last line or, where that was cut off, as far as the base64 goes. The body stops at the
# next dash, so that a row of first lines is not read again and again.
PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
    r"(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): (?:[^\n-]|-\w)*)*"
    r"(?:[^-]*-----END [A-Z0-9 ]*-----|(?:\s*[A-Za-z0-9+/=]{16,})+(?:\s+[A-Za-z0-9+/=]+$)?)"
)
IN_URL = r"://[^\s/:\"'<>]*:[^\s/\"<>]+@"
CURL_USER = (
    r"\s(?:-u ?|--(?:proxy-)?user[ =])"
    r"(?:[\"'][^\s:\"'<]+:[^\n\"'\\]+|[^\s:\"'<]+:[^\s\"'\\]+)"
)
_SEPARATOR = r"\\*[\"']?\]?[ \t]*(?:=>|:=|[:=]|\x{FF1A})[ \t]*"
_IS = "is|was|es|é|est|ist|è"
ASSIGNED = (
    rf"(?i:(?:{SECRET_WORDS})(?:{_SEPARATOR}| (?:{_IS}):? +|是|は)"
    r"|\bcvv2? +"
    r"|--(?:password|api-key|token) +|<(?:password|secret|api_?key)>|[?&](?:sig|x-amz-signature)=)"
)

_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_KEY = re.compile(
    rf"[-<?&]*(.*?)(?:[\\\"'\] \t]*(?:[:=>]|\xef\xbc\x9a)|( (?:{_IS})[: ]|是|は)| *$)".encode(),
    re.IGNORECASE,
)
_SCHEME = re.compile(rb"(?i:bearer|basic|token|digest) +")
_OPENING = re.compile(rb"\\*+[\"'`]|\xe2\x80[\x98\x9c]")
_CLOSING = {"‘".encode(): "’".encode(), "“".encode(): "”".encode()}  # noqa: RUF001
# The bounds keep a row of keys without an end from being read again and again.
_WORD = re.compile(
    rb"(?:(?![&;,][\w.-]{1,40}=|\xe3\x80\x82|\xef\xbc\x8c|</|\\+[\"'])[^\s\"'`]){1,4096}+"
)
_LINE = re.compile(rb"[^\r\n\"'\\]{1,4096}+")
# What stands in for a secret in templates, schemas and logs.
_STAND_IN = re.compile(
    rb"<[^<>]*>|\$?\{+[\w. :-]*\}+|\$[A-Z_]+|%\(?\w*\)?s|[*x.]*|\[?(?:redacted|filtered|hidden)\]?"
    rb"|str|string|text|int|integer|number|bool|boolean|true|false|yes|no|null|none|nil|undefined"
    rb"|required|optional",
    re.IGNORECASE,
)
_CODE = re.compile(rb"[A-Za-z_][A-Za-z_.]*[(\[].*|[a-z_]+(?:\.[A-Za-z_]+)+|[{\[(=<].*|/[\w/.-]*")


def is_secret(role: KeyMeaning, value: bytes) -> bool:
    """Tell whether ``value`` is worth guarding under a key of this role."""
    if _STAND_IN.fullmatch(value):
        return False
    if role is KeyMeaning.PIN:
        return value.isdigit() and 3 <= len(value) <= 8
    if role is KeyMeaning.CREDENTIAL:
        is_random = len(value) >= 8 and re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
        return bool((is_random and b" " not in value) or re.match(rb"[\w.-]+=[^\s=]", value))
    return role is KeyMeaning.SECRET


def after_scheme(value: bytes) -> int:
    """Return where the credential starts in the value of an ``Authorization`` header."""
    return found.end() if (found := _SCHEME.match(value)) else 0


def find_api_key(text: bytes, start: int, end: int) -> Iterator[Span]:
    # "helpdesk-admin-..." and "network_test_..." hold a key's prefix, but none of its capitals.
    if not (text[start - 1 : start].isalpha() and text[start:end].islower()):
        yield start, end


def find_bearer(text: bytes, start: int, end: int) -> Iterator[Span]:
    word = text[start:end].replace(b"%20", b" ").split()[-1]
    # "Bearer authentication-scheme" is prose. Tokens have digits, or capitals inside.
    if re.search(rb".[0-9A-Z]", word):
        yield end - len(word), end


def find_basic(text: bytes, start: int, end: int) -> Iterator[Span]:
    word = text[start:end].split()[-1]
    try:
        pair = base64.b64decode(word + b"==").decode()
    except (binascii.Error, UnicodeDecodeError):
        return
    if ":" in pair and pair.isprintable():
        yield end - len(word), end


def find_in_url(text: bytes, start: int, end: int) -> Iterator[Span]:
    password = text[start + 1 : end - 1].partition(b":")[2]
    # In "http://host:80?to=ada@example.com" it is a port.
    if not _STAND_IN.fullmatch(password) and not re.match(rb"\d+[?,]", password):
        yield start + 3, end - 1


def find_curl_user(text: bytes, start: int, end: int) -> Iterator[Span]:
    option = re.match(rb"\s(?:-u ?|--[a-z-]+[ =])[\"']?", text[start:end])
    # Other programs take "-u user:group".
    command = re.search(
        rb"\bcurl\b(?:[^\n|;]|\\\r?\n|;\S)*\Z", text[max(start - 1000, 0) : start + 1]
    )
    if option and command and not _STAND_IN.fullmatch(text[start:end].partition(b":")[2]):
        yield start + option.end(), end


def is_distinctive(secret: bytes) -> bool:
    """Tell whether a secret could not be an ordinary word or number where it stands alone."""
    return len(secret) >= 6 and bool(re.search(rb"[\d!@#$%^&*+]", secret))


def find_assigned(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Yield the value after a key in what is not JSON: prose, code, a URL, or cut-off JSON."""
    head, lead = text[start:end], before(text, start)
    found = _KEY.match(head)
    assert found
    name = found[1].lower()
    key = lead[len(lead.rstrip(_KEY_CHARACTERS)) :] + found[1]
    role = KeyMeaning.CREDENTIAL if name.endswith((b"sig", b"signature")) else role_of(key.decode())
    if (span := _quoted(text, end)) is not None:
        # In input("Password: ") the quote closes a string.
        if not re.search(rb"[\"']", head) and text[span[0]] in b" ),;+}]":
            return
    elif (span := _bare(text, end, _LINE if name == b"cookie" else _WORD)) is None or (
        role is KeyMeaning.SECRET and not _is_literal(text, span, head, key, prose=bool(found[2]))
    ):
        return
    first = span[0] + after_scheme(text[span[0] : span[1]])
    if is_secret(role, text[first : span[1]]):
        yield first, span[1]


def find_value(text: bytes, _start: int, end: int) -> Iterator[Span]:
    """Yield the string or number that follows a match, unless it is already replaced."""
    number = re.compile(rb"-?[\d.]+").match(text, end)
    span = number.span() if number else _quoted(text, end)
    if span and not re.fullmatch(rb"<\w+>", text[span[0] : span[1]]):
        yield span


def _quoted(text: bytes, start: int) -> Span | None:
    if not (opening := _OPENING.match(text, start, start + 64)):
        return None
    closing = re.escape(_CLOSING.get(opening[0], opening[0]))
    escape = rb"\\++." if opening[0].startswith(b"\\") else rb"\\."
    body = re.compile(rb"((?:(?!%b)(?:%b|.)){1,4096}+)(?:%b|\Z)" % (closing, escape, closing))
    return found.span(1) if (found := body.match(text, opening.end())) else None


def _bare(text: bytes, start: int, shape: re.Pattern[bytes]) -> Span | None:
    start += after_scheme(text[start : start + 16])
    if not (found := shape.match(text, start)) or _CODE.fullmatch(found[0].rstrip(b",;)")):
        return None
    return start, start + len(found[0].rstrip(b".,;)]} "))


def _is_literal(text: bytes, span: Span, head: bytes, key: bytes, *, prose: bool) -> bool:
    """Tell "password: hunter2" from "password: see below" and "my password is wrong"."""
    value = text[span[0] : span[1]]
    if len(value) >= 4 and re.search(rb"[\d@#$%^&*+]|[!?].|[a-z][A-Z]", value):
        return not re.fullmatch(rb"\d+-[a-z]+", value)
    if prose or value.lower() in key.lower() or head.endswith(b" = "):
        return False
    return not head.endswith(b": ") or text[span[1] : span[1] + 1] in b"\r\n"
