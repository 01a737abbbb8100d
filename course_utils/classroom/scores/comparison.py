"""Staleness of marks that have no digests: those of stock nbgrader, and of result format 1.

The notebook in autograded/ holds the answers and the tests that were graded, so it is compared.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from course_utils.classroom.course import Course
from course_utils.classroom.source.digests import essentials, wrapping_notebooks
from course_utils.model.errors import Unreadable
from course_utils.model.files import Files, is_notebook
from course_utils.model.notebook_file import Written, read_notebook
from course_utils.model.results import Result


def source_differs(course: Course, assignment: str, graded: Path) -> bool:
    """Whether a cell that has points has come, gone, or changed its points or its test."""
    try:
        then = _scored_cells(graded)
        now = _scored_cells(course.folder("source", assignment) / graded.name)
    except OSError, ValueError, LookupError, TypeError, AttributeError:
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


def answers_differ(files: Files, graded: Path, released: Path, result: Result | None) -> bool:
    """Whether the answers handed in have a line that was not graded, or lack one that was."""
    ran = _cells_in(graded)
    if not ran:  # stock gives 0 for a notebook that was not handed in
        return not result and graded.parent.is_dir() and graded.name in files
    names = set(result.answers) if result else _answer_names(graded)
    # A blank answer may be the instructor's stub, put in place of a lost cell.
    answered = {name for name in names if not result or result.answers[name]}
    notebooks = {name: _cells(data) for name, data in files.items() if is_notebook(name)}
    handed_in = [cell for cells in notebooks.values() for cell in cells]
    if _lines(cell for cell in ran if cell.name in answered) - _lines(handed_in):
        return True
    if len(notebooks) > 1:  # the others may be drafts that were passed over
        handed_in = notebooks.get(graded.name, [])
    written = _lines(cell for cell in handed_in if cell.name in names)
    return bool(written - _lines(ran) - _lines(_cells_in(released)))


def _answer_names(path: Path) -> set[str]:
    cells = map(essentials, json.loads(path.read_bytes())["cells"])
    return {cell["name"] for cell in cells if "solution" in cell.get("roles", ())}


def _cells_in(path: Path) -> list[Written]:
    return _cells(path.read_bytes()) if path.is_file() else []


def _cells(data: bytes) -> list[Written]:
    with suppress(Unreadable):
        return read_notebook(data)
    return []


def _lines(cells: Iterable[Written]) -> set[str]:
    return {line.strip() for cell in cells for line in cell.source.splitlines()} - {""}
