"""People's names, where a key, a label, a greeting or a signature says that one follows."""

import re
from collections.abc import Iterator

from spangate_core.redact.context import Span, before
from spangate_core.redact.lexicon import lexicon
from spangate_core.redact.words import (
    AFTER_LABEL,
    LETTER,
    MAYBE_CAPITAL,
    SMALL_WORDS,
    TextWindow,
    compiled,
    decoded,
    size,
    word_set,
)

#: Keys and labels whose value is someone on file.
PERSONS = "customer|patient|employee|applicant|payee|beneficiary|(?:account|card|policy)_?holder"
# Alone, these often hold something else: what was typed, a fare class, a count.
_ROLES = "contact|person|guest|passenger|student|recipient|caller|buyer|travell?er"
#: A "name" below one of these is a person's.
USERS = f"user|enduser|{_ROLES}"
#: Programs call services, models and tariffs so too.
MAYBE_PERSONS = "client|candidate|member|tenant|driver|sender|owner|billing|shipping|account"
NAME_KEYS = (
    rf"(?:{PERSONS}|{_ROLES}|first|last|full|middle|given|family|maiden|legal|preferred|sur|fore)_?name"
    "|name_?on_?card|(?:vor|nach|familien|kunden)name|(?:voor|achter|klant)naam|apellidos?"
    "|sobrenome|cognome|pr[eé]nom|nom_?(?:complet|de_?famille|du_?client)"
    "|(?:nombre|nome)_?(?:completo|(?:del|do)_?cliente)"
)

# Two characters, so that "I" does not count.
_START = rf"{MAYBE_CAPITAL}[^\x00-&(-\-/-@]"
_TITLES = (
    "Mr|Mrs|Ms|Mx|Miss|Dr|Prof|Herr|Herrn|Frau|Mme|Mlle|Monsieur|Madame|Sr|Sra|Srta|Dra|Señor|Señora"
    "|Doña|Senhor|Senhora|Signor|Signora|Dott|Dhr|Mevr|[Mm]eneer|[Mm]evrouw|heer"
)
_RELATIVES = (
    "wife|husband|partner|spouse|son|daughter|child|kid|mother|father|mom|mum|dad|brother|sister"
    "|friend|colleague|boss|manager|neighbou?r|aunt|uncle|cousin|grand(?:mother|father|ma|pa|son)"
)
_CLOSINGS = (
    r"regards|sincerely|sincerely yours|yours(?: truly| faithfully)?|best(?: wishes)?|cheers"
    r"|thanks|thank you|warmly|take care|respectfully|gr(?:üße|üßen|uß)|cordialement|saludos"
    r"|atentamente|atenciosamente|cordiali saluti|groet(?:en)?"
)
_GREETINGS = (
    "hi|hello|hey|thanks|thank you|good (?:morning|afternoon|evening)|welcome back|sorry"
    "|hola|buen[oa]s (?:días|tardes)|gracias|olá|bom dia|boa tarde|obrigad[oa]|bonjour|salut|merci"
    "|hallo|guten (?:tag|morgen)|danke|ciao|buongiorno|grazie|hoi|bedankt"
)
_OWN = r"(?:(?:full|first|last|given|family|maiden|legal|real) name|(?:sur)?name)"

