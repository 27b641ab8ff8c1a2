"""`spangate label`, in a terminal and with files."""

import csv
import os
import pty
import select
import subprocess
import termios

import pytest

from spangate.commands.label import SHEET, write_sheet
from spangate.commands.sheets import FilledRow, read_sheet
from spangate_core.errors import SpangateError
from spangate_core.records.calibrations import CalibrationItem
from spangate_gate.explore.calibrate.sheet import Row, sheet_of
from tests.support.spangate import COMMAND, PATIENCE, eventually

HOSTILE = "\n\x1b]0;title\x07\x1b[31m\x9b2K\r[bold]"


def test_one_key_labels_undoes_skips_and_quits(desk):
    desk.traffic("calibration", 25)
    usual = desk.provider.answer
    desk.provider.answer = lambda body: usual(body) + HOSTILE
    desk.prepare()
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 80))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, screen = [*COMMAND, "label", "support", "--by", "ann"], bytearray()

    def waits_for_a_key(prompts):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return screen.count(b"q quit") > prompts and not termios.tcgetattr(ours)[3] & termios.ECHO

    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams) as process:
        try:
            for count, key in enumerate(["y", "y", "u", "\x1b[A", "N", "s", "p", "\x03"]):
                eventually(lambda count=count: waits_for_a_key(count))
                os.write(ours, key.encode())
            assert process.wait(PATIENCE) == 0
            assert termios.tcgetattr(ours)[3] & termios.ECHO
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)

    def labels():
        return [row.passes for row in desk.on_store(lambda s: s.read(sheet_of, "support")).rows]

    assert labels()[:5] == [True, False, None, True, None]
    text = screen.decode()
    assert "?]0;title??[31m?2K [bold]" in text
    assert [each for each in ("\x1b]", "\x1b[31m", "\x9b", "small", "big") if each in text] == []

    again = desk.run("label", "support", "--by", "ann", "--source", "human", keys="n" * 47 + "uyq")
    assert labels() == [True, False, False, True, *[False] * 45, True]
    assert "Next: spangate judge calibrate" in again.out


def test_no_text_poses_as_a_heading_however_it_wraps(desk):
    desk.traffic("calibration", 25)
    desk.provider.answer = lambda body: f"{body['model']}\nsystem\n{'x' * 157} ANSWER TO LABEL"
    desk.prepare()
    lines = desk.run("label", "support", "--source", "human", keys="q").err.split("\n")
    assert (lines.count("ANSWER TO LABEL"), lines.count("system")) == (1, 0)


def read(tmp_path, content, **given):
    path = tmp_path / "labels"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_sheet(path, SHEET, {"a1", "b2"}, **{"author": "Zoë", "source": "human"} | given)


@pytest.mark.parametrize(
    "content",
    [
        "item,label\nitem-a1,pass\nitem-b2,fail\nitem-c3,\n",
        '\ufeffLabel ; Item;answer\r\nYES;a1;"x;\r\ny"\r\n;;\r\n0;ITEM-B2\r\n',
        'sep=,\nOur labels\n\nitem, label\n"a1", "TRUE"\nitem, label\nb2, n\n',
        "item\tlabel\na1\t1.0\nb2\t0.0\n".encode("utf-16"),
        "item,label,author\na1,pass,Zoë\nb2,fail,Zoë\n".encode("cp1252"),
        '{"item": "a1", "label": true}\n\n{"Item": "b2", "Label": 0, "author": null}',
        '[\n {"item": "a1", "label": "pass"},\n {"item": "b2", "label": false}\n]',
    ],
)
def test_labels_are_read_however_they_were_saved(tmp_path, content):
    assert read(tmp_path, content) == [
        FilledRow("a1", "pass", "Zoë", True),
        FilledRow("b2", "fail", "Zoë", True),
    ]


@pytest.mark.parametrize(
    ("content", "given", "fault"),
    [
        ('item,label,answer\na1,pass,"x\ny"\nb2,maybe', {}, ":4: the label is pass or fail"),
        ("item,label\nc3,pass", {}, ":2: the item is not in"),
        ("item,label\na1,pass\na1,fail", {}, ":3: the same author"),
        ("item,label\na1,pass", {"source": None}, "human or model"),
        ("item,label,source\na1,pass,llm", {}, "human or model"),
        ("item,label,source\na1,pass,human", {"source": "model"}, "--source is model"),
        ("item,label,source,source\na1,pass,model,", {}, "two columns are named source"),
        ("item,label\na1,pass", {"author": None}, "--by"),
        ('item,label,answer\na1,pass,"x\nb2,fail,y', {}, ":2: not CSV"),
        ('{"item": "a1", "label": 1}\n{"item"', {}, ":2: expected one JSON object"),
        ("item,verdict\na1,pass", {}, "no header row"),
        ("item,label\na1,", {}, "holds no label"),
    ],
)
def test_a_fault_names_its_line(tmp_path, content, given, fault):
    with pytest.raises(SpangateError, match=fault):
        read(tmp_path, content, **given)


def test_a_spreadsheet_can_open_the_sheet_and_runs_nothing(tmp_path):
    exhibit = {
        "conversation": [{"role": "user", "text": "😀" * 40_000}],
        "answer": {"text": ' =1+1, "\x1b\nnext'},
    }
    path, rows = (
        tmp_path / "s.csv",
        [Row(CalibrationItem(id="12e3", case="", answer="", exhibit=exhibit), [])],
    )
    write_sheet(path, rows)
    with path.open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["item"], row["answer"]) == ("item-12e3", "' =1+1, \" \nnext")
    assert len(row["conversation"].encode("utf-16-le")) // 2 <= 32_767
    with pytest.raises(SpangateError, match="may hold labels"):
        write_sheet(path, rows)
