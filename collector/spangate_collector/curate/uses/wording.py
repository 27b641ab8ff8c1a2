"""The English words that tell an instruction from a document. Other languages go by structure."""

from collections.abc import Sequence
from enum import IntEnum


def _words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


#: These name a job wherever they stand in a clause.
_JOBS = _words(
    """classify categorize categorise summarize summarise extract translate rewrite rephrase
    paraphrase proofread transcribe triage rerank anonymize anonymise"""
)
#: These do so at its start.
_OPENING_JOBS = _words(
    """analyse analyze assess assign condense convert decide detect determine evaluate grade
    identify judge label moderate normalise normalize parse predict rank rate redact route score tag
    """
)
#: These need their object to say which job it is.
MAKING = _words("compose create draft generate produce propose suggest write")
_COMMANDS, _ARTICLES = MAKING | _OPENING_JOBS, _words("a an the each whether")
_REQUESTS = _words(
    """act answer check choose compare correct describe estimate explain find fix flag give help
    list look name output pick plan provide read recommend reply respond return review say search
    select solve sort state tell turn verify"""
)
_LEAD_INS = _words(
    """please now then first next finally just your task job goal role is to you must should will
    shall need i we want can could would carefully briefly"""
)
#: After a verb, these make it a matter of style, or advice to a customer.
_NO_OBJECT = _words("in with using as to your us only no like")
_ROLES = (b"you", b"are"), (b"you", b"re"), (b"act", b"as")
_DUTIES = _words("task job goal role purpose")
#: What a prompt calls the text that is filled into it.
DATA = _words(
    """article articles background context doc docs document documents excerpt excerpts faq facts
    history kb knowledge memories memory notes passage passages policy profile reference references
    results retrieved snippet snippets source sources"""
)
POINTING_ON = _words("attached below following given provided these this")
#: With these, a prompt refers to text that is filled in around it. People seldom write so.
POINTING = _words("above below following")
_ENGLISH = _words("the you and of this your with is are")
#: A line that gives the date is in the prompts of every use.
_DATING = _words("current date day time today")
_FILLERS = (_LEAD_INS | _ENGLISH | _NO_OBJECT | _DATING) | _words(
    """a about above all an any at be below but by do does each following for from given has have
    her here his how if into it its me my not on one or our out re s so t than that their them there
    these they those up was what when where whether which who"""
)


class Cue(IntEnum):
    """How surely a clause tells a model what to do."""

    NONE = 0
    #: It gives a role, or asks for something that might be a matter of style.
    REQUEST = 1
    JOB = 2


def cue_of(words: Sequence[bytes]) -> tuple[Cue, int]:
    """Return a clause's cue, and the position of the word that gives it."""
    start = next((at for at, word in enumerate(words) if word not in _LEAD_INS), 0)
    verb, after = words[start], b"".join(words[start + 1 : start + 2])
    has_object = after not in _NO_OBJECT and not after.endswith(b"ly")
    if verb in _JOBS or (has_object and (verb in _OPENING_JOBS or verb in MAKING)):
        return Cue.JOB, start
    for at, word in enumerate(words):
        follows = b"".join(words[at + 1 : at + 2])
        if word in _JOBS or (
            word in _COMMANDS and follows in _ARTICLES and b"to" not in words[:at]
        ):
            return Cue.JOB, at
    if not _DUTIES.isdisjoint(words[:start]):
        return Cue.JOB, start
    if tuple(words[:2]) in _ROLES or (has_object and verb in _REQUESTS):
        return Cue.REQUEST, start
    return Cue.NONE, 0


def is_filler(word: bytes) -> bool:
    return word in _FILLERS


def is_english(words: Sequence[bytes]) -> bool:
    return len(_ENGLISH.intersection(words)) >= 2
