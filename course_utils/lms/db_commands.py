"""`nbgrader db`'s commands that add and import, made to store what was meant or nothing."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, InvalidEntry
from nbgrader.apps import dbapp

from course_utils.classroom.settings.exact_times import home_zone
from course_utils.lms.rosters import Entries, read_assignments, read_students
from course_utils.model.errors import GradingError
from course_utils.model.times import UnclearTime, read_typed_time


@functools.cache
def take_over() -> None:
    students, assignments = "update_or_create_student", "update_or_create_assignment"
    dbapp.DbStudentAddApp.start = _command(_one_student, students)
    dbapp.DbStudentImportApp.start = _command(_students, students)
    dbapp.DbAssignmentAddApp.start = _command(_one_assignment, assignments)
    dbapp.DbAssignmentImportApp.start = _command(_assignments, assignments)


def _command(read: Callable[[Any, str], Entries], store: str) -> Callable[[Any], None]:
    """All entries are read before any is stored."""

    def start(app: Any) -> None:
        dbapp.DbBaseApp.start(app)
        if len(app.extra_args) != 1:
            given = ", ".join(map(repr, app.extra_args)) or "none"
            app.fail("Give one name or file, and quote what has spaces. Given: %s.", given)
        try:
            entries = read(app, app.extra_args[0])
        except (GradingError, UnclearTime, OSError) as error:
            app.fail("%s. Nothing was changed.", str(error).rstrip("."))
        with Gradebook(app.coursedir.db_url, app.course_id, app.authenticator) as gradebook:
            for name, fields in entries.items():
                app.log.info("Creating/updating %r: %s", name, _shown(fields))
                try:
                    getattr(gradebook, store)(name, **fields)
                except InvalidEntry as error:
                    app.fail("The gradebook refuses %r, and the rest was not read: %s", name, error)

    return start


def _shown(fields: dict[str, Any]) -> str:
    if deadline := fields.get("duedate"):
        fields = fields | {"duedate": f"{deadline} UTC"}
    return str(fields)


def _one_student(app: Any, student: str) -> Entries:
    """An option that is left out changes nothing, where nbgrader would erase the field."""
    options = {
        name: getattr(app, name) for name in ("first_name", "last_name", "email", "lms_user_id")
    }
    return {student: {name: text or None for name, text in options.items() if text is not None}}


def _one_assignment(app: Any, assignment: str) -> Entries:
    if app.duedate is None:
        return {assignment: {}}
    if app.duedate.lower() == "none":
        return {assignment: {"duedate": None}}
    return {assignment: {"duedate": read_typed_time(app.duedate, home_zone(app.config))}}


def _students(app: Any, file: str) -> Entries:
    return read_students(Path(file), app.log)


def _assignments(app: Any, file: str) -> Entries:
    return read_assignments(Path(file), app.log, home_zone(app.config))
