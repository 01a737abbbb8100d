"""Whether stored marks are still those of the work and the assignment as they are now."""

import functools
from pathlib import Path

from course_utils.classroom import comparison
from course_utils.classroom.course import Course
from course_utils.classroom.history import Key
from course_utils.classroom.source_digests import outside_digest, source_digests
from course_utils.classroom.standing import ASSIGNMENT_CHANGED
from course_utils.classroom.work import Work, listing, read_work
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
        if self.sources and notebook not in self.sources:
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
        differs = comparison.work_differs(self._course, self._assignment, student, notebook, result)
        return WORK_CHANGED if differs else ""

    def _by_digests(self, folder: Path, notebook: str, basis: Basis) -> str:
        # With no source at all, the assignment has been retired, and its marks stand.
        if self.sources and basis.source != self.sources[notebook]:
            return ASSIGNMENT_CHANGED
        for path, then in basis.outside.items():
            if self.outside(path) != then:
                return f"{path} has changed since the work was autograded"
        if basis.listing and basis.listing == listing(folder):
            return ""
        return "" if read_work(self._course, folder).digest == basis.work else WORK_CHANGED

    def work_changed(self, student: str, notebook: str, result: Result | None, work: Work) -> bool:
        """Whether the notebook was last graded from other files than these."""
        if result and result.basis:
            return result.basis.work != work.digest
        if graded := self._history.get(graded_work(self._assignment, student)):
            return bool(graded["digest"] != work.digest)
        return comparison.work_differs(self._course, self._assignment, student, notebook, result)
