"""Where each student stands now. Every output reads marks through here, so they all agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from nbgrader import api

from course_utils.classroom.course import Course
from course_utils.classroom.gradebook import open_gradebook, rows_of
from course_utils.classroom.internals import tables
from course_utils.classroom.store import load_results
from course_utils.model.errors import GradingError
from course_utils.model.results import Mark, Result


@dataclass
class CellStanding:
    points: float
    score: float | None  # a TA's if there is one, with extra credit; None until there is any
    by_hand: bool  # a TA entered the score
    to_mark: bool  # a TA has yet to mark it, or to look again after a change
    mark: Mark | None  # None if stock nbgrader graded it


@dataclass
class NotebookStanding:
    id: str  # the formgrader's page is /formgrader/submissions/<id>
    result: Result | None
    cells: dict[str, CellStanding] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # the TAs', by cell
    penalty: float = 0

    @property
    def raw_score(self) -> float:
        return sum(cell.score or 0 for cell in self.cells.values())

    @property
    def problem(self) -> str:
        """Why it is not graded; empty if it is, or if TAs have filled in every gap."""
        gaps = [cell.mark for cell in self.cells.values() if cell.score is None]
        if self.result is None:
            return "it has not been autograded yet" if len(gaps) == len(self.cells) > 0 else ""
        if any(mark and mark.status == "ungraded" for mark in gaps):
            return self.result.problem
        return "the assignment has changed since it was autograded" if None in gaps else ""


@dataclass
class Standing:
    student: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    max_score: float = 0
    submitted: bool = False
    timestamp: datetime | None = None
    seconds_late: float = 0
    notebooks: dict[str, NotebookStanding] = field(default_factory=dict)

    @property
    def problem(self) -> str:
        """Why work that was handed in is not graded; empty if it is."""
        if self.submitted and not self.notebooks:
            return "it has not been autograded yet"
        return "; ".join(dict.fromkeys(filter(None, (n.problem for n in self.notebooks.values()))))

    @property
    def cells(self) -> list[CellStanding]:
        return [cell for notebook in self.notebooks.values() for cell in notebook.cells.values()]

    @property
    def raw_score(self) -> float:
        return sum(notebook.raw_score for notebook in self.notebooks.values())

    @property
    def penalty(self) -> float:
        return sum(notebook.penalty for notebook in self.notebooks.values())

    @property
    def score(self) -> float | None:
        """After any late penalty. None for work that is absent or not graded."""
        return (
            max(0.0, self.raw_score - self.penalty) if self.submitted and not self.problem else None
        )

    @property
    def status(self) -> str:
        if self.score is None:
            return "not graded" if self.submitted else "no submission"
        return "awaiting marking" if any(cell.to_mark for cell in self.cells) else "graded"


def standings(course: Course, assignment: str) -> Iterator[Standing]:
    """Everyone in the gradebook or in submitted/, by id. Late penalties are brought up to date."""
    with open_gradebook(course) as gradebook:
        try:
            row = gradebook.find_assignment(assignment)
        except api.MissingEntry:
            raise GradingError(f"The gradebook has no assignment {assignment}.") from None
        people = {p.id: p for p in gradebook.db.execute(tables["student"].select())}
        query = tables["submitted_assignment"].select().filter_by(assignment_id=row.id)
        submissions = {s.student_id: s for s in gradebook.db.execute(query)}
        reader = _Reader(course, gradebook, row)
        handed_in = {*course.students(assignment), *course.misplaced(assignment)}
        for student in sorted(people.keys() | handed_in):
            standing = Standing(student, max_score=reader.max_score, submitted=student in handed_in)
            if person := people.get(student):
                standing.first_name, standing.last_name, standing.email = (
                    text or "" for text in (person.first_name, person.last_name, person.email)
                )
            if submission := submissions.get(student):
                reader.fill(standing, submission)
            yield standing


class _Reader:
    def __init__(
        self, course: Course, gradebook: api.Gradebook, assignment: api.Assignment
    ) -> None:
        self._course, self._db = course, gradebook.db
        self._name, self._due, self.max_score = (
            assignment.name,
            assignment.duedate,
            assignment.max_score,
        )
        self._notebooks = {}
        for notebook in assignment.notebooks:
            graded = {
                cell.id: (cell.name, cell.max_score)
                for kind in (api.GradeCell, api.TaskCell)
                for cell in self._db.query(kind).filter_by(notebook_id=notebook.id)
            }
            commented = {c.id: c.name for c in notebook.solution_cells + notebook.task_cells}
            self._notebooks[notebook.id] = notebook.name, graded, commented
        self._policy = course.late_policy()

    def fill(self, standing: Standing, submission: Any) -> None:
        standing.submitted, standing.timestamp = True, submission.timestamp
        if submission.timestamp and self._due:
            late = submission.timestamp - self._due - (submission.extension or timedelta())
            standing.seconds_late = max(0.0, late.total_seconds())
        results = load_results(self._course, self._name, standing.student)
        table = tables["submitted_notebook"]
        for row in rows_of(self._db, table, submission.id, self._notebooks):
            name, graded, commented = self._notebooks[row.notebook_id]
            notebook = standing.notebooks[name] = NotebookStanding(row.id, results.get(name))
            marks = {mark.cell: mark for mark in notebook.result.marks} if notebook.result else {}
            for grade in rows_of(self._db, tables["grade"], row.id, graded):
                cell, points = graded[grade.cell_id]
                by_hand = grade.manual_score is not None
                score = grade.manual_score if by_hand else grade.auto_score
                score = None if score is None else score + (grade.extra_credit or 0)
                to_mark = grade.needs_manual_grade or score is None
                notebook.cells[cell] = CellStanding(
                    points, score, by_hand, to_mark, marks.get(cell)
                )
            for comment in rows_of(self._db, tables["comment"], row.id, commented):
                if comment.manual_comment:
                    notebook.comments[commented[comment.cell_id]] = comment.manual_comment
            notebook.penalty = self._penalty(standing, notebook.raw_score)
            if notebook.penalty != (row.late_submission_penalty or 0):
                update = table.update().filter_by(id=row.id)
                self._db.execute(update.values(late_submission_penalty=notebook.penalty))
                self._db.commit()

    def _penalty(self, standing: Standing, score: float) -> float:
        if not standing.seconds_late:
            return 0
        penalty = self._policy.late_submission_penalty(
            standing.student, score, standing.seconds_late
        )
        return float(min(max(penalty or 0, 0), score))
