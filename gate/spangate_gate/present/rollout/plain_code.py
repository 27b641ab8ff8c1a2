"""The canary as a Python module. Users' text enters it only as a literal, through ``repr``."""

from importlib.resources import files
from pprint import pformat

import jinja2

from spangate_core.config.models import LIMIT_FIELDS
from spangate_gate.present.rollout.tested import CANARY_PERCENT, Tested, for_sdk


def canary(tested: Tested) -> str:
    templates = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: pformat(value, width=80, sort_dicts=False),
    )
    source = (files(__package__) / "canary.py.jinja").read_text()
    limited = tested.limit_field in tested.params
    other_limits = [name for name in LIMIT_FIELDS[:2] if name != tested.limit_field]
    return templates.from_string(source).render(
        percent=CANARY_PERCENT,
        arms=tested.arms,
        candidate={"model": tested.candidate.model} | for_sdk(tested),
        without=[*tested.without, *other_limits] if limited else tested.without,
        renames_limit=not limited and tested.limit_field == "max_completion_tokens",
        prompt=tested.system_prompt or {},
        where=tested.where,
    )
