import pytest

from tests.support.spangate import SHARED_KEY, Spangate


@pytest.fixture
def spangate(tmp_path, database):
    command = Spangate(tmp_path / "work", **database)
    command.configure()
    # Under a limit on file size, Python would leave truncated bytecode behind.
    command.environment |= SHARED_KEY | {"PYTHONDONTWRITEBYTECODE": "1"}
    return command
