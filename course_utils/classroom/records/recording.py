"""Records each save to a gradebook in its history, whichever part of nbgrader makes the save.

nbgrader has no hook for this, so `install` wraps `Gradebook.__init__` and listens to its session.
"""

import functools
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from nbgrader import api
from nbgrader.apps.nbgraderapp import NbGraderApp
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import event, inspect, make_url
from sqlalchemy.orm import Session
from traitlets.config import Config

from course_utils.classroom.records import database
from course_utils.classroom.records.contents import WATCHED_TABLES, contents_of_rows
from course_utils.classroom.records.history import (
    Entry,
    History,
    Values,
    entries_for,
    history_of,
    user_name,
)
from course_utils.classroom.records.safekeeping import REPLACED, catch_up, refuse_if_lost
from course_utils.model.errors import GradingError

_stock_init = api.Gradebook.__init__


def install(config: Config) -> None:
    """From now on, this process opens no lost gradebook, and records what it saves to any."""

    @functools.wraps(_stock_init)
    def init(gradebook: api.Gradebook, db_url: str, *args: Any, **kwargs: Any) -> None:
        if make_url(db_url).get_backend_name() == "sqlite" and not database.sqlite_file(db_url):
            return _stock_init(gradebook, db_url, *args, **kwargs)
        directory = CourseDirectory(config=config)
        history = history_of(db_url, Path(directory.root))
        if history.path.exists():
            with database.reading(db_url) as db:
                refuse_if_lost(db, db_url, directory)
        else:  # a history starts with all that the gradebook holds already
            catch_up(db_url, directory)
        _stock_init(gradebook, db_url, *args, **kwargs)
        database.report_damage(gradebook.engine, db_url)
        return _listen(gradebook, history)

    api.Gradebook.__init__ = init
    _explain_errors()


@functools.cache
def _explain_errors() -> None:
    """`nbgrader db` and its like would show a traceback."""
    stock = NbGraderApp.start

    @functools.wraps(stock)
    def start(app: NbGraderApp) -> None:
        try:
            stock(app)
        except GradingError as error:
            app.fail("%s", error)

    NbGraderApp.start = start


def unrecorded_gradebook(path: Path, course_id: str) -> api.Gradebook:
    """A scratch gradebook, which has no history."""
    gradebook = api.Gradebook.__new__(api.Gradebook)
    _stock_init(gradebook, f"sqlite:///{path}", course_id)
    return gradebook


def save(
    gradebook: api.Gradebook, also: Values | None = None, who: str = "", reason: str = ""
) -> None:
    """Commit, with a name and a reason for the history. `also` is kept in the history alone."""
    pending = _pending(gradebook.db())
    pending.also, pending.who, pending.reason = also or {}, who, reason
    gradebook.db.commit()


class _Pending:
    """What one transaction has changed so far."""

    def __init__(self) -> None:
        self.rows: dict[str, set[str]] = defaultdict(set)  # ids, by table
        self.old: Values = {}
        self.also: Values = {}
        self.who = self.reason = ""
        self.entries: list[Entry] = []
        self.lock = ExitStack()

    def add(self, objects: list[Any]) -> dict[str, set[str]]:
        """Watch these rows. Returns those that were not watched yet."""
        added: dict[str, set[str]] = defaultdict(set)
        for row in objects:
            table = row.__tablename__
            if table in WATCHED_TABLES:
                (stored_id,) = inspect(row).identity or (row.id,)
                added[table] |= {stored_id, row.id} - self.rows[table]
        for table, ids in added.items():
            self.rows[table] |= ids
        return added


def _pending(session: Session) -> _Pending:
    return session.info.setdefault("history", _Pending())


def _read(session: Session, rows: dict[str, set[str]]) -> Values:
    values: Values = {}
    for table, ids in rows.items():
        values |= contents_of_rows(session.connection(), table, ids)
    return values


def _listen(gradebook: api.Gradebook, history: History) -> None:
    """The gradebook is written first. If the history then is not, `catch_up` mends it."""

    @event.listens_for(gradebook.db, "before_flush")
    def note_old_values(session: Session, *_: Any) -> None:
        pending = _pending(session)
        pending.old |= _read(session, pending.add([*session.dirty, *session.deleted]))

    @event.listens_for(gradebook.db, "after_flush")
    def note_new_rows(session: Session, *_: Any) -> None:
        _pending(session).add(list(session.new))

    @event.listens_for(gradebook.db, "before_commit")
    def prepare(session: Session) -> None:
        session.flush()
        pending = _pending(session)
        old = pending.old | {key: history.values().get(key) for key in pending.also}
        new = _read(session, pending.rows) | pending.also
        if old == new:
            return
        db = session.connection()
        recorded, saved = history.save_number(), database.save_number(db) or 0
        if 0 < saved < recorded:  # since this process opened it
            raise database.LostGradebook(str(gradebook.engine.url), REPLACED)
        number = max(saved, recorded) + 1
        pending.entries = entries_for(old, new, pending.who or user_name(), number, pending.reason)
        history.append([])
        database.set_save_number(db, number)
        pending.lock.enter_context(history.locked())

    @event.listens_for(gradebook.db, "after_commit")
    def append(session: Session) -> None:
        pending = session.info.pop("history")
        with pending.lock:
            if pending.entries:
                history.append(pending.entries)

    @event.listens_for(gradebook.db, "after_transaction_end")
    def discard(session: Session, transaction: Any) -> None:
        if transaction.parent is None and "history" in session.info:
            session.info.pop("history").lock.close()
