"""A student's cells, each either a copy of one of the instructor's cells or their own."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from rapidfuzz import fuzz

from course_utils.grading.repair.match_cells import Matches, expected_names, is_blank, match
from course_utils.model import syntax
from course_utils.model.assignment import Cell
from course_utils.model.notebook_file import Written
from course_utils.model.results import Note
from course_utils.model.syntax import squeezed

_REWORDED = 75  # per cent alike, for a statement to count as an edit of the instructor's
_MOST_ADDITIONS = 50  # statements from one locked cell


class MatchedNotebook:
    """A student's notebook laid beside the instructor's, with the notes on its repair so far.

    Code that the student added to a locked cell becomes cells of their own, so `written` may be
    longer than the notebook that was handed in.
    """

    def __init__(self, written: list[Written], cells: list[Cell]) -> None:
        self.cells = cells
        self.expected_names = expected_names(cells)
        self.written: list[Written] = []
        self.slot_of: Matches = {}
        self.copies: dict[int, list[int]] = defaultdict(list)  # the positions of each slot
        self.notes: list[Note] = []

        self._given_names: set[str] = set()
        for cell in cells:
            if cell.kind == "code" and cell.role != "answer":
                self._given_names |= syntax.defined(cell.source)
        self._needed_names: set[str] = set().union(*self.expected_names.values())
        for student_cell in written:
            self._needed_names |= syntax.used(student_cell.code)

        matches = match(written, cells)
        for position, student_cell in enumerate(written):
            if position in matches:
                self._append_copy(student_cell, matches[position])
            else:
                self.written.append(student_cell)

    def note(self, kind: Literal["repair", "flag"], text: str, if_lost_in: str = "") -> None:
        self.notes.append(Note(kind, text, if_lost_in))

    def assign(self, position: int, slot: int) -> None:
        """Count a cell as a copy of this slot. One that holds two answers keeps its first slot."""
        self.slot_of.setdefault(position, slot)
        self.copies[slot].append(position)

    def unassign(self, position: int) -> None:
        """Count a cell as the student's own after all."""
        self.copies[self.slot_of.pop(position)].remove(position)

    def cell_at(self, position: int) -> Cell | None:
        """The instructor's cell that this one is a copy of."""
        if position not in self.slot_of:
            return None
        return self.cells[self.slot_of[position]]

    def own(self) -> list[int]:
        """The positions of the cells that the student added, empty ones aside."""
        unmatched = (at for at in range(len(self.written)) if at not in self.slot_of)
        return [at for at in unmatched if self.written[at].source.strip()]

    def filled(self, slot: int) -> list[int]:
        """The positions of an answer's copies that are not blank."""
        cell = self.cells[slot]
        return [at for at in self.copies[slot] if not is_blank(self.written[at].source, cell)]

    def text_outside_answers(self) -> list[int]:
        """The positions of the text cells, answers aside, that the student wrote or added to."""
        positions = []
        for position, student_cell in enumerate(self.written):
            cell = self.cell_at(position)
            if student_cell.kind == "code" or (cell and cell.role == "answer"):
                continue
            released = cell.released if cell else ""
            if len(squeezed(student_cell.source)) > len(squeezed(released)):
                positions.append(position)
        return positions

    def _append_copy(self, student_cell: Written, slot: int) -> None:
        cell = self.cells[slot]
        added = [Written("code", code) for code in self._additions(student_cell, cell)]
        if cell.role == "test":  # the test may need what was typed into it
            self.written += added
        self.assign(len(self.written), slot)
        self.written.append(student_cell)
        if cell.role != "test":
            self.written += added
        if cell.name and student_cell.name != cell.name:
            self.note("repair", "Cells without metadata were matched by id or content.")

    def _additions(self, student_cell: Written, cell: Cell) -> Iterator[str]:
        """What a student added to a locked cell, short of altering what the instructor gave."""
        is_locked_code = cell.role in ("locked", "test") and cell.kind == "code"
        if not is_locked_code or is_blank(student_cell.source, cell):
            return
        given = [ast.unparse(statement) for statement in syntax.statements(cell.source)]
        statements = syntax.statements(student_cell.code)
        added = [statement for statement in statements if ast.unparse(statement) not in given]
        for statement in added[:_MOST_ADDITIONS]:
            code = ast.unparse(statement)
            is_import = isinstance(statement, ast.Import | ast.ImportFrom)
            if is_import or self._is_worth_keeping(code, cell, given):
                yield code

    def _is_worth_keeping(self, code: str, cell: Cell, given: list[str]) -> bool:
        names = syntax.defined(code)
        if names & self._given_names:
            return False
        if names & self._needed_names:
            return True
        if cell.role == "test":
            return False
        return all(fuzz.ratio(code, statement) < _REWORDED for statement in given)
