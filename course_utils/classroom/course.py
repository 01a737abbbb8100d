"""A course on disk: its folders, its settings, and the lock that one run at a time holds."""

import fnmatch
import getpass
import glob
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import ExchangeCollect, ExchangeReleaseFeedback
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Bool, Int, List, Unicode
from traitlets.config import LoggingConfigurable

from course_utils.model.errors import GradingError
from course_utils.model.jobs import Policy


class Grader(LoggingConfigurable):
    """The settings under `c.Grader` in nbgrader_config.py."""

    enabled = Bool(True, help="False grades with stock nbgrader, unsandboxed.").tag(config=True)
    workers = Int(0, min=0, help="0 fits them to the cores and memory.").tag(config=True)
    scheduler = Unicode(help="A Dask scheduler's address, to grade there.").tag(config=True)
    seed = Int(0, min=0, help="Seeds all notebooks and checks.").tag(config=True)
    readable = List(Unicode(), help="More paths that student code may read.").tag(config=True)
    environment = List(
        Unicode(), help="Names of environment variables that are passed on to student code."
    ).tag(config=True)
    allow_unsandboxed = Bool(
        False, help="Where there is no sandbox, run student code with your own rights."
    ).tag(config=True)


class Course:
    def __init__(self, directory: CourseDirectory, app: LoggingConfigurable) -> None:
        self.directory, self.app, self.log = directory, app, app.log
        self.settings = Grader(parent=app)
        self.root = Path(directory.root)
        self.ignore = [*directory.ignore, "staff"]

    def folder(self, step: str, assignment: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        name = getattr(self.directory, f"{step}_directory")
        return Path(self.directory.format_path(name, student, assignment))

    def assignments(self, pattern: str = "*") -> list[str]:
        """Those whose name is, or matches, the pattern."""
        if Path(pattern).resolve() == self.folder("source", Path(pattern).name).resolve():
            pattern = Path(pattern).name  # as a shell completes it: source/flows/
        found = [
            name
            for name in _fill(self.folder("source", "\0"))
            if any(self.folder("source", name).glob("*.ipynb"))
        ]
        if chosen := select(found, pattern):
            return chosen
        where, there = self.folder("source", pattern), ", ".join(found) or "none"
        raise GradingError(f"There is no notebook in {where}. The assignments are: {there}.")

    def students(self, assignment: str, step: str = "submitted") -> list[str]:
        """Who has a folder there, within `--student` and its exclusions."""
        found = select(_fill(self.folder(step, assignment, "\0")), self.directory.student_id)
        return [name for name in found if name not in self.directory.student_id_exclude.split(",")]

    def misplaced(self, assignment: str) -> dict[str, Path]:
        """Work that is named for the assignment, but is not in the folder where it is due."""
        found, due = {}, self.folder("submitted", assignment, "\0")
        for student in (
            select(_fill(due.parent), self.directory.student_id) if "\0" in str(due.parent) else ()
        ):
            folder = self.folder("submitted", assignment, student)
            for path in () if folder.is_dir() else sorted(folder.parent.iterdir()):
                if path.stem.casefold() == assignment.casefold():
                    found[student] = path
        return found

    def late_policy(self) -> Any:
        """nbgrader's late-submission plugin, as this course configures it."""
        step = AssignLatePenalties(parent=self.app)
        return step.plugin_class(parent=step)

    def readable(self) -> list[Path]:
        """The paths of `c.Grader.readable`, made absolute without following links."""
        return [Path(os.path.normpath(self.root / path)) for path in self.settings.readable]

    def policy(self, own_code_only: bool = False) -> Policy:
        passed_on = self.settings.environment
        inside = [path for path in self.readable() if self.root in path.parents]
        return Policy(
            private=[str(path.resolve()) for path in self._private()],
            readable=[str(path) for path in self.readable()],
            allow_unsandboxed=self.settings.allow_unsandboxed or own_code_only,
            environment={name: os.environ[name] for name in passed_on if name in os.environ},
            links={path.relative_to(self.root).as_posix(): str(path) for path in inside},
        )

    def _private(self) -> list[Path]:
        """Every place that holds solutions, students' work or marks."""
        steps = ("source", "source_with_tests", "submitted", "autograded", "feedback", "solution")
        paths = [self.root / getattr(self.directory, f"{step}_directory") for step in steps]
        database = Path(self.directory.db_url.removeprefix("sqlite:///"))
        paths += [self.root, self.root / "reports", database, Path(f"{database}.history")]
        for part in (ExchangeCollect, ExchangeReleaseFeedback):  # each may have a root of its own
            paths.append(Path(part(coursedir=self.directory, parent=self.app).root))
        return paths

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run on this course. The system frees the lock if a run is killed."""
        lock, holder = FileLock(self.root / ".grading.lock"), self.root / ".grading.lock.holder"
        try:
            lock.acquire(timeout=0)
        except Timeout:
            who = holder.read_text() if holder.exists() else "another run"
            self.log.warning("Waiting for %s, which holds this course.", who)
            lock.acquire()
        try:
            holder.unlink(missing_ok=True)
            holder.write_text(
                f"process {os.getpid()} of {getpass.getuser()}@{socket.gethostname()}"
            )
            yield
        finally:
            holder.unlink(missing_ok=True)
            lock.release()


def select(names: list[str], pattern: str) -> list[str]:
    """A name such as `br[1]` means itself before it means a pattern."""
    return [pattern] if pattern in names else fnmatch.filter(names, pattern)


def _fill(template: Path) -> list[str]:
    """The names that make an existing folder when put in the template's one gap."""
    head, _, tail = str(template).partition("\0")
    paths = glob.glob(f"{glob.escape(head)}*{glob.escape(tail)}")
    return sorted(path[len(head) : len(path) - len(tail)] for path in paths if os.path.isdir(path))
