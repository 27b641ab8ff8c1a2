"""Alembic's entry point. Migrations run inside the transaction that opened the store."""

from alembic import context

from spangate_core.store.engine.opening import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
