"""Whether a verdict may use a task's judge, and if not, what to do about it."""

from spangate_core.config.tasks import Judge
from spangate_core.records.calibrations import Measurement, Trust
from spangate_core.store import Connection
from spangate_core.store.explore import calibrations

#: With fewer, even perfect agreement shows little.
LEAST_LABELS, LEAST_OF_A_CLASS = 50, 10
_MOST_ABSTENTIONS = 0.05


def trust_in(connection: Connection, task: str, judge: Judge, digest: str) -> Trust | str:
    """Return the calibration in force for the judge with this digest, or why there is none."""
    finished = [each for each in calibrations.measurements(connection, task) if each.result]
    if latest := next((each for each in reversed(finished) if each.judge == digest), None):
        if fault := fault_of(latest, judge):
            return f"The task's judge is not trusted: {fault}"
        assert latest.result is not None
        declared = calibrations.get(connection, latest.calibration)
        return Trust(declared.id, latest.result.factor or 0, list(declared.models.values()))
    again = f"`spangate judge calibrate {task}`"
    if finished:
        return (
            "The judge's model, rubric or prompt has changed, which voids its calibration. "
            f"{again} measures it again."
        )
    if calibrations.latest(connection, task):
        return f"The task's judge is not calibrated yet. {again} says what is still owed."
    return f"The task's judge is not calibrated. {first_step(task)}"


def as_preview(distrust: str) -> str:
    """The warning on scores that a judge gave while it is not trusted."""
    return f"These scores are the judge's forecast, which no verdict uses. {distrust}"


def first_step(task: str) -> str:
    return f"Begin with `spangate judge prepare {task} MODEL... --labels 100 --paid`."


def fault_of(measurement: Measurement, judge: Judge) -> str | None:
    """Say why a finished measurement does not clear the judge."""
    result = measurement.result
    assert result is not None
    passed, failed = result.both_pass + result.person_only, result.judge_only + result.both_fail
    more = "Prepare a larger calibration; the labels given so far count toward it."
    if result.abstentions > _MOST_ABSTENTIONS * result.labels:
        return (
            f"it gave no readable verdict on {result.abstentions} of {result.labels} answers. "
            "Give its model a higher max_tokens, or choose another."
        )
    if passed + failed < LEAST_LABELS:
        return f"it was measured on {passed + failed} labels, and needs {LEAST_LABELS}. {more}"
    if min(passed, failed) < LEAST_OF_A_CLASS:
        return (
            f"people passed {passed} answers and failed {failed}, and it takes "
            f"{LEAST_OF_A_CLASS} of each. {more} A weaker model's answers bring more failures."
        )
    if result.lower < judge.min_kappa or (result.factor or 0) <= 0:
        cure = (
            more if result.kappa > judge.min_kappa else "Sharpen the rubric, or change its model."
        )
        return (
            f"its kappa is {result.kappa:.2f}, and the lower bound, {result.lower:.3f}, "
            f"is under {judge.min_kappa:g}. {cure}"
        )
    return None
