"""People who are only mentioned: a known name with its surname, or one that acts as a person does.

A wrong guess spoils a prompt, so whatever may be a firm, a place or a product is left alone.
"""

import re
from collections.abc import Iterator

from spangate_core.redact import people
from spangate_core.redact.context import Span
from spangate_core.redact.lexicon import Lexicon, lexicon
from spangate_core.redact.words import (
    MAYBE_CAPITAL,
    SMALL_WORDS,
    TextWindow,
    compiled,
    decoded,
    size,
    word_set,
)

_SPOKEN_TO = (
    "(?:spoke|spoken|speak|speaking|talk|talked|talking|chatted) (?:to|with)"
    "|(?:meeting|follow up) with"
)
_DONE_TO = (
    r"ask|asked|tell|told|thank|thanked|met|meet|said|says|invite|invited|remind|emailed|married"
    rf"|{_SPOKEN_TO}"
    r"|(?:said|assigned|addressed) to|(?:written|signed|approved|helped|served) by|this is"
    "|soy|sou(?: [oa])?|je suis|ich bin|ik ben|sono|hablé con|falei com"
    "|parlé (?:à|avec)|parlato con"
)
_DOES = (
    "said|says|told|asked|wrote|replied|emailed|phoned|mentioned|promised|thinks|thought|wants"
    "|wanted|agreed|complained|explained|spent|lives|lived|died|works (?:at|for)|was born"
    "|called me|helped me"
)
_IS = "is|was|has|had|will|did"
_ASKS = "can|could|would|please|do you|are you"
_OF_SURNAMES = "(?:[oe]v[aá]?|[sc]k[aiyáý]|i[ćč]|vich|wicz|enko|dóttir|sson|escu|oğlu|poulos|dze)"
_PRONOUNS = "[Hh]e|[Ss]he|[Hh]is|[Hh]er|him"
_PARTICLES = "|".join(sorted(people.PARTICLES))
_SMALL = r"[a-z\x{DF}-\x{17F}\x{3AC}-\x{3CE}\x{430}-\x{45F}]"
_CAPITALISED = rf"{MAYBE_CAPITAL}{_SMALL}+"

#: Enough to look closer. It must match wherever ``find`` finds a name. Whole words in it would
#: multiply the states of the one scan that all text goes through.
PATTERN = (
    rf"(?:{_SMALL}|,| [A-HJ-Z]\.?) {MAYBE_CAPITAL}(?:{_SMALL}|'[A-Z]|\x{{2019}}[A-Z])"
    rf"|{_SMALL}: | (?:{_DOES})\b|, (?:{_ASKS})\b|\b(?:{_PRONOUNS})\b"
    rf"|{_SMALL}['\x{{2019}}]s\b"
)
#: Two words that no list needs to know, beside a cue or with a surname's ending.
UNLISTED = (
    rf"\b(?i:{_DONE_TO}) {_CAPITALISED} {MAYBE_CAPITAL}"
    rf"|{_SMALL} (?:{_CAPITALISED}(?: (?:{_DOES})\b|{_OF_SURNAMES}[ ,.'])"
    rf"|[A-HJ-Z]\. {MAYBE_CAPITAL})"
)
#: As a chat is typed: "i spoke to maria keller".
IN_SMALL_LETTERS = rf"\b(?i:{_SPOKEN_TO}|on behalf of) [a-z]"

# Letters of Latin, Greek and Cyrillic, as bytes of UTF-8.
_LOWER = rb"a-z\x80-\xbf\xc3-\xd1"
_LISTED = re.compile(rb"[A-Z\xc3-\xd0][%b]+" % _LOWER)
_WORD = rb"(?:[A-Z]|\xc3[\x80-\x9e]|[\xc4\xc5\xce\xd0])[A-Z%b]*+" % _LOWER
_JOINED = rb"%b(?:(?:[-']|\xe2\x80\x99)%b){0,2}" % (_WORD, _WORD)
_RUN = re.compile(
    rb"(?<![\w\x80-\xbf./@#$-])%b(?:(?:(?<= [A-Z])\.)? (?:(?:%b) ){0,2}%b){0,7}"
    rb"(?![\w@(/]|[.-]\w)" % (_JOINED, _PARTICLES.encode(), _JOINED)
)
_SPELLED = r"(?:(?:Ma?c|[OD]['\u2019])?[^\W\d_][^\W\dA-Z_]++(?:-|$))++"
# Grammar of other languages, which the lists hold as names.
_FOREIGN_GRAMMAR = word_set("""
    al alle alles alt andere das dem den der des die ein eine einen kann kein keine mein meine sein
    soll una uma uso von
""")

