"""`nbgrader generate_feedback`: one page for each notebook, written afresh on every run."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from course_utils.checks.outcome import Outcome
from course_utils.classroom import store
from course_utils.classroom.course import Course, select
from course_utils.classroom.standings import CellStanding, NotebookStanding, Standing, standings
from course_utils.model.errors import Cause, GradingError
from course_utils.model.files import Files
from course_utils.model.results import Result
from course_utils.reports import content, pages

EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")

# Result.problem may quote a check, so students get one of these sentences in its place.
_REASONS: dict[Cause, str] = {
    "no_notebook": "No notebook was among the files that you handed in.",
    "empty": "The file that you handed in is empty.",
    "no_cells": "The notebook that you handed in has no cells.",
    "pdf": "The file that you handed in is a PDF, not a notebook.",
    "not_json": "The file that you handed in is cut short, or is not a notebook.",
    "foreign": "The notebook that you handed in is not this assignment's.",
    "too_large": "What you handed in is over the limit of size.",
}


class _NotOurs(Exception):
    """Stock nbgrader's notebook has the hidden tests in its cells and tracebacks."""


@dataclass
class Exercise:
    name: str
    cells: dict[str, CellStanding] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)

    @property
    def points(self) -> float:
        return sum(cell.points for cell in self.cells.values())

    @property
    def score(self) -> float | None:
        scores = [cell.score for cell in self.cells.values() if cell.score is not None]
        return sum(scores) if scores else None

    @property
    def lost(self) -> bool:
        return any(pages.state_of(c) not in ("passed", "awaiting") for c in self.cells.values())

    @property
    def state(self) -> str:
        return pages.state_of_all(self.cells.values()) if self.cells else ""


def generate_feedback(course: Course, converter: Any) -> None:
    left = []
    for assignment in course.assignments(course.directory.assignment_id):
        chosen = {*course.students(assignment), *course.students(assignment, "autograded")}
        if not chosen:
            where = course.folder("autograded", assignment, course.directory.student_id)
            raise GradingError(f"There is no graded work at {where}.")
        written = 0
        for standing in standings(course, assignment):
            if standing.student in chosen:
                count, complete = _write(course, assignment, standing, converter.permissions)
                written += count
                if complete:
                    chosen.remove(standing.student)
        course.log.info("%s: wrote %d feedback pages.", assignment, written)
        if chosen:
            left.append(
                f"No feedback for {', '.join(sorted(chosen))}: this grader has not graded their "
                f"work, or it was run elsewhere since. Run `nbgrader autograde {assignment}` "
                "first (with --force in the second case)."
            )
    if left:
        raise GradingError(" ".join(left))


def _write(
    course: Course, assignment: str, standing: Standing, permissions: int
) -> tuple[int, bool]:
    """How many pages it wrote for this student, and whether those are all."""
    graded = course.folder("autograded", assignment, standing.student)
    folder = course.folder("feedback", assignment, standing.student)
    names = select(list(standing.notebooks), course.directory.notebook_id)
    if standing.notebooks and not names:
        raise GradingError(f"{assignment} has no notebook {course.directory.notebook_id}.")
    files: Files = {}
    for name in names:
        try:
            page = _page(
                assignment, name, (graded / f"{name}.ipynb").read_bytes(), standing, graded
            )
            files[f"{name}.html"] = page.encode(errors="replace")
        except (_NotOurs, FileNotFoundError, json.JSONDecodeError):
            (folder / f"{name}.html").unlink(missing_ok=True)  # or it would be released
    if count := len(files):
        files |= {n: (graded / n).read_bytes() for n in EXCHANGE_FILES if (graded / n).is_file()}
        with store.replacing(folder, files, permissions):
            for name in set(EXCHANGE_FILES) - files.keys():  # those of an earlier hand-in
                (folder / name).unlink(missing_ok=True)
    return count, count == len(names) > 0


def preview(name: str, notebook: bytes, result: Result) -> str:
    """The page for one graded notebook, before any TA has seen it."""
    cells = {
        mark.cell: CellStanding(mark.points, mark.score, False, mark.score is None, mark)
        for mark in result.marks
    }
    notebooks = {name: NotebookStanding("", result, cells)}
    return _page(name, name, notebook, Standing("", submitted=True, notebooks=notebooks), None)


def _page(assignment: str, name: str, data: bytes, standing: Standing, folder: Path | None) -> str:
    notebook, nodes = standing.notebooks[name], json.loads(data)["cells"]
    if notebook.result is None or any(node.get("execution_count") for node in nodes):
        raise _NotOurs
    result, renderer = notebook.result, content.Content(folder)
    unread = bool(result.problem) and not any(mark.outcomes for mark in result.marks)
    reasons = [_REASONS[cause] for cause in result.causes]
    nodes = [node for node in nodes if not _marked(node).get("staff_only")]
    # What stands in for a notebook that could not be read is the instructor's, not the student's.
    shown = [] if unread else nodes
    return pages.render(
        "feedback.html",
        title=name if name == assignment else f"{assignment}: {name}",
        standing=standing,
        notebook=notebook,
        reasons=reasons,
        unread=unread,
        repairs=[note.text for note in result.notes if note.kind == "repair"],
        exercises=_exercises(notebook, [_name(node) for node in nodes]),
        cells=[_cell(node, renderer) for node in shown],
        markdown=renderer.markdown,
        failures=_failures,
    )


def _marked(node: dict[str, Any]) -> dict[str, Any]:
    return dict(node["metadata"].get("course", {}))


def _name(node: dict[str, Any]) -> str:
    return str(node["metadata"].get("nbgrader", {}).get("grade_id", ""))


def _exercises(notebook: NotebookStanding, order: list[str]) -> list[Exercise]:
    exercises: dict[str, Exercise] = {}
    for name in dict.fromkeys([*order, *notebook.cells]):
        cell, comment = notebook.cells.get(name), notebook.comments.get(name)
        if cell or comment:
            whose = cell.mark.exercise if cell and cell.mark else name
            exercise = exercises.setdefault(whose, Exercise(whose))
            exercise.cells |= {name: cell} if cell else {}
            exercise.comments += [comment] if comment else []
    return list(exercises.values())


def _failures(cell: CellStanding) -> Iterator[tuple[Outcome, list[Outcome]]]:
    """Each property that failed: its clearest case, and its other cases."""
    by_title = defaultdict(list)
    for outcome in cell.mark.outcomes if cell.mark else ():
        if outcome.verdict != "passed":
            by_title[outcome.title].append(outcome)
    for outcomes in by_title.values():
        first = max(outcomes, key=lambda outcome: bool(outcome.hint))
        yield first, [outcome for outcome in outcomes if outcome != first]


def _cell(node: dict[str, Any], renderer: content.Content) -> dict[str, Any]:
    role, released = node["metadata"].get("nbgrader", {}), _marked(node).get("released")
    source = content.joined(node["source"] if released is None else released)
    outputs = node.get("outputs", []) if released is None else []
    if role.get("grade") and not role.get("solution"):
        outputs = outputs[:-1]  # the last lists the outcomes, which the page sets out itself
    if node["cell_type"] == "markdown":
        body = renderer.markdown(source, node.get("attachments", {}))
    else:
        body = content.code(source) if node["cell_type"] == "code" else content.plain(source)
    return {
        "name": _name(node),
        "kind": node["cell_type"],
        "answer": bool(role.get("solution")),
        "body": body if source.strip() else "",
        "outputs": [(output["output_type"], renderer.output(output)) for output in outputs],
    }
