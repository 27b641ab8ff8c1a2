"""Tell, without erasing any, which rows would go with some calls."""

from collections import Counter

from sqlalchemy import Connection, Table, func, select

from spangate_core.store import schema
from spangate_core.store.cases.calls import Filed
from spangate_core.store.engine.sql import among
from spangate_core.store.spend import completions
from spangate_core.store.upkeep.erasure import AnyRow


class Dependents:
    def __init__(self) -> None:
        self._spans: set[tuple[str, str]] = set()
        self._asked: set[str] = set()
        self._cases, self._conversations = Counter[str](), Counter[str]()
        self._ended: set[str] = set()

    def add(self, filed: Filed) -> None:
        self._spans.add((filed.call.trace_id, filed.call.span_id))
        self._asked.add(completions.asked(filed.call.request))
        self._cases.update([filed.case] if filed.case else [])
        self._conversations[filed.conversation] += 1

    def settle(self, connection: Connection) -> int:
        """Call this after the last ``add``. Return the number of cases left without a call."""
        self._ended = _emptied(connection, "conversation", self._conversations)
        return len(_emptied(connection, "case_id", self._cases))

    def is_bookkeeping(self, table: Table, row: AnyRow) -> bool:
        """Whether it only tracks a conversation that ends, and so goes uncounted."""
        column = {"conversations": "id", "threads": "conversation", "outcomes": "subject"}
        return table.name in column and getattr(row, column[table.name]) in self._ended

    def include(self, table: Table, row: AnyRow) -> bool:
        if table is schema.completions:
            return row.asked in self._asked
        if table not in (schema.labels, schema.media_uses, schema.pairs):
            return False
        return (row.trace_id, row.span_id) in self._spans or (
            table is schema.pairs
            and row.body is not None
            and (row.case_id in self._cases or row.conversation in self._ended)
        )


def _emptied(connection: Connection, name: str, leaving: Counter[str]) -> set[str]:
    column = schema.calls.c[name]
    held = select(column, func.count()).where(among(connection, column, leaving)).group_by(column)
    return {key for key, count in connection.execute(held) if count <= leaving[key]}
