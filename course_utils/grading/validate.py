"""`nbgrader validate` and JupyterLab's Validate button, with the notebook run in the sandbox.

nbgrader's validator still reads the notebook and reports on it. Only the running is ours.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import nbformat
from nbgrader import utils

from course_utils.classroom.course import Course
from course_utils.classroom.internals import open_course
from course_utils.classroom.settings.execution import Execution, execution_settings
from course_utils.grading.pool.dispatch import grade
from course_utils.model.assignment import Assignment, Budget, Cell, Master, Role
from course_utils.model.errors import GradingError
from course_utils.model.files import Files, read_folder, supporting
from course_utils.model.jobs import Job
from course_utils.model.results import Mark


@contextlib.contextmanager
def sandboxed(validator: Any, filename: str, root: Path | None) -> Iterator[None]:
    """`root` is the course that holds the notebook; None means the one that is in use."""
    course, path = open_course(root), Path(filename).absolute()
    if validator.config.get("Grader"):
        course.app.update_config(validator.config)  # with the command line's options
        course = Course(course.directory, course.app)
    if course.settings.enabled:
        validator._preprocess = lambda notebook: _execute(course, path, notebook)
    try:
        yield
    finally:
        vars(validator).pop("_preprocess", None)


def _execute(course: Course, path: Path, notebook: Any) -> Any:
    """Give the notebook's cells the outputs from which nbgrader's validator judges them."""
    master = _as_master(path.stem, notebook, execution_settings(course))
    assignment = Assignment(path.parent.name, {path.stem: master}, _files(course, path), {}, [])
    job = Job("validate", {path.name: master.release}, [path.stem], course.settings.seed)
    with contextlib.chdir(course.root):  # the validator is in the student's folder
        (graded,) = grade(course, assignment, [job])
    result = graded.results[path.stem]
    if result.problem:
        raise GradingError(f"{path} could not be run: {result.problem}")
    ran = {cell["id"]: cell for cell in json.loads(graded.files[f"{path.stem}.ipynb"])["cells"]}
    marks = {mark.cell: mark for mark in result.marks}
    for node, cell in zip(notebook.cells, master.cells[1:], strict=True):
        if cell.kind == "code":
            node.outputs = nbformat.from_dict(ran[cell.id]["outputs"])
        if cell.role == "test":
            node.outputs = _verdict(marks[cell.name], node.outputs)
    return notebook


def _files(course: Course, path: Path) -> Files:
    if course.root.resolve().is_relative_to(path.parent.resolve()):
        return {}  # beside this notebook lies the whole course
    own = path.resolve().is_relative_to(course.folder("source", "").resolve())
    return supporting(read_folder(path.parent, ["course_utils"], limited=not own))


def _as_master(name: str, notebook: Any, execution: Execution) -> Master:
    """The notebook as its own assignment, in which all code but the tests is the student's answer.

    It has no solution to compare with. It has no checks either, as those run outside the sandbox:
    a cell that calls `check` is an ordinary test.
    """
    metadata = json.loads(json.dumps(notebook.metadata))
    limits = {"cell_seconds": execution.cell_seconds} if execution.cell_seconds else {}
    budget = msgspec.convert(limits | metadata.get("course", {}), Budget)
    cells, handed_in = [], []
    for number, node in enumerate([nbformat.v4.new_code_cell("pass"), *notebook.cells]):
        cells.append(cell := _as_cell(number, node, budget, execution.skip_tag))
        marks = {"nbgrader": {"grade_id": cell.name}}
        handed_in.append(node | {"id": cell.id, "metadata": marks, "outputs": []})
    kernel = execution.kernel or metadata.get("kernelspec", {}).get("name", "")
    return Master(name, cells, metadata, budget, json.dumps({"cells": handed_in}).encode(), kernel)


def _as_cell(number: int, node: Any, budget: Budget, skip_tag: str) -> Cell:
    role: Role = "answer" if node.cell_type == "code" else "locked"
    if role == "answer" and utils.is_grade(node) and not utils.is_solution(node):
        role = "test"
    name = node.metadata.get("nbgrader", {}).get("grade_id") or f"cell {number}"
    given = "" if role == "answer" else node.source
    limits = {"cell_seconds": budget.cell_seconds} | node.metadata.get("course", {})
    return Cell(
        id=f"cell-{number}",
        kind=node.cell_type,
        role=role,
        name=name,
        exercise="cell 0" if role == "test" else name,
        points=float(node.metadata.nbgrader.points) if role == "test" else None,
        solution=given,
        source=given,
        released=given,
        metadata={},
        attachments={},
        seconds=float(limits["cell_seconds"]),
        checks=None,
        skipped=skip_tag in node.metadata.get("tags", ()),
    )


def _verdict(mark: Mark, outputs: list[Any]) -> list[Any]:
    if mark.status == "passed":
        return []
    if mark.status == "partial":
        return [nbformat.v4.new_output("execute_result", {"text/plain": str(mark.score)})]
    said = [output.text for output in outputs if output.output_type == "stream"]
    return [nbformat.v4.new_output("error", ename="Failed", evalue="", traceback=said)]
