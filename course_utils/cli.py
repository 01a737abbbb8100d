"""The `course` command: what nbgrader lacks."""

import sys
from pathlib import Path
from typing import Any

import click
lazy from sqlalchemy.exc import OperationalError

from course_utils.desk.command import mark
from course_utils.lms import commands as lms
from course_utils.reports import commands as reports
lazy from course_utils.authoring.audit import Audit
lazy from course_utils.authoring.compare import compare_course
lazy from course_utils.authoring.demo import run_demo
lazy from course_utils.authoring.layout import lay_out, nbgrader
lazy from course_utils.authoring.mutation_audit import audit_mutants
lazy from course_utils.authoring.needs import needed_demonstrations
lazy from course_utils.classroom.internals import explain_failure, open_any_course, open_course
lazy from course_utils.model.errors import GradingError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (GradingError, OSError, OperationalError) as error:
            raise click.ClickException(explain_failure(error)) from error


@click.group(
    cls=_Commands,
    commands=[mark, *reports.COMMANDS, *lms.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
def main() -> None:
    """Tools beside nbgrader's own commands. Run them in the course's folder."""


@main.command()
@click.argument("assignment", default="*")
@click.option(
    "--mutate", is_flag=True, help="Grade mechanical alterations of the solution instead."
)
@click.option(
    "--seeds",
    default=3,
    show_default=True,
    type=click.IntRange(1),
    help="Seeds to try the solution on.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="Only this bank answer (* matches any) or, with --mutate, exercise. Repeatable.",
)
@click.option("--verbose", is_flag=True, help="Show the feedback that each wrong answer gets.")
def audit(assignment: str, mutate: bool, seeds: int, only: tuple[str, ...], verbose: bool) -> None:
    """Prove the checks of ASSIGNMENT, or of all assignments.

    Grades the solution, the blank release and the answer bank through the real grader, and looks
    for leaks. Exits 1 and says why if anything is amiss. The gradebook is not touched.
    """
    course, failed = open_course(), False
    for name in course.assignments(assignment):
        subject = Audit(course, name, verbose)
        summary, faults = (
            audit_mutants(subject, list(only)) if mutate else subject.run(seeds, list(only))
        )
        for fault in faults:
            click.echo(f"✗ {fault}")
        click.echo(f"{name} {'FAILS' if faults else 'passes'}: {summary}.")
        failed |= bool(faults)
    raise SystemExit(failed)


@main.command()
@click.argument("assignment", default="*")
def plan(assignment: str) -> None:
    """Show which demonstrations of ASSIGNMENT must run for the solution's marks, and why."""
    course = open_course()
    for name in course.assignments(assignment):
        for line in needed_demonstrations(course, name):
            click.echo(line)


@main.command()
@click.argument("assignment", default="*")
def compare(assignment: str) -> None:
    """Try this grader on an existing nbgrader course, changing nothing.

    Grades the solution and the submissions of ASSIGNMENT, or of all assignments, in the sandbox.
    Lists each automatic mark that differs from the gradebook's, with the reason, and any setting
    that would be refused. Exits 0 if there is nothing to list, and 1 otherwise.
    """
    sys.dont_write_bytecode = True  # the course's config may import modules from its folder
    raise SystemExit(not compare_course(open_any_course(), assignment))


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Lay out a ready course in FOLDER, which must be new or empty.

    It gets the six assignments with their solutions, their releases, and nbgrader_config.py.
    """
    lay_out(folder)
    nbgrader(folder, "generate_assignment", "*")
    click.echo(f"The course is in {folder}. Hand out the folders in {folder / 'release'}.")


@main.command()
@click.argument("folder", default="demo", type=click.Path(file_okay=False, path_type=Path))
@click.option("--assignment", default="*", help="Only this assignment.")
@click.option(
    "--writers",
    default=5,
    show_default=True,
    type=click.IntRange(0, 100),
    help="More students for the first assignment, who differ only in their written answers.",
)
def demo(folder: Path, assignment: str, writers: int) -> None:
    """Release, grade and give feedback to a small synthetic class, in FOLDER (default: demo).

    FOLDER must be new, empty or an earlier demo's. No other gradebook is touched.
    """
    run_demo(folder.resolve(), assignment, writers)
