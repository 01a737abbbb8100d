"""Groups of students who made the same mistake."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from course_utils.checks.outcome import Outcome
from course_utils.classroom.scores.standing import NotebookStanding
from course_utils.reports import pages

_NUMBER = re.compile(r"(?<![\w./])[-+]?\d+(\.\d+)?(e[-+]?\d+)?(?![\w/])")
_UNDEFINED = re.compile(r"['`](\w+)['`] is not defined")


@dataclass
class Mistake:
    exercise: str
    check: str
    kind: str  # the hint or the exception, without its numbers
    examples: dict[str, Outcome] = field(default_factory=dict)  # by student

    @property
    def clue(self) -> str:
        clues = {_clue(outcome) for outcome in self.examples.values()}
        return clues.pop() if len(clues) == 1 else self.kind


class Mistakes:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str, str], Mistake] = {}

    def add(self, student: str, exercise: str, outcome: Outcome) -> None:
        key = exercise, outcome.title, _NUMBER.sub("…", _clue(outcome))
        self._found.setdefault(key, Mistake(*key)).examples[student] = outcome

    def most_common(self, count: int) -> list[Mistake]:
        return sorted(self._found.values(), key=lambda mistake: -len(mistake.examples))[:count]


def causes(
    notebook: NotebookStanding, broken_cells: Callable[[], list[tuple[str, str]]]
) -> Iterator[tuple[str, Outcome]]:
    """Each mistake in a notebook, with its exercise.

    One slip can fail many checks, and the exercises that build on it. It counts once, where it
    first shows. `broken_cells` gives the id and code of each cell that raised.
    """
    seen: set[object] = set()
    for exercise, failures in _first_failures(notebook).items():
        outcome = max(failures, key=lambda o: (o.subject == "cell", len(_clue(o))))
        origins: set[object] = {exercise}
        if outcome.frames:
            origins.add((outcome.exception, outcome.frames[-1]))
        if undefined := _UNDEFINED.search(outcome.detail):
            origins.add(_why_undefined(undefined[1], broken_cells()))
        if seen.isdisjoint(origins):
            yield exercise, outcome
        seen |= origins


def _why_undefined(name: str, broken_cells: list[tuple[str, str]]) -> object:
    """The first broken cell that mentions the name, which would probably have defined it."""
    for cell, code in broken_cells:
        if name in re.findall(r"\w+", code):
            return cell or code
    return "NameError", name


def _first_failures(notebook: NotebookStanding) -> dict[str, list[Outcome]]:
    """By exercise: what failed in its first cell that lost marks, unless a TA gave them back."""
    found: dict[str, list[Outcome]] = {}
    for mark in notebook.result.marks if notebook.result else ():
        cell = notebook.cells.get(mark.cell)
        if cell and mark.status in ("wrong", "partial", "limit"):
            failures = [outcome for outcome in mark.outcomes if outcome.verdict != "passed"]
            if failures and pages.state_of(cell) != "passed":
                found.setdefault(mark.exercise, failures)
    return found


def _clue(outcome: Outcome) -> str:
    if outcome.exception:
        return f"Your code raised {outcome.exception}."
    return outcome.detail if outcome.verdict == "limit" else outcome.hint
