"""A question is the cue for its reply: "What is your name?", and then "Ada Lovelace"."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson
import re2

from spangate_core.redact import accounts, identities, keyed, people, rules, streets
from spangate_core.redact.context import is_a_code, stands_alone
from spangate_core.redact.documents import is_json
from spangate_core.redact.lexicon import lexicon
from spangate_core.redact.places import KeyMeaning
from spangate_core.redact.repeats import Replacement
from spangate_core.redact.rules import Detector
from spangate_core.redact.words import SMALL_WORDS, compiled, decoded, word_set

_WHICH = "full|first|last|given|family|maiden|legal"
# Not "your name is Aria", which is how a system prompt begins.
_NAME = (
    rf"(?:(?:\byour|\band|,) (?:(?:{_WHICH}) )?(?:sur)?name"
    r"(?:[?,.:]| (?:and|please|as|for|so|or|on)\b)"
    r"|\bam i (?:speaking|talking|chatting) (?:to|with)"
    r"|\b(?:[st]u nombre|[st]eu nome|(?:votre|ton) (?:pré)?nom|[st]uo nome|(?:uw|je|jouw) "
    r"(?:volledige )?naam|(?:ihr|dein)(?:en)? (?:vollständige[nr] )?namen?)"
    r"(?:[?,.:]| (?:\?|(?:y|e|et|und|en|completo?|por|nennen|an|mit)\b))"
    r"|cómo te llamas|vous appelez-vous|wie hei(?:ß|ss)(?:en sie|t du)|come ti chiami"
    r"|hoe heet (?:u|je)\b)"
)
_BORN = (
    r"(?:date of birth|birth ?date|your birthday|\bdob\b|when were you born|fecha de nacimiento"
    r"|data de nascimento|date de naissance|geburtsdatum|data di nascita|geboortedatum"
    r"|(?:sie|du|u|je) geboren|cu[aá]ndo naci|quando (?:você )?nasce|(?:vous|tu) née?[ ?]"
    r"|quando (?:è|sei) nat[oa])"
)
_YOUR = r"(?:\b(?:your|and|[st]u|[st]eu|[st]u[ao]|votre|ton|(?:ihr|dein)e?|uw|je|jouw)|,) "
_THE = r"(?:^|\W)(?:the|la|el|[éè] [ao]|le|il|das|die|het|de) "
# Not "your address book", "su dirección de correo" or "your password manager".
_ENDS = (
    r"(?:[?,.:]| (?:\?|(?:and|please|on|for|so|y|e|et|und|en|por|per|bitte|für|voor|nennen|an|ein"
    r"|completa|de la cuenta|da conta|du compte|s.il)\b))"
)
_ADDRESS = (
    r"(?:address|direcci[oó]n|domicilio|endere[cç]o|morada|indirizzo|anschrift|adres(?:se)?)"
    rf"(?:{_ENDS}| postale?\b| d[ei] (?:env|entrega|livraison|spedizione|consegna))"
)
_LIVES = (
    r"where do you live|d[oó]nde vive|onde (?:você )?mora|habitez-vous|wo wohn(?:en|st)"
    r"|dove abit[ai]|waar woont? "
)
_STREET = (
    rf"(?:{_YOUR}(?:(?:full|home|new|current|street) )?|\b(?:shipping|delivery|billing|mailing"
    rf"|postal) )(?:liefer|rechnungs|post|bezorg)?{_ADDRESS}|{_LIVES}"
)
_POSTCODE = (
    r"(?:post(?:al )?code|zip code|c[oó]digo postal|code postal|postleitzahl|codice postale)"
)
_OF_A_SECRET = rf"(?:{_YOUR}|{_THE})(?:(?:account|current|card|online|security|\w+-digit) )?"
_PASSWORD = (
    r"(?:pass(?:word|phrase|code|wort)|contrase[ñn]a|clave|senha|palavra-passe|mot de passe"
    rf"|kennwort|wachtwoord){_ENDS}"
)
_PIN = rf"(?:pin(?: ?code| number)?|geheimzahl|code secret){_ENDS}"
_NUMBERS = {
    KeyMeaning.SSN: r"(?:\bssn\b|social security number)",
    KeyMeaning.PASSPORT: r"passport number",
    KeyMeaning.NATIONAL_ID: r"(?:national (?:id|insurance)|licen[cs]e number|\btax id)",
    KeyMeaning.PHONE: (
        r"(?:(?:phone|mobile|cell|contact) number|(?:telefoo?n|handy|ruf)nummer|mobiele nummer"
        r"|(?:[st]u|[st]eu|[st]uo|d[ei]) (?:t[eé]l[eé](?:f|ph)on[eo]|m[oó]vil|cell?ular|portable))"
    ),
    KeyMeaning.ACCOUNT: f"(?:{accounts.KEYS.replace('_?', '[ -]?')})\\b",
}
_SECRETS = {
    KeyMeaning.SECRET: _OF_A_SECRET + _PASSWORD,
    KeyMeaning.PIN: rf"{_OF_A_SECRET}(?:c[oó]d(?:e|igo|ice) )?{_PIN}",
}
_CUES = {
    KeyMeaning.NAME: _NAME,
    KeyMeaning.BIRTH_DATE: _BORN,
    KeyMeaning.STREET: _STREET,
    KeyMeaning.POSTCODE: _POSTCODE,
    **_NUMBERS,
    **_SECRETS,
}
_STEMS = _CUES | {
    KeyMeaning.STREET: f"{_ADDRESS}|{_LIVES}",
    KeyMeaning.SECRET: _PASSWORD,
    KeyMeaning.PIN: f" {_PIN}",
}
#: Enough of a question for ``may_hold``. Small words before a cue would multiply the states of
#: the one scan that all text goes through.
PATTERN = f"(?i:{'|'.join(_STEMS.values())})"
#: Stands among the findings of a call that holds such a question. It replaces nothing.
QUESTION = Replacement(Detector("question", "", repeats=rules.always), b"", b"")
# However plain it is, only the second pass can replace it.
_SECRET = replace(rules.SECRET, repeats=rules.always)

_REQUEST = (
    r"\?|\b(?:please|provide|confirm|enter|tell me|need|give me|share|(?:por|per) favore?|veuillez"
    r"|bitte|graag|alstublieft)\b"
)
_YOU = (
    r"\b(?:your?|am i|[st]u|t[ei]|[st]eu|[st]u[ao]|votre|vous|ton|ta|(?:ihr|dein)(?:en?)?|sie|du"
    r"|uw?|je|jouw|você|usted|what(?: is|['\u2019]s) the|wie lautet|cuál es|qual [éè]"
    r"|quel(?:le)? est|wat is)\b|^(?:\S+ ){0,3}\S+ ?\?$"
)
# A secret is more often spoken of than asked for.
_ABOUT_A_SECRET = (
    r"\b(?:reset|forg[eo]t|chang|never|not\b|don.t|did you|have you|tried|olvid|cambi|restablec"
    r"|esquec|alter|oubli|réinitialis|vergess|änder|geändert|zurück|dimentic|vergeten|wijzig"
    r"|nunca|jamais|niemals|nooit)"
)
_THANKS = r"\bthank(?:s| you) for [^,.?!]*"
_LEAD_IN = (
    r"(?i)\W*(?:(?:sure|yes|yeah|yep|ok|okay|hi|hello|of course|it['\u2019]?s|it is|this is"
    r"|sí|sim|oui|ja|sì|claro|soy|sou|c['\u2019]est|je suis|ich bin|sono|ik ben"
    r"|es|é|è|es ist|het is|i['\u2019]?m|i am)\b(?![-@#$%&*+])\W*)*"
)
# What people say instead of answering.
_EVASIONS = word_set("""
    cancel declined dunno forget forgot go hang hold huh idk later mind moment nah need nevermind
    nope pardon pass prefer rather refund sec skip stop wait want
    abbrechen annulla annuler annuleren cancelar não nee nein non warum pourquoi perché waarom qué
    forgotten unknown lost none help olvidé esqueci oublié vergessen dimenticata vergeten
