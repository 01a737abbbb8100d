"""`course restore`: a new gradebook from the history, the results in autograded/ and source/."""

import os
import shutil
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from nbgrader import api
from sqlalchemy import select

from course_utils.classroom.course import Course
from course_utils.classroom.records import database
from course_utils.classroom.records.contents import STUDENT_FIELDS
from course_utils.classroom.records.database import LostGradebook, tables
from course_utils.classroom.records.gradebook import Book, Earlier
from course_utils.classroom.records.history import Key, Values, entries_for, user_name
from course_utils.classroom.records.layout import Layout, define, read_layout
from course_utils.classroom.records.recording import unrecorded_gradebook
from course_utils.classroom.records.safekeeping import LostHistory, catch_up, held, refuse_if_lost
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.store import load_results
from course_utils.model.errors import GradingError
from course_utils.model.results import Result

_COLUMNS = {
    "mark": ("grade", "manual_score"),
    "extra credit": ("grade", "extra_credit"),
    "comment": ("comment", "manual_comment"),
}


def restore(course: Course) -> list[str]:
    """Returns lines that say what was done. The caller holds the course."""
    url = course.directory.db_url
    try:
        with database.reading(url) as db:
            if db is not None and database.sqlite_file(url):
                verdict = db.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
                if verdict != "ok":
                    raise LostGradebook(url, "is damaged")
            refuse_if_lost(db, url, course.directory)
            lines = ["The gradebook is whole." if db else "There has been no gradebook yet."]
            lines.append("Nothing was restored.")
    except LostGradebook:
        lines = _replace_gradebook(course)
    except LostHistory:
        lines = _restart_history(course)
    catch_up(url, course.directory)
    return lines


def _restart_history(course: Course) -> list[str]:
    with database.reading(course.directory.db_url) as db:
        number = (db and database.save_number(db)) or 0
    course.history.append(entries_for({}, {Key("gap"): True}, user_name(), number))
    return [
        f"{course.history.path} now carries on from what the gradebook holds.",
        "Extensions and excusals from the lost part are gone: check `course extensions`.",
        "So are the marking desk's rubrics, though the marks that they gave remain.",
    ]


def _replace_gradebook(course: Course) -> list[str]:
    path = database.sqlite_file(course.directory.db_url)
    if path is None:
        raise GradingError("Only an SQLite gradebook can be restored. Use the server's backups.")
    values = held(course.history)
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.restoring-", dir=path.parent) as folder:
        new = Path(folder, path.name)
        with unrecorded_gradebook(new, course.directory.course_id) as gradebook:
            warnings = _rebuild(course, gradebook, values)
            database.set_save_number(gradebook.db.connection(), course.history.save_number())
            gradebook.db.commit()
        if course.history.path.exists():
            shutil.copymode(course.history.path, new)
        warnings += _set_aside(path)
        os.replace(new, path)
    if not values:
        warnings.append("There was no history: manual marks, names and due dates are not restored.")
    counts = [
        f"{name}: {sum(key.kind == kind for key in values)}"
        for kind, name in (
            ("student", "students"),
            ("mark", "manual marks"),
            ("comment", "comments"),
        )
    ]
    summary = f"Restored {path}" + (f" ({', '.join(counts)})." if values else ".")
    return [summary, *warnings, "Restart the formgrader if it is running."]


def _set_aside(path: Path) -> list[str]:
    """SQLite would apply the old file's journal to the new one, so that goes too."""
    aside = f"{path}.damaged-{datetime.now(UTC):%Y%m%d-%H%M%S.%f}"
    lines = [f"What was there is now {aside}."] if path.exists() else []
    for ending in ("", "-journal", "-wal", "-shm"):
        if os.path.exists(f"{path}{ending}"):
            os.rename(f"{path}{ending}", aside + ending)
    return lines


def _rebuild(course: Course, gradebook: api.Gradebook, values: Values) -> list[str]:
    """Returns warnings."""
    by_assignment: dict[str, Values] = defaultdict(dict)
    for key, value in values.items():
        by_assignment[key.assignment][key] = value
    for student in {key.student for key in values} - {""}:
        fields = {f: values.get(Key(kind, student=student)) for kind, f in STUDENT_FIELDS.items()}
        gradebook.db.add(api.Student(id=student, **fields))
    names = by_assignment.keys() - {""} if values else course.folders.assignments()
    warnings = []
    for name in sorted(names):
        warnings += _Assignment(course, gradebook, name, by_assignment[name]).rebuild()
    return warnings


