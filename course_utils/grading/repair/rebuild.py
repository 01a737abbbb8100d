"""Rebuilding a submission on the instructor's notebook.

The instructor's cells run in the instructor's order. The student's answers take the places of the
stubs, and the student's own cells go with what follows them.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from course_utils.grading.repair.find_answers import Sorting, still_raises
from course_utils.grading.repair.match_cells import is_blank
from course_utils.grading.repair.place_own_cells import Placing
from course_utils.model import syntax
from course_utils.model.assignment import Cell
from course_utils.model.notebook_file import Written
from course_utils.model.results import Note
from course_utils.model.syntax import squeezed

_LOOK_ELSEWHERE = "*No answer is in this cell. It may be in a text cell nearby.*"


@dataclass
class Piece:
    """A cell of the rebuilt notebook."""

    kind: str
    source: str
    cell: Cell | None = None  # the instructor's cell that it is, or is a copy of
    attachments: dict[str, Any] = field(default_factory=dict)


def rebuild(written: list[Written], cells: list[Cell]) -> tuple[list[Piece], list[Note]]:
    sorting = Sorting(written, cells)
    before, pieces = _own_cells(sorting), []
    for i, cell in enumerate(cells):
        restore = _given if cell.role != "answer" else _code if cell.kind == "code" else _essay
        pieces += before[i] + restore(sorting, i, [sorting.written[j] for j in sorting.copies[i]])
    return pieces + before[len(cells)], list(dict.fromkeys(sorting.notes))


def _own_cells(sorting: Sorting) -> dict[int, list[Piece]]:
    placing, cells = Placing(sorting), sorting.cells
    if placing.moved:
        sorting.note("repair", "Moved cells were put back in the instructor's order.")
    places = placing.places(sorting.own())
    for name in placing.fetch_missing_helpers(places):
        sorting.note("repair", f"The cell that defines {name} was moved up.")
    before = defaultdict(list)
    for j, place in sorted(places.items()):
        mine = sorting.written[j]
        before[place].append(Piece(mine.kind, mine.source, None, mine.attachments))
        for i, wanted in sorting.wanted.items():
            again = wanted & syntax.altered(mine.code)
            if again and any(cell.role == "test" for cell in cells[i:place]):
                text = (
                    f"{min(again)} is defined again below its tests, too late for {cells[i].name}."
                )
                sorting.note("flag", text, if_lost_in=cells[i].name)
    return before


def _filled(sorting: Sorting, cell: Cell, copies: list[Written]) -> list[Written]:
    filled = [mine for mine in copies if not is_blank(mine.source, cell)]
    if not copies:
        sorting.note("flag", f"No answer to {cell.name} was found; its cell is missing.", cell.name)
    elif len(filled) > 1:
        sorting.note("repair", f"{cell.name} is in {len(filled)} cells; all count, in turn.")
    return filled


def _essay(sorting: Sorting, i: int, copies: list[Written]) -> list[Piece]:
    cell = sorting.cells[i]
    filled = _filled(sorting, cell, copies)
    text = "\n\n---\n\n".join(dict.fromkeys(mine.source for mine in filled)) or cell.released
    if not filled and (elsewhere := sorting.unplaced_text()):
        sorting.note("flag", f"{cell.name} is blank, but there is text in other cells.")
        if not copies or any(sorting.matches.get(j) == i - 1 for j in elsewhere):
            text = _LOOK_ELSEWHERE  # not blank, so a TA decides
    attached = {name: data for mine in copies for name, data in mine.attachments.items()}
    return [Piece(cell.kind, text, cell, attached)]


def _code(sorting: Sorting, i: int, copies: list[Written]) -> list[Piece]:
    cell = sorting.cells[i]
    filled = _filled(sorting, cell, copies)
    code = [mine for mine in filled if mine.kind == "code"]
    if filled and not code:
        sorting.note("repair", f"{cell.name} was turned back into a code cell.")
    sources = [mine.source for mine in code or filled]
    for name in sorted(sorting.wanted[i]):
        finished = (source for source in sources if not still_raises(source, cell))
        if len({squeezed(source) for source in finished if name in syntax.defined(source)}) > 1:
            text = f"Copies of {cell.name} define {name} differently; the last counted."
            sorting.note("flag", text)
    # A stub left beside the answer runs first, so that it cannot overwrite the answer.
    if len(filled) < len(copies) or not copies:
        sources.insert(0, cell.released)
    sources.sort(key=lambda source: not still_raises(source, cell))
    remarks = [Piece(mine.kind, mine.source) for mine in filled if code and mine not in code]
    return remarks + [Piece("code", source, cell) for source in sources]


def _given(sorting: Sorting, i: int, copies: list[Written]) -> list[Piece]:
    cell = sorting.cells[i]
    if cell.role == "free" and copies:
        return [Piece(mine.kind, mine.source, cell, mine.attachments) for mine in copies]
    label = cell.name or f"cell {i + 1}"
    edited = [mine for mine in copies if squeezed(mine.source) != squeezed(cell.released)]
    if not copies and cell.released.strip() and (cell.name or cell.kind == "code"):
        sorting.note("repair", f"The missing {label} was restored.")
    elif edited or len(copies) > 1:
        sorting.note("repair", f"The edited or copied {label} was replaced by the instructor's.")
    source = cell.released if cell.role == "free" else cell.source
    # A student may have answered inside a task's text.
    theirs = [Piece(m.kind, m.source, None, m.attachments) for m in edited if cell.kind != "code"]
    return [Piece(cell.kind, source, cell, cell.attachments), *theirs]
