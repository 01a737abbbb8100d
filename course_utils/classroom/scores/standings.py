"""Where each student stands now. Every output reads marks through here, so they all agree.

Nothing here writes.
"""

import functools
import gc
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, select

from course_utils.classroom.course import Course
from course_utils.classroom.records.database import reading, tables
from course_utils.classroom.records.layout import NotebookLayout, read_layout
from course_utils.classroom.records.rubrics import lines_for_student, use_key
from course_utils.classroom.records.safekeeping import refuse_if_lost
from course_utils.classroom.scores.lateness import Term
from course_utils.classroom.scores.staleness import Staleness, graded_work
from course_utils.classroom.scores.standing import (
    ASSIGNMENT_CHANGED,
    CellStanding,
    NotebookStanding,
    Standing,
)
from course_utils.classroom.store import load_results
from course_utils.model.errors import GradingError
from course_utils.model.results import Result

_grades, _comments, _submitted = tables["grade"], tables["comment"], tables["submitted_notebook"]
_FEW = 100  # students whose rows are fetched by id, rather than with the whole class's
_WITHDRAWN = "it was graded, but its folder has gone from submitted/"
_OTHER_MARKS = "the gradebook's automatic marks are not those in autograded/; run autograde"


def standings(
    course: Course, assignment: str, only: Collection[str] | None = None
) -> Iterator[Standing]:
    """Of everyone in the gradebook or in submitted/, or `only` of those, in order of id."""
    with open_records(course) as records:
        yield from records.standings(assignment, only)


@contextmanager
def open_records(course: Course) -> Iterator[Records]:
    """For reading several assignments in a row."""
    url = course.directory.db_url
    with reading(url) as db:
        refuse_if_lost(db, url, course.directory)
        if db is None:
            raise GradingError(
                f"{course.root} has no gradebook yet. Run `nbgrader generate_assignment` first."
            )
        yield Records(course, db)


@contextmanager
def whole_term(course: Course) -> Iterator[Records]:
    """For a command that reads every assignment. It holds the course meanwhile."""
    gc.disable()  # it would spend a quarter of the time on rows that form no cycles
    try:
        with course.locked(), open_records(course) as records:
            yield records
    finally:
        gc.enable()


class Records:
    def __init__(self, course: Course, db: Connection) -> None:
        self._course, self.db = course, db
        self.term = Term(course, db)
        self._folders = functools.cache(self._find_folders)
        self.roster = {person.id: person for person in db.execute(tables["student"].select())}

    def students(self, assignments: list[str]) -> list[str]:
        """Everyone in the gradebook, or with work for any of these assignments, in order."""
        with_work = {student for name in assignments for student in self._folders(name)}
        excluded = self._course.directory.student_id_exclude.split(",")
        return sorted(self.roster.keys() | with_work.difference(excluded))

    def standings(self, assignment: str, only: Collection[str] | None = None) -> Iterator[Standing]:
        students = [who for who in self.students([assignment]) if only is None or who in only]
        return self.standings_of(assignment, students)

    def standings_of(self, assignment: str, students: list[str]) -> Iterator[Standing]:
        folders = self._folders(assignment)
        reader = _Reader(self._course, self.db, self.term, assignment, folders, students)
        for student in students:
            standing = reader.standing(student)
            if person := self.roster.get(student):
                standing.first_name = person.first_name or ""
                standing.last_name = person.last_name or ""
                standing.email = person.email or ""
            yield standing

    def _find_folders(self, assignment: str) -> dict[str, str]:
        placed = self.term.folders(assignment)
        return placed | self._course.folders.misplaced(assignment, set(placed))


