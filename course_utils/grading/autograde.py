"""`nbgrader autograde`: grade what is new or has changed, store it, and say how it went."""

import atexit
import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tqdm import tqdm

from course_utils.classroom import store
from course_utils.classroom.course import Course, select
from course_utils.classroom.records import recording
from course_utils.classroom.records.contents import as_json
from course_utils.classroom.records.gradebook import Book, Change, Earlier, open_gradebook
from course_utils.classroom.records.history import Key, user_name
from course_utils.classroom.records.safekeeping import catch_up
from course_utils.classroom.scores.late_policy import LateRule, late_options
from course_utils.classroom.scores.lateness import hand_in_time, timestamp_in
from course_utils.classroom.scores.staleness import Staleness, graded_work
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import standings
from course_utils.classroom.settings import hooks
from course_utils.classroom.settings.output_limit import OutputLimit
from course_utils.classroom.source.digests import outside_paths
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.work import Work, read_work
from course_utils.grading.pool.dispatch import Pool, grader_digest
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.files import overlay, supporting
from course_utils.model.fingerprint import digest
from course_utils.model.jobs import Graded, Job
from course_utils.model.lms_record import TIMESTAMP
from course_utils.model.results import Basis, Result
from course_utils.model.times import UnclearTime
from course_utils.terminal import printable


def autograde(course: Course, converter: Any) -> None:
    atexit.register(gc.freeze)  # spares the collector's last pass
    failures = []
    for name in course.assignments(course.directory.assignment_id):
        with _collecting_only_new_objects(), open_gradebook(course) as gradebook:
            run = _Run(course, converter, name, gradebook)
            run.grade()
            failures += run.summarize()
        catch_up(course.directory.db_url, course.directory, who=user_name())
    if failures:
        raise GradingError(printable(" ".join(failures)))


