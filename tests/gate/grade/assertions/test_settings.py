"""A mistake in an assertion is refused at its line, before it can fail both models alike."""

import re

import pytest
import yaml

from spangate_core.config import load_config
from spangate_core.config.assertions import TYPES
from spangate_core.errors import ConfigError
from tests.support.example import ROOT
from tests.support.grading import task

SCHEMA = "type: json_schema, schema: "


@pytest.mark.parametrize(
    ("assertion", "said"),
    [
        ("type: contains, valu: a", '.valu: unknown key. Did you mean "value"?'),
        ("type: contains, value: ''", ".value: must have at least 1"),
        ("type: contains, value: 404", ".value: expected text"),
        ("type: equals", ".value: this key is required"),
        ("type: equals, value: 123456789012345678901", ": a whole number is beyond 64 bits"),
        ("type: json_path_equals, value: 1", ".path: this key is required"),
        ("type: json_path_equals, path: '$.a', value: 1", ".path: expected a JSON pointer or"),
        ("type: json_path_equals, path: 'a[0]', value: 1", ".path: expected a JSON pointer or"),
        ("type: json_pointer, pointer: a, value: 1", ".pointer: expected a JSON pointer"),
        ("type: json_pointer, pointer: /a~b, value: 1", ".pointer: in a JSON pointer, write ~"),
        ("type: json_pointer, pointer: /a", ": give either a value or a pattern"),
        ("type: json_pointer, pointer: /a, value: null, pattern: a", ": give either"),
        ("type: regex, pattern: '(?=a)'", ".pattern: not an RE2 pattern"),
        ('type: regex, pattern: "\\ba"', ".pattern: in double quotes"),
        ("type: regex, pattern: ''", ".pattern: the pattern is empty"),
        ("type: regex, pattern: a, flags: x", ".flags: expected any of i"),
        (SCHEMA + "{items: {pattern: '(a)\\1'}}", ".schema: not an RE2 pattern"),
        (
            SCHEMA + "{patternProperties: {a: {}}, unevaluatedProperties: {}}",
            ".schema: unevaluated",
        ),
        ("type: one_of, values: []", ".values: must have at least 1"),
        ("type: tool_call_arg, name: f, match: {}", ".match: give one of"),
        ("type: tool_call_arg, name: f, match: {equals: 1, regex: a}", ".match: give one of"),
        ("type: tool_call_arg, name: f, match: {equals: 1, flags: i}", ".match.flags: only a"),
        ("type: text_similarity, metric: bleu, pass_threshold: 1", ".metric: must be 'fuzzy'"),
        ("type: text_similarity, metric: fuzzy, pass_threshold: 0", ".pass_threshold: must be"),
        ("type: matches_expected, ignore: [id]", ".ignore.0: expected a JSON pointer"),
        ("type: matches_expected, ignore: [/a, /*]", ".ignore.1: this would ignore every field"),
        ("type: matches_recorded_calls", ".type: only a trajectory has earlier calls"),
        ("type: valid_json, required: false, weight: 0", ".weight: with no weight"),
        ("type: python, function: checks.py", ".function: expected file.py:name or"),
    ],
)
def test_refused(tmp_path, assertion, said):
    path = tmp_path / "spangate.yaml"
    path.write_text(f"tasks:\n  t:\n    assertions:\n      - {{{assertion}}}")
    with pytest.raises(ConfigError) as error:
        load_config(path, {})
    assert f"spangate.yaml:4: tasks.t.assertions.0{said}" in str(error.value)


def test_the_manual_names_every_type_and_key_and_its_examples_load():
    manual = (ROOT / "docs/grading.md").read_text()
    keys = {each.alias or key for kind in TYPES.values() for key, each in kind.model_fields.items()}
    assert {*TYPES, *keys} - set(re.findall(r"`(\w+)[`:]", manual)) == set()
    for example in map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.S)):
        for each in example["tasks"].values():
            task(**each)