class _Assignment:
    def __init__(self, course: Course, gradebook: api.Gradebook, name: str, values: Values) -> None:
        self._course, self._gradebook, self._db = course, gradebook, gradebook.db
        self._name, self._values = name, values
        students = {key.student for key in values} - {""}
        self._students = sorted(students) if values else course.students(name, "autograded")

    def rebuild(self) -> list[str]:
        """First as it was, and then as the source is now, which may put marks up for review."""
        self._add_cells()
        if self._values:
            self._record_results()
            self._enter_by_hand(read_layout(self._db, self._name))
        warnings = self._follow_source()
        if ungraded := self._record_results():
            warnings.append(
                f"{self._name}: {ungraded} submissions have no results of this grader in "
                f"autograded/. Run `nbgrader autograde {self._name}` for their automatic marks."
            )
        return warnings

    def _time(self, kind: str, student: str = "") -> datetime | None:
        text = self._values.get(Key(kind, self._name, student))
        return datetime.fromisoformat(text) if text else None

    def _add_cells(self) -> None:
        assignment = api.Assignment(self._name, self._time("due date"), self._gradebook.course_id)
        names = {key.notebook for key in self._values} - {""}
        notebooks = {name: api.Notebook(name=name, assignment=assignment) for name in names}
        commented, tasks = set(), set()
        for key, value in self._values.items():
            cell = {"name": key.cell, "notebook": notebooks.get(key.notebook)}
            if key.kind == "points":
                api.GradeCell(**cell, max_score=value, cell_type="code")
            elif key.kind == "task points":
                api.TaskCell(**cell, max_score=value, cell_type="markdown")
                tasks.add((key.notebook, key.cell))
            elif key.kind == "comment":
                commented.add((key.notebook, key.cell))
        for notebook, name in commented - tasks:
            api.SolutionCell(name=name, notebook=notebooks[notebook])
        self._db.add(assignment)
        self._db.commit()

    def _record_results(self) -> int:
        """Returns how many students have none."""
        layout = read_layout(self._db, self._name)
        book, lacking = Book(self._gradebook, layout), 0
        for student in self._students:
            results = _within(layout, load_results(self._course, self._name, student))
            book.record(student, self._time("timestamp", student), results, Earlier(results))
            lacking += not results
        book.commit()
        return lacking

    def _enter_by_hand(self, layout: Layout) -> None:
        submissions, submitted = tables["submitted_assignment"], tables["submitted_notebook"]
        query = select(submissions.c.student_id, submitted.c.notebook_id, submitted.c.id)
        rows = self._db.execute(
            query.join(submitted).where(submissions.c.assignment_id == layout.id)
        )
        owners = {(student, notebook): owner for student, notebook, owner in rows}
        ours = submitted.c.notebook_id.in_([notebook.id for notebook in layout.notebooks.values()])
        self._db.execute(submitted.update().where(ours).values(flagged=False))
        for key, value in self._values.items():
            if key.kind == "nbgrader extension":
                row = {"assignment_id": layout.id, "student_id": key.student}
                self._set("submitted_assignment", row, extension=timedelta(seconds=value))
            elif key.student and key.notebook:
                self._enter_in_notebook(key, value, layout, owners)
        self._db.commit()

    def _enter_in_notebook(self, key: Key, value: Any, layout: Layout, owners: Any) -> None:
        notebook = layout.notebooks[key.notebook]
        owner = owners[key.student, notebook.id]
        if key.kind == "flag":
            self._set("submitted_notebook", {"id": owner}, flagged=True)
        elif key.kind in _COLUMNS:
            table, column = _COLUMNS[key.kind]
            cells = notebook.graded if table == "grade" else notebook.commented
            columns = {column: value}
            if key.kind == "mark":
                columns["needs_manual_grade"] = key._replace(kind="review") in self._values
            self._set(table, {"notebook_id": owner, "cell_id": cells[key.cell]}, **columns)

    def _set(self, table: str, row: dict[str, str], **columns: Any) -> None:
        self._db.execute(tables[table].update().filter_by(**row).values(**columns))

    def _follow_source(self) -> list[str]:
        if self._name not in self._course.folders.assignments():
            return []
        try:
            define(self._gradebook, load_assignment(self._course, self._name))
            self._db.commit()
        except GradingError as error:
            self._db.rollback()
            return [f"{self._name} is restored as it was, not as its source is now: {error}"]
        return []


def _within(layout: Layout, results: dict[str, Result]) -> dict[str, Result]:
    """Without the marks of cells that the assignment has lost since."""
    kept = {}
    for name in results.keys() & layout.notebooks.keys():
        marks = [mark for mark in results[name].marks if mark.cell in layout.notebooks[name].graded]
        kept[name] = msgspec.structs.replace(results[name], marks=marks)
    return kept
