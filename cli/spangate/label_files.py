"""Labels in files: a blind sheet to fill in, and the reading of one. CSV or JSON Lines."""

import csv
import io
import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from spangate.exhibits import answer_text, context_of
from spangate_core.config.source import read_text
from spangate_core.errors import SpangateError
from spangate_gate.judge.sheet import Row

SOURCES = {"human": True, "model": False}
_LABELS = dict.fromkeys(("pass", "yes", "y", "true", "1"), True)
_LABELS |= dict.fromkeys(("fail", "no", "n", "false", "0"), False)
_COLUMNS = "item", "label", "author", "source", "conversation", "expected", "answer"
# A spreadsheet takes this for a number, and rounds it, unless it starts with a letter.
_ITEM_PREFIX = "item-"
_MOST_FAULTS = 10


@dataclass(frozen=True, slots=True)
class Given:
    item: str
    passes: bool
    author: str
    human: bool


def write_sheet(path: Path, rows: list[Row]) -> None:
    records = [_record(row) for row in rows]
    try:
        if _is_json(path):
            with path.open("x", encoding="utf-8") as file:
                file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in records)
        else:
            # Excel reads UTF-8 only after a byte order mark.
            with path.open("x", encoding="utf-8-sig", newline="") as file:
                writer = csv.DictWriter(file, _COLUMNS)
                writer.writeheader()
                writer.writerows({k: _inert(v) for k, v in each.items()} for each in records)
    except FileExistsError:
        raise SpangateError(f"{path} exists, and may hold labels. Name a new file.") from None
    except OSError as error:
        raise SpangateError(f"cannot write {path}: {error.strerror}.") from None


def read_labels(
    path: Path, items: Container[str], *, author: str | None, source: str | None
) -> list[Given]:
    """Read every label or none. A row with an empty label is not labelled yet."""
    given: dict[tuple[str, str], Given] = {}
    faults = []
    for line, record in _records(path):
        try:
            label = _given(record, items, author, source)
            if label and given.setdefault((label.item, label.author), label) != label:
                raise ValueError("the same author gave this item another label further up")
        except ValueError as error:
            faults.append(f"{path}:{line}: {error}.")
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] * (len(faults) > _MOST_FAULTS)
        raise SpangateError("\n".join([*faults[:_MOST_FAULTS], *more, "No label was stored."]))
    if not given:
        raise SpangateError(f"{path} holds no label. Fill in its label column with pass or fail.")
    return list(given.values())


def _record(row: Row) -> dict[str, str]:
    exhibit = row.item.exhibit
    return dict.fromkeys(_COLUMNS, "") | {
        "item": _ITEM_PREFIX + row.item.id,
        "conversation": "\n\n".join(f"[{who}]\n{text}" for who, text in context_of(exhibit)),
        "expected": answer_text(exhibit.get("expected_answer", {"text": ""})),
        "answer": answer_text(exhibit["answer"]),
    }


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _is_json(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def _records(path: Path) -> Iterator[tuple[int, object]]:
    text = read_text(path)
    if text.lstrip().startswith(("{", "[")):
        for line, content in enumerate(text.split("\n"), start=1):
            try:
                if content.strip():
                    yield line, json.loads(content)
            except (ValueError, RecursionError):
                yield line, None
        return
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    header = text.lstrip().partition("\n")[0]
    # Where the decimal mark is a comma, spreadsheets save with semicolons.
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=header.count), strict=True)
    try:
        names = [name.strip().lower() for name in next(filter(any, reader), [])]
        if names.count("item") != 1 or names.count("label") != 1:
            raise SpangateError(
                f"{path}: the first row must name the columns item and label, once."
            )
        line = reader.line_num + 1
        for cells in reader:
            if any(cells):
                yield line, dict(zip(names, cells, strict=False))
            line = reader.line_num + 1
    except csv.Error as error:
        raise SpangateError(f"{path}:{reader.line_num}: not CSV ({error}).") from None


def _given(
    record: object, items: Container[str], author: str | None, source: str | None
) -> Given | None:
    if not isinstance(record, Mapping):
        raise ValueError("expected one JSON object a line")

    def field(name: str) -> str:
        return "" if record.get(name) is None else str(record[name]).strip()

    if not (label := field("label").lower()):
        return None
    if label not in _LABELS:
        raise ValueError("the label is pass or fail")
    if (item := field("item").removeprefix(_ITEM_PREFIX)) not in items:
        raise ValueError("the item is not in the task's newest calibration. Export it again")
    # Neither has a default: a model's labels must not pass for a person's by an oversight.
    if (kind := field("source").lower() or source) not in SOURCES:
        raise ValueError("say who labelled it, human or model, as its source or with --source")
    if source == "model" and kind != source:
        raise ValueError("its source is human, and --source is model")
    if not (name := field("author") or author):
        raise ValueError("name who labelled it, as its author or with --by")
    return Given(item, _LABELS[label], name, SOURCES[str(kind)])
