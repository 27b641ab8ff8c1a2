import pytest

from tests.upgrades import formats
from tests.upgrades.fixture import STORE, fixtures
from tests.upgrades.product import running


@pytest.fixture(params=fixtures(), ids=lambda each: each.name)
def old(request):
    return request.param


@pytest.fixture
def product(old, database, tmp_path):
    """This version on the old store, at the moment when that was saved.

    So no verdict expires, no call is too old and no budget's day ends, whenever the test runs.
    """
    path = old.unpack(STORE, tmp_path / "spangate-data")
    with running(tmp_path, old.config, old.record["now"]) as made:
        if url := database.get("store"):
            formats.change(url, formats.load, path, old.record["format"])
            path.unlink()
            made.move_to(url)
        yield made
