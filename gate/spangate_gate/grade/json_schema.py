"""``json_schema``: the answer is JSON that the task's schema accepts."""

from typing import Any

from spangate_core.config.assertions import JsonSchema
from spangate_gate.grade.check import Check, Miss, Subject
from spangate_gate.grade.valid_json import documents_of


def build(settings: JsonSchema) -> Check:
    # Imported here, so that `status` does not wait for them.
    import jsonschema
    from referencing import Registry

    # An empty registry has no way to fetch a remote reference.
    kind = jsonschema.validators.validator_for(settings.schema_)
    validator = kind(settings.schema_, registry=Registry[Any]())

    def check(subject: Subject) -> Miss | None:
        try:
            documents = documents_of(subject.answer)
        except ValueError as error:
            return Miss(str(error))
        try:
            for document in documents:
                for breach in validator.iter_errors(document):
                    # Not its message, nor its path in the answer: both quote the answer.
                    return Miss("breaks #/" + "/".join(map(str, breach.absolute_schema_path)))
        except RecursionError:
            return Miss("nested too deep")
        return None

    return check
