"""`course report`, and the list of all commands that report on or change the records."""

from pathlib import Path

import click

from course_utils.reports import record_commands
lazy from course_utils.classroom.internals import open_course
lazy from course_utils.reports.class_report import write_report


@click.command()
@click.argument("assignment")
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write it.  [default: reports/ASSIGNMENT.html]",
)
def report(assignment: str, to: Path | None) -> None:
    """Write one page on how the class did in ASSIGNMENT, and who needs attention.

    Each student's id opens their feedback, as it stands now.
    """
    course = open_course()
    names = course.assignments(assignment)
    if to and len(names) > 1:
        raise click.UsageError(f"--to takes one assignment, not {', '.join(names)}.")
    if to and to.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"--to takes a name that ends in .html, not {to}.")
    for name in names:
        path = to or course.root / "reports" / f"{name}.html"
        with course.locked():
            write_report(course, name, path)
        click.echo(f"Wrote {path}")


COMMANDS: list[click.Command] = [report, *record_commands.COMMANDS]