""")
_NUMBER = rb"(?<![\w<])\(?[A-Z]{0,4}\d(?:[\dA-Z./-]|\) ?| (?=\d))*+(?![\w>])"
_SPEAKERS = {"assistant": True, "ai": True, "model": True, "user": False, "human": False}
# A question ends its message, and an answer begins one.
_REACH, _MAX_DEPTH = 600, 24


def may_hold(text: bytes) -> bool:
    """Tell whether a text in which ``PATTERN`` matches is worth a closer look."""
    return bool(_any_cue().search(text))


@functools.cache
def _any_cue() -> re2._Regexp:
    options = re2.Options()
    options.never_capture = True
    return re2.compile(f"(?i:{'|'.join(_CUES.values())})".encode(), options)


def asked_for(text: str) -> list[KeyMeaning]:
    """Return the kinds of value that a message asks its reader for."""
    text = compiled(_THANKS).sub("", text[-_REACH:].lower())
    requests = " ".join(
        sentence
        for sentence in compiled(r"(?<=[.?!])\s+(?<!\d\. )").split(text)
        if compiled(_REQUEST).search(sentence) and compiled(_YOU).search(sentence)
    )
    if not requests:
        return []
    kinds = [kind for kind, cue in _CUES.items() if compiled(cue).search(f"{requests}.")]
    is_about = compiled(_ABOUT_A_SECRET).search(requests)
    return [kind for kind in kinds if not (is_about and kind in _SECRETS)]


def find(value: Any, depth: int = 0) -> Iterator[tuple[Detector, bytes]]:
    """Yield what was given in reply, in each list of messages within a JSON-like value."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, str) and is_json(raw := value.encode(errors="replace")):
        yield from find(orjson.loads(raw), depth + 1)
    elif isinstance(value, dict):
        for member in value.values():
            yield from find(member, depth + 1)
    elif isinstance(value, list):
        kinds: list[KeyMeaning] = []
        for item in value:
            message = item.get("kwargs", item) if isinstance(item, dict) else None
            speaker = message.get("role") or message.get("type") if isinstance(message, dict) else 0
            if not isinstance(speaker, str) or speaker not in _SPEAKERS:
                yield from find(item, depth + 1)
            elif _SPEAKERS[speaker]:
                kinds = asked_for(_said(message))
            elif kinds:
                yield from _given(kinds, _said(message)[:_REACH])


