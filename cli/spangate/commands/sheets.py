"""A blind sheet for people to fill in, and the reading of one. CSV or JSON Lines."""

import contextlib
import csv
import io
import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from spangate_core.errors import SpangateError

_SOURCES = {"human": True, "model": False}
_READ = "item", "label", "author", "source"
# A spreadsheet takes this for a number, and rounds it, unless it starts with a letter.
ITEM_PREFIX = "item-"
# Excel's plain CSV is in the system's code page. Only an author's name can come out wrong.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_MOST_FAULTS, _HEADER_WITHIN = 10, 20
# Excel breaks the row at a cell of over 32,767 UTF-16 units, and a character can take two.
_LONGEST_CELL = 16_000


@dataclass(frozen=True, slots=True, kw_only=True)
class SheetKind:
    columns: tuple[str, ...]
    #: The choice that each spelling of a label means.
    choices: Mapping[str, str]
    in_words: str
    #: What to say of an item that is not known, and of a model's label if none is taken.
    unknown: str
    no_models: str | None = None


@dataclass(frozen=True, slots=True)
class FilledRow:
    item: str
    choice: str
    author: str
    human: bool


def require_options(load: Path | None, export: Path | None, source: str | None) -> None:
    if load and export:
        raise SpangateError("give --from or --export, not both.")
    if source is not None and source not in _SOURCES:
        raise SpangateError("--source is human or model.")


@contextlib.contextmanager
def new_sheet(path: Path, kind: SheetKind) -> Iterator[Callable[..., None]]:
    """Yield what writes a row, from its item and its cells by name."""
    as_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    try:
        path.touch(mode=0o600, exist_ok=False)  # Like the store, it can hold sealed cases.
        # Excel reads UTF-8 only after a byte order mark.
        with path.open("w", encoding="utf-8" if as_json else "utf-8-sig", newline="") as file:
            table = csv.DictWriter(file, kind.columns)

            def write(item: str, **cells: str) -> None:
                row = dict.fromkeys(kind.columns, "") | {"item": ITEM_PREFIX + item} | cells
                if as_json:
                    file.write(json.dumps(row, ensure_ascii=False) + "\n")
                else:
                    table.writerow({name: _inert(cell) for name, cell in row.items()})

            if not as_json:
                table.writeheader()
            yield write
    except FileExistsError:
        raise SpangateError(f"{path} exists, and may hold labels. Name a new file.") from None
    except OSError as error:
        raise SpangateError(f"cannot write {path}: {error.strerror}.") from None


def read_sheet(
    path: Path, kind: SheetKind, items: Container[str], *, author: str | None, source: str | None
) -> list[FilledRow]:
    """Read every label or none. A row with an empty label is not labelled yet."""
    given: dict[tuple[str, str], FilledRow] = {}
    records, faults = list(_records(path)), []
    for line, record in records:
        try:
            row = _filled(record, kind, items, author, source)
            if row and given.setdefault((row.item, row.author), row) != row:
                raise ValueError("the same author gave this item another label further up")
        except ValueError as error:
            faults.append(f"{path}:{line}: {error}.")
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS:,} more."] if len(faults) > _MOST_FAULTS else []
        raise SpangateError("\n".join([*faults[:_MOST_FAULTS], *more, "No label was stored."]))
    if records and not given:
        raise SpangateError(
            f"{path} holds no label. Fill in its label column with {kind.in_words}."
        )
    return list(given.values())


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    if (over := len(cell) - _LONGEST_CELL) > 0:
        half = _LONGEST_CELL // 2
        cell = (
            f"{cell[:half]}\n… {over:,} characters more; a .jsonl sheet has them …\n{cell[-half:]}"
        )
    text = "".join(c if c.isprintable() or c == "\n" else " " for c in cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _records(path: Path) -> Iterator[tuple[int, object]]:
    """Yield each record with its line, or with its place in a JSON array."""
    text = _text(path)
    if text.strip() and not text.lstrip().startswith(("{", "[")):
        yield from _table(path, text)
    elif isinstance(whole := _json(text), list):
        yield from enumerate(whole, start=1)
    else:
        lines = enumerate(text.split("\n"), start=1)
        yield from ((line, _json(content)) for line, content in lines if content.strip())


def _text(path: Path) -> str:
    try:
        text = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=10).best()
    except OSError as error:
        raise SpangateError(f"{path}: {error.strerror}. Check the path.") from None
    return io.StringIO(str(text), newline=None).read()


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _table(path: Path, text: str) -> Iterator[tuple[int, object]]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = text.split("\n")
    above, delimiter, names = _header(path, lines)
    body = io.StringIO("\n".join(lines[above:]))
    reader, line = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True), above
    try:
        for cells in reader:
            if _names(cells) != names:  # Sheets that were joined repeat it.
                yield line + 1, dict(zip(names, cells, strict=False))
            line = above + reader.line_num
    except csv.Error as error:
        raise SpangateError(f"{path}:{line + 1}: not CSV ({error}).") from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Return its line, the delimiter and the names. A title may stand above it."""
    for number, line in enumerate(lines[:_HEADER_WITHIN], start=1):
        # Where the decimal mark is a comma, spreadsheets save with semicolons.
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if {"item", "label"} <= set(names):
                if twice := [name for name in _READ if names.count(name) > 1]:
                    raise SpangateError(f"{path}:{number}: two columns are named {twice[0]}.")
                return number, delimiter, names
    raise SpangateError(f"{path}: no header row names the columns item and label.")


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.strip("\ufeff").strip().lower() for cell in cells]


def _filled(
    record: object, kind: SheetKind, items: Container[str], author: str | None, source: str | None
) -> FilledRow | None:
    if not isinstance(record, Mapping):
        raise ValueError("expected one JSON object a line")
    fields = dict(zip(_names(record), record.values(), strict=True))

    def field(name: str) -> str:
        return "" if fields.get(name) is None else str(fields[name]).strip()

    if not (label := field("label").lower()):
        return None
    if label not in kind.choices:
        raise ValueError(f"the label is {kind.in_words}")
    if (item := field("item").lower().removeprefix(ITEM_PREFIX)) not in items:
        raise ValueError(kind.unknown)
    # Neither has a default: a model's labels must not pass for a person's by an oversight.
    if (stated := field("source").lower() or source) not in _SOURCES:
        raise ValueError("say who labelled it, human or model, as its source or with --source")
    if source == "model" and stated != source:
        raise ValueError("its source is human, and --source is model")
    if stated == "model" and kind.no_models:
        raise ValueError(kind.no_models)
    if not (name := field("author") or (author or "").strip()):
        raise ValueError("name who labelled it, as its author or with --by")
    return FilledRow(item, kind.choices[label], name, _SOURCES[str(stated)])
