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
    _deciding()


def _collecting() -> None:
    op.add_column("calls", sa.Column("use", sa.Text()))
    op.add_column("calls", sa.Column("answered_by", sa.Text()))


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
        "reviews",
        sa.Column("item", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("choice", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("item"),
    )
