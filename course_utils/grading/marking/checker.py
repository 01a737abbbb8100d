"""The checker process: it holds the assignment's secrets, and grades one job after another."""

import functools
import os
import socket
import tempfile
import time
import traceback
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from course_utils.grading.marking.executed_notebook import executed_notebook
from course_utils.grading.marking.judge import judge
from course_utils.grading.marking.machine import Machine
from course_utils.grading.marking.not_graded import give_up, not_graded
from course_utils.grading.marking.plan import Step, plan, solution_file, solution_pieces
from course_utils.grading.marking.reference import Reference
from course_utils.grading.marking.run import Run, Runner
from course_utils.grading.marking.saved_run import saved_run
from course_utils.grading.marking.secrecy import Veil, outputs_for_student
from course_utils.grading.repair.choose_files import Choice, choose
from course_utils.grading.sandbox import jax_cache
from course_utils.grading.sandbox.child import Lost
from course_utils.grading.sandbox.launcher import Launch, Launcher
from course_utils.grading.sandbox.scratch import Workspace
from course_utils.model.assignment import Assignment, Master
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.files import Files, overlay, supporting, write_folder
from course_utils.model.jobs import Graded, Job, Policy
from course_utils.model.results import Note

if TYPE_CHECKING:
    from course_utils.checks.suite import Suite

MAX_KERNELS = 64  # in one assignment


def serve(channel: socket.socket) -> None:
    """It is sent a fork server for each kernel, then the assignment, then jobs."""
    descriptors = socket.recv_fds(channel, 1, MAX_KERNELS)[1]
    link = Connection(channel.detach())
    kernels, assignment, policy, root = link.recv()
    servers = {
        name: socket.socket(fileno=fd) for name, fd in zip(kernels, descriptors, strict=True)
    }
    checker = None
    while True:
        job = link.recv()
        try:
            checker = checker or Checker(assignment, policy, root, servers)
            link.send(checker.grade(job))
        except Lost:
            return
        except GradingError as error:
            link.send(error)
        except OSError as error:
            link.send(GradingError(f"A checker cannot use its temporary folder: {error}"))
        except Exception:
            problem = Unreadable(f"the grader failed:\n{traceback.format_exc()}")
            link.send(not_graded(assignment, job, problem))


