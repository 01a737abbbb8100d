"""The rows of the formgrader's lists, with the standings' scores in place of the gradebook's."""

import statistics
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from nbgrader.utils import as_timezone
from sqlalchemy import select

from course_utils.classroom.course import Course
from course_utils.classroom.records.database import tables
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import Records, open_records
from course_utils.model.errors import GradingError
from course_utils.reports.formgrader.request import course_of
from course_utils.reports.formgrader.summary import summarise

Row = dict[str, Any]
_PARTS = ("code_score", "written_score", "task_score")
_SCORES = ("score", *_PARTS)


def with_standings(stock_api: Any) -> Any:
    def api(handler: Any) -> Any:
        stock, course = stock_api(handler), course_of(handler)
        return Lists(stock, course) if course else stock

    return api


class _Class:
    """The standings in one assignment, of everyone or `only` of some."""

    def __init__(self, course: Course, assignment: str, only: Collection[str] | None) -> None:
        self.standings: dict[str, Standing] = {}
        self._parts: dict[tuple[str, str], str] = {}
        try:
            with open_records(course) as records:
                self.standings = {s.student: s for s in records.standings(assignment, only)}
                self._parts = _parts(records, assignment)
        except GradingError as error:  # the list still shows who handed in, and says this of each
            for student in course.folders.students("submitted", assignment):
                standing = Standing(student, submitted=True, folder_problem=str(error))
                self.standings[student] = standing

    def figures(self, student: str, notebook: str | None = None) -> Row:
        """Of the whole assignment, or of one notebook. A score that does not exist is None."""
        standing = self.standings.get(student) or Standing(student)
        summary = summarise(standing, notebook)
        row: Row = dict.fromkeys([*_PARTS, *(f"max_{part}" for part in _PARTS)], 0.0)
        waits = False
        for name, graded in standing.notebooks.items():
            for cell_name, cell in graded.cells.items() if notebook in (None, name) else ():
                part = self._parts[name, cell_name]
                row[part] += cell.score or 0
                row[f"max_{part}"] += cell.points
                waits |= cell.to_mark
        if summary.score is None:
            row |= dict.fromkeys(_PARTS)
        return row | {
            "score": summary.score,
            "max_score": summary.points,
            "needs_manual_grade": waits and summary.score is not None,
            "standing": summary.status,
            "remark": summary.remark,
        }

    def averages(self, notebook: str | None = None) -> Row:
        """Over the students who have a score."""
        rows = [self.figures(student, notebook) for student in self.standings]
        rows = [row for row in rows if row["score"] is not None]
        found: Row = {"needs_manual_grade": any(row["needs_manual_grade"] for row in rows)}
        for key in _SCORES:
            found[f"average_{key}"] = statistics.fmean(row[key] for row in rows) if rows else None
        return found


def _parts(records: Records, assignment: str) -> dict[tuple[str, str], str]:
    """Which of nbgrader's three subtotals each cell belongs to, by notebook and cell."""
    cells, notebooks, graded = tables["base_cell"], tables["notebook"], tables["grade_cells"]
    query = (
        select(notebooks.c.name, cells.c.name, graded.c.cell_type)
        .select_from(cells.join(notebooks).join(tables["assignment"]).outerjoin(graded))
        .where(tables["assignment"].c.name == assignment)
    )
    found: dict[tuple[str, str], str] = defaultdict(lambda: "task_score")
    for notebook, cell, kind in records.db.execute(query):
        if kind:
            found[notebook, cell] = "code_score" if kind == "code" else "written_score"
    return found


class Lists:
    """Stands in for `NbGraderAPI`, whose method names these are."""

    def __init__(self, stock: Any, course: Course) -> None:
        self._stock, self._course = stock, course

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def _class(self, assignment: str, student: str | None = None) -> _Class:
        return _Class(self._course, assignment, None if student is None else [student])

    def get_assignments(self) -> list[Row]:
        return [row | self._class(row["name"]).averages() for row in self._stock.get_assignments()]

    def get_assignment(self, assignment: str) -> Row | None:
        row = self._stock.get_assignment(assignment)
        return row and row | self._class(assignment).averages()

    def get_notebooks(self, assignment: str) -> list[Row]:
        everyone = self._class(assignment)
        rows = self._stock.get_notebooks(assignment)
        return [row | everyone.averages(row["name"]) for row in rows]

    def get_notebook_submissions(self, assignment: str, notebook: str) -> list[Row]:
        everyone = self._class(assignment)
        rows = self._stock.get_notebook_submissions(assignment, notebook)
        return [row | everyone.figures(row["student"], notebook) for row in rows]

    def get_student_notebook_submissions(self, student: str, assignment: str) -> list[Row]:
        one = self._class(assignment, student)
        rows = self._stock.get_student_notebook_submissions(student, assignment)
        return [row | one.figures(student, row["name"]) for row in rows]

    def get_submissions(self, assignment: str) -> list[Row]:
        everyone = self._class(assignment)
        students = [who for who, standing in everyone.standings.items() if standing.submitted]
        return [self._submission(assignment, student, everyone) for student in students]

    def get_submission(self, assignment: str, student: str) -> Row:
        return self._submission(assignment, student, self._class(assignment, student))

    def get_student_submissions(self, student: str) -> list[Row]:
        assignments = sorted(self._stock.get_source_assignments())
        return [self.get_submission(assignment, student) for assignment in assignments]

    def _submission(self, assignment: str, student: str, among: _Class) -> Row:
        """Not built on stock's row, which one unclear timestamp.txt denies to the whole class."""
        standing = among.standings.get(student) or Standing(student)
        time = standing.timestamp
        local = time and as_timezone(time, self._stock.timezone)
        return among.figures(student) | {
            "name": assignment,
            "student": student,
            "first_name": standing.first_name or None,
            "last_name": standing.last_name or None,
            "submitted": standing.submitted,
            "autograded": bool(standing.notebooks),
            "timestamp": time and time.isoformat(),
            "display_timestamp": local and local.strftime(self._stock.timestamp_format),
        }

    def get_students(self) -> list[Row]:
        return self._with_totals(self._stock.get_students())

    def get_student(self, student: str) -> Row | None:
        row = self._stock.get_student(student)
        return row and self._with_totals([row], student)[0]

    def _with_totals(self, rows: list[Row], only: str | None = None) -> list[Row]:
        """The sum of each student's scores. There is none while any of their work lacks one."""
        totals = {row["id"]: row | {"score": 0.0, "max_score": 0.0} for row in rows}
        not_graded = defaultdict(list)
        for assignment in self._assignments():
            for student, standing in self._class(assignment, only).standings.items():
                if student in totals and not standing.excused:
                    totals[student]["score"] += standing.score or 0
                    totals[student]["max_score"] += standing.max_score
                    if standing.problem:
                        not_graded[student].append(assignment)
        for student, names in not_graded.items():
            totals[student] |= {"score": None, "remark": f"Not graded: {', '.join(names)}."}
        return list(totals.values())

    def _assignments(self) -> list[str]:
        with self._stock.gradebook as gradebook:
            return [assignment.name for assignment in gradebook.assignments]
