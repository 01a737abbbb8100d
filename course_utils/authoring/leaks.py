"""Looking for an assignment's secrets in what students will get."""

import ast
import re
from collections.abc import Iterator, Mapping

from rapidfuzz.distance import OSA

from course_utils.model import syntax
from course_utils.model.assignment import Assignment
from course_utils.model.files import Files
from course_utils.model.syntax import squeezed

_REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
_SPELLINGS = [f"{edge} {region}" for edge in ("BEGIN", "START", "END") for region in _REGIONS]
_MARKER = re.compile("|".join(_SPELLINGS))
_SHORT_REMARK = re.compile(
    r"(?m)(?:#|==|%|//|<!--) {0,9}([A-Za-z][A-Za-z_ -]{6,28})[#=:.>\- ]{0,80}\r?$"
)
# Shorter code, spaces aside, may well be the same by chance.
_TELLING_CODE, _TELLING_WHOLE, _TELLING_TEXT = 120, 40, 60


def faults_of_release(assignment: Assignment, release: Files) -> Iterator[str]:
    """Markers that nbgrader did not strip, copies of staff files, and secrets in other places."""
    texts = {
        f"{cell.name or f'Cell {number}'} of {master.name}.ipynb": cell.released
        for master in assignment.notebooks.values()
        for number, cell in enumerate(master.cells, 1)
    }
    staff = {data: name for name, data in assignment.staff.items() if data.strip()}
    for name, data in release.items():
        if data in staff:
            yield f"{name} is a copy of {staff[data]}."
        elif not name.endswith(".ipynb") and b"\0" not in data:
            texts[name] = data.decode(errors="replace")
    for where, text in texts.items():
        marker = _MARKER.search(text) or next(
            filter(_is_misspelt, _SHORT_REMARK.finditer(text)), None
        )
        if marker:
            yield (
                f"{where} still holds `{marker.group(0).strip()}`: the marker is misspelt, or "
                "stands where nbgrader does not strip it."
            )
    for master in assignment.notebooks.values():
        # nbgrader clears a whole answer, scaffold and all, if it finds no region in it.
        for cell in (c for c in master.cells if c.role == "answer" and c.kind == "code"):
            remarks = filter(_is_misspelt, _SHORT_REMARK.finditer(cell.solution))
            cleared = set(cell.released.split("\n")).isdisjoint(cell.solution.split("\n"))
            if (
                cleared
                and "BEGIN SOLUTION" not in cell.solution
                and (marker := next(remarks, None))
            ):
                yield f"{cell.name} has the misspelt or lone marker `{marker.group(0).strip()}`."
    yield from secrets_in(list(secrets(assignment)), texts)


def _is_misspelt(remark: re.Match[str]) -> bool:
    words = re.sub(r"[_ -]+", " ", remark.group(1)).strip().upper()
    return any(OSA.distance(words, spelling) <= 2 for spelling in _SPELLINGS)


def secrets_in(secrets: list[tuple[str, str]], texts: Mapping[str, str]) -> Iterator[str]:
    for where, text in texts.items():
        text = squeezed(text)
        for what in dict.fromkeys(what for what, secret in secrets if secret in text):
            yield f"{where} shows {what}."


def secrets(assignment: Assignment, solutions: bool = True) -> Iterator[tuple[str, str]]:
    """What each secret belongs to, and its text without white space."""
    for master in assignment.notebooks.values():
        for cell in master.cells:
            if cell.role == "answer" and cell.kind == "code" and not solutions:
                continue
            what = "model answer or rubric" if cell.kind != "code" else "solution"
            what = f"the {'hidden tests' if cell.role == 'test' else what} of {cell.name}"
            shown = {squeezed(line) for line in cell.released.splitlines()}
            lines = [
                squeezed(line) for line in cell.solution.splitlines() if not _MARKER.search(line)
            ]
            hidden = [line for line in lines if line not in shown]
            if cell.kind != "code":
                yield from ((what, line) for line in hidden if len(line) >= _TELLING_TEXT)
            elif len("".join(hidden)) >= (20 if cell.role == "test" else _TELLING_WHOLE):
                yield what, "".join(hidden)
                yield from _passages(what, hidden)
    for file, data in assignment.staff.items():
        if file.endswith(".py"):
            source = data.decode(errors="replace")
            for node in syntax.statements(source):
                if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                    lines = source.splitlines()[node.lineno - 1 : node.end_lineno]
                    yield f"the hidden check {node.name}", squeezed("".join(lines))


def _passages(what: str, lines: list[str]) -> Iterator[tuple[str, str]]:
    passage = ""
    for line in lines:
        passage += line
        if len(passage) >= _TELLING_CODE:
            yield what, passage
            passage = ""
