"""The cells of a rebuilt notebook that can run: as whose code, and for how long."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from course_utils.checks.running.authors import Author
from course_utils.checks.running.kernel import Code
from course_utils.grading.repair.rebuild import Piece
from course_utils.model import markers
from course_utils.model.assignment import Cell, Master


@dataclass(frozen=True)
class Step:
    position: int  # in the rebuilt notebook
    cell: Cell | None  # the instructor's cell that it is, or is a copy of
    code: Code
    seconds: float

    @cached_property
    def label(self) -> str:
        return self.cell.name if self.cell and self.cell.name else f"cell {self.position + 1}"

    @cached_property
    def is_test(self) -> bool:
        return self.code.author == "test"

    @cached_property
    def is_demo(self) -> bool:
        return self.cell is not None and self.cell.demo and self.cell.role in ("locked", "free")

    @cached_property
    def has_checks(self) -> bool:
        return self.cell is not None and self.cell.checks is not None

    @cached_property
    def is_optional(self) -> bool:
        """May it be left out when nothing needs it? Any other cell runs for all that follow it."""
        is_capstone = self.cell is not None and self.cell.capstone and not self.is_test
        return self.has_checks or self.is_demo or is_capstone


def steps_of(
    pieces: list[Piece], master: Master, skip: Collection[str] = (), seconds: float | None = None
) -> list[Step]:
    """`skip` holds ids of the instructor's cells, and `seconds` replaces every cell's limit."""
    steps = []
    for position, piece in enumerate(pieces):
        cell, author = piece.cell, _author(piece)
        if piece.kind != "code" or (cell and (cell.id in skip or cell.skipped)):
            continue
        if author != "test" and not piece.source.strip():
            continue
        has_hidden_lines = (
            cell is not None and author != "student" and piece.source != cell.released
        )
        code = Code(piece.source, author, cell.released if cell and has_hidden_lines else None)
        limit = cell.seconds if cell else master.budget.cell_seconds
        steps.append(Step(position, cell, code, seconds or limit))
    return steps


def _author(piece: Piece) -> Author:
    cell = piece.cell
    if cell is None or cell.role == "answer":
        return "student"
    if cell.role == "free" and piece.source != cell.released:
        return "student"
    return "test" if cell.role == "test" else "instructor"


def solution_pieces(master: Master) -> list[Piece]:
    """The notebook as the instructor wrote it."""
    return [
        Piece(cell.kind, cell.solution if cell.role in ("answer", "free") else cell.source, cell)
        for cell in master.cells
    ]


def solution_file(master: Master) -> bytes:
    """The release with the solutions filled in."""
    notebook = json.loads(master.release or "{}")
    for node, piece in zip(notebook.get("cells", ()), solution_pieces(master), strict=False):
        if piece.cell and piece.cell.role != "test":
            node["source"] = markers.without_markers(piece.source).splitlines(keepends=True)
    return json.dumps(notebook, indent=1).encode()
