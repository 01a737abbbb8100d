"""Rebuilding a submission on the instructor's notebook.

The instructor's cells run in the instructor's order. The student's answers take the places of the
stubs, and the student's own cells go with what follows them.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from course_utils.grading.repair.find_answers import find_answers
from course_utils.grading.repair.match_cells import is_blank, still_raises
from course_utils.grading.repair.matched_notebook import MatchedNotebook
from course_utils.grading.repair.place_own_cells import place_own_cells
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
    saved: Written | None = None  # the student's cell that it came from, or stands in for


def rebuild(written: list[Written], cells: list[Cell]) -> tuple[list[Piece], list[Note]]:
    """The notebook to run, and notes on what was repaired and what a TA should look at."""
    notebook = MatchedNotebook(written, cells)
    find_answers(notebook)
    own_before = _own_pieces(notebook)
    pieces = []
    for slot, cell in enumerate(cells):
        pieces += own_before[slot]
        copies = [notebook.written[position] for position in notebook.copies[slot]]
        if cell.role != "answer":
            pieces += _given_cell(notebook, slot, copies)
        elif cell.kind == "code":
            pieces += _code_answer(notebook, slot, copies)
        else:
            pieces.append(_written_answer(notebook, slot, copies))
    pieces += own_before[len(cells)]
    return pieces, list(dict.fromkeys(notebook.notes))


def _as_written(student_cell: Written, cell: Cell | None = None) -> Piece:
    kind, source = student_cell.kind, student_cell.source
    return Piece(kind, source, cell, student_cell.attachments, saved=student_cell)


def _last(copies: list[Written]) -> Written | None:
    """Where one piece stands for several copies, the last counts, as it does in nbgrader."""
    return copies[-1] if copies else None


def _own_pieces(notebook: MatchedNotebook) -> dict[int, list[Piece]]:
    """The student's own cells, by the slot that they go before."""
    before = defaultdict(list)
    for position, place in sorted(place_own_cells(notebook).items()):
        student_cell = notebook.written[position]
        before[place].append(_as_written(student_cell))
        _flag_late_definitions(notebook, student_cell, place)
    return before


def _flag_late_definitions(notebook: MatchedNotebook, student_cell: Written, place: int) -> None:
    for slot, names in notebook.expected_names.items():
        again = names & syntax.altered(student_cell.code)
        if again and any(cell.role == "test" for cell in notebook.cells[slot:place]):
            exercise = notebook.cells[slot].name
            text = f"{min(again)} is defined again below its tests, too late for {exercise}."
            notebook.note("flag", text, if_lost_in=exercise)


def _filled_copies(notebook: MatchedNotebook, cell: Cell, copies: list[Written]) -> list[Written]:
    """The copies of an answer that are not blank. Anything but one copy gets a note."""
    filled = [copy for copy in copies if not is_blank(copy.source, cell)]
    if not copies:
        text = f"No answer to {cell.name} was found; its cell is missing."
        notebook.note("flag", text, if_lost_in=cell.name)
    elif len(filled) > 1:
        notebook.note("repair", f"{cell.name} is in {len(filled)} cells; all count, in turn.")
    return filled


def _written_answer(notebook: MatchedNotebook, slot: int, copies: list[Written]) -> Piece:
    """One cell with all that the student wrote for this question."""
    cell = notebook.cells[slot]
    filled = _filled_copies(notebook, cell, copies)
    if filled:
        different_texts = dict.fromkeys(copy.source for copy in filled)
        text = "\n\n---\n\n".join(different_texts)
    else:
        text = _in_place_of_blank_answer(notebook, slot)
    attachments: dict[str, Any] = {}
    for copy in copies:
        attachments |= copy.attachments
    return Piece(cell.kind, text, cell, attachments, saved=_last(filled or copies))


def _in_place_of_blank_answer(notebook: MatchedNotebook, slot: int) -> str:
    """The stub, which earns 0, unless the answer may be elsewhere and a TA should decide."""
    cell = notebook.cells[slot]
    elsewhere = notebook.text_outside_answers()
    if not elsewhere:
        return cell.released
    notebook.note("flag", f"{cell.name} is blank, but there is text in other cells.")
    in_the_question = any(notebook.slot_of.get(position) == slot - 1 for position in elsewhere)
    if in_the_question or not notebook.copies[slot]:
        return _LOOK_ELSEWHERE
    return cell.released


def _code_answer(notebook: MatchedNotebook, slot: int, copies: list[Written]) -> list[Piece]:
    """Every copy of a code answer. Copies that became text are remarks, unless all of them did."""
    cell = notebook.cells[slot]
    filled = _filled_copies(notebook, cell, copies)
    code = [copy for copy in filled if copy.kind == "code"]
    remarks = [copy for copy in filled if copy.kind != "code"]
    if remarks and not code:
        notebook.note("repair", f"{cell.name} was turned back into a code cell.")
        code, remarks = remarks, []
    _flag_rival_definitions(notebook, slot, code)
    pieces = [Piece("code", copy.source, cell, saved=copy) for copy in code]
    blank = [copy for copy in copies if is_blank(copy.source, cell)]
    if blank or not copies:
        pieces.insert(0, Piece("code", cell.released, cell, saved=_last(blank)))
    # A stub left beside the answer runs first, so that it cannot overwrite the answer.
    pieces.sort(key=lambda piece: not still_raises(piece.source, cell))
    return [Piece(copy.kind, copy.source, saved=copy) for copy in remarks] + pieces


def _flag_rival_definitions(notebook: MatchedNotebook, slot: int, copies: list[Written]) -> None:
    cell = notebook.cells[slot]
    finished = [copy.source for copy in copies if not still_raises(copy.source, cell)]
    for name in sorted(notebook.expected_names[slot]):
        versions = {squeezed(source) for source in finished if name in syntax.defined(source)}
        if len(versions) > 1:
            text = f"Copies of {cell.name} define {name} differently; the last counted."
            notebook.note("flag", text)


def _given_cell(notebook: MatchedNotebook, slot: int, copies: list[Written]) -> list[Piece]:
    """A cell that is no answer: the student's version if they may edit it, or the instructor's."""
    cell = notebook.cells[slot]
    if cell.role == "free" and copies:
        return [_as_written(copy, cell) for copy in copies]
    label = cell.name or f"cell {slot + 1}"
    edited = [copy for copy in copies if squeezed(copy.source) != squeezed(cell.released)]
    if not copies and cell.released.strip() and (cell.name or cell.kind == "code"):
        notebook.note("repair", f"The missing {label} was restored.")
    elif edited or len(copies) > 1:
        notebook.note("repair", f"{label} had been edited or copied, so the instructor's was used.")
    source = cell.released if cell.role == "free" else cell.source
    pieces = [Piece(cell.kind, source, cell, cell.attachments, saved=_last(copies))]
    if cell.kind != "code":  # a student may have answered inside a task's text
        pieces += map(_as_written, edited)
    return pieces
