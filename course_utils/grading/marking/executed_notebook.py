"""The notebook that goes to autograded/, for the formgrader and the feedback page.

A cell's `course` metadata says what the student's page shows of it. `staff_only` leaves it out,
`released` is its source without hidden tests or mark scheme, and `outputs` replace its own.
"""

from typing import Any

import msgspec

from course_utils.checks.student import StudentError
from course_utils.grading.marking.showing import Showing, Shown
from course_utils.grading.marking.veil import Veil
from course_utils.grading.repair.rebuild import Piece
from course_utils.grading.sandbox.session import Ran
from course_utils.model import markers
from course_utils.model.assignment import Cell, Master
from course_utils.model.outputs import Output
from course_utils.model.results import Mark, Result

_CUT = Output("stderr", {"text": "\n[Further output was left out: it is over the limit.]"})


def executed_notebook(
    master: Master, pieces: list[Piece], result: Result, shown: Showing, veil: Veil
) -> bytes:
    marks = {mark.cell: mark for mark in result.marks}
    # Of an answer's copies the last carries its metadata, since an id may occur only once.
    last = {piece.cell.id: position for position, piece in enumerate(pieces) if piece.cell}
    cells = _grading_notes(result)
    for position, piece in enumerate(pieces):
        cell = piece.cell if piece.cell and last[piece.cell.id] == position else None
        node = _node(piece, cell)
        if piece.kind == "code":
            ran = shown.to_all.get(position, Ran())
            mark = marks.get(cell.name) if cell and cell.role == "test" else None
            _add_outputs(node, ran, _closing(ran, mark, veil), shown.to_student.get(position))
        cells.append(node)
        if cell and cell.manual and cell.role == "answer":
            text = markers.without_markers(cell.solution)
            text = _as_code_block(text) if cell.kind == "code" else text
            cells.append(_for_staff("Model answer and rubric", text))
    for number, node in enumerate(cells):
        node.setdefault("id", f"added-{number}")
    notebook = {"cells": cells, "metadata": master.metadata, "nbformat": 4, "nbformat_minor": 5}
    return msgspec.json.encode(notebook)


def _node(piece: Piece, cell: Cell | None) -> dict[str, Any]:
    node: dict[str, Any] = {"cell_type": piece.kind, "source": piece.source, "metadata": {}}
    if piece.attachments and piece.kind != "code":
        node["attachments"] = piece.attachments
    if cell:
        node |= {"id": cell.id, "metadata": dict(cell.metadata)}
        if cell.role not in ("answer", "free") and cell.source != cell.released:
            node["metadata"]["course"] = {"released": cell.released}
    return node


def _add_outputs(
    node: dict[str, Any], ran: Ran, closing: list[Output], shown: Shown | None
) -> None:
    node["outputs"] = [output.as_node() for output in ran.outputs + closing]
    node["execution_count"] = None
    for_student = [output.as_node() for output in (shown or ran).outputs + closing]
    if shown is not None and for_student != node["outputs"]:
        node["metadata"]["course"] = {"outputs": for_student, "outputs_note": shown.note}


def _closing(ran: Ran, mark: Mark | None, veil: Veil) -> list[Output]:
    """What we add below a cell's own outputs: a test's outcomes, or another cell's error."""
    outputs = [_CUT] if ran.cut else []
    if mark is not None:
        outputs.append(Output("stdout", {"text": "\n".join(map(str, mark.outcomes))}))
    elif isinstance(ran.error, StudentError):
        frames = "\n".join(f"in {frame}" for frame in veil.frames(ran.error.frames))
        error = {"ename": ran.error.kinds[0], "evalue": veil.text(ran.error.message)}
        outputs.append(Output("error", error | {"frames": frames}))
    elif ran.error is not None:
        outputs.append(Output("error", {"ename": "Stopped", "evalue": str(ran.error)}))
    return outputs


def _grading_notes(result: Result) -> list[dict[str, Any]]:
    remarks = [f"Not graded: {result.problem}"] if result.problem else []
    remarks += [note.text for note in result.notes]
    return [_for_staff("Grading notes", _as_code_block("\n".join(remarks)))] if remarks else []


def _for_staff(title: str, text: str) -> dict[str, Any]:
    source = f"**{title}** (staff only)\n\n{text}"
    return {"cell_type": "markdown", "source": source, "metadata": {"course": {"staff_only": True}}}


def _as_code_block(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())
