"""The checker process: it holds the assignment's secrets, and grades one job after another."""

import functools
import os
import socket
import tempfile
import time
import traceback
from contextlib import closing
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath
from typing import Any

from course_utils.checks import seeding
from course_utils.checks.outcome import Check, Outcome
from course_utils.checks.student import Student
from course_utils.grading.marking.executed_notebook import executed_notebook
from course_utils.grading.marking.judge import Faults, Marking
from course_utils.grading.repair.choose_files import Choice, choose
from course_utils.grading.repair.rebuild import Piece
from course_utils.grading.sandbox import jax_cache
from course_utils.grading.sandbox.child import Lost
from course_utils.grading.sandbox.process import NO_SANDBOX
from course_utils.grading.sandbox.session import Session, Site
from course_utils.model.assignment import Assignment, Budget, Cell, Master
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.files import Files, overlay, supporting, write_folder
from course_utils.model.jobs import Graded, Job, Policy
from course_utils.model.results import Mark, Result


def serve(channel: socket.socket, server: socket.socket) -> None:
    link = Connection(channel.detach())
    assignment, policy, root = link.recv()
    grader = None
    while True:
        job = link.recv()
        try:
            grader = grader or Worker(assignment, _site(server, root, policy))
            link.send(grader.grade(job))
        except Lost:
            return
        except GradingError as error:
            link.send(error)
        except OSError as error:
            link.send(GradingError(f"A worker cannot use its temporary folder: {error}"))
        except Exception:
            link.send(
                not_graded(
                    assignment, job, Unreadable(f"the grader failed:\n{traceback.format_exc()}")
                )
            )


def _site(server: socket.socket, root: Path, policy: Policy) -> Site:
    """Sandboxed, unless a trial shows that this machine cannot and the risk has been accepted."""
    try:
        try:
            from course_utils.grading.sandbox.guest import confine as sandbox
        except ImportError as error:
            raise GradingError(NO_SANDBOX.format(error)) from None
        site = Site(server, root, sandbox.grants([*policy.private, str(root)], policy.readable))
        with closing(Session(site, "trial", {}, Budget(), 0)) as trial:
            trial.run("", 60)
        return site
    except GradingError:
        if policy.allow_unsandboxed:
            return Site(server, root, None)
        raise


def not_graded(assignment: Assignment, job: Job, problem: Unreadable) -> Graded:
    graded = Graded(job.student, {}, {})
    for name in job.notebooks:
        _give_up(graded, assignment.notebooks[name], problem)
    return graded


def _give_up(graded: Graded, master: Master, problem: Unreadable) -> None:
    marks = [
        Mark(cell.name, cell.exercise, cell.points, None, "ungraded")
        for cell in master.cells
        if cell.points is not None
    ]
    pieces = [Piece(cell.kind, cell.source, cell) for cell in master.cells]
    graded.results[master.name] = result = Result(
        marks, problem=str(problem), causes=list(problem.causes)
    )
    graded.files[f"{master.name}.ipynb"] = executed_notebook(master, pieces, {}, result)


class Worker:
    def __init__(self, assignment: Assignment, site: Site) -> None:
        self._assignment, self._site = assignment, site
        self._solution_faults: dict[tuple[str, bool], dict[str, set[str]]] = {}
        self._suite: Any = None
        self._has_graded = False
        if assignment.has_checks:
            from course_utils.checks.suite import BrokenChecks, Suite

            folder = Path(tempfile.mkdtemp(dir=site.root)) / assignment.name
            write_folder(folder, assignment.files | assignment.staff)
            os.chdir(folder)
            try:
                self._suite = Suite(folder)
            except BrokenChecks as error:
                raise GradingError(
                    f"The checks of {assignment.name} cannot be loaded: {error}"
                ) from None

    def grade(self, job: Job) -> Graded:
        if job.problem:
            return not_graded(self._assignment, job, job.problem)
        if self._has_graded:  # for a single student it would not pay
            jax_cache.fill_once(self._site.root, functools.partial(self._fill_jax_cache, job))
        self._has_graded = True
        graded = Graded(job.student, {}, {})
        choices = choose(job.files, self._assignment.notebooks)
        written: Files = {}  # a later notebook may read what an earlier one wrote
        for name in job.notebooks:
            master, choice = self._assignment.notebooks[name], choices[name]
            if isinstance(choice, Unreadable):
                _give_up(graded, master, choice)
                continue
            started = time.process_time()
            files = overlay(self._working_files(job, choice), written)
            faults = functools.partial(self._faults, master, job)
            marking, made = self._mark(self._site, master, choice.pieces, files, job, faults)
            written = overlay(written, made)
            result = graded.results[name] = marking.result
            result.seconds += time.process_time() - started
            lost = {"", *(mark.exercise for mark in result.marks if mark.status != "passed")}
            result.notes[:0] = [note for note in choice.notes if note.if_lost_in in lost]
            notebook = executed_notebook(master, choice.pieces, marking.runs, result)
            graded.files[f"{name}.ipynb"] = notebook
        graded.files = overlay(supporting(written), graded.files)
        return graded

    def _working_files(self, job: Job, choice: Choice) -> Files:
        """The student's files from beside their notebook, under the instructor's."""
        folder = PurePosixPath(choice.path).parent
        own = {
            str(PurePosixPath(path).relative_to(folder)): data
            for path, data in job.files.items()
            if PurePosixPath(path).is_relative_to(folder)
        }
        return self._assignment.over(own)

    def _mark(
        self,
        site: Site,
        master: Master,
        pieces: list[Piece],
        files: Files,
        job: Job,
        faults: Faults,
    ) -> tuple[Marking, Files]:
        session = Session(site, self._assignment.name, files, master.budget, job.seed)
        os.environ[seeding.VARIABLE] = str(job.seed)
        with closing(session):
            marking = Marking(session, job, self._run_check, faults)
            marking.run(pieces)
            made = session.finish()
        marking.result.seconds = session.cpu_seconds
        return marking, made

    def _run_check(self, check: Check, student: Student) -> Outcome:
        return self._suite.run(check, student)

    def _faults(self, master: Master, job: Job, cell: Cell) -> set[str]:
        """What goes wrong in this cell with the instructor's solution, which runs only once."""
        answers = [c for c in master.cells if c.role == "answer" and c.name == cell.exercise]
        if any(c.solution == c.released for c in answers):
            return set()  # there is no solution to ask
        if (key := (master.name, cell.slow)) not in self._solution_faults:
            self._solution_faults[key] = self._solve(self._site, master, job.seed, cell.slow).faults
        return self._solution_faults[key].get(cell.id, set())

    def _fill_jax_cache(self, job: Job, folder: Path) -> None:
        for master in self._assignment.notebooks.values():
            self._solve(replace(self._site, fills=folder), master, job.seed, whole=not job.skip)

    def _solve(self, site: Site, master: Master, seed: int, whole: bool) -> Marking:
        """Run the instructor's own solution."""
        pieces = [
            Piece(c.kind, c.solution if c.role == "answer" else c.source, c) for c in master.cells
        ]
        skip = frozenset(c.id for c in master.cells if c.slow and not whole)
        job = Job("", {}, [], seed, skip=skip)
        return self._mark(site, master, pieces, self._assignment.files, job, lambda _: set())[0]