class Checker:
    def __init__(
        self, assignment: Assignment, policy: Policy, root: Path, servers: dict[str, socket.socket]
    ) -> None:
        self._assignment, self._root = assignment, root
        self._machine = Machine(
            {*os.environ, *policy.environment}, [*policy.readable, *policy.links]
        )
        suite = _load_checks(assignment, root) if assignment.has_checks else None
        self._runners = {
            kernel: Runner(Launcher(server, root, policy), suite, assignment.ignored_stderr)
            for kernel, server in (servers.items() if assignment.execute else ())
        }
        self._references: dict[tuple[str, int], Reference] = {}
        self._has_graded = False

    def grade(self, job: Job) -> Graded:
        if job.problem:
            return not_graded(self._assignment, job, job.problem)
        # For a single student the cache would not pay.
        if self._has_graded and any(runner.launcher.has_jax for runner in self._runners.values()):
            jax_cache.fill_once(self._root, functools.partial(self._fill_jax_cache, job))
        self._has_graded = True
        graded = Graded(job.student, {}, {})
        choices = choose(job.files, self._assignment.notebooks)
        written: Files = {}  # a later notebook may read what an earlier one wrote
        for name in job.notebooks:
            master, choice = self._assignment.notebooks[name], choices[name]
            if isinstance(choice, Unreadable):
                give_up(graded, master, choice)
            else:
                own = _beside(choice.path, job.files)
                own[f"{name}.ipynb"] = job.files.get(choice.path, master.release)
                files = overlay(self._assignment.over(own), written)
                written = overlay(written, self._grade_notebook(graded, job, master, choice, files))
        graded.files = overlay(supporting(written), graded.files)
        return graded

    def _grade_notebook(
        self, graded: Graded, job: Job, master: Master, choice: Choice, files: Files
    ) -> Files:
        """Plan, run and judge. Returns the files that the notebook wrote."""
        started, pieces = time.process_time(), choice.pieces
        steps = plan(pieces, master, job.skip, job.cell_seconds)
        if self._assignment.execute:
            runner, launch = (
                self._runners[master.kernel],
                self._launch(master, job.seed, files, job.student),
            )
            run = runner.run(steps, launch, job.until_first_loss)
            seconds = run.cpu_seconds + time.process_time() - started
            result = judge(pieces, run, self._reference(master, job.seed).of, self._machine)
            result.seconds = seconds
            shown = outputs_for_student(pieces, run, lambda again: runner.run(again, launch))
        else:
            run, shown = saved_run(steps, pieces), {}
            result = judge(pieces, run, lambda test: None, self._machine)
            if any(step.code.shown is not None for step in steps):
                result.notes.append(Note("flag", "With --no-execute, no hidden test was run."))
        veil = Veil(steps)
        for mark in result.marks:
            mark.outcomes = [veil.outcome(outcome) for outcome in mark.outcomes]
        lost = {"", *(mark.exercise for mark in result.marks if mark.status != "passed")}
        result.notes[:0] = [note for note in choice.notes if note.if_lost_in in lost]
        graded.results[master.name] = result
        graded.files[f"{master.name}.ipynb"] = executed_notebook(master, pieces, run, result, shown)
        return run.files

    def _launch(self, master: Master, seed: int, files: Files, student: str = "") -> Launch:
        student = student.replace("/", "-")[:60].strip(".") or "solution"
        modules = [name for name in self._assignment.supplied if name.endswith(".py")]
        workspace = Workspace(f"autograded/{student}/{self._assignment.name}", files, modules)
        return Launch(workspace, master.budget, seed)

    def _reference(self, master: Master, seed: int) -> Reference:
        if (master.name, seed) not in self._references:
            self._references[master.name, seed] = Reference(
                master,
                functools.partial(self._run_solution, master, seed),
                self._assignment.students_may_edit,
                self._machine,
                is_first_notebook=master.name == next(iter(self._assignment.notebooks)),
            )
        return self._references[master.name, seed]

    def _run_solution(
        self,
        master: Master,
        seed: int,
        steps: list[Step],
        after_others: bool,
        fills: Path | None = None,
    ) -> Run:
        files = dict(self._assignment.files)
        for one in self._assignment.notebooks.values():  # a test may read its own notebook
            files[f"{one.name}.ipynb"] = solution_file(one)
        for other in self._assignment.notebooks.values() if after_others else ():
            if other.name == master.name:
                break
            launch = self._launch(other, seed, files)
            earlier = self._runners[other.kernel].run(plan(solution_pieces(other), other), launch)
            files = overlay(files, earlier.files)
        launch = self._launch(master, seed, files)
        return self._runners[master.kernel].run(steps, replace(launch, fills=fills))

    def _fill_jax_cache(self, job: Job, folder: Path) -> None:
        for master in self._assignment.notebooks.values():
            skip = {cell.id for cell in master.cells if cell.slow and job.skip}
            steps = plan(solution_pieces(master), master, skip)
            run = self._run_solution(master, job.seed, steps, after_others=False, fills=folder)
            self._reference(master, job.seed).remember(run)


def _beside(notebook: str, files: Files) -> Files:
    """The student's files from the folder of their notebook."""
    folder = PurePosixPath(notebook).parent
    return {
        str(PurePosixPath(path).relative_to(folder)): data
        for path, data in files.items()
        if PurePosixPath(path).is_relative_to(folder)
    }


def _load_checks(assignment: Assignment, root: Path) -> "Suite":
    from course_utils.checks.suite import BrokenChecks, Suite

    folder = Path(tempfile.mkdtemp(dir=root)) / assignment.name
    write_folder(folder, assignment.files | assignment.staff)
    os.chdir(folder)
    try:
        return Suite(folder)
    except BrokenChecks as error:
        raise GradingError(f"The checks of {assignment.name} cannot be loaded: {error}") from None
