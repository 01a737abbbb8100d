"""`course audit --mutate`: which mechanical changes to the solution go unnoticed?"""

import difflib
import functools
from collections.abc import Iterator

from course_utils.authoring.audit import Audit, Trial, losses, run_trials
from course_utils.authoring.bank import answer_cells, submission
from course_utils.authoring.mutants import Mutant, mutants
from course_utils.model.assignment import Assignment, Cell
from course_utils.model.errors import GradingError
from course_utils.model.jobs import Graded, Job

# A mutant may loop for ever, so a cell gets this long, plus a multiple of the solution's time.
_MIN_SECONDS = 2.0
_SLOWDOWN_ALLOWED = 5


def audit_mutants(audit: Audit, only: list[str]) -> tuple[str, list[str]]:
    """A summary, and the faults: chiefly survivors that the bank does not record as equivalent."""
    exercises = _exercises_to_mutate(audit.assignment, only)
    run = _MutationRun(audit)
    # If the unchanged solution lost marks, every mutant would seem to be caught.
    faults = run.grade_solution(exercises)
    if faults:
        return "no mutant was tried", faults
    faults = run.grade_mutants(exercises)
    if not only:
        for name in sorted(run.equivalent - run.tried):
            faults.append(f"{name}: it is recorded as equivalent, but is no mutant now")
    return run.summary(), faults


def _exercises_to_mutate(assignment: Assignment, only: list[str]) -> list[Cell]:
    exercises = {}
    for name, cell in answer_cells(assignment).items():
        if cell.kind == "code" and not cell.manual and not cell.capstone:
            exercises[name] = cell
    for name in only:
        if name not in exercises:
            raise GradingError(
                f"{assignment.name} has no exercise {name} to mutate, only {', '.join(exercises)}."
            )
    return [cell for name, cell in exercises.items() if name in only or not only]


class _MutationRun:
    """Grades mutants, and keeps the ids of those that were tried and of those that survived."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._solution_seconds: dict[str, float] = {}
        self.equivalent = {entry.mutant for entry in audit.bank.equivalent}
        self.tried: set[str] = set()
        self.survivors: set[str] = set()

    def grade_solution(self, exercises: list[Cell]) -> list[str]:
        """Grade and time the solution just as each exercise's mutants will be graded."""
        trials = []
        for cell in exercises:
            job = self._job(cell, f"the solution of {cell.name}", cell.solution)
            trials.append(Trial(job, functools.partial(self._judge_solution, cell)))
        return run_trials(self._audit.course, self._audit.assignment, trials)

    def grade_mutants(self, exercises: list[Cell]) -> list[str]:
        trials = []
        for cell in exercises:
            seconds = _MIN_SECONDS + _SLOWDOWN_ALLOWED * self._solution_seconds[cell.name]
            for mutant in mutants(cell):
                self.tried.add(mutant.id)
                job = self._job(cell, mutant.id, mutant.source)
                job.cell_seconds = seconds
                trials.append(Trial(job, functools.partial(self._judge_mutant, cell, mutant)))
        return run_trials(self._audit.course, self._audit.assignment, trials)

    def summary(self) -> str:
        caught = len(self.tried - self.survivors)
        excused = len(self.survivors & self.equivalent)
        left = len(self.survivors - self.equivalent)
        text = f"{caught} of {len(self.tried)} mutants lose marks, and {excused} are equivalent"
        if left:
            text += f". {left} survive: "
            text += "add a check for each, or an [[equivalent]] entry to the bank"
        return text

    def _job(self, exercise: Cell, label: str, source: str) -> Job:
        """Run only this exercise's checks. Ordinary tests share state, so all of those run."""
        audit = self._audit
        others = {cell.id for cell in audit.cells if cell.checks and cell.exercise != exercise.name}
        files = submission(audit.assignment, {exercise.name: source})
        job = audit.job(label, files, audit.slow | others)
        job.until_first_loss = True
        return job

    def _judge_solution(self, exercise: Cell, graded: Graded) -> Iterator[str]:
        seconds = sum(result.seconds for result in graded.results.values())
        self._solution_seconds[exercise.name] = seconds
        yield from self._audit.judge_right(graded)

    def _judge_mutant(self, exercise: Cell, mutant: Mutant, graded: Graded) -> Iterator[str]:
        yield from self._audit.problems(graded)
        if not losses(graded):
            self.survivors.add(mutant.id)
            if mutant.id not in self.equivalent:
                yield "it survives\n" + _diff(exercise.solution, mutant.source)
        elif mutant.id in self.equivalent:
            yield "it is recorded as equivalent, but loses marks"


def _diff(before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm=""))
    without_header = lines[3:]
    return "\n".join(f"    {line}" for line in without_header)
