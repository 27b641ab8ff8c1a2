"""The few statements that the two databases spell differently, and how bodies are packed."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

import orjson
import zstandard
from sqlalchemy import (
    ARRAY,
    Column,
    ColumnElement,
    Connection,
    Table,
    Text,
    any_,
    bindparam,
    func,
    literal,
    literal_column,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
Values = Mapping[str, Any]
#: Gives what to set on a stored row, from the columns of the new one.
Update = Callable[[Any], Values]

_TEXT = Text()
_VALUE = literal_column("value", _TEXT)


def upsert(
    connection: Connection,
    table: Table,
    rows: Sequence[Values],
    update: Update | None = None,
    *,
    newer: Column[Any] | None = None,
) -> None:
    """Insert ``rows``. Where one exists, set ``update(new)`` on it, or else leave it alone.

    With ``newer``, a row whose value in that column is above the new one's is left alone too.
    """
    if rows:
        connection.execute(_upsert(connection, table, update, newer), rows)


def _upsert(
    connection: Connection, table: Table, update: Update | None, newer: Column[Any] | None = None
) -> Any:
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    if update is None:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(
        index_elements=table.primary_key,
        set_=update(insert.excluded),
        where=None if newer is None else newer <= insert.excluded[newer.name],
    )


class Insert:
    """An insert or ``upsert`` that is compiled once, and hands its rows straight to the driver.

    That halves the cost of a row. The rows always name the same columns, of which none is JSON.
    With ``keep``, a row that exists is left alone.
    """

    def __init__(self, table: Table, update: Update | None = None, *, keep: bool = False) -> None:
        self._table, self._update, self._keep = table, update, keep
        self._key = itemgetter(*table.primary_key.columns.keys())
        self._compiled: dict[tuple[str, bool], tuple[str, Callable[[Values], Any]]] = {}

    def __call__(self, connection: Connection, rows: Sequence[Values]) -> None:
        if not rows:
            return
        # PostgreSQL sets up each statement anew, so it gets one, with an array for each column.
        # But one statement may not update a row twice.
        at_once = connection.dialect.name != "sqlite" and (
            not self._update or len(set(map(self._key, rows))) == len(rows)
        )
        if (form := (connection.dialect.name, at_once)) not in self._compiled:
            self._compiled[form] = self._compile(connection, list(rows[0]), at_once)
        statement, values = self._compiled[form]
        given = list(map(values, rows))
        connection.exec_driver_sql(statement, tuple(zip(*given, strict=True)) if at_once else given)

    def _compile(
        self, connection: Connection, names: list[str], at_once: bool
    ) -> tuple[str, Callable[[Values], Any]]:
        table, update = self._table, self._update
        insert = _upsert(connection, table, update) if update or self._keep else table.insert()
        if at_once:
            arrays = (bindparam(name, None, ARRAY(table.c[name].type)) for name in names)
            insert = insert.from_select(names, select(*map(func.unnest, arrays)))
        compiled: Any = insert.inline().compile(connection, column_keys=names)
        return str(compiled), itemgetter(*compiled.positiontup)


def add_to(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Add each row's numbers to those stored under its key."""
    if table not in _ADDING:
        counters = [column for column in table.c if not column.primary_key]
        _ADDING[table] = Insert(table, lambda new: {c.name: c + new[c.name] for c in counters})
    _ADDING[table](connection, rows)


_ADDING: dict[Table, Insert] = {}


def among(
    connection: Connection, column: ColumnElement[str], texts: Iterable[str]
) -> ColumnElement[bool]:
    """``IN`` with one parameter, so that there is no limit and one statement to prepare."""
    if connection.dialect.name == "sqlite":
        listed = bindparam(None, orjson.dumps(list(texts)).decode(), _TEXT)
        return column.in_(select(_VALUE).select_from(func.json_each(listed)))
    return column == any_(literal(list(texts), ARRAY(Text)))


def chunks(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Split the values of an ``IN``, since both databases limit a statement's parameters."""
    items = list(values)
    return (items[start : start + size] for start in range(0, len(items), size))


def within(items: Sequence[T], size_of: Callable[[T], int], room: int) -> list[T]:
    """Return the first item, and those after it that fit with it into ``room``."""
    totals = itertools.accumulate(map(size_of, items))
    return list(items[: sum(total <= room for total in totals) or 1])


class _Codecs(threading.local):
    """Making one costs as much as using it on a call."""

    def __init__(self) -> None:
        self.lasting = zstandard.ZstdCompressor(level=1)
        self.brief = zstandard.ZstdCompressor(level=-5)
        self.reader = zstandard.ZstdDecompressor()


_CODECS = _Codecs()


def compress(plain: bytes, *, briefly: bool = False) -> bytes:
    """``briefly`` is for what is not kept long, and so is not worth the time."""
    return (_CODECS.brief if briefly else _CODECS.lasting).compress(plain)


def pack(value: object) -> bytes:
    return compress(orjson.dumps(value))


def unpack(body: bytes) -> Any:
    return orjson.loads(_CODECS.reader.decompress(body))