#: A name follows, however it is typed.
STATED = (
    rf"(?i:\bmy {_OWN}(?: is|'s|\x{{2019}}s|:):? +|\b(?:me llamo|mi (?:nombre|apellido) es"
    r"|je m['\x{2019}]appelle|mon (?:pré)?nom est|mein (?:vor|nach)?name (?:ist|lautet)"
    r"|ich hei(?:ß|ss)e|meu nome é|me chamo|chamo-me|mi chiamo|mio (?:cog)?nome è|ik heet"
    r"|mijn (?:voor|achter)?naam is) +"
    rf"|(?:\b|_)(?:{NAME_KEYS.replace('_?', '[ _.-]?')}){AFTER_LABEL})"
)
#: Capitalised words that follow are a name.
ANNOUNCED = (
    rf"(?:\b(?:{_TITLES})\.? +|\b(?:mrs?|ms|dr)\. +|(?i:\bdear|\b(?:his|her|their|'s) {_OWN}"
    r"(?: is)?|\b(?:maiden|last|first|family) name(?: is| was)|\b(?:under|by|in) the name(?: of)?"
    rf"|\bmy (?:{_RELATIVES}),?|\bcalls? me|\b(?:named|call|called) (?:him|her)|\bsigned(?: by)?:?"
    rf"|\battn:?|\byour {_OWN}(?:, please)?\?(?:\s+\w+:)?(?:\s+it(?:'s| is))?"
    rf"|\b(?:liebe|lieber|querid[oa]|estimad[oa]|prezad[oa]|cher|chère|gentile|egregio))\s+){_START}"
)
#: The same, if the phrase ends with them.
GREETED = (
    rf"(?i:\b(?:{_GREETINGS}),? +|\b(?:{_CLOSINGS})[,.!]?[ \t]*(?:\r?\n\s*|[-\x{{2014}}] ?)"
    r"|(?:^|[\n\"])-- ?\r?\n"
    rf"|\b(?:regards|sincerely|cheers|best), +|\b(?:i am|i'm|i\x{{2019}}m|this is) +)"
    rf"{_START}"
)
#: The same, if there are two or more.
LIKELY = (
    rf"(?i:\b(?:{PERSONS.replace('_?', '[ _]?')}|(?:(?:{USERS}|{MAYBE_PERSONS})[ _.]?)?name)"
    rf"{AFTER_LABEL}|\b(?:customer|patient|passenger|(?:user|customer) is) +"
    r"|\b(?:speak|spoke|speaking|talk|talked|talking|follow up|appointment) (?:to|with) +"
    rf"|\b(?:on behalf of|(?:it's|is|be|booked|listed|registered) under) +){_START}"
)
#: A name stands before it.
FOLLOWING = (
    r" (?:lives|lived|resides) (?:at|on) |(?:'|\x{2019})s (?:home address|address:|date of birth)"
)

PARTICLES = word_set("al bin da das de del della den der di do dos du el la le ten ter van von")
# Who is greeted without being named, what a template holds in a name's place, and products.
_NO_NAMES = SMALL_WORDS | word_set("""
    account address admin administrator agent ai alexa amazon android anonymous api apple applicant
    assistant azure bank billing bot buddy business candidate card care center centre chatbot
    chatgpt claude client cloud co colleague colleagues committee company contact copilot corp
    corporation customer customers dad data default demo department desk details diary doctor email
    example false family fax first folks friend friends full gemini gmbh google gpt group guest
    guys help helpdesk hiring home hotel hr human id inc info information kitty last limited llama
    llc ltd madam manager management member members microsoft mistral mobile mom mum n/a name names
    new null number office openai order partner patient pepper person phone premium pro product
    python reader readers required resources root sales sender service services shipping sir sirs
    siri staff store str string student subject support system team tech technical tel test text
    true type undefined university unknown user username users valued value world
    available blank changed correct correctly different done empty fine glad good great happy hidden
    incorrect incorrectly interested invalid misspelled misspelt optional private ready right
    short shown spelled spelt unable written wrong mr mrs ms mx miss dr prof
    american british dutch english french german greek irish italian spanish swiss chinese japanese
    y e et und en mundo monde mondo welt wereld cliente clientes clients kunde kunden kundin klant
    equipo equipe équipe leute zusammen todos tutti ihnen dir grüße grüsse schön señor señora
    senhor senhora monsieur madame signor signora herr frau meneer mevrouw
    indian canadian australian brazilian mexican russian polish
""")
ORGANISATIONS = word_set("""
    ag airlines bank co company corp corporation gmbh group hotel inc industries labs limited llc
    ltd plc services solutions store support systems team technologies university
""")
#: Names that also open a sentence as ordinary words.
ALSO_WORDS = word_set("""
    art august april bill black brown chase cook grace grant green hope june king long mark may page
    park price rich rose summer white will young
""")

# Small words of English that are names in Vietnam or China.
_ALSO_NAMES = word_set("An Do He My So To")

_WORD = rf"{LETTER}+(?:['\u2019-](?!s\b){LETTER}+)*"
_NEXT = rf"( {{0,2}})({_WORD})(?![\w@]|\.{LETTER}{{2}})"
_LEADING_TITLES = rf"(?i:(?:{_TITLES})\.? +)*"
_PHRASE_END = (
    r"[ \t]*(?:[,.!?;:)\r\n\"'\\]|$)| (?:and|from|here|speaking|calling|at|with|for)\b"
    r"| (?:y|e|et|und|en)\b"
    r"| [-\u2013\u2014(]"
)
_UP_TO_IDENTIFIER = rf"(?:[,;]| [(|-]|\r?\n) *(?:{LETTER}+[ .:#*]+){{0,4}}"
_MOST_WORDS, _REACH = 5, 120
_CONTACT = re.compile(
    rb"(?i)(?<![\w.])(?:(?:tele)?phone|mobile|e-?mail|(?:date.of.)?birth|dob|passport|ssn|cpf|age)"
    rb"[\w ]{0,8}\W{0,3}[:=]"
)
# What stands beside the "Name:" of a product or a package.
_THING = re.compile(rb"(?i)price|sku|product|version|description|quantity|category|type:")


