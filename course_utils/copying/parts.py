"""What each student wrote themselves, and what the instructor wrote."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from course_utils.classroom.course import Course
from course_utils.classroom.work import read_work
from course_utils.model.assignment import Assignment
from course_utils.model.errors import Unreadable
from course_utils.model.files import Files, is_notebook
from course_utils.model.notebook_file import MAX_NOTEBOOKS, Written, read_notebook

MAX_CHARACTERS = 100_000  # of one student's own writing

_PASTED_IMAGE = re.compile(r"(?<=;base64,)[\w+/=]+")


class Part(NamedTuple):
    """A cell, or a Python file."""

    label: str
    text: str
    is_code: bool


@dataclass
class OwnWork:
    parts: list[Part] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what could not be compared, and why


def instructors_parts(assignment: Assignment) -> list[Part]:
    """The release, and the solutions too, since right answers resemble them."""
    parts = _python_files(assignment.files)
    for master in assignment.notebooks.values():
        for cell in master.cells:
            for text in {cell.released, cell.solution}:
                parts.append(Part(cell.name, text, cell.kind == "code"))
    return parts


def read_class(course: Course, assignment: Assignment) -> dict[str, OwnWork]:
    """By student, from submitted/, so the work need not have been graded."""
    reader, everyone = _Reader(assignment), {}
    for student in course.students(assignment.name):
        work = read_work(course, course.folder("submitted", assignment.name, student))
        if work.problem:
            everyone[student] = OwnWork(left_out=[str(work.problem)])
        else:
            everyone[student] = reader.own_work(work.files)
    return everyone


class _Reader:
    def __init__(self, assignment: Assignment) -> None:
        self.supplied = assignment.supplied
        cells = [cell for master in assignment.notebooks.values() for cell in master.cells]
        self.released = {cell.released for cell in cells} | {""}
        self.names = {cell.name for cell in cells if cell.name}
        # Students who fetched an earlier release share its wording of these cells.
        self.not_for_students: set[str] = set()
        for cell in cells:
            is_question = cell.role == "free" and cell.kind != "code"
            if is_question or cell.role in ("locked", "test"):
                self.not_for_students.add(cell.name or cell.id)

    def own_work(self, files: Files) -> OwnWork:
        work = OwnWork()
        own_files = {path: data for path, data in files.items() if path not in self.supplied}
        notebooks = list(filter(is_notebook, own_files))
        if not notebooks:
            work.left_out.append("no notebook was handed in")
        if len(notebooks) > MAX_NOTEBOOKS:
            work.left_out.append(f"only the first {MAX_NOTEBOOKS} notebooks were read")
        for path in notebooks[:MAX_NOTEBOOKS]:
            try:
                work.parts += self.own_cells(read_notebook(files[path]))
            except Unreadable as error:
                work.left_out.append(f"{path}: {error}")
        work.parts += _python_files(own_files)
        _keep_within_limit(work)
        return work

    def own_cells(self, cells: list[Written]) -> list[Part]:
        if not any(map(self.is_from_release, cells)):
            raise Unreadable("none of its cells belongs to this assignment")
        parts = []
        for number, cell in enumerate(cells, 1):
            # Some tools renumber cells 0, 1, 2, ..., so such an id says nothing.
            label = cell.name or ("" if cell.id.isdigit() else cell.id)
            if cell.source not in self.released and label not in self.not_for_students:
                text = _PASTED_IMAGE.sub("…", cell.source)
                parts.append(Part(cell.name or f"cell {number}", text, cell.kind == "code"))
        return parts

    def is_from_release(self, cell: Written) -> bool:
        return cell.name in self.names or (cell.source != "" and cell.source in self.released)


def _python_files(files: Files) -> list[Part]:
    parts = []
    for path, data in files.items():
        if path.endswith(".py"):
            text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            parts.append(Part(path, text, is_code=True))
    return parts


def _keep_within_limit(work: OwnWork) -> None:
    """The longest parts go, so that pasted data cannot crowd out the answers."""
    parts = list(dict.fromkeys(work.parts))
    size = sum(len(part.text) for part in parts)
    dropped = set()
    for part in sorted(parts, key=lambda part: -len(part.text)):
        if size <= MAX_CHARACTERS:
            break
        size -= len(part.text)
        dropped.add(part)
    work.parts = [part for part in parts if part not in dropped]
    if dropped:
        labels = ", ".join(part.label for part in parts if part in dropped)
        work.left_out.append(f"{labels}: the work is over {MAX_CHARACTERS:,} characters")