# What makes the words after it a thing: "my Anna Sui dress", "in Victoria Falls".
_THING_BEFORE = r"(?i)(?:\b(?:the|an?|my|your|our|their|its|in|at|near|st\.?|use|using)|\d) \Z"
_OPENS_A_THING = word_set("""
    amazon apache apple azure cape casa claude fort google hotel lake las los microsoft mont monte
    mount new port porto puerto rio saint san sankt santa santo são st villa
""")
_ENDS_A_THING = people.ORGANISATIONS | word_set("""
    academy act airport algorithm api arena associates avenue award bar bay beach boulevard bridge
    cafe café capital cathedral center centre church city clinic club collection college county
    creek day design drive edition falls financial foundation fund gallery garden gardens harbor
    harbour heights holdings hospital house institute insurance international island islands lake
    law library mall market medical memorial model motors museum optimizer park partners
    partnership place plaza press prize restaurant river road school sdk shop show springs square
    stadium station street studio studios theater theatre theorem tower trust valley way
""")
# Given names that software and shops use more than parents do.
_ALSO_THINGS = word_set("""
    ada alpha amber aria astra atlas aura aurora beta cassandra coral crystal dell delta echo gemma
    iris ivory jade jasmine jenkins julia kali luna maple max mercedes meta min mini nova olive
    omega opal pascal pearl phoenix ruby sage scarlet stella terra titan velvet venus viola violet
""")
# Firms, and those whom people ask about. Nothing but fame tells them from a customer.
_FAMOUS = frozenset(
    """ann taylor,ben sherman,calvin klein,carl zeiss,charles schwab,christian dior,dan murphy
    ,eddie bauer,edward jones,elizabeth arden,estée lauder,fannie mae,freddie mac,fred meyer
    ,fred perry,giorgio armani,harley davidson,hugo boss,jack daniel,jim beam,jimmy choo,john deere
    ,john lewis,johnnie walker,johns hopkins,kate spade,laura ashley,louis vuitton,marc jacobs
    ,mercedes benz,merrill lynch,michael kors,neiman marcus,ralph lauren,raymond james,sallie mae
    ,stella artois,steve madden,ted baker,thomas cook,tim hortons,tom ford,tommy hilfiger
    ,tory burch,walt disney,wells fargo,aston martin,alfa romeo,goldman sachs,morgan stanley
    ,abraham lincoln,adam smith,alan turing,albert einstein,benjamin franklin,charles darwin
    ,charles dickens,george orwell,george washington,harry potter,isaac newton,jane austen
    ,karl marx,marie curie,mark twain,martin luther,nelson mandela,sherlock holmes,thomas edison
    """.replace("\n    ", "").split(",")
)
_NEAR, _SENTENCE = 40, 160


def may_hold(text: bytes) -> bool:
    """Tell quickly whether any word of a text is a known name."""
    return not lexicon().telling.isdisjoint(_LISTED.findall(text))


def find(text: bytes) -> Iterator[Span]:
    known, done = lexicon(), 0
    for word in _LISTED.finditer(text):
        if word[0] in known.telling and (at := word.start()) >= done:
            runs = _RUN.finditer(text, max(at - 2 * _NEAR, done), at + _SENTENCE)
            if (run := next((run for run in runs if run.end() > at), None)) and run.start() <= at:
                done = run.end()
                yield from _in_run(known, text, run)


def find_unlisted(text: bytes, start: int, end: int) -> Iterator[Span]:
    known = lexicon()
    for run in _RUN.finditer(text, max(start - _NEAR, 0), end + _NEAR):
        words = [word for word in decoded(run[0]).split() if len(word.rstrip(".")) > 1]
        first = run.start()
        # "Ask", at the start of a sentence.
        if len(words) == 3 and _leads_in(known, words[0], run[0]):
            first += size(words.pop(0)) + 1
        if (
            (first < end and run.end() > start + 2)
            and len(words) == 2
            and all(_is_foreign(known, word) for word in words)
            and not _is_thing(known, words, _before(text, first))
        ):
            yield first, run.end()


def find_in_small_letters(text: bytes, _start: int, end: int) -> Iterator[Span]:
    known, window = lexicon(), TextWindow(text, end - 1, end + 2 * _NEAR)
    if found := compiled(r"(\w+) (\w+)\b").match(window.text):
        given, family = (known.name(word.title()) for word in found.groups())
        if given.common and family.surname and not (given.is_word or family.is_word):
            yield window.span(*found.span())


def _in_run(known: Lexicon, text: bytes, run: re.Match[bytes]) -> Iterator[Span]:
    """Yield the name among capitalised words, as in "Ask Maria Keller Monday"."""
    spelled = decoded(run[0])
    found = list(compiled(r"[^ .]{2,}").finditer(spelled))
    found = [each for each in found if each[0] not in people.PARTICLES]
    words = [each[0] for each in found]
    first = next((at for at in range(len(words)) if _opens(known, words[at:])), None)
    if first is None or _OPENS_A_THING.intersection(map(str.lower, words[: first + 1])):
        return
    start = run.start() + size(spelled[: found[first].start()])
    before, last = _before(text, start), first
    in_english = _is_in_english(known, before, decoded(text[run.end() : run.end() + _NEAR]))
    while last + 1 < len(words) and _follows(known, words[first : last + 2], in_english):
        last += 1
    end = run.start() + size(spelled[: found[last].end()])
    after = decoded(text[end : end + _SENTENCE])
    if _is_thing(known, words[first:], before):
        return
    is_alone = all(word.lower() in SMALL_WORDS for word in words[last + 1 :])
    if last > first or (is_alone and _acts_as_a_person(known, words[first], before, after)):
        yield start, end


