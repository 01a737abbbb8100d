"""Whether stored marks are still those of the work and the assignment as they are now."""

import functools
from pathlib import Path

from course_utils.classroom.course import Course
from course_utils.classroom.records.history import Key
from course_utils.classroom.scores import comparison
from course_utils.classroom.scores.standing import ASSIGNMENT_CHANGED
from course_utils.classroom.source.digests import outside_digest, source_digests
from course_utils.classroom.source.files import public_files
from course_utils.classroom.work import Work, listing, read_work
from course_utils.model.files import Files
from course_utils.model.results import RESULT_SUFFIX, Basis, Result

WORK_CHANGED = "the work has changed since it was autograded"
RESULT_LOST = "its result in autograded/ is missing or damaged; run autograde"


def graded_work(assignment: str, student: str) -> Key:
    """Under this key the history has the digest and the timestamp.txt of what was last graded."""
    return Key("work", assignment, student)


class Staleness:
    """For one assignment. Its source is looked at once, however many students there are."""

    def __init__(self, course: Course, assignment: str) -> None:
        self._course, self._assignment = course, assignment
        self._history = course.history.values()
        self.sources = source_digests(course, assignment)
        self.outside = functools.cache(functools.partial(outside_digest, course))

    def reason(self, student: str, folder: Path, notebook: str, result: Result | None) -> str:
        """Why the marks of this notebook in the submitted `folder` are stale; empty if not."""
        if not self.sources:  # the assignment has been retired, so its marks are for good
            return ""
        if notebook not in self.sources:
            return ASSIGNMENT_CHANGED
        if result and result.basis:
            return self._by_digests(folder, notebook, result.basis)
        graded = self._course.folder("autograded", self._assignment, student)
        was_ours = graded_work(self._assignment, student) in self._history
        is_damaged = not result and (graded / f"{notebook}{RESULT_SUFFIX}").exists()
        if is_damaged or (was_ours and not graded.is_dir()):
            return RESULT_LOST
        if comparison.source_differs(self._course, self._assignment, graded / f"{notebook}.ipynb"):
            return ASSIGNMENT_CHANGED
        files = read_work(self._course, folder, self._public_files).files
        return WORK_CHANGED if self._answers_differ(student, notebook, result, files) else ""

    def _by_digests(self, folder: Path, notebook: str, basis: Basis) -> str:
        if basis.source != self.sources[notebook]:
            return ASSIGNMENT_CHANGED
        for path, then in basis.outside.items():
            if self.outside(path) != then:
                return f"{path} has changed since the work was autograded"
        if basis.listing and basis.listing == listing(folder):
            return ""
        work = read_work(self._course, folder, self._public_files.difference(basis.editable))
        return "" if work.digest == basis.work else WORK_CHANGED

    @functools.cached_property
    def _public_files(self) -> set[str]:
        return set(public_files(self._course, self._assignment))

    def work_changed(self, student: str, notebook: str, result: Result | None, work: Work) -> bool:
        """Whether the notebook was last graded from other files than these."""
        if result and result.basis:
            return result.basis.work != work.digest
        if graded := self._history.get(graded_work(self._assignment, student)):
            return bool(graded["digest"] != work.digest)
        return self._answers_differ(student, notebook, result, work.files)

    def _answers_differ(self, student: str, name: str, result: Result | None, files: Files) -> bool:
        graded = self._course.folder("autograded", self._assignment, student) / f"{name}.ipynb"
        released = self._course.folder("release", self._assignment) / graded.name
        return comparison.answers_differ(files, graded, released, result)
