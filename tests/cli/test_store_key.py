"""A backup that is restored without its redaction key."""

import asyncio

import pytest

from spangate.access.paying import session
from spangate.commands import calls, forget, imports, label
from spangate.commands.doctor import diagnose
from spangate_core.config.settings import Settings
from spangate_core.errors import ConfigError
from spangate_gate.present.doctor.listeners import Listeners
from tests.cli.test_import import lines
from tests.support.in_process import in_process  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_process")
MISSING = "redaction key is missing"


@pytest.fixture
def key(spangate, backend, monkeypatch):
    """Fill a store, and return where its key was."""
    monkeypatch.chdir(spangate.folder)
    monkeypatch.delenv("SPANGATE_REDACTION_KEY", raising=False)
    spangate.configure(
        curation={"partitions": {"decision": 100}},
        providers={"local": {"base_url": backend.urls["http"]}},
        models={"judge": {"provider": "local", "model": "judge"}},
        tasks={"support": {"judge": {"model": "judge", "rubric": "Is it right?"}}},
    )
    (file := spangate.folder / "calls.jsonl").write_text(lines(range(3)))
    imports.run(None, [file], file_format=None, task="support", as_json=True)
    path = spangate.folder / "spangate-data" / "redaction.key"
    path.rename(spangate.folder / "kept.key")
    return path


def test_serve_and_doctor_say_that_it_is_missing_until_it_is_back(spangate, key):
    def said():
        findings = asyncio.run(diagnose(Settings.load(None), Listeners(), 0)).findings
        return [f.seen for f in findings if f.code == "redaction_key"]

    assert MISSING in spangate.run("serve", expect=3).stderr
    assert not key.exists()
    assert [MISSING in seen for seen in said()] == [True]
    (spangate.folder / "kept.key").rename(key)
    assert said() == []


def test_no_other_command_generates_one(spangate, key):
    async def pay():
        async with session(Settings.load(None), "support", [], None):
            pass

    file = spangate.folder / "calls.jsonl"
    for command in (
        lambda: imports.run(None, [file], file_format=None, task=None, as_json=True),
        lambda: calls.run(None, None, reason="a test", limit=None, as_json=True),
        lambda: asyncio.run(forget._forget(Settings.load(None), "a value", False, True)),
        lambda: label.run(
            None, "support", load=None, export=file, author=None, source=None, as_json=True
        ),
        lambda: asyncio.run(pay()),
    ):
        with pytest.raises(ConfigError, match=MISSING):
            command()
        assert not key.exists()
