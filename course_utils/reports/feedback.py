"""`nbgrader generate_feedback`: one page for each notebook, written afresh on every run."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from course_utils.checks.outcome import Outcome
from course_utils.classroom import hooks, store
from course_utils.classroom.course import Course, select
from course_utils.classroom.standing import NOT_AUTOGRADED, CellStanding, NotebookStanding, Standing
from course_utils.classroom.standings import standings
from course_utils.model.errors import Cause, GradingError
from course_utils.model.files import Files
from course_utils.model.results import Result
from course_utils.reports import content, pages
from course_utils.terminal import printable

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


class _NoPage(Exception):
    """Why a notebook gets no page."""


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
    failures = []
    for assignment in course.assignments(course.directory.assignment_id):
        failures += _write_class(course, converter, assignment)
    if failures:
        raise GradingError("\n".join(failures))


def _write_class(course: Course, converter: Any, assignment: str) -> list[str]:
    """Returns what went wrong."""
    found = course.folders.students("submitted", assignment)
    chosen = course.chosen(sorted(found | course.folders.students("autograded", assignment)))
    if not chosen:
        where = course.folder("autograded", assignment, course.directory.student_id)
        raise GradingError(f"There is no graded work at {where}.")
    written, failures, left = 0, [], defaultdict(list)
    for standing in standings(course, assignment, set(chosen)):
        try:
            count, reason = _write(course, converter, assignment, standing)
        except hooks.HookFailed as error:
            failures.append(str(error))
            continue
        written += count
        if standing.withdrawn or (reason and standing.excused):
            course.log.warning("No feedback for %s: %s.", printable(standing.student), reason)
        elif reason:
            left[reason].append(standing.student)
    course.log.info("%s: wrote %d feedback pages.", assignment, written)
    for reason, students in left.items():
        failures.append(printable(f"No feedback for {', '.join(students)}: {reason}."))
    if left:
        failures.append(f"Run `nbgrader autograde {assignment}` first.")
    return failures


def _write(course: Course, converter: Any, assignment: str, standing: Standing) -> tuple[int, str]:
    """How many pages it wrote for this student, and why those are not all."""
    graded = course.folder("autograded", assignment, standing.student)
    folder = course.folder("feedback", assignment, standing.student)
    if not standing.notebooks:
        for page in folder.glob("*.html"):
            page.unlink()
        return 0, standing.folder_problem or NOT_AUTOGRADED
    names = select(list(standing.notebooks), course.directory.notebook_id)
    if not names:
        raise GradingError(f"{assignment} has no notebook {course.directory.notebook_id}.")
    hooks.before(course, converter, assignment, standing.student)
    files: Files = {}
    reason = ""
    for name in names:
        try:
            files[f"{name}.html"] = _current_page(assignment, name, standing, graded)
        except _NoPage as why:
            reason = str(why)
            (folder / f"{name}.html").unlink(missing_ok=True)  # or it would be released
    if count := len(files):
        files |= {n: (graded / n).read_bytes() for n in EXCHANGE_FILES if (graded / n).is_file()}
        with store.replacing(folder, files, converter.permissions):
            for name in set(EXCHANGE_FILES) - files.keys():  # those of an earlier hand-in
                (folder / name).unlink(missing_ok=True)
        hooks.after(course, converter, assignment, standing.student)
    return count, reason


def _current_page(assignment: str, name: str, standing: Standing, graded: Path) -> bytes:
    if stale := standing.notebooks[name].stale:
        raise _NoPage(stale)
    try:
        page = _page(assignment, name, (graded / f"{name}.ipynb").read_bytes(), standing, graded)
    except (FileNotFoundError, json.JSONDecodeError):
        raise _NoPage("its notebook in autograded/ is missing or damaged (add --force)") from None
    return page.encode(errors="replace")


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
        # Stock nbgrader's notebook has the hidden tests in its cells and tracebacks.
        raise _NoPage("this grader has not graded it, or it was run elsewhere since (add --force)")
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
    # The graded run's own outputs could show hidden inputs.
    outputs = _marked(node).get("outputs", node.get("outputs", [])) if released is None else []
    if role.get("grade") and not role.get("solution"):
        outputs = outputs[:-1]  # the last lists the outcomes, which the page sets out itself
    if node["cell_type"] == "markdown":
        body = renderer.markdown(source, node.get("attachments", {}))
    else:
        body = content.code(source) if node["cell_type"] == "code" else content.plain(source)
    return {
        "name": _name(node),
        "kind": node["cell_type"],
        "note": _marked(node).get("outputs_note", ""),
        "answer": bool(role.get("solution")),
        "body": body if source.strip() else "",
        "outputs": [(output["output_type"], renderer.output(output)) for output in outputs],
    }
