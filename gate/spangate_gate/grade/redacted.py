"""Find the ties that may only show that redaction took what the task needs from both models."""

import orjson

from spangate_core.config import Task
from spangate_core.records.answers import continued, is_prose
from spangate_core.records.calls import Message, Request
from spangate_core.records.placeholders import PLACEHOLDER
from spangate_core.records.verdicts import Scores
from spangate_gate.grade.assertions.matches_expected import same_answer
from spangate_gate.replay.answer import Answer


def missed_alike(
    task: Task, request: Request, recorded: Message | None, scores: Scores, *answers: Answer
) -> bool | None:
    """Whether both models fail, or give one answer, and it is not what production said.

    Production saw the real values. ``None`` is a pair that cannot tell: nothing in it was
    redacted, or no model would repeat production's answer anyway.
    """
    if not recorded or is_prose(recorded) or any(each.failure for each in answers):
        return None
    if not PLACEHOLDER.search(orjson.dumps(request.messages).decode()):
        return None
    known, ours, theirs = (continued(request, e) for e in (recorded, *(a.message for a in answers)))
    if same_answer(theirs, known, task):
        return False
    return scores.candidate.score == 0 == scores.reference.score or same_answer(ours, theirs, task)
