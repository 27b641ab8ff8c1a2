import pytest

from spangate_core import logs
from tests.support.judging import Desk


@pytest.fixture
def database(request):
    """SQLite, unless a test asks for PostgreSQL too."""
    on_postgresql = getattr(request, "param", None) == "postgresql"
    return {"store": request.getfixturevalue("postgres_url")} if on_postgresql else {}


@pytest.fixture
def desk(configure, provider, tmp_path, capsys, monkeypatch):
    # A command would leave this process logging to a capture that ends with the test.
    monkeypatch.setattr(logs, "configure", lambda level: None)
    return Desk(configure, provider, tmp_path, capsys, monkeypatch)
