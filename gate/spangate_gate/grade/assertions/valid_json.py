"""``valid_json``: the answer parses as it stands, as the application would parse it."""

from spangate_core.config import Task
from spangate_core.config.assertions import ValidJson
from spangate_gate.grade.assertions.check import Check, Subject
from spangate_gate.grade.assertions.reading import json_at


def build(settings: ValidJson, _task: Task) -> Check:
    def check(subject: Subject) -> None:
        json_at(subject.answer, settings.path, strict=True)

    return check
