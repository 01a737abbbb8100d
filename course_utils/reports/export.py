"""`nbgrader export`: stock's columns, as text that stays text, and no 0 for work not graded."""

import csv
import io
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.plugins import ExportPlugin

from course_utils.classroom.course import Course
from course_utils.classroom.standings import Standing, standings

_LOSSES = {"wrong": ("wrong", "partial"), "blank": ("blank",), "over_limit": ("limit",)}


def as_text(value: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return (
        f"'{value}"
        if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r")
        else value
    )


class CsvExport(ExportPlugin):
    def export(self, gradebook: Gradebook) -> None:
        course = Course(self.parent.coursedir, self.parent)
        students, assignments = (
            set(map(str, chosen)) for chosen in (self.student, self.assignment)
        )
        with course.locked():
            rows = [
                _row(assignment, standing)
                for assignment in gradebook.assignments
                if not assignments or assignment.name in assignments
                for standing in standings(course, assignment.name)
                if not students or standing.student in students
            ]
        text = io.StringIO()
        writer = csv.DictWriter(text, _row(None, Standing("")), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        try:
            Path(self.to or "grades.csv").write_text(text.getvalue(), "utf-8")
        except OSError as error:
            self.parent.fail("The grades were not exported: %s", error)
        self.log.info("Exported %d rows to %s", len(rows), self.to or "grades.csv")
        for row in rows:
            if row["status"] == "not graded":
                self.log.warning("%(student_id)s has no score for %(assignment)s: not graded.", row)


def _row(assignment: Any, standing: Standing) -> dict[str, Any]:
    scores = (standing.raw_score, standing.penalty, standing.score or 0)
    raw, penalty, score = (None if standing.problem else float(round(x, 6)) for x in scores)
    row = {
        "assignment": assignment and assignment.name,
        "duedate": assignment and assignment.duedate,
        "timestamp": standing.timestamp,
        "student_id": standing.student,
        "last_name": standing.last_name,
        "first_name": standing.first_name,
        "email": standing.email,
        "raw_score": raw,
        "late_submission_penalty": penalty,
        "score": score,
        "max_score": standing.max_score,
        "status": standing.status,
    }
    for name, statuses in _LOSSES.items():
        lost = [
            c.points - (c.score or 0)
            for c in standing.cells
            if c.mark and c.mark.status in statuses
        ]
        row[f"points_{name}"] = (
            None if standing.score is None else float(round(sum(max(x, 0) for x in lost), 6))
        )
    row["problem"] = standing.problem
    return {key: as_text(value) if isinstance(value, str) else value for key, value in row.items()}
