import pytest

from tests.guides import shop
from tests.guides.reader import GUIDES, Reader
from tests.support.spangate import Spangate


@pytest.fixture
def spangate(tmp_path):
    return Spangate(tmp_path / "work")


@pytest.fixture
def guide(request, spangate, provider):
    """The guide that the test is named after."""
    name = request.node.name.removeprefix("test_").replace("_", "-")
    shop.Models(provider)
    reader = Reader(GUIDES / f"{name}.md", spangate, provider)
    with reader.running:
        yield reader
