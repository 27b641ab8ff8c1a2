"""Run a command in the test's own process, which saves the start of another."""

import pytest


@pytest.fixture
def in_process(monkeypatch):
    """Keep the command from setting up logging and garbage collection for all later tests."""
    monkeypatch.setattr("spangate_core.logs.configure", lambda _level: None)
    for module in "spangate.commands.imports", "spangate.access.paying":
        monkeypatch.setattr(f"{module}.collect_rarely", lambda: None)
