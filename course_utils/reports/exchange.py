"""`nbgrader collect` in any time zone, and `release_feedback` for renamed or imported work."""

import os
import re
from pathlib import Path
from typing import Any

from nbgrader.exchange.default import ExchangeCollect, ExchangeReleaseFeedback
from nbgrader.utils import notebook_hash

from course_utils.classroom.course import Course
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import standings
from course_utils.classroom.source.load import load_assignment
from course_utils.grading.repair.choose_files import Choice, choose
from course_utils.model.assignment import Master
from course_utils.model.errors import GradingError
from course_utils.model.times import UnclearTime, read_time
lazy from course_utils.reports import feedback

# Zones such as Istanbul's are abbreviated +03, and + also separates the parts of the name.
_INBOUND = re.compile(r"(?P<student>.+?)\+[^+]+\+(?P<time>[^+]+(\+\d{2,4})?)(\+[\w=-]{12})?")


class Collect(ExchangeCollect):
    def _path_to_record(self, path: str) -> dict[str, Any]:
        name = Path(path).name
        parts = _INBOUND.fullmatch(name) or self.fail(f"{path} is not student+assignment+time.")
        try:
            timestamp = read_time(parts["time"], self.timezone)
        except UnclearTime as why:
            advice = "Set c.Exchange.timezone to the zone that the students' nbgrader uses"
            self.fail(f"Nothing was collected. In the name of {path}, {why}. {advice}.")
        return {"username": parts["student"], "filename": name, "timestamp": timestamp}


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
        masters = load_assignment(course, assignment).notebooks
        stale = [
            standing.student
            for standing in standings(course, assignment, only=set(students))
            if _is_out_of_date(standing, course.folder("feedback", assignment, standing.student))
        ]
        students = [student for student in students if student not in stale]
        for student in students:
            folder = course.folder("feedback", assignment, student)
            path = folder / "submission_secret.txt"
            if not (secret := path.is_file() and path.read_text("utf-8", "replace")):
                elsewhere.append(student)
                continue
            submitted = course.folder("submitted", assignment, student)
            for name, page in _names(folder, submitted, masters).items():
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
        if stale:
            raise GradingError(
                f"Not released, as their pages are out of date: {', '.join(stale)}. "
                "Run autograde and generate_feedback again."
            )


def _is_out_of_date(standing: Standing, folder: Path) -> bool:
    """The marks are stale, or have changed since the pages in the folder were written."""
    for name, notebook in standing.notebooks.items():
        written = feedback.stamp_on(folder / f"{name}.html")
        if notebook.stale or written not in (None, feedback.stamp(standing, name)):
            return True
    return False


def _names(folder: Path, submitted: Path, masters: dict[str, Master]) -> dict[str, Path]:
    """Students fetch a page by the name that they gave the notebook, such as `hw (1)`."""
    pages = {page.stem: page for page in folder.glob("*.html")}
    handed_in = [path for path in submitted.glob("*.ipynb") if not path.is_symlink()]
    names = dict(pages)
    unpaired_pages, unpaired_files = set(pages), {path.stem for path in handed_in}
    # The grader's own choice, which goes by what is in the notebooks.
    choices = choose({path.name: path.read_bytes() for path in handed_in}, masters)
    for notebook, choice in choices.items():
        if isinstance(choice, Choice) and choice.path and notebook in pages:
            names[Path(choice.path).stem] = pages[notebook]
            unpaired_pages.discard(notebook)
            unpaired_files.discard(Path(choice.path).stem)
    # A file that could not be read has no content to go by, but its page says what is wrong.
    for name, notebook in zip(sorted(unpaired_files), sorted(unpaired_pages), strict=False):
        names[name] = pages[notebook]
    return names
