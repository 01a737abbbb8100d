"""`course import` and `course export`."""

from datetime import tzinfo
from pathlib import Path

import click

from course_utils.model.times import read_zone
from course_utils.terminal import printable
lazy from course_utils.classroom.course import Course
lazy from course_utils.classroom.internals import open_course
lazy from course_utils.lms.exporting import Export
lazy from course_utils.lms.importing import Import
lazy from course_utils.lms.sheets import read_sheet
lazy from course_utils.model.lms_record import MOODLE

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def _zone(name: str) -> tzinfo:
    """Not an abbreviation: EST would be an hour out for half of the year."""
    if name.isalpha() and name.upper() != "UTC":
        raise ValueError(f"{name} is not a time zone's name, such as America/Toronto")
    return read_zone(name)


@click.command("import")
@click.argument("assignment")
@click.argument("archive", type=_INPUT)
@click.option(
    "--timezone",
    metavar="ZONE",
    type=_zone,
    help="The zone in which Blackboard or Moodle shows you times, such as America/Toronto.",
)
@click.option(
    "--worksheet",
    type=_INPUT,
    help="Moodle's grading worksheet or Canvas's gradebook, which tell who is who. Moodle's also "
    "tells which work is a draft and, with --timezone, when it was handed in.",
)
@click.option("--drafts", is_flag=True, help="Also take work that is only a draft in Moodle.")
@click.option(
    "--force",
    is_flag=True,
    help="Take the archive's work even over newer or hand-placed work, or if it looks like "
    "another assignment's.",
)
def import_(
    assignment: str,
    archive: Path,
    timezone: tzinfo | None,
    worksheet: Path | None,
    drafts: bool,
    force: bool,
) -> None:
    """Fill submitted/ from a Canvas, Moodle or Blackboard download.

    ARCHIVE is the zip of all submissions to ASSIGNMENT, as the LMS made it. Each student's latest
    attempt is filed, their own zips are unpacked, and every file that is left out is listed.

    It is safe to repeat. Newer work replaces older, which moves to submitted/.replaced/. For a late
    penalty, set the due date in nbgrader first.

    Exits 1 if some student's work needs your attention; the others' is imported. An archive with
    links, paths that leave it, or over 8 GB unpacked is refused whole.

    \b
      course import flows submissions.zip
      nbgrader autograde flows
    """
    course, assignment = _open(assignment)
    with course.locked(), archive.open("rb") as file:
        job = Import(course, assignment, force, drafts)
        summary = job.run(file, read_sheet(worksheet) if worksheet else None, timezone)
    _report(job.lines | {"Needs your attention": job.troubles}, summary)
    raise SystemExit(bool(job.troubles))


@click.command()
@click.argument("assignment")
@click.argument("sheet", type=_INPUT)
@click.option("--out", required=True, type=_OUTPUT, help="Where to write the filled sheet.")
@click.option(
    "--column",
    metavar="TITLE",
    help="The column to fill, by its title or Canvas's number for it. Needed when the assignment "
    "has another name in Canvas.",
)
@click.option(
    "--out-of",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="POINTS",
    help="The maximum to scale to, in place of the sheet's own.",
)
@click.option(
    "--feedback",
    type=_OUTPUT,
    help="Also generate the feedback pages, and zip them here for upload to the LMS.",
)
def export(
    assignment: str,
    sheet: Path,
    out: Path,
    column: str | None,
    out_of: float | None,
    feedback: Path | None,
) -> None:
    """Fill in the grade sheet that Canvas or Moodle exported.

    SHEET is the CSV file from Canvas's Grades > Export, or Moodle's grading worksheet. The scores
    for ASSIGNMENT, less any late penalty, are scaled to its maximum. Canvas's columns for
    other assignments are dropped, so that the upload cannot change them.

    A cell is left alone, and listed, if the student is excused, locked, absent or not graded, or
    has essays still to mark. Run the command again when they are marked.

    \b
      course export flows grades.csv --out filled.csv --feedback feedback.zip
    """
    paths = [path.resolve() for path in (sheet, out, feedback) if path]
    if len(set(paths)) < len(paths):
        raise click.UsageError("SHEET, --out and --feedback must be different files.")
    course, assignment = _open(assignment)
    with course.locked():
        job = Export(course, assignment, read_sheet(sheet))
        summaries = [job.fill(column, out_of)]
        if feedback:
            summaries.append(job.pack_feedback(feedback))
        out.write_bytes(job.sheet.table.encoded())
    upload = f"Upload {out}."
    if feedback:
        upload = f"Upload {out} first, and then {feedback}."
        if job.sheet.lms == MOODLE:
            upload += " In the other order, Moodle skips the grades as out of date."
    _report(job.lines, " ".join([*summaries, upload]))


def _open(pattern: str) -> tuple[Course, str]:
    course = open_course()
    assignment, *others = course.assignments(pattern)
    if others:
        raise click.UsageError(f"Name one assignment: {', '.join([assignment, *others])}.")
    return course, assignment


def _report(sections: dict[str, list[str]], summary: str) -> None:
    lines = []
    for heading, items in sections.items():
        lines += [f"{heading}:", *(f"  {item}" for item in items)] if items else []
    click.echo(printable("\n".join([*lines, summary])))


COMMANDS: list[click.Command] = [import_, export]
