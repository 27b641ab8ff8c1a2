import pytest

from spangate_gate.explore.bill.statement import statement_of
from tests.collector.conftest import timeline  # noqa: F401


@pytest.fixture
def bill(store, configure, clock):
    async def read(sections=None, **chosen):
        return await store.read(statement_of, configure(**sections or {}), clock(), **chosen)

    return read