def read(text: str, start: int = 0, *, any_case: bool = False) -> tuple[int, int, int]:
    """Return the start, the end and the number of words of the name at a position."""
    titles = compiled(_LEADING_TITLES).match(text, start)
    start = end = position = titles.end() if titles else start
    words, capitals = 0, text[start : start + 1].isupper() or not any_case
    while words < _MOST_WORDS and (found := compiled(_NEXT).match(text, position)):
        word, position = found[2], found.end()
        if (
            len(word) == 1
            and word.isupper()
            and word != "I"
            and (words or text[position:][:1] == ".")
        ):
            # An initial belongs to the name only if more follows.
            position += text.startswith(".", position)
            continue
        if words and word in PARTICLES:
            continue
        if words and word.lower() in ORGANISATIONS and word[0].isupper():
            return start, start, 0
        is_plain = word.lower().replace("\u2019", "'") in _NO_NAMES
        if is_plain and any_case and word in _ALSO_NAMES:
            is_plain = text[position + 1 : position + 2].islower() and not _ends(text[position:])
        if is_plain or (capitals and not word[0].isupper()):
            break
        end, words = position, words + 1
    return start, end, words


def is_name(value: bytes, *, fewest: int) -> bool:
    """Tell whether all of a value is written as a person's name is."""
    text = decoded(value).strip().replace(", ", " ")
    _, end, words = read(text) if len(text) < _REACH else (0, 0, 0)
    return words >= fewest and end >= len(text.rstrip("."))


def may_be_name(value: bytes, *, login: bool = False) -> bool:
    """Tell whether a value under a key such as ``last_name`` is one, and not a description."""
    text = decoded(value)
    shape = (
        r"[\w .,'\u2019@+-]{1,80}"
        if login
        else rf"(?:{LETTER}|[ ,'\u2019\u0300-\u0e7f-]|\.(?![a-z])){{1,80}}"
    )
    words = text.lower().replace(",", " ").split()
    if not compiled(shape).fullmatch(text) or ORGANISATIONS.intersection(words):
        return False
    named = [word for word in words if word not in _NO_NAMES and compiled(LETTER).search(word)]
    # "An Nguyen" is a name, and "the name of the customer" is not.
    return text in _ALSO_NAMES or (bool(named) and (len(named) == len(words) or text.istitle()))


def is_part(word: str) -> bool:
    """Tell whether one word of a name is worth replacing where it stands alone."""
    shortest = 2 if word[:1].isupper() or not word.isascii() else 3
    return len(word) >= shortest and word.lower() not in _NO_NAMES and word not in PARTICLES


def has_contact_key(siblings: bytes) -> bool:
    return bool(_CONTACT.search(siblings))


def find_stated(text: bytes, start: int, end: int) -> Iterator[Span]:
    window = TextWindow(text, end, end + _REACH)
    first, last, words = read(window.text, any_case=True)
    name, rest = window.text[first:last], window.text[last:]
    if not words:
        return
    is_label = bool(re.search(rb"[:=]", text[start:end])) and b"my " not in text[start:end].lower()
    if is_label and text[end - 1 : end] not in b"\"'":
        # In code, what follows is a variable or a type.
        if not name[0].isupper() or b"=" in text[start:end] or rest[:1] in tuple("([<;"):
            return
    elif not name[0].isupper() and (words > 3 or name.endswith("ing") or not _ends(rest)):
        return
    yield window.span(first, last)


def find_announced(text: bytes, start: int, end: int) -> Iterator[Span]:
    # "12 Oak Dr Springfield", and "after 30 ms. Then".
    if not re.search(rb"\d(?: [A-Z]\w+)* ?\Z", before(text, start)) or text[start] not in b"Ddm":
        window, first, last, words = _name_at(text, end)
        # "Sr. Engineer".
        if words and not (
            text.startswith((b"Sr ", b"Sr."), start) and is_ordinary(window.text[first:last])
        ):
            yield window.span(first, last)
        if (
            words
            and text[start:end].lower().startswith(b"dear")
            and window.text[last:][:5] == " and "
        ):
            first, last, _ = read(window.text, last + 5)
            yield window.span(first, last)


