from pathlib import Path

import pytest

from spangate_core.config import read_environment
from spangate_core.errors import ConfigError

SAMPLE = "# keys\nA=1\n\nexport B = 'two words' # why\nC=\"x#${A}\"\nD=\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content):
    Path(".env").write_bytes(content)
    return read_environment({}, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_values_are_read_as_written(encoding, newline):
    saved = SAMPLE.replace("\n", newline).encode(encoding)
    assert read(saved) == {"A": "1", "B": "two words", "C": "x#${A}", "D": ""}


def test_the_process_wins_then_the_file_beside_the_config():
    Path("etc").mkdir()
    Path(".env").write_text("A=here\nB=here\nC=here")
    Path("etc/.env").write_text("A=beside\nB=beside")
    found = read_environment({"A": "process"}, Path("etc/spangate.yaml"))
    assert found == {"A": "process", "B": "beside", "C": "here"}


def test_a_virtual_environment_of_that_name_is_passed_over():
    Path(".env").mkdir()
    assert read_environment({"A": "1"}, None) == {"A": "1"}


def test_comments_and_lines_for_other_programs_are_passed_over():
    assert read(b"set -a\nBARE\n# SPANGATE_STORE: x\nA=1") == {"A": "1"}


@pytest.mark.parametrize(
    "line",
    [
        b"SPANGATE_STORE: hunter2",
        b"SPANGATE_STORE:hunter2",
        b"SPANGATE_STORE='hunter2",
        b"set SPANGATE_STORE=hunter2",
        b'OTHER="open\nSPANGATE_STORE="hunter2"',
    ],
)
def test_an_unreadable_setting_of_ours_is_refused_unquoted(line):
    with pytest.raises(ConfigError) as caught:
        read(b"A=1\n\n" + line)
    assert str(caught.value) == ".env:3: expected NAME=value, with any quotes closed."


def test_another_encoding_is_refused():
    with pytest.raises(ConfigError, match=r"^\.env: not UTF-8 text\. Save it as UTF-8\.$"):
        read("A=é".encode("cp1252"))
