"""Keeps the gradebook and its history in step, and stops all work if either has been lost."""

from pathlib import Path

from nbgrader.coursedir import CourseDirectory
from sqlalchemy import Connection, select

from course_utils.classroom.folders import Folders
from course_utils.classroom.records.contents import GRADEBOOK_KINDS, contents
from course_utils.classroom.records.database import LostGradebook, reading, save_number, tables
from course_utils.classroom.records.history import History, Values, entries_for, history_of
from course_utils.model.errors import GradingError
from course_utils.model.results import RESULT_SUFFIX

REPLACED = "has been replaced by an older or another one"


class LostHistory(GradingError):
    def __init__(self, history: History) -> None:
        super().__init__(
            f"The gradebook's history, {history.path}, is missing or is an older copy, so nothing "
            "was done. Put it back. If it is gone for good, run `course restore` to carry on "
            "without it, and then give any extensions and excusals again."
        )


def refuse_if_lost(db: Connection | None, url: str, directory: CourseDirectory) -> None:
    """`db` is what `reading(url)` gave."""
    history = history_of(url, Path(directory.root))
    recorded = history.save_number()
    if db is None:
        if history.values() or (url == directory.db_url and _has_results(directory)):
            raise LostGradebook(url, "is missing or empty")
        return
    saved = save_number(db)
    if saved is not None and saved < recorded:
        # Going through a dump resets the number to 0, and loses nothing.
        if saved or contents(db) != held(history):
            raise LostGradebook(url, REPLACED)
    elif not saved and _lacks_every_assignment(db, history):
        raise LostGradebook(url, "has been replaced by an empty one")
    # A process that is killed between its two writes leaves the history one save behind.
    # The history is read again, since others may have saved meanwhile.
    if saved and (saved > history.save_number() + 1 or not history.path.exists()):
        raise LostHistory(history)


def _has_results(directory: CourseDirectory) -> bool:
    return any(Folders(directory).everywhere("autograded", f"*{RESULT_SUFFIX}"))


def _lacks_every_assignment(db: Connection, history: History) -> bool:
    known = {key.assignment for key in history.values() if key.kind == "assignment"}
    return bool(known) and known.isdisjoint(db.scalars(select(tables["assignment"].c.name)))


def held(history: History) -> Values:
    """What the gradebook holds, by the history's account."""
    values = history.values().copy()  # another thread may add to it
    return {key: value for key, value in values.items() if key.kind in GRADEBOOK_KINDS}


def catch_up(url: str, directory: CourseDirectory, who: str = "") -> None:
    """Copy into the history whatever reached the gradebook unseen, as from a script.

    The gradebook is only read. So is the history, if nothing is new or it is read-only.
    """
    history = history_of(url, Path(directory.root))
    with reading(url) as db:
        if db is None or not history.writable:
            refuse_if_lost(db, url, directory)
            return
        with history.locked():
            refuse_if_lost(db, url, directory)
            recorded, present = held(history), contents(db)
            if recorded != present:
                history.append(entries_for(recorded, present, who, save_number(db) or 0))
