"""Keeping hidden tests, and the values that they pass, off a student's page.

Once a hidden test has run, any later output may show its inputs: through a log, a list of saved
arguments, or `%whos`. TAs see those outputs. The student sees ones that no hidden test preceded.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from course_utils.checks.outcome import Outcome
from course_utils.checks.running.kernel import Code
from course_utils.grading.marking.plan import Step
from course_utils.grading.marking.run import Run
from course_utils.grading.repair.rebuild import Piece
from course_utils.model.outputs import Output

_TELLING = 12  # characters; a shorter line of code may be in a message by chance
_SAVED = "These are the outputs that you saved, since the grader's could show hidden tests."
_WITHHELD = "This cell's output is left out, since it could show hidden tests. TAs can see it."


class Veil:
    """Takes hidden lines out of tracebacks and messages."""

    def __init__(self, steps: list[Step]) -> None:
        self._hidden: set[str] = set()
        shown: set[str] = set()
        for step in steps:
            visible = step.code.source if step.code.shown is None else step.code.shown
            shown.update(line.strip() for line in visible.split("\n"))
            self._hidden.update(line.strip() for line in step.code.source.split("\n"))
        self._hidden -= shown
        self._quoted = {line[:200] for line in self._hidden}

    def text(self, text: str) -> str:
        for line in sorted(self._hidden, key=len, reverse=True):
            if len(line) >= _TELLING:
                text = text.replace(line, "[a hidden line]")
        return text

    def frames(self, frames: list[str]) -> list[str]:
        """A line with a magic is quoted in IPython's translation, so it cannot be recognised."""
        lines = {frame: frame.partition(": ")[2] for frame in frames}
        return [
            frame
            for frame in frames
            if lines[frame] not in self._quoted and "get_ipython()." not in lines[frame]
        ]

    def outcome(self, outcome: Outcome) -> Outcome:
        detail, hint = self.text(outcome.detail), self.text(outcome.hint)
        return replace(outcome, detail=detail, hint=hint, frames=self.frames(outcome.frames))


@dataclass
class Shown:
    outputs: list[Output]
    note: str = ""


def outputs_for_student(
    pieces: list[Piece], run: Run, run_again: Callable[[list[Step]], Run]
) -> dict[int, Shown]:
    """By position, for the cells whose graded outputs the student must not see."""
    shown, unsaved = {}, []
    arguments_seen = names_seen = False  # hidden checks pass values; hidden lines also leave names
    for step in run.steps:
        ran, saved = run.cells.get(step.position), pieces[step.position].saved
        if step.cell and step.cell.checks is not None:
            arguments_seen |= any(hidden for _, hidden in step.cell.checks)
        elif step.code.shown is not None:
            names_seen = True
        elif not (ran and ran.outputs and (arguments_seen or names_seen)):
            continue
        elif not names_seen and step.code.author != "student":
            if any(output.by_student for output in ran.outputs):
                shown[step.position] = Shown([one for one in ran.outputs if not one.by_student])
        elif saved and saved.outputs is not None:
            outputs = [output for output in saved.outputs if output.kind != "error"]
            shown[step.position] = Shown(outputs, _SAVED if outputs else _WITHHELD)
        else:
            shown[step.position] = Shown([], _WITHHELD)
            unsaved += [] if step.cell and step.cell.slow else [step.position]
    if unsaved:
        again = run_again(_without_hidden_tests(run, max(unsaved)))
        shown |= {position: Shown(again.cells[position].outputs) for position in unsaved}
    return shown


def _without_hidden_tests(run: Run, last: int) -> list[Step]:
    steps = []
    for step in run.steps:
        if step.position > last or step.position in run.checks or (step.cell and step.cell.slow):
            continue
        if step.code.shown is not None:
            step = replace(step, code=Code(step.code.shown, step.code.author))
        if run.cells[step.position].is_over_limit:
            step = replace(step, seconds=step.seconds / 10)  # enough for what it printed first
        steps.append(step)
    return steps
