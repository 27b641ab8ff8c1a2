"""A model's own system prompt."""

import pytest

from spangate_core.errors import ConfigError
from spangate_core.records.calls import Request

ASKED = [{"role": "user", "content": "q"}]
RECORDED = [{"role": "system", "content": "Be kind."}, {"role": "system", "content": "Be slow."}]


@pytest.mark.parametrize(
    ("change", "recorded", "sent", "noted"),
    [
        ("New.", RECORDED, "New.", ["system prompt replaced"]),
        ({"file": "prompt.txt"}, [], "From a file.", ["system prompt replaced"]),
        ({"text": "New.", "mode": "append"}, [], "New.", ["system prompt extended"]),
        (
            {"text": "New.", "mode": "append", "patch": {"slow": "quick", "absent": ""}},
            RECORDED,
            "Be kind.\n\nBe quick.\n\nNew.",
            ["system prompt patched", "a patch found nothing to replace", "system prompt extended"],
        ),
    ],
)
async def test_what_is_sent_and_noted(replayer, provider, tmp_path, change, recorded, sent, noted):
    (tmp_path / "prompt.txt").write_text("From a file.\n")
    answer = await replayer(models={"small": {"system_prompt": change}})(Request(recorded + ASKED))
    assert provider.requests[0]["messages"] == [{"role": "system", "content": sent}, *ASKED]
    assert answer.changes == noted


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, "expected text, file or patch"),
        (" ", "the prompt is empty"),
        ({"file": "absent.txt"}, "absent.txt"),
        ({"text": "a", "file": "b"}, "not both"),
        ({"text": "a", "patch": {"b": "c"}}, "Set mode: append"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(settings, change, fault):
    with pytest.raises(ConfigError, match=rf"spangate.yaml:\d+: .*{fault}"):
        settings(models={"small": {"system_prompt": change}})
