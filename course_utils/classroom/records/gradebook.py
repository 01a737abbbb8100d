"""Writing automatic marks to the gradebook. A student's marks go in as one transaction."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from nbgrader import api
from sqlalchemy import bindparam, select

from course_utils.classroom.course import Course
from course_utils.classroom.records.database import tables
from course_utils.classroom.records.layout import Layout, NotebookLayout, add_submission, define
from course_utils.model.assignment import Assignment
from course_utils.model.fingerprint import digest
from course_utils.model.results import Mark, Result

_students, _submissions = tables["student"], tables["submitted_assignment"]
_submitted, _grades, _comments = tables["submitted_notebook"], tables["grade"], tables["comment"]


class Change(NamedTuple):
    """Of a cell's automatic score."""

    cell: str
    old: float | None
    new: float | None


@dataclass
class Earlier:
    """What had been graded of a student's work before."""

    results: dict[str, Result]
    changed: Collection[str] = ()  # the notebooks that were graded from other files


def open_gradebook(course: Course) -> api.Gradebook:
    """For writing. It is created if the course has never had one."""
    return api.Gradebook(course.directory.db_url, course.directory.course_id)


class Book:
    """One assignment in the gradebook. Given its source, its cells are brought into line first.

    Rows that the history follows are changed through the ORM, and the rest in bulk.
    """

    def __init__(self, gradebook: api.Gradebook, assignment: Assignment | Layout) -> None:
        self._db = gradebook.db
        self._layout = (
            assignment if isinstance(assignment, Layout) else define(gradebook, assignment)
        )
        self.commit()

    @property
    def secret(self) -> str:
        """A lasting random text that no student knows."""
        return self._layout.id

    def commit(self) -> None:
        self._db.commit()

    def knows(self, student: str) -> bool:
        return self._db.scalar(select(_students.c.id).filter_by(id=student)) is not None

    def submission(self, student: str) -> Any:
        """The student's row for this assignment, or None."""
        query = _submissions.select().filter_by(assignment_id=self._layout.id, student_id=student)
        return self._db.execute(query).first()

    def record(
        self, student: str, timestamp: datetime | None, results: dict[str, Result], earlier: Earlier
    ) -> list[Change]:
        """Store automatic marks, and leave manual ones. Returns the marks that this changes.

        Each result's basis learns which manual marks are up for review. The caller commits.
        """
        known = self.submission(student)
        if not (known or self.knows(student)):
            self._db.execute(_students.insert(), {"id": student})
        submission = known.id if known else add_submission(self._db, self._layout, student)
        if timestamp != (known.timestamp if known else None):
            self._update(_submissions, [{"row": submission, "timestamp": timestamp}])
        changes = []
        for name, result in results.items():
            layout = self._layout.notebooks[name]
            (notebook,) = self._rows(_submitted, submission, [layout.id])
            previous = earlier.results.get(name)
            review = _Review(result, previous, name in earlier.changed)
            moved = self._record_marks(notebook.id, layout, result, review)
            self._record_blanks(notebook.id, layout, result)
            # Otherwise the flag is the TAs' to set and clear.
            if result.flagged != bool(previous and previous.flagged) or (result.flagged and moved):
                self._db.get(api.SubmittedNotebook, notebook.id).flagged = result.flagged
            changes += moved
        return changes if known else []

    def _record_marks(
        self, notebook: str, layout: NotebookLayout, result: Result, review: _Review
    ) -> list[Change]:
        rows = {row.cell_id: row for row in self._rows(_grades, notebook, layout.graded.values())}
        changes, updates = [], []
        for mark in result.marks:
            row = rows[layout.graded[mark.cell]]
            if row.auto_score != mark.score:
                changes.append(Change(mark.cell, row.auto_score, mark.score))
            if row.manual_score is not None:
                grade = self._db.get(api.Grade, row.id)
                grade.auto_score, grade.needs_manual_grade = mark.score, review.needed(row, mark)
            elif (row.auto_score, row.needs_manual_grade) != (mark.score, mark.score is None):
                updates.append(
                    {
                        "row": row.id,
                        "auto_score": mark.score,
                        "needs_manual_grade": mark.score is None,
                    }
                )
        self._update(_grades, updates)
        if result.basis:
            result.basis.under_review = review.subjects
        return changes

    def _record_blanks(self, notebook: str, layout: NotebookLayout, result: Result) -> None:
        names = {cell_id: name for name, cell_id in layout.commented.items()}
        updates = []
        for row in self._rows(_comments, notebook, names):
            text = "No response." if result.answers.get(names[row.cell_id]) == "" else None
            if row.auto_comment != text:
                updates.append({"row": row.id, "auto_comment": text})
        self._update(_comments, updates)

    def store_penalties(self, by_id: dict[str, float]) -> None:
        """For scripts that read the gradebook. Our outputs work penalties out afresh."""
        rows = [{"row": row, "late_submission_penalty": value} for row, value in by_id.items()]
        self._update(_submitted, rows)
        self.commit()

    def _rows(self, table: Any, owner: str, parts: Iterable[str]) -> list[Any]:
        """A submission's notebooks, or a submitted notebook's grades or comments."""
        return list(self._db.execute(_rows_query(table), {"owner": owner, "parts": list(parts)}))

    def _update(self, table: Any, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._db.execute(table.update().where(table.c.id == bindparam("row")), rows)


@functools.cache
def _rows_query(table: Any) -> Any:
    owner, part = table.c.notebook_id, table.c.get("cell_id")
    if table is _submitted:
        owner, part = table.c.assignment_id, table.c.notebook_id
    # Naming the parts lets the database use its index, which starts with them.
    parts: Any = bindparam("parts", expanding=True)
    return table.select().where(owner == bindparam("owner"), part.in_(parts))


class _Review:
    """A TA's mark stays, but is up for review while what it judged has changed."""

    def __init__(self, result: Result, previous: Result | None, work_changed: bool) -> None:
        self._result, self._previous, self._work_changed = result, previous, work_changed
        self._carried = dict(previous.basis.under_review) if previous and previous.basis else {}
        self.subjects: dict[str, str] = {}  # what each mark that is up for review judged

    def needed(self, row: Any, mark: Mark) -> bool:
        if row.needs_manual_grade:
            judged = self._carried.get(mark.cell)
            if judged == _subject(self._result, mark, mark.score, row):
                return False  # the student has gone back to the answer that was marked
        elif row.auto_score != mark.score or self._answer_changed(mark):
            judged = _subject(self._previous, mark, row.auto_score, row) if self._previous else None
        else:
            return False
        if judged:
            self.subjects[mark.cell] = judged
        return True

    def _answer_changed(self, mark: Mark) -> bool:
        before = self._previous and self._previous.answers.get(mark.exercise)
        now = self._result.answers.get(mark.exercise)
        return self._work_changed and (before is None or before != now)


def _subject(result: Result, mark: Mark, auto_score: float | None, row: Any) -> str:
    """For a task, or a file that is no notebook, the answer is the whole work."""
    answer = result.answers.get(mark.exercise, result.basis and result.basis.work)
    numbers = [None if n is None else float(n) for n in (auto_score, row.manual_score, mark.points)]
    return digest(answer, numbers)[:16]
