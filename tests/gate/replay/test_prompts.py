"""A model's own system prompt."""

import pytest

from spangate_core.config.prompts import SystemPrompt
from spangate_core.errors import ConfigError
from spangate_core.records.calls import Request
from spangate_gate.replay.prompts import fits, with_prompt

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


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("Use {{ docs }}.", "nothing fills {{docs}}. Add old_file"),
        ({"old_text": "Hi {{a}}", "text": "{{a}} {{b}}"}, "nothing fills {{b}}. .* has {{a}}"),
        ({"old_text": "Hi {a}", "text": "{b}"}, "nothing fills {b}"),
        ({"old_text": "Hi {{a}}", "text": "{{a}}", "mode": "append"}, "no mode"),
        ({"old_file": "absent.txt", "text": "a"}, "absent.txt"),
    ],
)
def test_an_unfilled_variable_is_refused_with_the_config(settings, change, fault):
    with pytest.raises(ConfigError, match=rf"spangate.yaml:\d+: .*{fault}"):
        settings(models={"small": {"system_prompt": change}})


EMAIL, NAME = "<EMAIL_0123456789ab>", "<NAME_0123456789ab>"
LOOP = "{% for d in docs %}- {{ d }}\n{% endfor %}"


@pytest.mark.parametrize(
    ("old", "new", "recorded", "sent"),
    [
        ("Hi {{ a }}.\nDocs:\n{{b}}", "{{b}} / {{a}}", "Hi Al.\nDocs:\n x\ny\n", " x\ny / Al"),
        ("Hi {{a}}.\nDocs:\n{{b}}", "[{{b}}] {{a}}", "Hi  Al.\r\nDocs:", "[] Al"),
        ("Hi ${a}!", "Yo ${a}", "Hi {{b}} \\1!", "Yo {{b}} \\1"),
        ('As {{"to": {a}}}.', '{{"for": {a}}}', 'As {"to": 1}.', '{"for": 1}'),
        (f"Docs:\n{LOOP}Be kind.", f"{LOOP}Go.", "Docs:\n- a\n- b\nBe kind.", "- a\n- b\nGo."),
        ("{{a}}, so {{b}}, so {{a}}", "{{b}} {{a}}", "x, so y, so x", "y x"),
        (
            "You are Ann Lee. Mail help@example.com. Customer: {{a}}",
            "For {{a}}",
            f"You are {NAME}. Mail {EMAIL}. Customer: {NAME}",
            f"For {NAME}",
        ),
        ("Be kind.", "Be brief.", "Be kind.", "Be brief."),
        ("A {{a}}\n{{b}}", "B {{a}}\n{{b}}", "A 1\n2\n3", "B 1\n2\n3"),
        ("A {{a}}\n{{b}}", "{{b}}\n{{a}}", "A 1\n2\n3", None),
        ("A {{a}} and {{a}}.", "{{a}}", "A 1 and 2.", None),
        ("Hi {{a}}. Be kind.", "{{a}}", "Hi Al. Be kind. And more.", None),
        ("Customer: {{a}}", "{{a}}", f"{NAME} wrote this.", None),
        ("Be kind.", "Be brief.", "Be kind. Or not.", None),
    ],
)
@pytest.mark.parametrize("role", ["system", "user"])
def test_a_new_template_gets_each_calls_variables(old, new, recorded, sent, role):
    change = SystemPrompt(old_text=old, text=new)
    request = Request([{"role": role, "content": recorded}, *ASKED])
    assert fits(request, change) == (sent is not None)
    wanted = [{"role": role, "content": sent or recorded}, *ASKED]
    assert with_prompt(request, change)[0].messages == wanted


async def test_an_experiment_leaves_out_what_does_not_fit(world, experiment, provider):
    train = {"curation": {"partitions": {"train": 100, "decision": 0}}}
    await world.start(**train)
    await world.traffic(12)
    change = {"old_text": "question 1{{n}}", "text": "Q{{n}}?"}
    tried = await experiment("small", models={"small": {"system_prompt": change}}, **train)
    await tried.run()
    assert sorted(world.asked()) == ["Q0?", "Q1?", "Q?"]
    assert "does not fit 9 cases" in (await tried.results()).warnings[0]


async def test_a_literal_prompt_is_sent_as_it_stands(replayer, provider):
    await replayer(models={"small": {"system_prompt": {"text": "Say {{x}}", "literal": True}}})()
    assert provider.requests[0]["messages"][0]["content"] == "Say {{x}}"
