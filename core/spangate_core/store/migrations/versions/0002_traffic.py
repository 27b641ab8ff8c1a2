"""Verdicts about the traffic: uses, the bill, coverage and reviews."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute(
        "INSERT INTO identity (name, value) VALUES ('oldest_reader', '0001') "
        "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    )
    _collecting()
    _media()
    _billing()
    _uses()
    _replaying()
    _deciding()
    _planning()


def _collecting() -> None:
    op.add_column("calls", sa.Column("use", sa.Text()))
    op.add_column("calls", sa.Column("answered_by", sa.Text()))
    if op.get_bind().dialect.name == "postgresql":
        # Above 2 KB it would compress a body again, and cut it into rows of another table.
        for table in "fragments", "calls":
            op.execute(f"ALTER TABLE {table} SET (toast_tuple_target = 8160)")


def _media() -> None:
    op.create_table(
        "media",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    op.create_index("media_by_size", "media", ["size"])
    op.create_table(
        "media_uses",
        *(
            sa.Column(name, sa.Text(), primary_key=True)
            for name in ("trace_id", "span_id", "media")
        ),
        sa.Column("check_at", sa.Double(), nullable=False),
    )
    op.create_index("media_uses_by_media", "media_uses", ["media"])
    op.create_index("media_uses_by_check", "media_uses", ["check_at"])


def _billing() -> None:
    op.add_column("calls", sa.Column("billed", sa.Boolean()))
    unset = sa.text("billed IS NULL")
    op.create_index("calls_not_billed", "calls", ["id"], sqlite_where=unset, postgresql_where=unset)
    kind = "use", "provider", "model", "response_model", "tier", "reason", "pricing"
    sums = "calls", "input", "cached", "written", "output", "reasoning", "cost"
    op.create_table(
        "billing",
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("hour", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in kind),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("setting", sa.Text(), nullable=False, server_default=""),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in sums),
        sa.PrimaryKeyConstraint("task", "hour", *kind, "length", "setting"),
        sqlite_with_rowid=False,
    )


def _uses() -> None:
    op.create_index("calls_by_use", "calls", ["task", "use", "id"])
    op.create_index("calls_by_use_and_start", "calls", ["task", "use", "started_at"])
    op.add_column("calls", sa.Column("split_from", sa.Text()))
    split = sa.text("split_from IS NOT NULL")
    op.create_index(
        "calls_by_split", "calls", ["split_from"], sqlite_where=split, postgresql_where=split
    )
    op.add_column("threads", sa.Column("followers", sa.Integer()))
    op.create_table(
        "uses",
        sa.Column("task", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("template", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("task", "key"),
    )
    op.create_table(
        "use_searches",
        sa.Column("task", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("curated", sa.BigInteger()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("unsettled", sa.JSON(), nullable=False),
        sa.Column("after", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("task"),
    )


def _replaying() -> None:
    op.add_column("reservations", sa.Column("runaway", sa.BigInteger()))
    marks = "asked", "outline", "system", "answer", "response", "usage", "models"
    op.create_table(
        "own_calls",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in (*marks, "media")),
        sa.Column("trace_id", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("own_calls_by_time", "own_calls", ["sent_at"])


def _deciding() -> None:
    op.add_column("epochs", sa.Column("basis", sa.JSON()))
    op.add_column("epochs", sa.Column("finding_more", sa.JSON()))
    op.add_column(
        "epochs", sa.Column("amendments", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("verdict_changes", sa.Column("finding_more", sa.JSON()))
    op.add_column("pairs", sa.Column("scores_more", sa.JSON()))
    op.add_column("pairs", sa.Column("placing", sa.JSON()))
    op.add_column("pairs", sa.Column("item", sa.Text()))
    op.create_index("pairs_by_item", "pairs", ["item"])
    op.add_column("gates", sa.Column("coverage", sa.JSON()))
    op.create_table(
        "showings",
        sa.Column("item", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("skipped_at", sa.Double()),
        sa.PrimaryKeyConstraint("item"),
    )
    op.create_table(
        "reviews",
        sa.Column("item", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("choice", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("item"),
    )


def _planning() -> None:
    op.create_table(
        "plans",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("found", sa.JSON(), nullable=False),
    )
