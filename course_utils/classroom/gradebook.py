"""The one writer of gradebook.db. A student's marks go in as one transaction."""

import functools
import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from nbgrader import api
from sqlalchemy import bindparam, select

from course_utils.classroom.course import Course
from course_utils.classroom.internals import tables
from course_utils.model.assignment import Assignment, Master
from course_utils.model.errors import GradingError
from course_utils.model.results import Result

_STUDENTS, _SUBMISSIONS = tables["student"], tables["submitted_assignment"]
_NOTEBOOKS, _GRADES, _COMMENTS = tables["submitted_notebook"], tables["grade"], tables["comment"]

Change = tuple[str, float | None, float | None]  # a cell, with its old and new automatic score


def open_gradebook(course: Course) -> api.Gradebook:
    return api.Gradebook(course.directory.db_url, course.directory.course_id)


def rows_of(db: Any, table: Any, owner: str, parts: Iterable[str]) -> list[Any]:
    """A submission's notebooks, or a submitted notebook's grades or comments."""
    return list(db.execute(_rows_query(table), {"owner": owner, "parts": list(parts)}))


@functools.cache
def _rows_query(table: Any) -> Any:
    # Naming the parts lets the database use its index, which starts with them.
    whose, which = (
        ("assignment_id", "notebook_id") if table is _NOTEBOOKS else ("notebook_id", "cell_id")
    )
    parts = table.c[which].in_(bindparam("parts", expanding=True))
    return table.select().where(table.c[whose] == bindparam("owner"), parts)


