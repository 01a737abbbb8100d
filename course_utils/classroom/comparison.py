"""Staleness of marks that have no digests: those of stock nbgrader, and of result format 1.

The notebook in autograded/ holds the answers and the tests that were graded, so it is compared.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from course_utils.classroom.course import Course
from course_utils.classroom.source_digests import essentials, wrapping_notebooks
from course_utils.classroom.work import read_work
from course_utils.model.errors import Unreadable
from course_utils.model.files import is_notebook
from course_utils.model.notebook_file import Written, read_notebook
from course_utils.model.results import Result

_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)


def source_differs(course: Course, assignment: str, graded: Path) -> bool:
    """Whether a cell that has points has come, gone, or changed its points or its test."""
    try:
        then = _scored_cells(graded)
        now = _scored_cells(course.folder("source", assignment) / graded.name)
    except _UNREADABLE:
        return False
    if then.keys() - now.keys() and not wrapping_notebooks(course):
        return True
    for name, cell in now.items():
        if name not in then or cell["points"] != then[name]["points"]:
            return True
        code = cell.get("code", "")
        is_rewritten_on_release = "AUTOTEST" in code or "solution" in cell["roles"]
        if not is_rewritten_on_release and code != then[name].get("code", ""):
            return True
    return False


def _scored_cells(path: Path) -> dict[str, dict[str, Any]]:
    cells = map(essentials, json.loads(path.read_bytes())["cells"])
    return {cell["name"]: cell for cell in cells if "points" in cell}


def work_differs(
    course: Course, assignment: str, student: str, notebook: str, result: Result | None
) -> bool:
    """Whether the answers handed in have a line that was not graded, or lack one that was."""
    graded = course.folder("autograded", assignment, student) / f"{notebook}.ipynb"
    files = read_work(course, course.folder("submitted", assignment, student)).files
    try:
        cells = json.loads(graded.read_bytes())["cells"]
        answers = {
            cell["name"]: "".join(node["source"])
            for node, cell in zip(cells, map(essentials, cells), strict=True)
            if "solution" in cell.get("roles", ())
        }
    except _UNREADABLE:  # stock gives 0 for a notebook that was not handed in
        return not result and graded.parent.is_dir() and graded.name in files
    if result:  # a blank answer may be the instructor's stub, put in place of a lost cell
        answers = {name: text * bool(result.answers.get(name)) for name, text in answers.items()}
    notebooks = {name: _cells(data) for name, data in files.items() if is_notebook(name)}
    handed_in = _lines(cell.source for cells in notebooks.values() for cell in cells)
    if _lines(answers.values()) - handed_in:
        return True
    if len(notebooks) > 1:  # which of them was graded is not known
        notebooks = {name: notebooks[name] for name in notebooks.keys() & {graded.name}}
    named = [cell.source for cells in notebooks.values() for cell in cells if cell.name in answers]
    ran = _lines("".join(node["source"]) for node in cells)
    return bool(_lines(named) - ran - _released_lines(course, assignment, graded.name))


def _released_lines(course: Course, assignment: str, file: str) -> set[str]:
    with suppress(OSError):
        released = _cells((course.folder("release", assignment) / file).read_bytes())
        return _lines(cell.source for cell in released)
    return set()


def _cells(data: bytes) -> list[Written]:
    with suppress(Unreadable):
        return read_notebook(data)
    return []


def _lines(sources: Iterable[str]) -> set[str]:
    return {line.strip() for source in sources for line in source.splitlines()} - {""}
