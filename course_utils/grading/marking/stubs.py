"""Whether the instructor's notebook holds a solution for a test, or only stubs to fill in."""

import ast
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from course_utils.model import markers, syntax
from course_utils.model.assignment import Cell, Master

_INVITATION = re.compile(
    r"(?i)\byour (code|answer|solution)|\b(todo|fixme|fix me)\b|fill in|NotImplementedError"
)


def has_solution(test: Cell, master: Master, editable_files: Collection[str]) -> bool:
    """Is there a solved answer above the test, and no stub just above it or among what it uses?"""
    above = [cell for cell in master.cells[: master.cells.index(test)] if cell.kind == "code"]
    if not any(cell.role == "answer" and not _is_stub(cell) for cell in above):
        return False
    needed = set(syntax.used(test.source))
    sources = [test.source]
    is_near, has_met_work = True, False  # near: not yet past the tests of an earlier exercise
    for cell in reversed(above):
        if cell.role == "test":
            is_near = is_near and not has_met_work
        else:
            has_met_work = True
        provides = syntax.defined(cell.solution) & needed
        # A nearby stub that shows no name could be where any name is to be defined.
        if _is_stub(cell) and (provides or (is_near and not syntax.defined(cell.solution))):
            return False
        if provides:
            needed = (needed - provides) | syntax.used(cell.solution)
            sources.append(cell.solution)
    stems = [re.escape(PurePosixPath(file).stem) for file in editable_files]
    return not any(re.search(rf"\b{stem}\b", source) for stem in stems for source in sources)


def _is_stub(cell: Cell) -> bool:
    if cell.role == "answer":
        lines = markers.without_markers(cell.solution).split("\n")
        given = {line.strip() for line in cell.released.split("\n")}
        return all(_is_idle(line.strip()) for line in lines if line.strip() not in given)
    if cell.role != "free":
        return False
    if not syntax.statements(cell.solution) or _INVITATION.search(cell.solution):
        return True
    return any(map(_is_placeholder, syntax.statements(cell.solution)))


def _is_idle(line: str) -> bool:
    return bool(
        re.fullmatch(
            r"(pass|raise NotImplemented.*|((return|\w+ *=) *)?(\.\.\.|None)?) *(#.*)?", line
        )
    )


def _is_placeholder(statement: ast.stmt) -> bool:
    """A function with no body to speak of, or a name set to nothing."""
    match statement:
        case ast.FunctionDef(body=body):
            lines = (ast.unparse(part) for part in body[bool(ast.get_docstring(statement)) :])
            return all(map(_is_idle, lines))
        case ast.ClassDef(body=body):
            return any(map(_is_placeholder, body))
        case ast.Assign(value=ast.Constant(value)):
            return value in (None, ..., "")
    return False
