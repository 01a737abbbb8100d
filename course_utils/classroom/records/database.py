"""Where the gradebook is kept, and reading it without the chance of creating or changing it."""

import functools
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nbgrader import api
from sqlalchemy import Connection, Engine, NullPool, create_engine, event, inspect, make_url

from course_utils.model.errors import GradingError

tables = api.Base.metadata.tables


class LostGradebook(GradingError):
    def __init__(self, url: str, how: str) -> None:
        super().__init__(
            f"The gradebook {sqlite_file(url) or make_url(url)} {how}, so nothing was done. "
            "Run `course restore` to rebuild it from its history."
        )


def sqlite_file(url: str) -> Path | None:
    """None for a gradebook on a database server, or in memory."""
    address = make_url(url)
    if address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:"):
        return None
    return Path(os.path.abspath(str(address.database)))


@contextmanager
def reading(url: str) -> Iterator[Connection | None]:
    """A connection to the gradebook, or None if there is no gradebook."""
    file = sqlite_file(url)
    if file and not file.exists():
        yield None
        return
    with _engine(url).connect() as connection:
        yield connection if inspect(connection).has_table("assignment") else None


@functools.lru_cache(8)
def _engine(url: str) -> Engine:
    """It keeps its compiled queries but no connection, since the file may be replaced."""
    engine = create_engine(url, poolclass=NullPool)
    report_damage(engine, url)
    return engine


def report_damage(engine: Engine, url: str) -> None:
    """Damage can lie in any page of the file, so it shows only when that page is read."""

    @event.listens_for(engine, "handle_error")
    def translate(context: Any) -> None:
        error = context.original_exception
        if type(error) is sqlite3.DatabaseError:  # its subclasses are not about damage
            raise LostGradebook(url, f"is damaged ({error})")


def save_number(db: Connection) -> int | None:
    """How many saves the history has recorded of this file. None on a database server.

    It is kept in SQLite's file header, which leaves nbgrader's schema as it is.
    """
    if db.dialect.name != "sqlite":
        return None
    return db.exec_driver_sql("PRAGMA user_version").scalar_one()


def set_save_number(db: Connection, number: int) -> None:
    if db.dialect.name == "sqlite":
        db.exec_driver_sql(f"PRAGMA user_version = {number:d}")
