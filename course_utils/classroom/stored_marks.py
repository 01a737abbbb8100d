"""The automatic marks in a gradebook, read without nbgrader's `Gradebook`, which writes."""

import glob
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import create_engine, make_url, text

from course_utils.classroom.course import Course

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
    url = make_url(course.directory.db_url)
    if url.get_backend_name() != "sqlite":
        return _query(url, assignment)
    path = course.root / (url.database or "")
    if not path.is_file():
        return {}
    # Even a reader of SQLite may write beside the file, so read a copy, with any journal.
    with tempfile.TemporaryDirectory(prefix="gradebook-") as folder:
        for file in (path, *path.parent.glob(f"{glob.escape(path.name)}-*")):
            if file.is_file():
                shutil.copyfile(file, Path(folder, file.name))
        return _query(url.set(database=str(Path(folder, path.name))), assignment)


def _query(url: Any, assignment: str) -> dict[str, list[StoredMark]]:
    marks = defaultdict(list)
    engine = create_engine(url)
    try:
        with engine.connect() as connection:
            for student, *mark in connection.execute(_MARKS, {"assignment": assignment}):
                marks[student].append(StoredMark(*mark))
    finally:
        engine.dispose()
    return dict(marks)
