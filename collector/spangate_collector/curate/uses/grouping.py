"""Divide a sample into uses. Pure.

Calls that share fixed text are a family. A family is divided by tools and format, and
where its calls are given different jobs. In doubt it stays whole: what differs may be a document
that recurs, or an edit, and a use that was once shown cannot be taken back.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from spangate_collector.curate.uses.outline import Marks, Shape
from spangate_collector.curate.uses.sample import NEARLY_ALL, Clause, Sample, union
from spangate_collector.curate.uses.wording import (
    DATA,
    MAKING,
    POINTING,
    POINTING_ON,
    Cue,
    cue_of,
    is_english,
    is_filler,
)

#: More alternatives than this, without a cue, are values of one variable.
_MOST_ALTERNATIVES = 8
#: Lengths in telling words: of a label or a persona, an instruction, and a passage.
_FEW_WORDS, _CUED_WORDS, PASSAGE_WORDS = 4, 6, 15
_LOOKED_AT = 12


class Group(NamedTuple):
    calls: int
    shape: Shape


class _Variant(NamedTuple):
    """The calls of a family that share a clause which the others lack."""

    calls: int
    cue: Cue
    from_user: bool
    #: Whether the prompt introduces it as data.
    is_labelled: bool
    #: Whether its own text starts with a cue, as instructions do and documents seldom.
    leads: bool


def groups_of(sample: Sample) -> list[Group]:
    families = _families(sample)
    found = [
        group
        for family in families
        for alike in _by_shape(sample, family)
        for part in _divided(sample, alike.calls)
        for group in _by_shape(sample, part)
    ]
    loose = _by_shape(sample, sample.everything & ~union(families))
    return found + [each for each in loose if each.shape.tools or each.shape.fields]


def _families(sample: Sample) -> list[int]:
    """Take the opening that most of the remaining calls hold, until none is left."""
    left, found = sample.everything, []
    # Instructions go before the user's text, and a document is in fewer calls than its instruction.
    queue = [
        (o.clauses[0].from_user, -o.calls.bit_count(), at) for at, o in enumerate(sample.openings)
    ]
    heapq.heapify(queue)
    while queue:
        from_user, rank, at = heapq.heappop(queue)
        if not sample.are_many(calls := sample.openings[at].calls & left):
            continue
        if calls.bit_count() < -rank:
            heapq.heappush(queue, (from_user, -calls.bit_count(), at))
            continue
        clause = sample.openings[at].clause_in(calls)
        if _is_template(sample, clause, calls) and _has_one_place(sample, clause, calls):
            found.append(sample.holders(clause, calls))
            left &= ~found[-1]
    return _joined(sample, found, frozenset())


def _is_template(sample: Sample, clause: Clause, calls: int) -> bool:
    fixed = sample.fixed(clause, calls)
    if not clause.from_user:
        return len(fixed) >= min(_telling(clause), 2) > 0
    # People open their messages alike too, so a user's text must look like a program's.
    cue, at = cue_of(clause.words)
    if not fixed or (cue and at not in fixed and not is_filler(clause.words[at])):
        return False
    is_whole, is_label = len(fixed) == _telling(clause), b":" in clause.ending
    is_set_off = is_label or b"\n" in clause.ending or (cue is Cue.JOB and bool(clause.ending))
    if is_whole and (_points(clause) or (cue and is_set_off)):
        return sample.vary(calls, in_words=False)
    if not cue and not is_whole and len(fixed) < _FEW_WORDS:
        return False
    if is_whole and is_label:
        labels = [
            c for c in sample.clauses_of(calls) if b":" in c.ending and sample.fixed(c, calls)
        ]
        if len(labels) > 1 or sample.size(calls) >= _FEW_WORDS:
            return sample.vary(calls, in_words=False)
    enough = _CUED_WORDS if cue else PASSAGE_WORDS
    return sample.size(calls) >= enough and sample.vary(calls, in_words=True)


def _divided(sample: Sample, family: int) -> list[int]:
    variants = list(_variants(sample, family))
    kept = [each.calls for each in variants if _is_a_use(sample, each, variants, family)]
    parts = _joined(sample, kept, _marks(sample, family))
    if sample.are_many(rest := family & ~union(parts)):
        parts.append(rest)
    if len(parts) < 2:
        return [family]
    return [use for part in parts for use in _divided(sample, part)]


def _variants(sample: Sample, family: int) -> Iterator[_Variant]:
    """Yield variants that share no call, the surest first."""
    is_bare = sample.size(family) < _FEW_WORDS
    found = []
    for opening in sample.openings:
        calls = opening.calls & family
        if sample.are_many(calls) and sample.are_many(others := family & ~calls):
            clause = opening.clause_in(calls)
            if (cue := _own_cue(sample, clause, calls, others, is_bare)) is not None:
                found.append((cue, calls, clause))
    taken = 0
    for cue, calls, clause in sorted(found, key=lambda each: (-each[0], -each[1].bit_count())):
        if not _nearly_all(calls & ~taken, calls):
            continue
        if _stands_out(sample, clause, calls, family) or (
            not clause.from_user and _has_one_place(sample, clause, calls)
        ):
            is_labelled = _is_labelled(sample, clause, family)
            clauses = sample.clauses_of(clause.calls & calls)
            own = (
                c for c in clauses if 2 * len(sample.fixed(c, calls, family & ~calls)) > _telling(c)
            )
            first = next(own, clause)
            leads = bool(cue if first is clause else first.cue)
            yield _Variant(calls & ~taken, cue, clause.from_user, is_labelled, leads)
            taken |= calls


def _own_cue(sample: Sample, clause: Clause, calls: int, others: int, is_bare: bool) -> Cue | None:
    """Return the cue of a clause that these calls share, unless the others say much the same."""
    cue, at = cue_of(clause.words)
    if clause.from_user and _points(clause):
        cue = Cue.JOB
    if (clause.from_user and not cue) or 2 * len(sample.fixed(clause, calls)) < _telling(clause):
        return None
    own = sample.fixed(clause, calls, others)
    if cue is Cue.JOB and at not in own and not (clause.words[at] in MAKING or _points(clause)):
        cue = Cue.REQUEST
    # Another job can be one word in a sentence that is otherwise the same.
    is_new_job = cue is Cue.JOB and at in own
    least = 1 if cue is Cue.JOB or is_bare else 2
    if not is_new_job and (len(own) < least or 2 * len(own) < len(sample.fixed(clause, calls))):
        return None
    return None if clause.from_user and not _is_template(sample, clause, calls) else cue


def _is_a_use(sample: Sample, variant: _Variant, among: list[_Variant], family: int) -> bool:
    others, covered = family & ~variant.calls, union(each.calls for each in among)
    # Where the other calls have a passage that varies, the variants may be common values of it.
    # The user's own words always vary, and count only inside a template.
    is_free = variant.from_user and len(sample.common(family, from_user=True)) < _FEW_WORDS
    filled_in = 0 if is_free else _filled_in(sample, family & ~covered, variant.from_user)
    replaced = len(among) > 1 and (_nearly_all(covered, family) or filled_in < _FEW_WORDS)
    shared, own = sample.size(family), sample.size(variant.calls, others)
    # An edit takes over from what came before it, and leaves most of that as it was.
    is_no_edit = 3 * own >= shared or _overlap_in_time(sample, variant.calls, others)
    leading = union(each.calls for each in among if each.leads)
    may_be_data = variant.is_labelled or (own > 2 * _CUED_WORDS and len(among) > 2)
    if variant.cue is Cue.JOB:
        if replaced:
            return not may_be_data or _nearly_all(leading, covered)
        is_slot = _CUED_WORDS < own < 2 * filled_in
        return is_no_edit and not (variant.is_labelled or is_slot)
    if variant.is_labelled or not replaced or sum(not e.leads for e in among) > _MOST_ALTERNATIVES:
        return False
    if variant.cue:
        return is_no_edit and (not may_be_data or 2 * leading.bit_count() > covered.bit_count())
    said = [c.words[at] for c in sample.clauses_of(family) for at in sample.fixed(c, family)]
    everything = [word for each in sample.clauses_of(variant.calls) for word in each.words]
    if not is_english(everything):
        return is_no_edit
    return own >= max(2 * shared, _FEW_WORDS) and DATA.isdisjoint(said)


def _stands_out(sample: Sample, clause: Clause, calls: int, family: int) -> bool:
    """Whether a clause opens or closes what its family does not share, and is no line in a page."""
    own = [
        each
        for each in sample.clauses_of(clause.calls & calls)
        if each.from_user == clause.from_user
        and (each is clause or 2 * len(sample.fixed(each, family)) <= _telling(each))
    ]
    return clause in (*own[:2], *own[-2:]) and _has_one_place(sample, clause, calls)


def _has_one_place(sample: Sample, clause: Clause, calls: int) -> bool:
    """Code puts an instruction as far from the start or the end each time. Documents move about."""
    marks = {mark for mark in clause.marks if sample.share(mark, calls) >= NEARLY_ALL}
    places = Counter[int]()
    for at in islice(sample.members(calls), _LOOKED_AT):
        clauses = [each for each in sample.clauses_at(at) if each.from_user == clause.from_user]
        held = [len(marks.intersection(each.marks)) for each in clauses]
        place = held.index(max(held))
        places.update([place, place - len(clauses)])
    return 3 * max(places.values()) >= places.total()


def _filled_in(sample: Sample, calls: int, from_user: bool) -> int:
    """Count the telling words of one role that these calls do not share."""
    clauses = [c for c in sample.clauses_of(calls) if c.from_user == from_user] if calls else []
    return sum(_telling(each) - len(sample.fixed(each, calls)) for each in clauses)


def _is_labelled(sample: Sample, clause: Clause, family: int) -> bool:
    """Whether the last fixed text before a clause is such as ``Context:`` or ``<documents>``."""
    clauses = sample.clauses_of(clause.calls & family)
    for before in reversed(clauses[: clauses.index(clause)]):
        if fixed := [before.words[at] for at in sample.fixed(before, family)]:
            is_label = (
                b":" in before.ending
                or len(before.words) < _FEW_WORDS
                or not POINTING_ON.isdisjoint(before.words)
            )
            if is_label or len(fixed) == _telling(before):
                return is_label and not DATA.isdisjoint(fixed)
    return False


def _overlap_in_time(sample: Sample, ours: int, theirs: int) -> bool:
    """Their middle halves, so that a rollout's few minutes with both versions do not count."""
    one, other = (
        sorted(sample.filed[at].call.started_at for at in sample.members(calls))
        for calls in (ours, theirs)
    )
    lows, highs = zip(*((e[len(e) // 4], e[-1 - len(e) // 4]) for e in (one, other)), strict=True)
    return bool(max(lows) <= min(highs))


def _joined(sample: Sample, parts: list[int], shared: Marks) -> list[int]:
    """Join the parts that say mostly the same, beyond what all of them share."""
    joined: list[tuple[int, Marks]] = []
    for calls in parts:
        own = _marks(sample, calls) - shared
        for at, (others, theirs) in enumerate(joined):
            if 2 * len(own & theirs) > max(len(own), len(theirs)):
                joined[at] = others | calls, theirs
                break
        else:
            joined.append((calls, own))
    return [calls for calls, _ in joined]


def _by_shape(sample: Sample, calls: int) -> list[Group]:
    def vagueness(at: int) -> tuple[bool, int]:
        outline = sample.outlines[at]
        return outline.may_want_json, sum(each == frozenset() for each in outline.shape)

    groups: list[Group] = []
    for at in sorted(sample.members(calls), key=vagueness):
        outline = sample.outlines[at]
        near = [each for each in groups if outline.fits(each.shape)]
        # One that names its tools links all that it fits. A vague one joins the first.
        near = near[:1] if any(vagueness(at)) else near
        shape = near[0].shape if near else outline.shape
        for each in (outline.shape, *(group.shape for group in near)):
            shape = shape.joined(each)
        groups = [each for each in groups if each not in near]
        groups.append(Group(union(each.calls for each in near) | 1 << at, shape))
    return [each for each in groups if sample.are_many(each.calls)]


def _points(clause: Clause) -> bool:
    return clause.from_user and _telling(clause) > 1 and not POINTING.isdisjoint(clause.words)


def _nearly_all(part: int, whole: int) -> bool:
    return part.bit_count() >= NEARLY_ALL * whole.bit_count()


def _marks(sample: Sample, calls: int) -> Marks:
    return sample.common(calls, from_user=False) | sample.common(calls, from_user=True)


def _telling(clause: Clause) -> int:
    return sum(not is_filler(word) for word in clause.words)
