"""`nbgrader release_feedback`, also for a class where some work came through an LMS."""

import os
from collections.abc import Iterator
from pathlib import Path

from nbgrader.exchange.default import ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from course_utils.classroom.course import Course
from course_utils.model.errors import GradingError


class ReleaseFeedback(ExchangeReleaseFeedback):
    def copy_files(self) -> None:
        course = Course(self.coursedir, self)
        try:
            with course.locked():
                for assignment in course.assignments(self.coursedir.assignment_id):
                    self._release(course, assignment)
        except (GradingError, OSError) as error:
            self.fail(str(error))

    def _release(self, course: Course, assignment: str) -> None:
        students, elsewhere = course.students(assignment, "feedback"), []
        if not students:
            raise GradingError(
                f"There is no feedback: run `nbgrader generate_feedback {assignment}`."
            )
        for student in students:
            folder = course.folder("feedback", assignment, student)
            path = folder / "submission_secret.txt"
            if not (secret := path.is_file() and path.read_text("utf-8", "replace")):
                elsewhere.append(student)
                continue
            for name, page in _names(folder, course.folder("submitted", assignment, student)):
                checksum = notebook_hash(secret=secret, notebook_id=name)
                staged = Path(self.dest_path, f"{checksum}-tmp.html")
                staged.write_bytes(page.read_bytes())
                staged.chmod(page.stat().st_mode)
                os.replace(staged, staged.with_name(f"{checksum}.html"))
        self.log.info(
            "%s: released feedback to %d students.", assignment, len(students) - len(elsewhere)
        )
        if elsewhere:
            self.log.warning(
                "Not released, as their work did not come through the exchange: %s. "
                "Return their pages in %s/ the way that it came.",
                ", ".join(elsewhere),
                self.coursedir.feedback_directory,
            )


def _names(feedback: Path, submitted: Path) -> Iterator[tuple[str, Path]]:
    """Students fetch a page by the name that they gave the notebook, such as `hw (1)`."""
    pages = {page.stem: page for page in feedback.glob("*.html")}
    handed_in = {notebook.stem for notebook in submitted.glob("*.ipynb")}
    yield from pages.items()
    unfetched = sorted(pages.keys() - handed_in)
    yield from zip(
        sorted(handed_in - pages.keys()), map(pages.__getitem__, unfetched), strict=False
    )
