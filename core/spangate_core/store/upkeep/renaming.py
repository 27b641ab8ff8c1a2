"""Give a conversation another id in every table, and leave its partition as it is."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, select, update

from spangate_core.store.schema import conversations, metadata, outcomes


def conversation_ids(connection: Connection) -> set[str]:
    return set(connection.scalars(select(conversations.c.id).distinct()))


def rename(connection: Connection, names: Mapping[str, str]) -> None:
    """No new name may be in use."""
    columns = [
        table.c.conversation for table in metadata.sorted_tables if "conversation" in table.c
    ]
    for column in (conversations.c.id, *columns):
        # Some of these have no index, so each is read once, and rows are changed by their key.
        keys = [key for key in column.table.primary_key if key is not column]
        rows = [
            {"_old": row[-1], "_new": names[row[-1]]}
            | {f"_{k.name}": v for k, v in zip(keys, row, strict=False)}
            for row in connection.execute(select(*keys, column))
            if row[-1] in names
        ]
        same = [column == bindparam("_old"), *(key == bindparam(f"_{key.name}") for key in keys)]
        if rows:
            moving = update(column.table).where(*same)
            connection.execute(moving.values({column: bindparam("_new")}), rows)
    ended = outcomes.c.kind == "conversation"
    subjects = set(connection.scalars(select(outcomes.c.subject).where(ended)))
    for old in subjects & names.keys():
        if names[old] not in subjects:
            moving = update(outcomes).where(ended, outcomes.c.subject == old)
            connection.execute(moving.values(subject=names[old]))
