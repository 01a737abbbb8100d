"""Looking for an assignment's secrets in what students will get.

A worked example is meant to resemble the answer, so only a whole secret counts as a leak here.
"""

import ast
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from course_utils.authoring.stray_markers import misspelt_in_answer, unstripped_marker
from course_utils.classroom.source.remnants import MEANT_TAG
from course_utils.model import markers, syntax
from course_utils.model.assignment import Assignment, Cell
from course_utils.model.files import Files
from course_utils.model.syntax import squeezed

# Anything shorter, in characters other than spaces, may well be the same by chance.
_TELLING_TESTS, _TELLING_ANSWER, _TELLING_TEXT = 20, 40, 60
_TELLING_PASSAGE, _TELLING_FRAGMENT = 120, 200
_DECORATION = re.compile(r"^[\s#>]*|\s#.*")  # commenting code out, quoting it, or remarking on it
_SCAFFOLD = re.compile(r"\s*(#|@|(async\s+)?(def|class|import|from)\s)")
_DOCSTRING = re.compile(r"(?ms)^[ \t]*r?(\"\"\"|''').*?\1")
_WAY_ROUND = f"If students are meant to see this, give the cell the tag {MEANT_TAG}."


@dataclass
class Page:
    """A cell or a file, as students get it."""

    where: str
    text: str
    cell: Cell | None = None

    @functools.cached_property
    def squeezed(self) -> str:
        return squeezed(self.text)

    def has_in_order(self, wanted: list[str]) -> bool:
        if not all(line in self.squeezed for line in wanted):  # quick, even for a large data file
            return False
        remaining = iter(_bare_lines(self.text))
        return all(line in remaining for line in wanted)


def faults_of_release(
    assignment: Assignment, release: Files, regions: Sequence[markers.Region]
) -> list[str]:
    """Copies of staff files, regions that nbgrader did not strip, and secrets in other places."""
    staff = {data: name for name, data in assignment.staff.items() if data.strip()}
    copies = [
        f"{name} is a copy of {staff[data]}." for name, data in release.items() if data in staff
    ]
    pages = list(_pages(assignment, release))
    faults = [*_stray_markers(assignment, pages, regions), *_shown_secrets(assignment, pages)]
    return copies + faults + ([_WAY_ROUND] if faults else [])


def _cells(assignment: Assignment) -> list[Cell]:
    return [cell for master in assignment.notebooks.values() for cell in master.cells]


def _is_meant(cell: Cell) -> bool:
    return MEANT_TAG in cell.metadata.get("tags", ())


def _pages(assignment: Assignment, release: Files) -> Iterator[Page]:
    for master in assignment.notebooks.values():
        for number, cell in enumerate(master.cells, 1):
            if not _is_meant(cell):
                where = f"{cell.name or f'Cell {number}'} of {master.name}.ipynb"
                yield Page(where, cell.released, cell)
    for name, data in release.items():
        ours = name.endswith(".ipynb") or name.startswith("course_utils/checks/")
        if not (ours or b"\0" in data or MEANT_TAG.encode() in data):
            yield Page(name, _text_of(data))


def _text_of(data: bytes) -> str:
    """A notebook under another name, such as hw.ipynb.bak, is read as its cells."""
    if b'"cell_type"' in data:
        try:
            return "\n".join("".join(cell["source"]) for cell in json.loads(data)["cells"])
        except ValueError, KeyError, TypeError:
            pass
    return data.decode("utf-8-sig", errors="replace")


def _stray_markers(
    assignment: Assignment, pages: list[Page], regions: Sequence[markers.Region]
) -> Iterator[str]:
    for page in pages:
        if marker := unstripped_marker(page.text, page.cell, regions):
            yield (
                f"{page.where} still holds what follows `{marker}`: the marker is misspelt or "
                "missing, or stands where nbgrader does not strip it."
            )
    for cell in _cells(assignment):
        if not _is_meant(cell) and (marker := misspelt_in_answer(cell, regions)):
            yield f"{cell.name} has the misspelt or lone marker `{marker}`."


def _shown_secrets(assignment: Assignment, pages: list[Page]) -> Iterator[str]:
    cells = _cells(assignment)
    for cell in cells:
        if _is_meant(cell):
            continue
        for page in _pages_that_show(cell, pages):
            if page.cell is not cell and not _has_other_data(page, cell, cells):
                yield f"{page.where} shows {_secret_of(cell)}."
    for what, check in _hidden_checks(assignment):
        yield from (f"{page.where} shows {what}." for page in pages if check in page.squeezed)


