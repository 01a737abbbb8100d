"""`course mark`."""

import click

lazy from course_utils.classroom.internals import open_course
lazy from course_utils.classroom.scores.standings import open_records
lazy from course_utils.desk.server import serve


@click.command()
@click.argument("assignment", required=False)
@click.option(
    "--port",
    default=8890,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="If it is taken, a port near it is used.",
)
@click.option(
    "--ip",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Only this machine can reach the default.",
)
@click.option("--no-browser", is_flag=True, help="Only print the desk's address.")
def mark(assignment: str | None, port: int, ip: str, no_browser: bool) -> None:
    """Open the marking desk in a browser, at ASSIGNMENT or at the list of all.

    It serves until you press Ctrl-C. Several TAs may use one desk, or each start their own.
    """
    course = open_course()
    names = course.assignments(assignment or "*")
    with open_records(course):  # a lost gradebook is better said here than in the browser
        pass
    serve(course.root, names[0] if len(names) == 1 else "", ip, port, browse=not no_browser)
