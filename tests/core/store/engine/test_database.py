import asyncio

import pytest
from sqlalchemy import event, exc, func, insert, select

from spangate_core.config import Config
from spangate_core.errors import StoreError
from spangate_core.store import Lane, open_store, schema


def write(connection, name):
    connection.execute(insert(schema.names), {"kind": "test", "name": name})
    return name


def written(connection):
    return sorted(connection.scalars(select(schema.names.c.name)))


async def test_writers_that_arrive_together_share_a_commit(store):
    commits = []
    watch = store.commit(Lane.SPOOL, event.listen, "commit", commits.append)
    results = await asyncio.gather(watch, *(store.commit(Lane.SPOOL, write, n) for n in "abc"))
    assert (results[1:], len(commits)) == (["a", "b", "c"], 1)


@pytest.mark.parametrize("fault", [ValueError, StoreError, exc.IntegrityError])
async def test_a_failing_job_is_undone_and_does_not_fail_its_group(store, fault):
    def fail(connection):
        write(connection, "undone")
        if fault is exc.IntegrityError:
            write(connection, "a")
        raise fault

    first, failure, last = await asyncio.gather(
        store.commit(Lane.SPOOL, write, "a"),
        store.commit(Lane.SPOOL, fail),
        store.commit(Lane.SPOOL, write, "b"),
        return_exceptions=True,
    )
    assert (first, type(failure), last) == ("a", fault, "b")
    assert await store.read(written) == ["a", "b"]


async def test_a_cancelled_callers_work_commits_before_the_store_closes(configure):
    loop = asyncio.get_running_loop()
    async with open_store(configure()) as store:

        def cancel_and_write(connection):
            loop.call_soon_threadsafe(caller.cancel)
            write(connection, "kept")

        caller = asyncio.create_task(store.commit(Lane.SPOOL, cancel_and_write))
        with pytest.raises(asyncio.CancelledError):
            await caller
    async with open_store(configure()) as store:
        assert await store.read(written) == ["kept"]


async def test_a_cancelled_read_leaves_the_store_usable(store):
    loop = asyncio.get_running_loop()

    def cancel_and_read(connection):
        loop.call_soon_threadsafe(reader.cancel)
        return written(connection)

    reader = asyncio.create_task(store.read(cancel_and_read))
    with pytest.raises(asyncio.CancelledError):
        await reader
    assert await store.commit(Lane.SPOOL, write, "a") == "a"


async def test_a_read_sees_one_snapshot(store):
    loop = asyncio.get_running_loop()

    def twice(connection):
        before, between = written(connection), store.commit(Lane.SPOOL, write, "between")
        if connection.dialect.name == "sqlite":
            asyncio.run_coroutine_threadsafe(between, loop).result()
        else:
            connection.connection.dbapi_connection.run_async(lambda _: between)
        return before, written(connection)

    assert await store.read(twice) == ([], [])
    assert await store.read(written) == ["between"]


async def test_a_lane_runs_one_transaction_at_a_time_across_openers(store, configure):
    def write_next(connection):
        write(connection, str(len(written(connection))))

    async def five_times(opened):
        for _ in range(5):
            await opened.commit(Lane.GATES, write_next)

    async with open_store(configure()) as other:
        await asyncio.gather(five_times(store), five_times(other))
    assert await store.read(written) == list("0123456789")


async def test_a_fault_of_the_store_is_named_and_passes(store):
    def break_down(connection):
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
            write(connection, "x" * 100_000)
        connection.execute(select(func.pg_terminate_backend(func.pg_backend_pid())))

    with pytest.raises(StoreError, match=r"^store .*: .*(disk is full|connection)"):
        await store.commit(Lane.SPOOL, break_down)
    assert await store.commit(Lane.SPOOL, write, "a") == "a"


@pytest.mark.parametrize("suffix", ["", "-wal"])
@pytest.mark.parametrize("replaced", [False, True])
async def test_nothing_is_committed_to_a_file_that_has_vanished(tmp_path, suffix, replaced):
    async with open_store(Config(data_dir=tmp_path)) as store:
        path = tmp_path / f"spangate.db{suffix}"
        path.rename(tmp_path / "elsewhere")
        if replaced:
            path.touch()
        with pytest.raises(StoreError, match="deleted or replaced while in use"):
            await store.commit(Lane.SPOOL, write, "lost")
        with pytest.raises(StoreError, match="deleted or replaced while in use"):
            await store.read(written)
