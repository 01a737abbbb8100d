"""The automatic marks in a gradebook, read without nbgrader's `Gradebook`, which writes."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import text

from course_utils.classroom.course import Course
from course_utils.classroom.records.database import reading

_MARKS = text("""
    SELECT submission.student_id, notebook.name, cell.name, grade.auto_score,
           coalesce(test.max_score, task.max_score)
    FROM grade
    JOIN base_cell AS cell ON cell.id = grade.cell_id
    LEFT JOIN grade_cells AS test ON test.id = cell.id
    LEFT JOIN task_cells AS task ON task.id = cell.id
    JOIN submitted_notebook AS handed_in ON handed_in.id = grade.notebook_id
    JOIN submitted_assignment AS submission ON submission.id = handed_in.assignment_id
    JOIN notebook ON notebook.id = handed_in.notebook_id
    JOIN assignment ON assignment.id = submission.assignment_id
    WHERE assignment.name = :assignment
""")


class StoredMark(NamedTuple):
    notebook: str
    cell: str
    score: float | None
    points: float


def stored_marks(course: Course, assignment: str) -> dict[str, list[StoredMark]]:
    """By student."""
    marks = defaultdict(list)
    with reading(course.directory.db_url) as db:
        for student, *mark in db.execute(_MARKS, {"assignment": assignment}) if db else ():
            marks[student].append(StoredMark(*mark))
    return dict(marks)
