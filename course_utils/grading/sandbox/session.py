"""Running a notebook's cells so that a crash costs only the cell that caused it."""

import errno
import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from course_utils.checks.outcome import explain
from course_utils.checks.student import Stopped, Student, StudentError, as_error
from course_utils.grading.sandbox import jax_cache, scratch
from course_utils.grading.sandbox.child import Lost
from course_utils.grading.sandbox.guest import main as kernel
from course_utils.grading.sandbox.process import StudentProcess
from course_utils.model import syntax
from course_utils.model.assignment import Budget
from course_utils.model.files import Files, write_folder
from course_utils.model.jobs import Grants, Setup


@dataclass
class Site:
    """Where a worker starts students' processes."""

    server: socket.socket
    root: Path
    readable: Grants | None  # None: no sandbox
    fills: Path | None = None  # the JAX cache, for the one run that may write it


class _Reply(msgspec.Struct):
    outputs: list[
        tuple[Literal["stdout", "stderr", "display_data", "execute_result"], dict[str, str]]
    ]
    cut: bool
    error: Any
    value: bool | int | float | None = None


@dataclass
class Ran:
    outputs: list[tuple[Any, dict[str, str]]]
    error: StudentError | Stopped | None
    value: bool | int | float | None = None
    cut: bool = False


class Session:
    def __init__(self, site: Site, name: str, files: Files, budget: Budget, seed: int) -> None:
        self._site, self._name, self._files = site, name, files
        self._budget, self._seed = budget, seed
        self._process: StudentProcess | None = None
        self._scratch: Path | None = None
        self._history: list[tuple[float, Callable[..., Any], tuple[str, ...]]] = []
        self._left = budget.notebook_seconds
        self.cell_seconds, self.cpu_seconds = budget.cell_seconds, 0.0

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.alive

    def run(self, source: str, seconds: float, shown: str | None = None) -> Ran:
        """Run a cell; as an ordinary test if `shown` gives its visible lines."""
        step: Any = (kernel.run_cell, (source,))
        if shown is not None:
            step = (kernel.run_test, (source, shown))
        try:
            with self.allowance(seconds) as student:
                ran = _execute(student, *step)
                assert self._process
                self._process.enforce_disk_limit()
        except Stopped as stop:
            ran = Ran([], stop)
        if ran.error is not None and explain("", ran.error).verdict == "limit":
            self.close()  # whatever it filled memory with must not burden later cells
            self._history.append((seconds, kernel.run_cell, (syntax.definitions(source),)))
        elif self.alive:
            self._history.append((seconds, step[0], step[1]))
        return ran

    @contextmanager
    def allowance(self, seconds: float) -> Iterator[Student]:
        """The student's process, with all earlier cells run in it, for this much time."""
        while self._left > 0 and not self.alive:
            self._restart()
        if self._left <= 0:
            limit = self._budget.notebook_seconds
            raise Stopped(f"Your notebook had used up its limit of {limit:g} seconds.", True)
        with self._timed(min(seconds, self._left)) as student:
            yield student

    @contextmanager
    def _timed(self, seconds: float) -> Iterator[Student]:
        process = self._process
        assert process
        process.allow(seconds)
        try:
            yield Student(process.exchange)
        finally:
            self._left -= process.spent()
            if process.lost:
                raise Lost

    def _restart(self) -> None:
        """Start afresh and replay the cells so far. One that stops this time is left out."""
        self.close()
        self._scratch = Path(tempfile.mkdtemp(dir=self._site.root))
        folder = self._scratch / self._name
        write_folder(folder, self._files)
        room = scratch.MAX_MB * 2**20 + sum(map(len, self._files.values()))
        memory = self._budget.memory_mb * 2**20
        site = self._site
        cache = site.fills or jax_cache.ready(site.root), site.fills is not None
        setup = Setup(self._scratch, folder, site.readable, memory, room, self._seed, *cache)
        self._process = StudentProcess(self._site.server, setup)
        for step in list(self._history):
            with suppress(Stopped), self._timed(2 * step[0]) as student:
                _execute(student, *step[1:])
            if not self._process.alive:
                self._history.remove(step)
                return

    def finish(self) -> Files:
        """End the process, and return the files that the notebook wrote."""
        if not (self._process and self._scratch and self.alive):
            return {}
        self._process.close()
        return scratch.changes(self._scratch / self._name, self._files)

    def close(self) -> None:
        if self._process:
            self._process.close()
            self.cpu_seconds += self._process.cpu_seconds()
        if self._scratch:
            full = shutil.disk_usage(self._site.root).free < 2**20
            scratch.remove(self._scratch)
            if full:  # a write may have failed through no fault of the student's
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._site.root))
        self._process = self._scratch = None


def _execute(student: Student, function: Callable[..., Any], args: tuple[str, ...]) -> Ran:
    try:
        reply = msgspec.convert(student.call(function, *args), _Reply)
        error = None if reply.error is None else as_error(reply.error)
    except StudentError as failure:
        return Ran([], failure)
    except (ValueError, TypeError, LookupError):
        raise Stopped("Your code disturbed the link to the grader.", False) from None
    return Ran(list(reply.outputs), error, reply.value, reply.cut)