@contextmanager
def _collecting_only_new_objects() -> Iterator[None]:
    """Or the collector would go through all of nbgrader every few students."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@dataclass
class _Submission:
    student: str
    work: Work
    key: str
    timestamp: datetime | None
    earlier: Earlier


class _Run:
    def __init__(self, course: Course, converter: Any, name: str, gradebook: Any) -> None:
        self.course, self.converter, self.name = course, converter, name
        self.started = time.monotonic()
        # Digests come first, so that a file edited during the run makes the marks stale.
        self.staleness = Staleness(course, name)
        self.outside = {path: self.staleness.outside(path) for path in outside_paths(course, name)}
        self.assignment = assignment = load_assignment(course, name)
        grader, self.whole = grader_digest(course, assignment), course.settings.run_every_cell
        self.context = digest(assignment, grader, self.whole, self.staleness.sources, self.outside)
        found = course.folders.students("submitted", name)
        self.chosen = course.chosen(sorted(found | course.folders.misplaced(name, set(found))))
        self.students = [student for student in self.chosen if found.get(student) == ""]
        self.notebooks = select(list(assignment.notebooks), course.directory.notebook_id)
        if not self.chosen:
            where = course.folder("submitted", name, course.directory.student_id)
            raise GradingError(f"There is no submission at {where}.")
        if not self.notebooks:
            raise GradingError(f"{name} has no notebook {course.directory.notebook_id}.")
        LateRule(course, name)  # a mistake in the policy is better found before grading
        self.book = Book(gradebook, assignment)
        # With the secret, a student cannot forge a memory for stock nbgrader to copy in.
        self.surroundings = digest(grader, self.outside, self.book.secret)
        self.remember_late_options(gradebook)
        self.output_limit = OutputLimit(converter)
        self.in_flight: dict[str, _Submission] = {}
        self.changes: dict[str, list[Change]] = {}
        self.unknown: set[str] = set()
        self.graded: set[str] = set()
        self.undrawn: list[str] = []  # their marks are stored, and their pages lack figures
        self.failures: list[str] = []

    def remember_late_options(self, gradebook: Any) -> None:
        """As in nbgrader, a penalty from the command line holds until a forced regrade."""
        options = late_options(self.course, getattr(self.converter.parent, "cli_config", {}))
        keys = [Key("late options", self.name, student) for student in self.students]
        held = self.course.history.values().keys() & keys
        if options or self.converter.force:
            recording.save(gradebook, dict.fromkeys(keys, options or None))
        if held and not options:
            self.course.log.warning(
                "The late options that autograde was given earlier for %d students %s.",
                len(held),
                "no longer apply" if self.converter.force else "still apply; --force drops them",
            )

    def grade(self) -> None:
        """First everyone's marks, and then the cells that only the pages need."""
        with Pool(self.course, self.assignment) as pool:
            with _progress(self.name, len(self.students)) as self.progress:
                for graded in pool.grade(self.jobs()):
                    self.keep(graded)
                    self.progress.update()
            if self.undrawn:
                self.draw(pool)

    def draw(self, pool: Pool) -> None:
        self.course.log.info(
            "%s: all marks are stored, after %.1f s. Now running the cells that %d students handed "
            "in without outputs, for the feedback.",
            self.name,
            time.monotonic() - self.started,
            len(self.undrawn),
        )
        students, self.undrawn = self.undrawn, []
        jobs = (self.job(self.read(student), remembers=True, draws=True) for student in students)
        with _progress(f"{self.name}, outputs", len(students)) as progress:
            for graded in pool.grade(jobs):
                if self.has_lost_marks(graded):
                    del self.in_flight[graded.student]
                    self.failures.append(f"The outputs for {graded.student} could not be made.")
                else:
                    self.keep(graded)
                progress.update()

    def has_lost_marks(self, graded: Graded) -> bool:
        """A failure in running for the pages must not take away marks that are stored."""
        before = self.in_flight[graded.student].earlier.results
        now = graded.results.items()
        return any(new.problem and name in before and not before[name].problem for name, new in now)

    def jobs(self) -> Iterator[Job]:
        """One for each student whose work needs grading. The others are settled on the way."""
        for student in self.students:
            if not (self.converter.create_student or self.book.knows(student)):
                self.unknown.add(student)
                continue
            submission = self.read(student)
            if not self.converter.force and self.is_up_to_date(submission):
                self.refresh(submission)
                if any(submission.earlier.results[name].undrawn for name in self.notebooks):
                    self.undrawn.append(student)
                self.progress.update()
                continue
            if self.converter.pre_convert_hook:
                submission = self.read_after_hook(student)
            yield self.job(submission, remembers=not self.converter.force, draws=False)

    def job(self, submission: _Submission, remembers: bool, draws: bool) -> Job:
        """Work that could not be graded last time starts afresh."""
        student, work, earlier = submission.student, submission.work, submission.earlier.results
        self.in_flight[student] = submission
        graded = [name for name in self.notebooks if name in earlier and not earlier[name].problem]
        folder = self.course.folder("autograded", self.name, student)
        return Job(
            student,
            work.files,
            self.notebooks,
            self.course.settings.seed,
            work.problem,
            whole=self.whole,
            draws=draws,
            context=self.surroundings,
            memories=store.load_memories(folder, graded) if remembers else {},
        )

    def read(self, student: str) -> _Submission:
        folder = self.course.folder("submitted", self.name, student)
        work = read_work(self.course, folder, self.assignment.supplied)
        key = digest(self.context, work.digest, work.files.get(TIMESTAMP))
        previous = store.load_results(self.course, self.name, student)
        row, changed = self.book.submission(student), []
        for name in self.notebooks if row else ():
            if self.staleness.work_changed(student, name, previous.get(name), work):
                changed.append(name)
        timestamp = None
        with suppress(UnclearTime):  # the work is graded, and its standing says what is wrong
            timestamp = hand_in_time(self.course, self.name, student, row and row.timestamp)
        return _Submission(student, work, key, timestamp, Earlier(previous, changed))

    def read_after_hook(self, student: str) -> _Submission:
        """The hook may repair the files."""
        try:
            hooks.before(self.course, self.converter, self.name, student)
        except hooks.HookFailed as error:
            submission = self.read(student)
            submission.work.problem = Unreadable(str(error))
            return submission
        return self.read(student)

    def is_up_to_date(self, submission: _Submission) -> bool:
        folder = self.course.folder("autograded", self.name, submission.student)
        for name in self.notebooks:
            result = submission.earlier.results.get(name)
            if not result or result.key != submission.key or result.problem:
                return False
            if not (folder / f"{name}.ipynb").exists():
                return False
        return True

    def refresh(self, submission: _Submission) -> None:
        """The gradebook may lack results that are current, and their listing may be outdated."""
        results = {name: submission.earlier.results[name] for name in self.notebooks}
        before = store.result_files(results)
        for result in results.values():
            if result.basis:
                result.basis.listing = submission.work.listing
        self.record(submission, results)
        if (files := store.result_files(results)) != before:
            self.put_away(submission, files)
        else:
            self.commit(submission)

    def keep(self, graded: Graded) -> None:
        self.output_limit.apply(graded)
        submission = self.in_flight.pop(graded.student)
        work = submission.work
        for name, result in graded.results.items():
            result.key = submission.key
            result.basis = Basis(
                work.digest,
                work.listing,
                self.staleness.sources[name],
                self.outside,
                self.assignment.students_may_edit,
            )
        self.record(submission, graded.results)
        # Results come last: until they are in place, a rerun does this student again.
        files = overlay(supporting(self.assignment.over(work.files)), graded.files)
        files = overlay(files, store.memory_files(graded.memories))
        files = overlay(files, store.result_files(graded.results))
        self.put_away(submission, files, only=len(self.notebooks) == len(self.assignment.notebooks))
        self.graded.add(graded.student)
        if any(result.undrawn for result in graded.results.values()):
            self.undrawn.append(graded.student)
            return
        try:
            hooks.after(self.course, self.converter, self.name, graded.student)
        except hooks.HookFailed as error:
            self.failures.append(f"{error}.")

    def record(self, submission: _Submission, results: dict[str, Result]) -> None:
        student = submission.student
        if changes := self.book.record(student, submission.timestamp, results, submission.earlier):
            self.changes[student] = changes

    def put_away(
        self, submission: _Submission, files: dict[str, bytes], only: bool = False
    ) -> None:
        """The marks are committed once the files have been written, and before they are moved."""
        folder = self.course.folder("autograded", self.name, submission.student)
        with store.replacing(folder, files, self.converter.permissions, only=only):
            self.commit(submission)

    def commit(self, submission: _Submission) -> None:
        self.book.commit()
        student, from_file = submission.student, None
        with suppress(UnclearTime):
            from_file = timestamp_in(
                self.course, self.course.folder("submitted", self.name, student)
            )
        graded = {"digest": submission.work.digest, "timestamp": as_json(from_file)}
        self.course.history.note({graded_work(self.name, student): graded})

    def summarize(self) -> list[str]:
        """Store the late penalties and log how it went. Returns what went wrong."""
        chosen = {*self.chosen, *self.course.students(self.name, "autograded")}
        tally = _Tally()
        penalties: dict[str, float] = {}
        for standing in standings(self.course, self.name, chosen):
            penalties |= standing.penalties_to_store
            if standing.withdrawn:
                text = f"{standing.student} has no score: {standing.folder_problem}"
                self.course.log.warning("%s", printable(text))
            elif standing.submitted:
                self.report_on(standing, tally)
        self.book.store_penalties(penalties)
        self.course.log.info(
            "%s: %d graded in %.1f s, %d unchanged, %d not graded, %d flagged, "
            "%d answers to mark by hand. Mean %.1f of %g so far.",
            self.name,
            len(self.graded.difference(tally.left)),
            time.monotonic() - self.started,
            len(set(self.students).difference(self.graded, tally.left)),
            len(tally.left),
            tally.flagged,
            tally.to_mark,
            sum(tally.scores) / max(len(tally.scores), 1),
            self.assignment.points,
        )
        not_graded = [f"Not graded: {', '.join(tally.left)}."] if tally.left else []
        return self.failures + not_graded

    def report_on(self, standing: Standing, tally: _Tally) -> None:
        notebooks = [standing.notebooks[n] for n in self.notebooks if n in standing.notebooks]
        if changes := self.changes.get(standing.student):
            listed = ", ".join(f"{cell} {_shown(a)} -> {_shown(b)}" for cell, a, b in changes)
            self.course.log.info("Changed for %s: %s", printable(standing.student), listed)
        notes = [
            note for notebook in notebooks if notebook.result for note in notebook.result.notes
        ]
        flags = [note.text for note in notes if note.kind == "flag"]
        for text in flags:
            self.course.log.warning("%s", printable(f"{standing.student}: {text}"))
        tally.flagged += bool(flags)
        if standing.excused:
            return
        problems = [standing.folder_problem, *(n.problem for n in notebooks), standing.late_problem]
        if standing.student in self.unknown:
            problems = ["the gradebook has no such student"]
        if problem := "; ".join(dict.fromkeys(filter(None, problems))):
            self.course.log.error("%s", printable(f"{standing.student} is not graded: {problem}"))
            tally.left.append(standing.student)
        else:
            tally.scores.append(standing.raw_score - standing.penalty)
            tally.to_mark += sum(cell.to_mark for n in notebooks for cell in n.cells.values())


class _Tally:
    def __init__(self) -> None:
        self.left: list[str] = []  # who has no score
        self.scores: list[float] = []
        self.flagged = self.to_mark = 0


def _progress(title: str, students: int) -> tqdm:
    pause = 0.1 if sys.stderr.isatty() else 15  # in a log file, a line now and then is enough
    return tqdm(total=students, desc=title, unit=" student", mininterval=pause, smoothing=0)


def _shown(score: float | None) -> str:
    return "none" if score is None else f"{score:g}"
