"""One store, on SQLite or PostgreSQL.

Each module holds the queries of one concern, as plain functions of a connection.
``Database.commit`` and ``Database.read`` run them in a transaction. On SQLite that is in a
thread, so they must not touch the event loop.
"""

from sqlalchemy import Connection

from spangate_core.store.engine.database import Database, Lane
from spangate_core.store.engine.opening import open_store

__all__ = ["Connection", "Database", "Lane", "open_store"]
