"""`course audit --mutate`: which mechanical changes to the solution go unnoticed?"""

import difflib
import functools
from collections.abc import Iterator

from course_utils.authoring.audit import Audit, Trial, losses, run_trials
from course_utils.authoring.bank import answer_cells, submission
from course_utils.authoring.mutants import Mutant, mutants
from course_utils.model.assignment import Cell
from course_utils.model.jobs import Graded

_MIN_SECONDS = 2.0


def audit_mutants(audit: Audit, only: list[str]) -> tuple[str, list[str]]:
    """A summary, and the survivors that the bank does not record as equivalent."""
    assignment = audit.assignment
    cells = [
        c
        for c in answer_cells(assignment).values()
        if c.kind == "code" and not (c.manual or c.capstone)
    ]
    cells = [cell for cell in cells if not only or cell.name in only]
    recorded = {entry.mutant for entry in audit.bank.equivalent}
    seconds: dict[str, float] = {}
    survivors: set[str] = set()

    def concerned(cell: Cell, label: str, source: str) -> Trial:
        """Only this exercise's checks; in an ordinary notebook, whose tests share state, all."""
        others = {c.id for c in audit.cells if c.checks and c.exercise != cell.name}
        job = audit.job(label, submission(assignment, {cell.name: source}), audit.slow | others)
        job.until_first_loss = True
        return Trial(job, functools.partial(judge_solution, cell))

    def judge_solution(cell: Cell, graded: Graded) -> Iterator[str]:
        seconds[cell.name] = sum(result.seconds for result in graded.results.values())
        yield from audit.judge_right(graded)

    def judge_mutant(cell: Cell, mutant: Mutant, graded: Graded) -> Iterator[str]:
        yield from audit.problems(graded)
        if not losses(graded):
            survivors.add(mutant.id)
            if mutant.id not in recorded:
                yield "it survives\n" + _diff(cell.solution, mutant.source)
        elif mutant.id in recorded:
            yield "it is recorded as equivalent, but loses marks"

    # If the unchanged solution lost marks, every mutant would seem to be caught.
    controls = [concerned(cell, f"the solution of {cell.name}", cell.solution) for cell in cells]
    if faults := run_trials(audit.course, assignment, controls):
        return "no mutant was tried", faults
    trials = []
    for cell in cells:
        for mutant in mutants(cell):
            job = concerned(cell, mutant.id, mutant.source).job
            job.cell_seconds = _MIN_SECONDS + 5 * seconds[cell.name]
            trials.append(Trial(job, functools.partial(judge_mutant, cell, mutant)))
    faults = run_trials(audit.course, assignment, trials)
    if not only:
        gone = recorded - {trial.job.student for trial in trials}
        faults += [
            f"{name}: it is recorded as equivalent, but is no mutant now" for name in sorted(gone)
        ]
    killed, equivalent = len(trials) - len(survivors), len(survivors & recorded)
    summary = f"{killed} of {len(trials)} mutants lose marks, and {equivalent} are equivalent"
    if left := len(survivors - recorded):
        summary += f". {left} survive: add a check for each, or an [[equivalent]] entry to the bank"
    return summary, faults


def _diff(before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm=""))
    return "\n".join(f"    {line}" for line in lines[3:])
