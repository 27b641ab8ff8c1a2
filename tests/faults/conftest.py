import pytest

from tests.support.spangate import SHARED_KEY, Spangate


@pytest.fixture
def spangate(tmp_path, database):
    command = Spangate(tmp_path / "work", **database)
    command.configure()
    command.environment |= SHARED_KEY
    return command
