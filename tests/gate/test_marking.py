from spangate_core.verdicts import JUDGE_ABSTAINED, Side
from spangate_gate.grade import Grade
from spangate_gate.judge.prompt import Opinion
from spangate_gate.marking import Mark


def test_an_unknown_score_comes_with_what_went_wrong():
    note, detail = "python: f raised KeyError", "python: f raised KeyError ('total' at line 2)"
    assert Mark(Side(None, note), Grade(None, [note], [detail])).reasons == [detail]
    [reason] = Mark(Side(None, JUDGE_ABSTAINED), Grade(1), Opinion(None, "Looks fine.")).reasons
    assert reason.endswith("Looks fine.")
