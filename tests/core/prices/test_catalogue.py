import csv
import json
import re
import zipfile
from datetime import date

import pytest

from scripts import build_catalogue
from spangate_core.config import Provider
from spangate_core.prices.catalogue import Feature, facts_of, host_named, host_of, models_at
from tests.support.example import ROOT


@pytest.mark.parametrize(
    ("model", "provider", "retires"),
    [
        ("gpt-4o", "openai", "2027-01-14"),
        ("GPT-4o-2024-05-13", "openai", "2026-10-23"),
        ("openai/gpt-4o", "our-gateway", "2027-01-14"),
        ("ft:gpt-4o-2024-08-06:acme::a1", "openai", "2027-01-14"),
        ("gpt-4o", "azure.ai.openai", "2027-04-14"),
        ("azure/gpt-4o", None, "2027-04-14"),
        ("azure/gpt-4o", "openai", "2027-04-14"),
        ("models/gemini-2.5-flash", "gcp.gemini", "2026-12-01"),
        ("gemini-2.5-flash", "gcp.vertex_ai", "2026-10-20"),
        ("eu.anthropic.claude-3-haiku-20240307-v1:0", "aws.bedrock", "2026-09-10"),
    ],
)
def test_each_host_has_its_own_date(model, provider, retires):
    assert facts_of([model], host_named(provider)).retires == date.fromisoformat(retires)


def test_open_weights_on_ones_own_server_do_not_retire():
    assert facts_of(["deepseek-chat"], host_named("deepseek")).retires
    assert facts_of(["deepseek-chat"], host_of(Provider(base_url="http://127.0.0.1/v1"))) is None


def test_a_deployment_is_known_by_the_model_that_answered():
    facts = facts_of([None, "support-big", "gpt-4o"], host_of(Provider()))
    assert (facts.successor, facts.context) == ("gpt-6-luna", 128_000)
    assert facts.features == {Feature.TOOLS, Feature.SCHEMAS, Feature.IMAGES}
    assert facts in models_at("openai")


def test_no_example_names_a_model_with_an_announced_end():
    pages = "README.md", "docs/*.md", "examples/*.py", "cli/**/*.yaml", "deploy/**/spangate.yaml"
    named = {
        name
        for pattern in pages
        for path in ROOT.glob(pattern)
        for name in re.findall(r"""model"?[:=] ?"?([\w.-]+)""", path.read_text())
    }
    assert "gpt-6-luna" in named
    assert [name for name in named if (facts := facts_of([name], None)) and facts.retires] == []


def test_the_script_keeps_chat_models_under_their_hosts_own_ids(tmp_path):
    chat = {"mode": "chat", "litellm_provider": "bedrock_converse", "max_input_tokens": 9}
    table = {
        "us.acme.one": chat | {"supports_vision": False},
        "acme.one": chat
        | {"deprecation_date": "2027-01-02", "successor_model": "us.acme.two"}
        | {"supports_vision": True},
        "acme.embed": chat | {"mode": "embedding"},
        "elsewhere/one": chat | {"litellm_provider": "elsewhere"},
    }
    with zipfile.ZipFile(wheel := tmp_path / "litellm-1.2.3-py3-none-any.whl", "w") as archive:
        archive.writestr(build_catalogue.TABLE, json.dumps(table))
        archive.writestr("litellm-1.2.3.dist-info/licenses/LICENSE", "MIT License\n\nTerms")
    build_catalogue.main(wheel, tmp_path)
    _, *rows = csv.reader((tmp_path / "catalogue.csv").read_text().splitlines())
    assert rows == [["bedrock", "acme.one", "2027-01-02", "acme.two", "9", "", "images"]]
    assert "LiteLLM 1.2.3.\n\nMIT License" in (tmp_path / "catalogue.LICENSE").read_text()
