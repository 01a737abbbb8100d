"""`course demo`: the whole job, on a small synthetic class drawn from the answer banks."""

import shutil
from pathlib import Path

import click

from course_utils.authoring.bank import Answer, blank_submission, load_bank, submission
from course_utils.authoring.layout import lay_out, nbgrader
from course_utils.classroom.course import Course
from course_utils.classroom.internals import open_course
from course_utils.classroom.source import load_assignment
from course_utils.classroom.standings import standings
from course_utils.model.files import Files, write_folder

_MARKER = ".course-demo"  # only a folder that holds this is ever cleared
_SETTINGS = """
# The demo's own folder and gradebook. Its class runs only the course's own code.
c.CourseDirectory.root = {root!r}
c.CourseDirectory.db_url = {database!r}
c.Grader.allow_unsandboxed = True
"""


def run_demo(folder: Path, pattern: str) -> None:
    if (folder / _MARKER).exists():
        shutil.rmtree(folder)
    lay_out(folder)
    (folder / _MARKER).touch()
    with open(folder / "nbgrader_config.py", "a", encoding="utf-8") as config:
        config.write(
            _SETTINGS.format(root=str(folder), database=f"sqlite:///{folder}/gradebook.db")
        )
    course = open_course(folder)
    assignments = course.assignments(pattern)
    for name in assignments:
        for student, files in _synthetic_class(course, name).items():
            write_folder(course.folder("submitted", name, student), files)
    for command in ("generate_assignment", "autograde", "generate_feedback"):
        click.secho(f"\n$ nbgrader {command} '{pattern}'", bold=True)
        nbgrader(folder, command, pattern)
    _print_marks(course, assignments)
    page = (
        course.folder("feedback", assignments[0], "synthetic-mistakes") / f"{assignments[0]}.html"
    )
    click.echo(f"\nFeedback is in {folder / 'feedback'}. Start with\n  {page.as_uri()}")


def _synthetic_class(course: Course, name: str) -> dict[str, Files]:
    assignment, bank = load_assignment(course, name), load_bank(course.folder("source", name))

    def mixed(answers: list[Answer], count: int) -> Files:
        """A student with some of these answers, each in another exercise."""
        lasts = {a.exercise: a for a in answers if not a.exercise.startswith("capstone")}
        chosen = list(lasts.values())[1::2][:count]
        return submission(
            assignment, {a.exercise: a.written(assignment)[a.exercise] for a in chosen}
        )

    return {
        "synthetic-solution": submission(assignment),
        "synthetic-unusual": mixed(bank.right, 3),
        "synthetic-mistakes": mixed([answer for answer in bank.wrong if answer.hint], 3),
        "synthetic-blank": blank_submission(assignment),
    }


def _print_marks(course: Course, assignments: list[str]) -> None:
    rows: dict[str, list[str]] = {}
    for name in assignments:
        for standing in standings(course, name):
            automatic = [cell for cell in standing.cells if cell.mark and cell.mark.outcomes]
            mark = f"{standing.raw_score:g} / {sum(cell.points for cell in automatic):g}"
            rows.setdefault(standing.student, []).append(mark)
    click.secho("\nAutomatic marks (written answers await a TA)", bold=True)
    for student, marks in {"": assignments, **rows}.items():
        cells = (
            mark.rjust(max(len(name), 9)) for mark, name in zip(marks, assignments, strict=True)
        )
        click.echo(f"{student:20}" + "  ".join(cells))