class Book:
    """The gradebook, with one assignment's notebooks and cells brought into line with source/."""

    def __init__(self, gradebook: api.Gradebook, assignment: Assignment) -> None:
        self._db = gradebook.db
        try:
            row = gradebook.find_assignment(assignment.name)
        except api.MissingEntry:
            row = gradebook.add_assignment(assignment.name)
        self._assignment_id = row.id
        notebooks = {notebook.name: notebook for notebook in row.notebooks}
        for name in assignment.notebooks.keys() - notebooks.keys():
            notebooks[name] = api.Notebook(name=name, assignment=row)
            self._db.add(notebooks[name])
        self._ids: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {}
        for name, notebook in notebooks.items():
            self._define(notebook, assignment.notebooks.get(name))
        self._add_missing_rows()
        self._db.commit()

    def _define(self, notebook: Any, master: Master | None) -> None:
        wanted: dict[tuple[type, str], dict[str, Any]] = {}
        for cell in master.cells if master else ():
            if cell.name:
                checksum = cell.metadata["nbgrader"].get("checksum")
                wanted[api.SourceCell, cell.name] = {
                    "cell_type": cell.kind,
                    "locked": cell.role != "answer",
                    "source": cell.source,
                    "checksum": checksum,
                }
            if cell.role == "answer":
                wanted[api.SolutionCell, cell.name] = {}
            if cell.points is not None:
                kind = api.TaskCell if cell.role == "task" else api.GradeCell
                wanted[kind, cell.name] = {"max_score": cell.points, "cell_type": cell.kind}
        self._db.flush()
        kinds = (api.SourceCell, api.SolutionCell, api.GradeCell, api.TaskCell)
        rows = {
            (kind, row.name): row
            for kind in kinds
            for row in self._db.query(kind).filter_by(notebook_id=notebook.id)
        }
        for key in rows.keys() - wanted.keys():
            self._remove(notebook, rows.pop(key))
        for key, fields in wanted.items():
            if key not in rows:
                rows[key] = key[0](name=key[1], notebook_id=notebook.id)
                self._db.add(rows[key])
            for field, value in fields.items():
                setattr(rows[key], field, value)
        if master is None:
            self._db.execute(_NOTEBOOKS.delete().where(_NOTEBOOKS.c.notebook_id == notebook.id))
            self._db.delete(notebook)
            return
        notebook.kernelspec = json.dumps(master.metadata.get("kernelspec", {}))
        self._db.flush()
        graded, commented = (
            {name: row.id for (kind, name), row in rows.items() if kind in (api.TaskCell, other)}
            for other in (api.GradeCell, api.SolutionCell)
        )
        self._ids[master.name] = notebook.id, graded, commented

    def _remove(self, notebook: Any, cell: Any) -> None:
        by_hand = {
            _GRADES: _GRADES.c.manual_score.is_not(None) | (_GRADES.c.extra_credit != 0),
            _COMMENTS: _COMMENTS.c.manual_comment != "",
        }
        for table, condition in by_hand.items():
            if self._db.execute(
                table.select().where(table.c.cell_id == cell.id, condition)
            ).first():
                raise GradingError(
                    f"{notebook.name}.ipynb no longer has the cell {cell.name}, for which TAs have "
                    "entered marks or comments. Put it back, or clear those in the formgrader."
                )
            self._db.execute(table.delete().where(table.c.cell_id == cell.id))
        self._db.delete(cell)

    def _add_missing_rows(self, submission: str | None = None) -> None:
        """Give one submission, or all, a row for each notebook, mark and comment."""
        ours = _SUBMISSIONS.c.assignment_id == self._assignment_id
        query = select(_SUBMISSIONS.c.id).where(ours)
        submissions = [submission] if submission else list(self._db.scalars(query))
        for notebook, graded, commented in self._ids.values():
            query = select(_NOTEBOOKS.c.assignment_id, _NOTEBOOKS.c.id).filter_by(
                notebook_id=notebook
            )
            known = {} if submission else dict(self._db.execute(query).all())
            new = {s: api.new_uuid() for s in submissions if s not in known}
            self._insert(
                _NOTEBOOKS,
                [{"id": i, "assignment_id": s, "notebook_id": notebook} for s, i in new.items()],
            )
            for table, cells in ((_GRADES, graded.values()), (_COMMENTS, commented.values())):
                query = select(table.c.cell_id).where(table.c.cell_id.in_(cells)).distinct()
                had = set(self._db.scalars(query)) if known else set()
                pairs = [(n, c) for c in cells for n in (new if c in had else known | new).values()]
                self._insert(table, [{"notebook_id": n, "cell_id": c} for n, c in pairs])

    def _insert(self, table: Any, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._db.execute(table.insert(), rows)

    def knows(self, student: str) -> bool:
        return self._db.scalar(select(_STUDENTS.c.id).filter_by(id=student)) is not None

    def record(
        self,
        student: str,
        timestamp: datetime | None,
        results: dict[str, Result],
        previous: dict[str, Result],
    ) -> list[Change]:
        """Store automatic marks, leaving manual ones. Returns the marks that this changed."""
        query = select(_SUBMISSIONS.c.id, _SUBMISSIONS.c.timestamp)
        keys = {"assignment_id": self._assignment_id, "student_id": student}
        submission = self._db.execute(query.filter_by(**keys)).first()
        identity = submission.id if submission else api.new_uuid()
        if not submission:
            self._insert(_STUDENTS, [] if self.knows(student) else [{"id": student}])
            self._insert(_SUBMISSIONS, [{"id": identity, "timestamp": timestamp, **keys}])
            self._add_missing_rows(identity)
        elif timestamp not in (None, submission.timestamp):
            self._update(_SUBMISSIONS, [{"row": identity, "timestamp": timestamp}])
        changes = []
        for name, result in results.items():
            changes += self._record_notebook(identity, name, result, previous.get(name))
        self._db.commit()
        return changes if submission else []

    def _record_notebook(
        self, submission: str, name: str, result: Result, previous: Result | None
    ) -> list[Change]:
        notebook_id, graded, commented = self._ids[name]
        notebook = rows_of(self._db, _NOTEBOOKS, submission, [notebook_id])[0].id
        grades, changes, updates = self._rows(_GRADES, notebook, graded), [], []
        for mark in result.marks:
            row = grades[graded[mark.cell]]
            # A TA's mark stays, but is up for review once what it judged has changed.
            before = previous.answers.get(mark.cell) if previous else None
            rewritten = before is not None and result.answers.get(mark.cell, before) != before
            if row.manual_score is None:
                review = mark.score is None
            else:
                review = row.needs_manual_grade or rewritten or row.auto_score != mark.score
            if (row.auto_score, row.needs_manual_grade) != (mark.score, review):
                updates.append(
                    {"row": row.id, "auto_score": mark.score, "needs_manual_grade": review}
                )
            if row.auto_score != mark.score:
                changes.append((mark.cell, row.auto_score, mark.score))
        self._update(_GRADES, updates)
        comments, updates = self._rows(_COMMENTS, notebook, commented), []
        for cell, cell_id in commented.items():
            text = "No response." if result.answers.get(cell) == "" else None
            if comments[cell_id].auto_comment != text:
                updates.append({"row": comments[cell_id].id, "auto_comment": text})
        self._update(_COMMENTS, updates)
        # Otherwise the flag is the TAs' to set and clear.
        if result.flagged != bool(previous and previous.flagged) or (result.flagged and changes):
            self._update(_NOTEBOOKS, [{"row": notebook, "flagged": result.flagged}])
        return changes

    def _rows(self, table: Any, notebook: str, cells: dict[str, str]) -> dict[str, Any]:
        return {row.cell_id: row for row in rows_of(self._db, table, notebook, cells.values())}

    def _update(self, table: Any, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._db.execute(table.update().where(table.c.id == bindparam("row")), rows)
