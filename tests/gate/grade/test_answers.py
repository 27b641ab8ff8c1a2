from spangate_core.records.verdicts import JUDGE_ABSTAINED, Side
from spangate_gate.grade.answers import GradedAnswer
from spangate_gate.grade.assertions import Grade
from spangate_gate.grade.judge.prompt import Opinion


def test_an_unknown_score_comes_with_what_went_wrong():
    note, detail = "python: f raised KeyError", "python: f raised KeyError ('total' at line 2)"
    assert GradedAnswer(Side(None, note), Grade(None, [note], [detail])).reasons == [detail]
    [reason] = GradedAnswer(
        Side(None, JUDGE_ABSTAINED), Grade(1), Opinion(None, "Looks fine.")
    ).reasons
    assert reason.endswith("Looks fine.")
