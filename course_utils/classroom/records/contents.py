"""What a gradebook holds that grading again would not bring back, as the history names it."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, and_, func, literal, or_, select, true

from course_utils.classroom.records.database import tables
from course_utils.classroom.records.history import Key, Values

STUDENT_FIELDS = {
    "first name": "first_name",
    "last name": "last_name",
    "email": "email",
    "lms id": "lms_user_id",
}

_students, _assignments, _notebooks = tables["student"], tables["assignment"], tables["notebook"]
_cells, _grades, _comments = tables["base_cell"], tables["grade"], tables["comment"]
_submissions, _submitted = tables["submitted_assignment"], tables["submitted_notebook"]
_NONE = literal("")


def _query(rows: Any, key: list[Any], values: dict[str, Any]) -> Select[Any]:
    """The four names of a `Key`, and then one column for each kind of value."""
    names = [*key, _NONE, _NONE, _NONE][:4]
    columns = [name.label(f"key_{number}") for number, name in enumerate(names)]
    columns += [value.label(kind) for kind, value in values.items()]
    return select(*columns).select_from(rows)


def _queries() -> dict[str, Select[Any]]:
    """By the table whose rows they describe."""
    assignment, notebook, cell = _assignments.c.name, _notebooks.c.name, _cells.c.name
    submissions = _submissions.join(_assignments)
    submitted = submissions.join(_submitted).join(
        _notebooks, _notebooks.c.id == _submitted.c.notebook_id
    )
    whose = [assignment, _submissions.c.student_id]

    def of_cells(table: Any, values: dict[str, Any], condition: Any) -> Select[Any]:
        rows = submitted.join(table).join(_cells, _cells.c.id == table.c.cell_id)
        return _query(rows, [*whose, notebook, cell], values).where(condition)

    def points(table: Any, kind: str) -> Select[Any]:
        rows = table.join(_cells).join(_notebooks).join(_assignments)
        return _query(rows, [assignment, _NONE, notebook, cell], {kind: table.c.max_score})

    person = {kind: _students.c[column] for kind, column in STUDENT_FIELDS.items()}
    marked = _grades.c.manual_score.is_not(None)
    marks = {
        "mark": _grades.c.manual_score,
        "extra credit": func.nullif(_grades.c.extra_credit, 0),
        "review": and_(marked, _grades.c.needs_manual_grade),
    }
    hand_in = {
        "submission": true(),
        "timestamp": _submissions.c.timestamp,
        "nbgrader extension": _submissions.c.extension,
    }
    comment = _comments.c.manual_comment
    deadline = {"assignment": true(), "due date": _assignments.c.duedate}
    return {
        "student": _query(_students, [_NONE, _students.c.id], {"student": true(), **person}),
        "assignment": _query(_assignments, [assignment], deadline),
        "grade_cells": points(tables["grade_cells"], "points"),
        "task_cells": points(tables["task_cells"], "task points"),
        "submitted_assignment": _query(submissions, whose, hand_in),
        "submitted_notebook": _query(submitted, [*whose, notebook], {"flag": _submitted.c.flagged}),
        "grade": of_cells(_grades, marks, or_(marked, _grades.c.extra_credit != 0)),
        "comment": of_cells(_comments, {"comment": comment}, comment != ""),
    }


_QUERIES = _queries()
WATCHED_TABLES = frozenset(_QUERIES)
GRADEBOOK_KINDS = frozenset(
    kind for query in _QUERIES.values() for kind in query.selected_columns.keys()[4:]
)


def contents(db: Connection) -> Values:
    values: Values = {}
    for query in _QUERIES.values():
        values |= _values(db, query)
    return values


def contents_of_rows(db: Connection, table: str, ids: Collection[str]) -> Values:
    return _values(db, _QUERIES[table].where(tables[table].c.id.in_(ids)))


def _values(db: Connection, query: Any) -> Values:
    kinds = query.selected_columns.keys()[4:]
    values = {}
    for assignment, student, notebook, cell, *found in db.execute(query):
        for kind, value in zip(kinds, found, strict=True):
            if value is not None and value is not False:
                values[Key(kind, assignment, student, notebook, cell)] = as_json(value)
    return values


def as_json(value: Any) -> Any:
    """Times are text, in UTC, and lengths of time are seconds."""
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return value.total_seconds() if isinstance(value, timedelta) else value
