"""The notebook that goes to autograded/, for the formgrader and the feedback page.

In a cell's metadata, `course.staff_only` marks what students must not see, and `course.released`
holds the students' version of a cell that has hidden tests or a mark scheme.
"""

import json
import re
from typing import Any

from course_utils.checks.outcome import explain
from course_utils.grading.repair.rebuild import Piece
from course_utils.grading.sandbox.session import Ran
from course_utils.model.assignment import Cell, Master
from course_utils.model.results import Result


def executed_notebook(
    master: Master, pieces: list[Piece], runs: dict[int, Ran], result: Result
) -> bytes:
    marks = {mark.cell: mark for mark in result.marks}
    last = {piece.cell.id: position for position, piece in enumerate(pieces) if piece.cell}
    remarks = [f"Not graded: {result.problem}"] if result.problem else []
    remarks += [note.text for note in result.notes]
    cells = [_for_staff("Grading notes", _as_code_block("\n".join(remarks)))] if remarks else []
    for position, piece in enumerate(pieces):
        # Of an answer's copies the last carries its metadata, since an id may occur only once.
        cell = piece.cell if piece.cell and last[piece.cell.id] == position else None
        node: dict[str, Any] = {"cell_type": piece.kind, "source": piece.source, "metadata": {}}
        if cell:
            node |= {"id": cell.id, "metadata": _metadata(cell)}
        if piece.kind == "code":
            outputs = _outputs(runs[position]) if position in runs else []
            if cell and cell.role == "test" and cell.name in marks:
                outputs = [output for output in outputs if output["output_type"] != "error"]
                outputs.append(_stream("stdout", "\n".join(map(str, marks[cell.name].outcomes))))
            node |= {"outputs": outputs, "execution_count": None}
        elif piece.attachments:
            node["attachments"] = piece.attachments
        cells.append(node)
        if cell and cell.manual and cell.role == "answer":
            text = re.sub(r"(?m)^.*(BEGIN|END) (SOLUTION|MARK SCHEME).*\n?", "", cell.solution)
            text = _as_code_block(text) if cell.kind == "code" else text
            cells.append(_for_staff("Model answer and rubric", text))
    for number, node in enumerate(cells):
        node.setdefault("id", f"added-{number}")
    notebook = {"cells": cells, "metadata": master.metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, ensure_ascii=False).encode(errors="replace")


def _metadata(cell: Cell) -> dict[str, Any]:
    if cell.role in ("answer", "free") or cell.source == cell.released:
        return cell.metadata
    return cell.metadata | {"course": {"released": cell.released}}


def _for_staff(title: str, text: str) -> dict[str, Any]:
    source = f"**{title}** (staff only)\n\n{text}"
    return {"cell_type": "markdown", "source": source, "metadata": {"course": {"staff_only": True}}}


def _as_code_block(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def _stream(name: str, text: str) -> dict[str, Any]:
    return {"output_type": "stream", "name": name, "text": text}


def _outputs(ran: Ran) -> list[dict[str, Any]]:
    outputs = []
    for kind, data in ran.outputs:
        if kind in ("stdout", "stderr"):
            outputs.append(_stream(kind, data.get("text", "")))
        else:
            count = {"execution_count": None} if kind == "execute_result" else {}
            outputs.append({"output_type": kind, "data": data, "metadata": {}, **count})
    if ran.cut:
        outputs.append(_stream("stderr", "\n[Further output was left out: it is over the limit.]"))
    if ran.error is not None:
        name = getattr(ran.error, "kinds", ["Stopped"])[0]
        lines = [*(f"in {frame}" for frame in explain("", ran.error).frames), str(ran.error)]
        value = str(ran.error).removeprefix(name).removeprefix(": ")
        outputs.append({"output_type": "error", "ename": name, "evalue": value, "traceback": lines})
    return outputs