def _pages_that_show(cell: Cell, pages: list[Page]) -> list[Page]:
    hidden = _hidden_lines(cell)
    if cell.kind != "code":
        secret = list(map(squeezed, hidden))
        if len("".join(secret)) < _TELLING_TEXT:
            return []
        return [page for page in pages if all(line in page.squeezed for line in secret)]
    secret = _working_lines("\n".join(hidden))
    size = len("".join(secret))
    if size < (_TELLING_ANSWER if cell.role == "answer" else _TELLING_TESTS):
        return []
    if cell.role == "answer" and size < _TELLING_FRAGMENT:
        # Three lines of a training loop tell little, unless the loop around them is the same too.
        secret = _working_lines(markers.without_markers(cell.solution))
    return [page for page in pages if page.has_in_order(secret)]


def _bare_lines(text: str) -> list[str]:
    lines = (squeezed(_DECORATION.sub("", line)) for line in text.splitlines())
    return list(filter(None, lines))


def _working_lines(code: str) -> list[str]:
    """Without comments, docstrings, imports and signatures, which a copy is free to change."""
    lines = _DOCSTRING.sub("", code).splitlines()
    return _bare_lines("\n".join(line for line in lines if not _SCAFFOLD.match(line)))


def _hidden_lines(cell: Cell) -> list[str]:
    written = cell.source if cell.role == "test" else cell.solution  # autotests are filled in
    shown = {"", *map(squeezed, cell.released.splitlines())}
    lines = markers.without_markers(written).splitlines()
    return [line for line in lines if squeezed(line) not in shown]


def _has_other_data(page: Page, cell: Cell, cells: list[Cell]) -> bool:
    """The same code is an example, not the answer, if a variable that it reads is set anew."""
    if page.cell is None:
        return False
    first, last = sorted(n for n, other in enumerate(cells) if other is cell or other is page.cell)
    changed = _variables_set(cells[last]) - syntax.altered("\n".join(_hidden_lines(cell)))
    for other in cells[first + 1 : last]:
        changed |= _variables_set(other)
    read = syntax.used(cell.solution) - syntax.used(syntax.definitions(cell.solution))
    return bool(read & changed)


def _variables_set(cell: Cell) -> frozenset[str]:
    code = cell.solution if cell.kind == "code" else ""
    return syntax.altered(code) - syntax.defined(syntax.definitions(code))


def _secret_of(cell: Cell) -> str:
    if cell.role == "test":
        return f"the hidden tests of {cell.name}"
    return f"the {'solution' if cell.kind == 'code' else 'model answer or rubric'} of {cell.name}"


def _hidden_checks(assignment: Assignment) -> Iterator[tuple[str, str]]:
    for file, data in assignment.staff.items():
        source = data.decode("utf-8-sig", errors="replace") if file.endswith(".py") else ""
        for node in syntax.statements(source):
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                lines = source.splitlines()[node.lineno - 1 : node.end_lineno]
                yield f"the hidden check {node.name}", squeezed("".join(lines))


def secrets(assignment: Assignment, solutions: bool = True) -> Iterator[tuple[str, str]]:
    """Passages that feedback must not show: whose each is, and its text without white space."""
    public = squeezed("".join(cell.released for cell in _cells(assignment)))
    for cell in _cells(assignment):
        if solutions or cell.role != "answer" or cell.kind != "code":
            for passage in _passages(cell):
                if passage not in public:
                    yield _secret_of(cell), passage
    yield from _hidden_checks(assignment)


def _passages(cell: Cell) -> Iterator[str]:
    lines = list(map(squeezed, _hidden_lines(cell)))
    if cell.kind != "code":
        yield from (line for line in lines if len(line) >= _TELLING_TEXT)
    elif len("".join(lines)) >= (_TELLING_TESTS if cell.role == "test" else _TELLING_ANSWER):
        yield "".join(lines)
        passage = ""
        for line in lines:
            passage += line
            if len(passage) >= _TELLING_PASSAGE:
                yield passage
                passage = ""


def secrets_in(secrets: list[tuple[str, str]], texts: Mapping[str, str]) -> Iterator[str]:
    for where, text in texts.items():
        text = squeezed(text)
        for what in dict.fromkeys(what for what, secret in secrets if secret in text):
            yield f"{where} shows {what}."
