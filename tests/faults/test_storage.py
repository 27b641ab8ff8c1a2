"""A full disk, and a database that is locked or gone, under a running process."""

import asyncio
import contextlib
import shutil
import sqlite3
import threading

import asyncpg
import httpx
import pytest

from spangate_collector.forward.outbox import BATCH_ROWS
from tests.support.backend import DOWN, Answer
from tests.support.databases import database  # noqa: F401
from tests.support.faults import (
    answer_of,
    assert_each_call_once,
    assert_passed_once,
    full_disk,
    new_calls,
)
from tests.support.scenario import gated
from tests.support.spangate import eventually

ON_POSTGRESQL = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def midway(provider):
    """The provider holds all calls after its tenth until this is set."""
    release = threading.Event()
    provider.answer = lambda _body: (len(provider.requests) <= 10 or release.wait()) and "OK"
    yield release
    release.set()


def test_the_disk_fills_while_paid_calls_are_in_flight(spangate, provider, midway):
    spangate.configure(**gated(provider, "good"))
    with spangate.serve() as server:
        first, second = new_calls(30), new_calls(5)
        server.send(first)
        eventually(lambda: len(provider.requests) == 12)
        with full_disk(server):
            midway.set()
            assert server.post(second).status_code == 503
            eventually(lambda: server.said("gates are waiting"))
            assert len(provider.requests) == 12
            assert answer_of(server, "/healthz") == 200
        server.send(second)
        assert_passed_once(server, provider)
        assert_each_call_once(server, [first, second])
        assert not server.metrics()("spangate_set_aside_total")
    asked = [str(body) for body in provider.requests]
    assert len(asked) == len(set(asked))  # The answers that could not be stored were kept.


def test_a_sidecars_disk_fills(spangate, backend):
    backend.otherwise = DOWN
    with spangate.start("collector", "--forward", backend.urls["http"]) as server:
        backlog, second = [new_calls(1) for _ in range(BATCH_ROWS + 1)], new_calls(5)
        for request in backlog:
            server.send(request)
        with full_disk(server):
            assert server.post(second).status_code == 503
            counted = server.metrics()
            assert (counted("spangate_store_up"), counted("spangate_spool_bytes") > 0) == (0, True)
            # Or Kubernetes would take the application out of service with it.
            assert answer_of(server, "/readyz") == 200
            backend.otherwise = Answer()
            eventually(lambda: backend.received == backlog)
        server.send(second)
        eventually(lambda: server.metrics()("spangate_spool_bytes") == 0)
        assert server.metrics()("spangate_store_up") == 1
    assert backend.received == [*backlog, second]


def test_another_process_holds_the_write_lock(spangate, provider, midway):
    spangate.configure(**gated(provider, "good"))
    path = spangate.folder / "spangate-data" / "spangate.db"
    with spangate.serve() as server:
        server.send(first := new_calls(30))
        eventually(lambda: len(provider.requests) == 12)
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            midway.set()
            with pytest.raises(httpx.ReadTimeout):
                httpx.post(
                    server.url("otlp_http", "/v1/traces"),
                    content=(second := new_calls(5)).SerializeToString(),
                    headers={"Content-Type": "application/x-protobuf"},
                    timeout=httpx.Timeout(60, read=1),
                )
            assert server.metrics()("spangate_calls_total") == 30
            assert (answer_of(server, "/healthz"), len(provider.requests)) == (200, 12)
        server.send(second)
        assert_passed_once(server, provider)
        assert_each_call_once(server, [first, second])


def deleted(folder):
    shutil.rmtree(folder.rename(folder.with_name("before")))  # At once, as it is in use.


def replaced(folder):
    path = next(folder.glob("*.db"))
    shutil.copy(path, folder / "copy").replace(path)


@pytest.mark.parametrize(
    ("role", "fate"),
    [("serve", deleted), ("serve", replaced), ("sidecar", replaced)],
)
def test_nothing_is_acknowledged_into_a_file_that_is_gone(spangate, backend, role, fate):
    backend.otherwise = DOWN
    sidecar = "collector", "--forward", backend.urls["http"]
    with spangate.start(*sidecar) if role == "sidecar" else spangate.serve() as server:
        server.send(new_calls(5))
        fate(spangate.folder / "spangate-data")
        assert [server.post(new_calls(5)).status_code for _ in range(3)] == [503] * 3
        assert server.metrics()("spangate_store_up") == 0


def test_a_sidecar_writes_its_deleted_spool_anew(spangate, backend):
    backend.otherwise, sent = DOWN, [new_calls(5), new_calls(5)]
    command = "collector", "--forward", backend.urls["http"]
    with spangate.start(*command) as server:
        server.send(sent[0])
        deleted(spangate.folder / "spangate-data")
        server.send(sent[1])
    backend.otherwise = Answer()
    with spangate.start(*command):
        eventually(lambda: backend.received == sent)


@pytest.mark.real
@ON_POSTGRESQL
def test_postgresql_loses_the_database(spangate, provider, midway, postgres_cluster, postgres_url):
    def administer(statement):
        async def run():
            connection = await asyncpg.connect(postgres_cluster)
            await connection.execute(statement.format(postgres_url.rpartition("/")[2]))
            await connection.close()

        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(run())

    spangate.configure(**gated(provider, "good"))
    with spangate.serve() as server:
        server.send(new_calls(30))
        eventually(lambda: len(provider.requests) == 12)
        administer("DROP DATABASE {} WITH (FORCE)")
        midway.set()
        assert server.post(new_calls(5)).status_code == 503
        assert (answer_of(server, "/healthz"), answer_of(server, "/readyz")) == (200, 503)

        administer("CREATE DATABASE {}")  # Empty, so only a restart can mend it.
        eventually(lambda: answer_of(server, "/healthz") == 503)
        assert (server.post(new_calls(5)).status_code, answer_of(server, "/readyz")) == (503, 503)
        assert server.metrics()("spangate_store_up") == 0
        assert len(provider.requests) == 12