class _Reader:
    """One assignment's rows, fetched together, since a query for each student is slow."""

    def __init__(
        self,
        course: Course,
        db: Connection,
        term: Term,
        name: str,
        folders: dict[str, str],
        students: list[str],
    ) -> None:
        self._course, self._term, self._name = course, term, name
        self._history = course.history.values()
        layout = read_layout(db, name)
        self._points = layout.points
        self._submissions = term.submissions(name)
        self._folders = folders
        self._autograded = course.folders.students("autograded", name)
        self._staleness = Staleness(course, name)
        chosen = None
        if len(students) <= _FEW:
            chosen = [row.id for who, row in self._submissions.items() if who in students]
        self._notebooks = {
            name: _NotebookRows(db, notebook, chosen) for name, notebook in layout.notebooks.items()
        }

    def standing(self, student: str) -> Standing:
        standing = Standing(
            student,
            max_score=self._points,
            excused=self._term.is_excused(self._name, student),
            deadline=self._term.deadline(self._name, student),
            folder_problem=self._folders.get(student, ""),
            submitted=student in self._folders,
        )
        if student in self._submissions and not standing.folder_problem:
            self._read_marks(standing)
            if not standing.submitted:
                self._without_folder(standing)
        if standing.submitted and not standing.folder_problem:
            self._term.apply(self._name, standing)
        return standing

    def _read_marks(self, standing: Standing) -> None:
        student = standing.student
        results = load_results(self._course, self._name, student)
        folder = self._course.folder("submitted", self._name, student)
        for name, rows in self._notebooks.items():
            notebook = rows.standing(self._submissions[student].id, results.get(name))
            if notebook is None:
                continue
            standing.notebooks[name] = notebook
            self._add_rubric_lines(student, name, notebook)
            if standing.submitted:
                reason = self._staleness.reason(student, folder, name, notebook.result)
                if self._staleness.sources.keys() - self._notebooks.keys():
                    reason = ASSIGNMENT_CHANGED  # it has gained a notebook
                notebook.stale = reason or notebook.stale

    def _add_rubric_lines(self, student: str, name: str, notebook: NotebookStanding) -> None:
        for cell_name, cell in notebook.cells.items():
            if cell.by_hand and not cell.to_mark:
                key = use_key(self._name, student, name, cell_name)
                cell.rubric = lines_for_student(self._history, key, cell.manual)

    def _without_folder(self, standing: Standing) -> None:
        """The gradebook has a submission that submitted/ has not."""
        student = standing.student
        was_graded_here = graded_work(self._name, student) in self._course.history.values()
        others_are_here = bool(self._folders or self._autograded)
        if student in self._autograded or (was_graded_here and not others_are_here):
            standing.submitted = standing.withdrawn = True
            standing.folder_problem, standing.notebooks = _WITHDRAWN, {}
        elif was_graded_here:  # both of its folders were removed, to make it no submission
            standing.notebooks = {}
        else:  # the gradebook is all that there is, as for a quiz on paper
            standing.submitted = True


class _NotebookRows:
    """All submissions of one notebook, or those with the `chosen` ids."""

    def __init__(self, db: Connection, layout: NotebookLayout, chosen: list[str] | None) -> None:
        self._points = layout.points
        query = _submitted.select().filter_by(notebook_id=layout.id)
        if chosen is not None:
            query = query.where(_submitted.c.assignment_id.in_(chosen))
        self._rows = {row.assignment_id: row for row in db.execute(query)}
        owners = None if chosen is None else [row.id for row in self._rows.values()]
        scores = ["auto_score", "manual_score", "extra_credit", "needs_manual_grade"]
        self._grades = _by_owner(db, select(*_grades.c[*scores]), layout.graded, owners)
        commented = select(_comments.c.manual_comment).where(_comments.c.manual_comment != "")
        self._comments = _by_owner(db, commented, layout.commented, owners)

    def standing(self, submission: str, result: Result | None) -> NotebookStanding | None:
        row = self._rows.get(submission)
        if row is None:
            return None
        notebook = NotebookStanding(row.id, result, flagged=bool(row.flagged))
        notebook.stored_penalty = row.late_submission_penalty or 0
        notebook.comments = {name: text for name, (text, _) in self._comments[row.id].items()}
        marks = {mark.cell: mark for mark in result.marks} if result else {}
        for name, (auto, manual, extra, to_mark, _) in self._grades[row.id].items():
            points, mark, score = self._points[name], marks.get(name), auto
            if manual is not None:
                # Only a change of points puts a mark above them: the formgrader does not.
                score, to_mark = min(manual, points), to_mark or manual > points
            if score is None:
                to_mark = True
            elif extra:
                score += extra
            notebook.cells[name] = CellStanding(
                points, score, manual is not None, to_mark, mark, auto, manual
            )
            if mark and mark.score != auto:
                notebook.stale = _OTHER_MARKS
        if result and {name: mark.points for name, mark in marks.items()} != self._points:
            notebook.stale = ASSIGNMENT_CHANGED
        return notebook


def _by_owner(
    db: Connection, query: Any, cells: dict[str, str], owners: list[str] | None
) -> dict[str, dict[str, Any]]:
    """Rows of grades or comments, by submitted notebook and by the cell's name."""
    (table,) = query.get_final_froms()
    query = query.add_columns(table.c.notebook_id)
    if owners is not None:
        query = query.where(table.c.notebook_id.in_(owners))
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, cell_id in cells.items():
        for row in db.execute(query.where(table.c.cell_id == cell_id)).all():
            found[row[-1]][name] = row
    return found