def find_greeted(text: bytes, start: int, end: int) -> Iterator[Span]:
    window, first, last, words = _name_at(text, end)
    cue, name, rest = text[start:end].lower(), window.text[first:last], window.text[last:]
    goes_on = (
        cue.startswith((b"hi", b"hello", b"hey")) and rest[1:].partition(" ")[0] in SMALL_WORDS
    )
    if not words or name.isupper() or not (_ends(rest) or goes_on) or rest.startswith(":"):
        return
    # A signature has its line to itself.
    if b"\n" in cue and not re.match(r"[ \t]*(?:[\r\n\"\\]|$|[,(|-] ?[A-Z])", rest):
        return
    if cue.startswith(b"this is"):
        greeted = re.search(rb"(?i)\b(?:hi|hello|hey|morning|afternoon)\W+\Z", before(text, start))
        if not greeted and not re.match(r" (?:speaking|calling|here)\b", rest):
            return
    # An assistant that introduces itself.
    if not compiled(r",? (?:your|an?|the) (?:\w+ ){0,4}(?:assistant|bot|AI|model)\b").match(rest):
        yield window.span(first, last)


def find_likely(text: bytes, start: int, end: int) -> Iterator[Span]:
    window, first, last, words = _name_at(text, end)
    if words < 2 or window.text[first:last].isupper():
        return
    around = text[max(start - _REACH, 0) : end + _REACH]
    if text[start : start + 4].lower() == b"name" and (
        re.search(rb"\w[ _.-]?\Z", before(text, start))
        or (not has_contact_key(around) and (text[start] == ord("n") or _THING.search(around)))
    ):
        return
    yield window.span(first, last)


def find_preceding(text: bytes, start: int, _end: int) -> Iterator[Span]:
    window = TextWindow(text, start - 60, start)
    for word in window.matches(rf"(?<![\w'.-]){LETTER}"):
        first, last, words = read(window.text, word.start())
        if words and last == len(window.text):
            yield window.span(first, last)
            return


def find_by_contact(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Yield the name that heads an address block or a signature, or stands before its e-mail."""
    if text[max(start - 2, 0) : start] in (b" <", b" ("):
        for first, last in find_preceding(text, start - 2, end):
            if any(word in text[start:end].lower() for word in text[first:last].lower().split()):
                yield first, last
    reach = max(start - 2 * _REACH, 0)
    line = text.rfind(b"\n", reach, start)
    if line < 0 or not re.fullmatch(rb"\W*(?:[A-Za-z-]+: *)?\W*", text[line:start]):
        return
    window = TextWindow(text, reach, line)
    lines = [each for each in window.matches(r"(?m)^[^\w\n<]*(.*?)[ \t\r*,]*$") if each[1]]
    heading = None
    for each in reversed(lines[bool(reach) :][-7:]):
        if len(each[1]) > 70 or (each[1].endswith(tuple(".!?")) and len(each[1].split()) > 4):
            break
        first, last, words = read(window.text, each.start(1))
        # The topmost: an employer or a town may stand below it.
        if words >= 2 and last == each.end(1) and not each[0].startswith("#"):
            heading = window.span(first, last)
        elif each[1].startswith("<NAME_"):
            return
    if heading:
        yield heading


def find_by_identifier(text: bytes, start: int, _end: int) -> Iterator[Span]:
    """Yield the name that heads a record, as in "Ada Obi, born" or "Ada Obi (passport"."""
    window = TextWindow(text, start - _REACH, start)
    for word in window.matches(rf"(?<![\w'.<-]){LETTER}"):
        first, last, words = read(window.text, word.start())
        is_heading = words >= 2 and compiled(_UP_TO_IDENTIFIER).fullmatch(window.text, last)
        if is_heading and not is_ordinary(window.text[first:last]):
            yield window.span(first, last)
            return


def _name_at(text: bytes, end: int) -> tuple[TextWindow, int, int, int]:
    """Read the name whose first two characters are the last that a cue matched."""
    start = end - size(decoded(text[max(end - 8, 0) : end])[-2:])
    window = TextWindow(text, start, start + _REACH)
    return window, *read(window.text)


def is_ordinary(words: str) -> bool:
    """Tell whether the first of these words is no name, though it has a capital."""
    word = words.partition(" ")[0]
    listed = lexicon().name(word)
    is_listed = listed.common_surname or ((listed.given or listed.surname) and not listed.is_word)
    return not is_listed and (lexicon().is_english(word) or bool(re.search(r"[a-z]{2}[A-Z]", word)))


def _ends(rest: str) -> bool:
    return bool(compiled(_PHRASE_END).match(rest))
