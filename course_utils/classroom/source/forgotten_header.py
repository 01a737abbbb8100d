"""Noticing that a release was made with a header or footer that the settings no longer name.

nbgrader takes one from the command line of `generate_assignment` and remembers its cells. We read
source/ afresh, so we would take its tests for deleted.
"""

import json
from pathlib import Path

from course_utils.classroom.course import Course
from course_utils.model.assignment import Master
from course_utils.model.errors import GradingError


def refuse_forgotten_header(course: Course, assignment: str, master: Master) -> None:
    release = course.folder("release", assignment) / f"{master.name}.ipynb"
    missing = _grade_ids(release) - {cell.name for cell in master.cells}
    if not missing:
        return
    near: set[Path] = set()
    for folder in (course.root, course.folder("source", assignment).parent):
        near.update(folder.glob("*.ipynb"), folder.glob("[!.]*/*.ipynb"))
    for path in sorted(near):
        cells = _grade_ids(path)
        if cells and cells <= missing:
            raise GradingError(
                f"{release} has cells from {path} ({', '.join(sorted(cells))}), but no setting "
                "says so. Name that file as c.IncludeHeaderFooter.header or footer in "
                "nbgrader_config.py. To drop the cells, generate the release again with --force."
            )


def _grade_ids(path: Path) -> set[str]:
    try:
        marks = [
            cell["metadata"].get("nbgrader", {}) for cell in json.loads(path.read_bytes())["cells"]
        ]
    except OSError, ValueError, KeyError, TypeError:
        return set()
    roles = ("grade", "solution", "locked", "task")
    return {mark.get("grade_id", "") for mark in marks if any(map(mark.get, roles))}
