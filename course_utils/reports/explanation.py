"""What a student is told about one graded notebook. The feedback and the report both show it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from course_utils.checks.outcome import Outcome
from course_utils.classroom.scores.standing import CellStanding, NotebookStanding, Standing
from course_utils.model.errors import Cause, GradingError
from course_utils.model.results import Result
from course_utils.reports import content, pages

Node = dict[str, Any]  # a cell, as the notebook's file has it
MAX_QUOTED = 20_000  # characters of an answer that is shown with its explanation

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
_DAMAGED = "its notebook in autograded/ is missing or damaged (add --force)"
_NOT_OURS = "this grader has not graded it, or it was run elsewhere since (add --force)"


class NoFeedback(GradingError):
    """Why nothing can be shown of a notebook, as a phrase."""


@dataclass
class Exercise:
    name: str  # its id
    title: str
    cells: dict[str, CellStanding] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    answers: list[Node] = field(default_factory=list)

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
    def has_remarks(self) -> bool:
        return bool(self.comments) or any(cell.rubric for cell in self.cells.values())

    @property
    def state(self) -> str:
        return pages.state_of_all(self.cells.values()) if self.cells else ""


class Explanation:
    """`nodes` are the executed notebook's cells. Image files may come from `folder`."""

    def __init__(
        self, standing: Standing, name: str, nodes: list[Node], folder: Path | None = None
    ) -> None:
        self.standing, self.name, self.notebook = standing, name, standing.notebooks[name]
        result = self.notebook.result
        if result is None or any(node.get("execution_count") for node in nodes):
            # Stock nbgrader's notebook has the hidden tests in its cells and tracebacks.
            raise NoFeedback(_NOT_OURS)
        self.reasons = [_REASONS[cause] for cause in result.causes]
        self.repairs = [note.text for note in result.notes if note.kind == "repair"]
        self.unread = is_unread(result)
        nodes = [node for node in nodes if not _ours(node).get("staff_only")]
        self.exercises = _exercises(self.notebook, result, nodes)
        self._nodes = [] if self.unread else nodes
        self._renderer = content.Content(folder)

    @classmethod
    def read(cls, standing: Standing, name: str, folder: Path) -> Explanation:
        """From the student's folder in autograded/."""
        if stale := standing.notebooks[name].stale:
            raise NoFeedback(stale)
        try:
            nodes = json.loads((folder / f"{name}.ipynb").read_bytes())["cells"]
        except FileNotFoundError, ValueError, LookupError, TypeError:
            raise NoFeedback(_DAMAGED) from None
        return cls(standing, name, nodes, folder)

    @property
    def explained(self) -> list[Exercise]:
        """The exercises that there is something to say about."""
        return [e for e in self.exercises if e.has_remarks or (e.lost and not self.unread)]

    def answers(self, exercise: Exercise) -> list[Markup]:
        """What the student wrote for it, without images: those are shown once, in the notebook."""
        if self.unread or exercise.state == "blank":
            return []
        short = [node for node in exercise.answers if len(_source(node)) <= MAX_QUOTED]
        return [_body(node, content.Content(), {}) for node in short]

    def broken_cells(self) -> list[tuple[str, str]]:
        """The id, if any, and the code of each cell that raised, other than tests."""
        return [
            (_name(node), _source(node))
            for node in self._nodes
            if any(output["output_type"] == "error" for output in node.get("outputs", []))
        ]

    def cells(self) -> list[dict[str, Any]]:
        """The whole notebook, as its student may see it."""
        return [_cell(node, self._renderer) for node in self._nodes]

    @staticmethod
    def failures(cell: CellStanding) -> Iterator[tuple[Outcome, list[Outcome]]]:
        """Each property that failed: its clearest case, and its other cases."""
        by_title = defaultdict(list)
        for outcome in cell.mark.outcomes if cell.mark else ():
            if outcome.verdict != "passed":
                by_title[outcome.title].append(outcome)
        for outcomes in by_title.values():
            first = max(outcomes, key=lambda outcome: bool(outcome.hint))
            yield first, [outcome for outcome in outcomes if outcome != first]


def is_unread(result: Result) -> bool:
    """If so, the notebook in autograded/ only stands in for the student's."""
    return bool(result.problem) and not any(mark.outcomes for mark in result.marks)


def _ours(node: Node) -> dict[str, Any]:
    return dict(node["metadata"].get("course", {}))


def _role(node: Node) -> dict[str, Any]:
    return dict(node["metadata"].get("nbgrader", {}))


def _name(node: Node) -> str:
    return str(_role(node).get("grade_id", ""))


def _source(node: Node) -> str:
    source: Any = _ours(node).get("released", node["source"])
    return content.joined(source)


def _exercises(notebook: NotebookStanding, result: Result, nodes: list[Node]) -> list[Exercise]:
    exercises: dict[str, Exercise] = {}
    for name in dict.fromkeys([*map(_name, nodes), *notebook.cells]):
        cell, comment = notebook.cells.get(name), notebook.comments.get(name)
        if cell or comment:
            whose = cell.mark.exercise if cell and cell.mark else name
            exercise = exercises.setdefault(whose, Exercise(whose, result.title(whose)))
            if cell:
                exercise.cells[name] = cell
            if comment:
                exercise.comments.append(comment)
    for exercise in exercises.values():
        exercise.answers = _answers(exercise.name, nodes, set(exercises))
    return list(exercises.values())


def _answers(exercise: str, nodes: list[Node], exercises: set[str]) -> list[Node]:
    """The exercise's own cell, after any answers just above it that no test names.

    Where a test has no answer cell, the nearest code above it that the student could edit.
    """
    helpers: list[Node] = []
    editable: list[Node] = []
    for node in nodes:
        role = _role(node)
        if _name(node) == exercise:
            if role.get("solution"):
                return [node] if role.get("grade") else [*helpers, node]
            return [] if role.get("task") else editable
        if role.get("grade"):
            helpers, editable = [], []
        elif node["cell_type"] == "code" and not role.get("locked"):
            editable = [node]
            if role.get("solution") and _name(node) not in exercises:
                helpers.append(node)
    return []


def _body(node: Node, renderer: content.Content, attachments: dict[str, Any]) -> Markup:
    source = _source(node)
    if not source.strip():
        return Markup()
    if node["cell_type"] == "markdown":
        return renderer.markdown(source, attachments)
    return content.code(source) if node["cell_type"] == "code" else content.plain(source)


def _cell(node: Node, renderer: content.Content) -> dict[str, Any]:
    role, ours = _role(node), _ours(node)
    # The graded run's own outputs could show hidden inputs.
    outputs: Any = [] if "released" in ours else ours.get("outputs", node.get("outputs", []))
    if role.get("grade") and not role.get("solution"):
        outputs = outputs[:-1]  # the last lists the outcomes, which the page sets out itself
    return {
        "name": _name(node),
        "note": ours.get("outputs_note", ""),
        "answer": bool(role.get("solution")),
        "body": _body(node, renderer, node.get("attachments", {})),
        "outputs": [(output["output_type"], renderer.output(output)) for output in outputs],
    }
