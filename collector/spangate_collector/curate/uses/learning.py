"""Bring a task's templates up to date with a sample of its calls. Pure.

A use keeps its key for good. Its template follows edits, and a part of it can become a new use.
"""

from collections.abc import Mapping, Sequence

from spangate_collector.curate.uses.grouping import PASSAGE_WORDS, Group, groups_of
from spangate_collector.curate.uses.matching import UseMatcher, UseTemplate
from spangate_collector.curate.uses.sample import LEAST_CONVERSATIONS, NEARLY_ALL, Sample
from spangate_collector.curate.uses.titles import title_of
from spangate_collector.curate.uses.wording import Cue
from spangate_core.store.cases.calls import Filed
from spangate_core.store.cases.uses import Unmatched

MOST_USES = 50
#: Below this many conversations, calls with different jobs may be too few to be told apart.
_SURE_FROM = 4 * LEAST_CONVERSATIONS


def learn(known: Mapping[str, UseTemplate], stored: Sequence[Filed]) -> dict[str, UseTemplate]:
    """Return every template. ``stored`` must hold some calls of each use that has any."""
    sample = Sample(stored)
    groups = sorted(groups_of(sample), key=lambda each: -each.calls.bit_count())
    found = {group: _template(sample, group) for group in groups}
    homes = {key: _home(sample, found, key, template) for key, template in known.items()}
    learned, in_use = dict(known), known.keys() & {each.use for each in stored}
    for group, template in found.items():
        owners = [key for key, home in homes.items() if home == group]
        if len(owners) == 1:
            learned[owners[0]] = template
        elif not owners and not _is_in_doubt(sample, group.calls):
            key = title_of(sample, group, {*known, *learned, *Unmatched})
            if not _takes_most(sample, group, learned | {key: template}, key):
                continue
            # One whose calls have all gone makes room.
            if len(learned) >= MOST_USES and (idle := sorted(learned.keys() - in_use)):
                del learned[idle[0]]
            if len(learned) < MOST_USES:
                learned[key] = template
                in_use.add(key)
    return learned


def _template(sample: Sample, group: Group) -> UseTemplate:
    def common_to(share: float) -> UseTemplate:
        system = sample.common(group.calls, from_user=False, least=share)
        user = sample.common(group.calls, from_user=True, least=share)
        # One request that many send is no template.
        is_template = sample.vary(group.calls, in_words=False)
        return UseTemplate(system, user if is_template else frozenset(), group.shape)

    # The first few calls of another use must not wear this one's own text away.
    few = (LEAST_CONVERSATIONS - 1) / group.calls.bit_count()
    template = common_to(min(NEARLY_ALL, max(1 - few, 0.6)))
    matcher, outlines = UseMatcher({"it": template}), sample.outlines
    if few <= 1 - NEARLY_ALL or all(
        matcher.best(outlines[at]) for at in sample.members(group.calls)
    ):
        return template
    return common_to(NEARLY_ALL)


def _home(
    sample: Sample, found: dict[Group, UseTemplate], key: str, old: UseTemplate
) -> Group | None:
    """Of the groups that hold calls of a use, return the one that is most like it."""
    ours = sum(1 << at for at, filed in enumerate(sample.filed) if filed.use == key)
    before = old.system | old.user

    def likeness(group: Group) -> tuple[float, int]:
        now = found[group].system | found[group].user
        return len(now & before) / (len(now | before) or 1), (group.calls & ours).bit_count()

    def is_akin(group: Group) -> bool:
        """A gate goes by a use's name, so no other job may inherit it."""
        now = found[group].system | found[group].user
        return not before or 3 * len(now & before) > min(len(now), len(before))

    return max((g for g in found if g.calls & ours and is_akin(g)), key=likeness, default=None)


def _takes_most(sample: Sample, group: Group, templates: dict[str, UseTemplate], key: str) -> bool:
    """A template that its own calls do not choose would be found again at every search."""
    matcher = UseMatcher(templates)
    chosen = [matcher.best(sample.outlines[at]) for at in sample.members(group.calls)]
    return 2 * chosen.count(key) > len(chosen)


def _is_in_doubt(sample: Sample, calls: int) -> bool:
    """A name is for good, so wait while a few calls might yet turn out to be several uses."""
    if sample.are_many(calls, _SURE_FROM):
        return False
    clauses = {each for at in sample.members(calls) for each in sample.clauses_at(at)}
    jobs = (each.calls & calls for each in clauses if each.cue is Cue.JOB)
    return any(
        some.bit_count() > 1 and 0 < sample.size(some, calls & ~some) < PASSAGE_WORDS
        for some in jobs
        if some != calls
    )
