"""Fixtures for every test. `database` runs a test on SQLite, and on PostgreSQL under `real`."""

import asyncio
import contextlib
import os
import uuid

import asyncpg
import pytest
import yaml

from spangate.memory import collect_rarely
from spangate_core.config import load_config
from spangate_core.store import open_store
from spangate_gate.grade.assertions import function_processes
from tests.support.backend import Backend
from tests.support.clock import ManualClock
from tests.support.programs import postgres_server
from tests.support.provider import FakeProvider

_SLOW = {"cluster", "commands", "image", "notification", "packaging", "queries", "serve"}
#: The clouds' libraries would ask a metadata address, or read the developer's own credentials.
_NO_LOOKUPS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AZURE_TOKEN_CREDENTIALS": "WorkloadIdentityCredential",
    "CLOUDSDK_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
}


def pytest_collection_modifyitems(items):
    """Start the files with a few long tests first, so that no worker is left alone with one."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in _SLOW)


def pytest_collection_finish():
    collect_rarely()


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """Keep the developer's settings from sending a test to their store, cloud or proxy."""
    for name in list(os.environ):
        if name.startswith(("SPANGATE_", "OTEL_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_")):
            monkeypatch.delenv(name)
    for name, value in _NO_LOOKUPS.items():
        monkeypatch.setenv(name, value)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, ",".join(filter(None, ["127.0.0.1", os.environ.get(name)])))


@pytest.fixture(autouse=True)
def _no_idle_graders():
    yield
    function_processes._loaded.clear()


@pytest.fixture(scope="session")
def postgres_cluster():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres_cluster):
    """An empty database of its own."""
    name = f"test_{uuid.uuid4().hex}"

    async def execute(statement):
        connection = await asyncpg.connect(postgres_cluster)
        await connection.execute(statement)
        await connection.close()

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(execute(f"CREATE DATABASE {name}"))
        yield f"{postgres_cluster.rpartition('/')[0]}/{name}"
        # Left there, hundreds of them would keep autovacuum and the disk busy.
        loop.run_until_complete(execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)"))


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.real)])
def database(request):
    """The config keys that name an empty store."""
    if request.param == "sqlite":
        return {}
    return {"store": request.getfixturevalue("postgres_url")}


@pytest.fixture
def configure(tmp_path, database):
    """Load a config from keyword sections. Every config of one test names the same store."""

    def load(**sections):
        path = tmp_path / "spangate.yaml"
        path.write_text(yaml.safe_dump(database | sections, sort_keys=False))
        return load_config(path, {})

    return load


@pytest.fixture
async def store(configure):
    async with open_store(configure()) as opened:
        yield opened


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def backend():
    with Backend() as running:
        yield running


@pytest.fixture
def provider():
    with FakeProvider() as fake:
        yield fake