def _said(value: Any, depth: int = 0) -> str:
    if isinstance(value, dict):
        value = [value.get(key) for key in ("content", "parts", "text")]
    if isinstance(value, list) and depth < _MAX_DEPTH:
        return "\n".join(filter(None, (_said(each, depth + 1) for each in value)))
    if isinstance(value, str) and value.startswith("[") and depth < _MAX_DEPTH:
        raw = value.encode(errors="replace")
        return _said(orjson.loads(raw), depth + 1) if is_json(raw) else value
    return value if isinstance(value, str) else ""


def _given(kinds: list[KeyMeaning], reply: str) -> Iterator[tuple[Detector, bytes]]:
    if KeyMeaning.NAME in kinds:
        words = compiled(r"[^\s,.]+").findall(_name_in(reply))
        yield from ((rules.NAME, word.encode(errors="replace")) for word in words)
    dates = compiled(rf"(?<![^\W_]){identities.DATE}")
    if KeyMeaning.BIRTH_DATE in kinds and "<BIRTH_DATE_" not in reply:
        yield from ((rules.BIRTH_DATE, each.encode()) for each in dates.findall(reply))
    undated = dates.sub(",", _after_lead_in(reply))
    rest = undated.encode(errors="replace")
    if KeyMeaning.STREET in kinds:
        yield from ((rules.ADDRESS, each.encode()) for each in streets.in_reply(undated))
    if KeyMeaning.POSTCODE in kinds:
        for code in streets.postcodes(undated):
            if not is_a_code(rest, len(undated[: code.start()].encode(errors="replace"))):
                yield rules.ADDRESS, code[0].encode()
    if not _SECRETS.keys().isdisjoint(kinds):
        yield from ((_SECRET, secret) for secret in _secrets_in(rest, kinds))
    for found in compiled(_NUMBER).finditer(rest):
        number = found[0].rstrip(b" ./-)")
        fitting = (keyed.detector_for(kind, number) for kind in kinds if kind in _NUMBERS)
        if (rule := next(filter(None, fitting), None)) and stands_alone(rest, *found.span()):
            yield rule, number


def _secrets_in(reply: bytes, kinds: list[KeyMeaning]) -> Iterator[bytes]:
    """Yield a reply of one word, or else the words that could be nothing but a secret."""
    words = list(compiled(rb"\S+").finditer(reply))
    for found in words:
        word = found[0].strip(b"\"'`.,;")
        if b"<" in word or is_a_code(reply, found.start()):
            continue
        if KeyMeaning.PIN in kinds and compiled(rb"\d{4,8}!?").fullmatch(word):
            yield word.rstrip(b"!")
        elif KeyMeaning.SECRET in kinds:
            plain = decoded(word).lower().rstrip("?!")
            is_alone = len(words) == 1 and plain not in _EVASIONS and plain not in SMALL_WORDS
            if is_alone or compiled(rb"(?=.*[A-Za-z])(?=.*[\d@#$%&*+])[^/]{6,}").fullmatch(word):
                yield word


def _after_lead_in(reply: str) -> str:
    # A placeholder or a password may begin with one of these.
    lead_in = compiled(_LEAD_IN).match(compiled(r"[<@#$%&*+]").sub("x", reply))
    return reply[lead_in.end() if lead_in else 0 :].strip()


def _name_in(reply: str) -> str:
    """Return the first part of a reply that is a name. After a street, that would be a town."""
    reply = _after_lead_in(reply)
    if compiled(r"\w+, \w+\.?").fullmatch(reply) and people.is_name(reply.encode(), fewest=2):
        return "" if _EVASIONS.intersection(compiled(r"\w+").findall(reply.lower())) else reply
    for index, part in enumerate(each.strip() for each in compiled(r"[,;\n]| and ").split(reply)):
        start, end, words = people.read(part, any_case=not index)
        name, rest = part[start:end], part[end:]
        if name[:1].isupper():
            ends = compiled(r"[.!]|$| *[-\u2013(<]").match(rest)
            fits = bool(ends or (words > 1 and not index)) and words > min(index, 1)
        else:
            # In small letters, only the lack of anything else tells a name from a remark.
            is_enough = words in (2, 3) or (words == 1 and _is_given_name(name))
            fits = is_enough and not rest.strip(".! ")
        if fits and not _EVASIONS.intersection(name.lower().split()):
            return str(name)
        if "<NAME_" in part or "<ADDRESS_" in part:
            break
    return ""


def _is_given_name(word: str) -> bool:
    listed = lexicon().name(word.title())
    return listed.given and not listed.is_word


def is_question(raw: bytes) -> bool:
    return bool(asked_for(decoded(raw[-4 * _REACH :])))
