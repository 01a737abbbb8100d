"""`course extend`, `excuse`, `extensions`, `totals`, `history` and `restore`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from course_utils.terminal import printable
lazy from course_utils.classroom.course import Course
lazy from course_utils.classroom.internals import open_course
lazy from course_utils.classroom.records import extensions
lazy from course_utils.classroom.records.database import LostGradebook
lazy from course_utils.classroom.records.restore import restore
lazy from course_utils.classroom.records.safekeeping import catch_up
lazy from course_utils.classroom.scores.totals import totals
lazy from course_utils.classroom.settings.exact_times import home_zone
lazy from course_utils.model.times import UnclearTime, read_typed_time
lazy from course_utils.reports import listings

_MAX_DAYS = 3650
_students = click.argument("students", metavar="STUDENT...", nargs=-1, required=True)
_reason = click.option("--reason", default="", help="Kept in the history. Students do not see it.")


@contextmanager
def _locked_course() -> Iterator[Course]:
    course = open_course()
    with course.locked():
        yield course


@click.command()
@click.argument("assignment")
@_students
@click.option(
    "--until", metavar="TIME", help='The new deadline, as "2030-03-05 23:59 America/Toronto".'
)
@click.option(
    "--days",
    type=click.FloatRange(0, _MAX_DAYS, min_open=True),
    metavar="N",
    help="Days of 24 hours after the class's due date, wherever that moves.",
)
@click.option("--revoke", is_flag=True, help="Take their extensions back.")
@_reason
def extend(
    assignment: str,
    students: tuple[str, ...],
    until: str | None,
    days: float | None,
    revoke: bool,
    reason: str,
) -> None:
    """Give students a later deadline for ASSIGNMENT, before or after they hand in.

    It replaces any extension that they had, and needs no regrade.
    """
    if (until is not None) + (days is not None) + revoke != 1 or math.isnan(days or 0):
        raise click.UsageError("Give one of --until TIME, --days N and --revoke.")
    with _locked_course() as course:
        if revoke:
            extensions.revoke(course, "extension", assignment, list(students), reason)
            click.echo(printable(f"Revoked for {', '.join(students)}."))
            return
        try:
            by = days or read_typed_time(until or "", home_zone(course.app.config))
        except UnclearTime as error:
            raise click.BadParameter(f"{error}.", param_hint="--until") from None
        extensions.extend(course, assignment, list(students), by, reason)
        click.echo(listings.extensions_table(course, assignment, students))


@click.command()
@click.argument("assignment")
@_students
@click.option("--revoke", is_flag=True, help="Make the assignment count for them again.")
@_reason
def excuse(assignment: str, students: tuple[str, ...], revoke: bool, reason: str) -> None:
    """Excuse students from ASSIGNMENT: they get no score for it, and their totals leave it out."""
    with _locked_course() as course:
        if revoke:
            extensions.revoke(course, "excusal", assignment, list(students), reason)
        else:
            extensions.excuse(course, assignment, list(students), reason)
    verb = "No longer excused" if revoke else "Excused"
    click.echo(printable(f"{verb} from {assignment}: {', '.join(students)}."))


@click.command("extensions")
@click.argument("assignment", required=False)
def list_extensions(assignment: str | None) -> None:
    """List the extensions and excusals that are in force, for ASSIGNMENT or for all."""
    with _locked_course() as course:
        click.echo(listings.extensions_table(course, assignment))


@click.command("totals")
@click.option(
    "--to",
    "--csv",
    metavar="FILE.csv",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write them to this CSV file instead.",
)
def show_totals(to: Path | None) -> None:
    """Show each student's total for the term, in percent.

    `c.Totals` in nbgrader_config.py sets the weights and how many of the lowest are dropped.
    A total that rests on unfinished work is marked as provisional, with the reason.
    """
    if to and to.suffix.lower() != ".csv":
        raise click.UsageError(f"--to takes a name that ends in .csv, not {to}.")
    assignments, everyone = totals(open_course())
    if to:
        listings.write_totals(to, assignments, everyone)
        click.echo(f"Wrote {to}")
    else:
        click.echo(listings.totals_table(assignments, everyone))
    provisional = sum(bool(total.unfinished) for total in everyone)
    click.echo(f"{provisional} of {len(everyone)} totals are provisional.")


@click.command()
@click.argument("assignment", required=False)
@click.option("--student", metavar="ID", help="Only what concerns this student.")
@click.option("--all", "everything", is_flag=True, help="Also the roster, points and hand-ins.")
def history(assignment: str | None, student: str | None, everything: bool) -> None:
    """Show who changed marks, comments, flags, extensions and due dates, oldest first.

    It works even when the gradebook is lost.
    """
    course = open_course()
    try:
        catch_up(course.directory.db_url, course.directory)
    except LostGradebook:
        click.echo("The gradebook is lost: `course restore` rebuilds it from this.", err=True)
    click.echo(listings.history_table(course, assignment, student, everything))


@click.command("restore")
def restore_gradebook() -> None:
    """Rebuild a deleted or damaged gradebook from its history and the results in autograded/.

    A damaged file is kept under another name. A gradebook that is whole is left alone.
    """
    course = open_course()
    with course.exclusive():
        click.echo(printable("\n".join(restore(course))))


COMMANDS: list[click.Command] = [
    extend,
    excuse,
    list_extensions,
    show_totals,
    history,
    restore_gradebook,
]