def _leads_in(known: Lexicon, word: str, run: bytes) -> bool:
    is_plain = known.is_english(word) and word.lower() not in _OPENS_A_THING
    return is_plain and decoded(run).startswith(f"{word} ")


def _opens(known: Lexicon, words: list[str]) -> bool:
    """Tell whether a name can begin with the first of these words."""
    if not _is_spelled_as_a_name(words[0]):
        return False
    if known.name(words[0]).given or words[0] == "Will":
        return True
    # A given name that the lists lack, before a surname that they have.
    is_short = len(words) > 1 and len(words[0]) < 10
    return is_short and known.name(words[1]).common_surname and _is_foreign(known, words[0])


def _follows(known: Lexicon, words: list[str], in_english: bool) -> bool:
    """Tell whether the last of these words continues the name that the others begin."""
    first, previous, word = words[0], words[-2], words[-1]
    if not _is_spelled_as_a_name(word) or word.lower() in _ENDS_A_THING:
        return False
    opening, name = known.name(first), known.name(word)
    if first in known.regions or word in known.regions:
        return name.common_surname and not name.is_word
    if not opening.given or opening.is_word or first.lower() in _ALSO_THINGS:
        return name.surname and not name.is_word
    if name.is_word:
        return name.common_surname and opening.common and known.name(previous).given
    if opening.common:
        is_celtic = compiled(r"Mc|O['\u2019]").match(word)
        return bool(name.surname or name.given or is_celtic or _is_foreign(known, word))
    # A rare given name may be an ordinary word of another language.
    if name.common_surname or (
        in_english and not known.is_english(first) and _is_foreign(known, word)
    ):
        return True
    is_surname = name.surname or name.common or compiled(rf"\w{{3}}{_OF_SURNAMES}$").search(word)
    return bool(is_surname) and not (known.is_english(first) and known.is_english(word))


def _acts_as_a_person(known: Lexicon, word: str, before: str, after: str) -> bool:
    name = known.name(word)
    if not name.given or name.is_word or word.lower() in _ALSO_THINGS or word in known.regions:
        return False
    if not name.common and known.is_english(word):
        return False
    if compiled(rf"\b(?i:{_DONE_TO}) \Z").search(before) or compiled(rf" (?:{_DOES})\b").match(
        after
    ):
        return True
    opens = compiled(r"(?:\A|[\n\"]|[.!?] +)\Z").search(before)
    if opens and compiled(rf", (?:{_ASKS})\b").match(after):
        return True
    if not name.common or word in known.towns_and_firms:
        return False
    if compiled(r"['\u2019]s\b(?! an? )").match(after):
        return True
    # "I think Sarah has paid", but not "Emma is a parser". To seek this at the start of a
    # sentence too would mean a closer look at nearly every text.
    if compiled(r"[a-z,] \Z").search(before) and compiled(rf" (?:{_IS})\b(?! an? )").match(after):
        return True
    if before.endswith((" to ", " from ", " of ")):
        return False
    # A speaker in a transcript, someone called to, and "he" or "she" close by.
    return bool(
        (before[-1:] in ("", "\n") and compiled(r": .*\n+\w+: ").match(after))
        or (before.endswith("\n") and compiled(r": .*[.!?]").match(after))
        or (compiled(r"(?<!\w)[a-z]+, \Z").search(before) and after[:1] in ("!", "?"))
        or compiled(rf"[^.!?\n]*(?:[.!?] +)?\b(?:{_PRONOUNS})\b").match(after)
    )


def _is_thing(known: Lexicon, words: list[str], before: str) -> bool:
    pair = " ".join(words[:2])
    return (
        (len(words) > 1 and (pair in known.towns_and_firms or pair in known.regions))
        or pair.lower() in _FAMOUS
        or bool(_ENDS_A_THING.intersection(map(str.lower, words)))
        or bool(compiled(_THING_BEFORE).search(before))
    )


def _is_in_english(known: Lexicon, before: str, after: str) -> bool:
    """Tell whether English prose stands around a name."""
    words = compiled(r"\b[a-z]{3,}\b").findall(f"{before[-20:]} {after[:20]}")
    return sum(map(known.is_english, words)) > 2 and not SMALL_WORDS.isdisjoint(words)


def _is_spelled_as_a_name(word: str) -> bool:
    is_cased = word[0].isupper() and compiled(_SPELLED).fullmatch(word) and not word.isupper()
    return bool(is_cased) and people.is_part(word) and word.lower() not in _FOREIGN_GRAMMAR


def _is_foreign(known: Lexicon, word: str) -> bool:
    """Tell whether a word is spelled as a name is, and is no English word."""
    name = known.name(word)
    is_listed = (name.given or name.surname) and not name.is_word
    is_unknown = len(word) > 2 and not any(map(known.is_english, word.split("-")))
    return _is_spelled_as_a_name(word) and (is_listed or is_unknown)


def _before(text: bytes, start: int) -> str:
    return decoded(text[max(start - _NEAR, 0) : start])
