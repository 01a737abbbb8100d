"""`nbgrader autograde`: do the work that is due, store it, and say how it went."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Any

from nbgrader.utils import parse_utc
from tqdm import tqdm

from course_utils.classroom import store
from course_utils.classroom.course import Course, select
from course_utils.classroom.gradebook import Book, Change, open_gradebook
from course_utils.classroom.source import load_assignment
from course_utils.classroom.standings import standings
from course_utils.grading.pool.dispatch import grade, grader_digest
from course_utils.model.assignment import Assignment
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.files import is_notebook, overlay, read_folder, supporting
from course_utils.model.fingerprint import digest
from course_utils.model.jobs import Graded, Job
from course_utils.model.results import Result
from course_utils.terminal import printable


def autograde(course: Course, converter: Any) -> None:
    left = []
    for name in course.assignments(course.directory.assignment_id):
        with open_gradebook(course) as gradebook:
            run = _Run(course, converter, load_assignment(course, name), gradebook)
            run.grade()
        left += run.summarize()
    if left:
        raise GradingError(f"Not graded: {', '.join(left)}.")


class _Run:
    def __init__(
        self, course: Course, converter: Any, assignment: Assignment, gradebook: Any
    ) -> None:
        self.course, self.converter, self.assignment = course, converter, assignment
        self.started = time.monotonic()
        self.students = course.students(assignment.name)
        self.notebooks = select(list(assignment.notebooks), course.directory.notebook_id)
        if not self.students:
            where = course.folder("submitted", assignment.name, course.directory.student_id)
            raise GradingError(f"There is no submission at {where}.")
        if not self.notebooks:
            raise GradingError(f"{assignment.name} has no notebook {course.directory.notebook_id}.")
        self.book = Book(gradebook, assignment)
        self.context = digest(assignment, grader_digest(course, assignment))
        self.in_flight: dict[str, tuple[Job, str, datetime | None, dict[str, Result]]] = {}
        self.changes: dict[str, list[Change]] = {}
        self.unknown: list[str] = []
        self.graded: set[str] = set()

    def grade(self) -> None:
        # In a log file, a line now and then is enough.
        pause = 0.1 if sys.stderr.isatty() else 15
        self.progress = tqdm(
            total=len(self.students),
            desc=self.assignment.name,
            unit=" student",
            mininterval=pause,
            smoothing=0,
        )
        with self.progress, closing(grade(self.course, self.assignment, self.due())) as results:
            for graded in results:
                self.keep(graded)
                self.progress.update()

    def due(self) -> Iterator[Job]:
        for student in self.students:
            if not (self.converter.create_student or self.book.knows(student)):
                self.unknown.append(student)
                continue
            job, timestamp = self.read(student)
            key = digest(self.context, job.files)
            previous = store.load_results(self.course, self.assignment.name, student)
            folder = self.course.folder("autograded", self.assignment.name, student)
            current = {
                name: result
                for name, result in previous.items()
                if name in self.notebooks
                and result.key == key
                and not result.problem
                and (folder / f"{name}.ipynb").exists()
            }
            if self.converter.force or len(current) < len(self.notebooks):
                self.in_flight[student] = job, key, timestamp, previous
                self.call_hook(self.converter.pre_convert_hook, job)
                yield job
            else:
                self.record(student, timestamp, current, previous)
                self.progress.update()

    def read(self, student: str) -> tuple[Job, datetime | None]:
        job = Job(student, {}, self.notebooks, self.course.settings.seed)
        folder = self.course.folder("submitted", self.assignment.name, student)
        try:
            job.files = read_folder(folder, [*self.course.ignore, "course_utils"])
            return job, _timestamp(job.files.get("timestamp.txt", b""))
        except Unreadable as error:
            job.problem = error
        except OSError as error:
            job.problem = Unreadable(str(error))
        return job, None

    def keep(self, graded: Graded) -> None:
        job, key, timestamp, previous = self.in_flight.pop(graded.student)
        for result in graded.results.values():
            result.key = key
        # Results come last: until they are in place, a rerun does this student again.
        files = overlay(supporting(self.assignment.over(job.files)), graded.files)
        files = overlay(files, store.result_files(graded.results))
        folder = self.course.folder("autograded", self.assignment.name, job.student)
        whole = len(self.notebooks) == len(self.assignment.notebooks)
        with store.replacing(folder, files, self.converter.permissions, only=whole):
            self.record(job.student, timestamp, graded.results, previous)
        self.graded.add(job.student)
        self.call_hook(self.converter.post_convert_hook, job)

    def record(self, student: str, *what: Any) -> None:
        if changes := self.book.record(student, *what):
            self.changes[student] = changes

    def call_hook(self, hook: Any, job: Job) -> None:
        if hook:
            folder = self.course.folder("submitted", self.assignment.name, job.student)
            paths = [str(folder / path) for path in job.files if is_notebook(path)]
            hook(assignment=self.assignment.name, student=job.student, notebooks=paths)

    def summarize(self) -> list[str]:
        """Log how it went, and return who is left without a mark."""
        log, chosen = self.course.log, set(self.students)
        left, scores, flagged, to_mark = list(self.unknown), [], 0, 0
        for student in self.unknown:
            log.error("%s is not graded: the gradebook has no such student.", student)
        for student, path in self.course.misplaced(self.assignment.name).items():
            due = self.course.folder("submitted", self.assignment.name, student)
            log.error("%s is not graded: move %s to the folder %s", student, path, due)
            left.append(student)
        for standing in standings(self.course, self.assignment.name):
            if standing.student not in chosen or standing.student in self.unknown:
                continue
            notebooks = [standing.notebooks[name] for name in self.notebooks]
            if changes := self.changes.get(standing.student):
                listed = ", ".join(f"{cell} {_shown(a)} -> {_shown(b)}" for cell, a, b in changes)
                log.info("Changed for %s: %s", standing.student, listed)
            notes = [note for n in notebooks if n.result for note in n.result.notes]
            for note in (note for note in notes if note.kind == "flag"):
                log.warning("%s: %s", standing.student, printable(note.text))
            flagged += any(note.kind == "flag" for note in notes)
            if problem := "; ".join(dict.fromkeys(n.problem for n in notebooks if n.problem)):
                log.error("%s is not graded: %s", standing.student, printable(problem))
                left.append(standing.student)
            else:
                scores.append(standing.raw_score - standing.penalty)
                to_mark += sum(cell.to_mark for n in notebooks for cell in n.cells.values())
        log.info(
            "%s: %d graded in %.1f s, %d unchanged, %d not graded, %d flagged, "
            "%d answers to mark by hand. Mean %.1f of %g so far.",
            self.assignment.name,
            len(self.graded.difference(left)),
            time.monotonic() - self.started,
            len(chosen.difference(self.graded, left)),
            len(left),
            flagged,
            to_mark,
            sum(scores) / max(len(scores), 1),
            self.assignment.points,
        )
        return left


def _timestamp(text: bytes) -> datetime | None:
    try:
        return parse_utc(stamp) if (stamp := text.decode("utf-8-sig").strip()) else None
    except (ValueError, OverflowError):
        raise Unreadable(f"timestamp.txt holds no date: {text[:40]!r}") from None


def _shown(score: float | None) -> str:
    return "none" if score is None else f"{score:g}"
