import json

import pytest

from spangate_core.config import load_config
from spangate_core.errors import ConfigError
from spangate_gate.explore.plan.config_file import add_to_config

ADDED = {
    "models": {"small": {"provider": "p", "model": "ft:a#b", "params": {"x": "no"}}},
    "gates": {"g": {"task": "a: b/c", "candidate": "small", "reference": "recorded"}},
}
BIG = "{provider: p, model: big}"
LAYOUTS = [
    "providers: {p: {}}",
    "# Ours\nproviders:\n    p: {}  # a note\n\n# Later\n# gates:\n",
    f"models:\n    big: {BIG}\n    # more\n\n# About these\nproviders: {{p: {{}}}}\ngates:\n",
    f"---\nproviders: {{p: {{}}}}\nmodels: {{big: {BIG}}}  # flow\ngates: {{}}\n...\n",
    "providers: {p: {}}\nmodels:\n  big:\n    provider: p\n    model: big\n"
    "    system_prompt: |\n      Grüße\n      # no comment\n\n# End",
    f"providers: {{p: {{}}}}\nmodels:\n  big: &big {BIG}\n  twin: *big\n",
    json.dumps({"providers": {"p": {}}, "models": {}}, indent=2),
]


@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_text_is_only_inserted(tmp_path, text, encoding, newline):
    path, text = tmp_path / "spangate.yaml", text.replace("\n", newline)
    path.write_bytes(text.encode(encoding))
    before = load_config(path, {})
    add_to_config(path, ADDED)
    config, written = load_config(path, {}), iter(path.read_bytes().decode(encoding))
    assert all(character in written for character in text)
    assert (config.gates["g"].task, config.models["small"].params) == ("a: b/c", {"x": "no"})
    assert all(config.models[name] == model for name, model in before.models.items())


def test_a_link_and_the_mode_are_kept(tmp_path):
    (real := tmp_path / "real.yaml").write_text(LAYOUTS[0])
    real.chmod(0o600)
    (link := tmp_path / "spangate.yaml").symlink_to(real)
    add_to_config(link, ADDED)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert (list(load_config(real, {}).gates), len(list(tmp_path.iterdir()))) == (["g"], 2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("providers: {p: {}}\ntasks: &none {}\nmodels: *none\n", "add this to it"),
        (f"providers: {{p: {{}}}}\nmodels:\n  small: {BIG}\n", "add this to it"),
        ("providers: {q: {}}\n", "would not be valid"),
    ],
)
def test_what_cannot_be_added_to_is_left_alone(tmp_path, text, said):
    (path := tmp_path / "spangate.yaml").write_text(text)
    with pytest.raises(ConfigError, match=said):
        add_to_config(path, ADDED)
    assert path.read_text() == text
