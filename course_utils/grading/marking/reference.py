"""What the instructor's solution did, which is the yardstick for every student's run.

The solution runs only when a mark depends on it, and each checker keeps the runs that it has made.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from course_utils.checks.running.reading import Evidence, fault_in_solution
from course_utils.checks.student import StudentError
from course_utils.grading.marking.machine import Machine
from course_utils.grading.marking.plan import Step, plan, solution_pieces
from course_utils.grading.marking.run import Run
from course_utils.grading.marking.stubs import has_solution
from course_utils.model.assignment import Cell, Master

_FILE_ERRORS = ("FileNotFoundError", "PermissionError")

# Runs these steps; if the flag is set, after the assignment's earlier notebooks.
RunSolution = Callable[[list[Step], bool], Run]


@dataclass
class Solved:
    """What one test did for the solution."""

    evidence: Evidence
    fault: str  # why the solution loses marks there; empty if it does not
    errors: dict[str, str]  # of the other cells above it, by id


class Reference:
    def __init__(
        self,
        master: Master,
        run_solution: RunSolution,
        editable_files: Collection[str],
        machine: Machine,
        is_first_notebook: bool,
    ) -> None:
        self._master, self._run_solution = master, run_solution
        self._editable_files, self._machine = editable_files, machine
        self._is_first_notebook = is_first_notebook
        self._runs: list[tuple[Run, bool]] = []  # and whether the earlier notebooks ran first
        self._tests: dict[str, Solved | None] = {}

    def of(self, test: Cell) -> Solved | None:
        """None if the source holds no solution for this test."""
        if test.id not in self._tests:
            solvable = has_solution(test, self._master, self._editable_files)
            self._tests[test.id] = self._solve(test) if solvable else None
        return self._tests[test.id]

    def _solve(self, test: Cell) -> Solved:
        """Slow cells are left out at first. They get their turn before the solution is blamed."""
        cells = self._master.cells
        slow = {cell.id for cell in cells if (cell.demo if test.capstone else cell.slow)}
        solved = self._read(self._run(slow - {test.id}, after_others=False), test)
        if solved.fault:
            solved = self._read(self._run(set(), after_others=not self._is_first_notebook), test)
        return solved

    def _run(self, skip: set[str], after_others: bool) -> Run:
        steps = plan(solution_pieces(self._master), self._master, skip)
        while not steps[-1].is_test:
            steps.pop()
        wanted = {step.position for step in steps}
        for run, was_after_others in self._runs:
            if was_after_others >= after_others and wanted <= {step.position for step in run.steps}:
                return run
        self._runs.append((self._run_solution(steps, after_others), after_others))
        return self._runs[-1][0]

    def remember(self, run: Run) -> None:
        """Use a run of the solution that was made for another purpose."""
        self._runs.append((run, False))

    def _read(self, run: Run, test: Cell) -> Solved:
        errors, first_error = {}, ""
        for step in run.steps:
            assert step.cell is not None
            if step.cell.id == test.id:
                break
            failures = run.failures(step)
            if failures and not step.is_test:
                errors[step.cell.id] = failures[0]
                said = f"the instructor's {step.label} fails here ({failures[0]}), and "
                first_error = first_error or said
        ran = run.cells.get(step.position)
        evidence = ran.evidence if ran else Evidence()
        causes = run.failures(step) or [fault_in_solution(evidence, test.source, test.points or 0)]
        if not causes[0]:
            return Solved(evidence, "", errors)
        fault = f"{first_error}the solution fails {test.name} too ({causes[0]})"
        return Solved(evidence, fault + self._remedies(run), errors)

    def _remedies(self, run: Run) -> str:
        remedies = ""
        errors = [ran.error for ran in run.cells.values() if isinstance(ran.error, StudentError)]
        said = " ".join(failure for step in run.steps for failure in run.failures(step))
        if any(kind in said for kind in _FILE_ERRORS) or any("OSError" in e.kinds for e in errors):
            remedies += (
                ". Notebooks have no network, and can read files outside their own folder only if "
                "c.Grader.readable lists them"
            )
        code = "\n".join(step.code.source for step in run.steps)
        wanted = {
            *self._machine.missing_variables(code),
            *re.findall(r"KeyError: '([A-Z][A-Z\d_]+)'", said),
        }
        if missing := sorted(wanted - self._machine.variables):
            remedies += (
                f". If it needs the environment variable {' or '.join(missing)}, add that name to "
                "c.Grader.environment"
            )
        return remedies
