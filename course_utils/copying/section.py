"""The class report's section on copying. It is for staff, and no part of anyone's feedback."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from course_utils.classroom.course import Course
from course_utils.classroom.source.load import load_assignment
from course_utils.classroom.work import listing
from course_utils.copying.evidence import Comparison, Pair, most_sharers, threshold
from course_utils.copying.parts import instructors_parts, read_class
from course_utils.copying.passages import Side, side_by_side
from course_utils.model.errors import GradingError

MOST_SHOWN = 50  # pairs side by side
MOST_NAMED = 500  # of the weaker pairs

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass
class Findings:
    compared: int  # students
    pairs: list[Pair]
    shown: dict[Pair, list[tuple[Side, Side]]]
    left_out: dict[str, list[str]]  # by student


# By source folder. A server shows the report again and again while the work stays the same.
_last_search: dict[Path, tuple[dict[Path, str], Findings]] = {}


def copying_section(
    course: Course, assignment: str, link: Callable[[str], str] | None = None
) -> Markup:
    """A `<section>` with its own styles. `link` gives the address for a student's id, or ""."""
    template = _templates.get_template("copying.html")
    try:
        findings = _current_findings(course, assignment)
    except GradingError as error:  # the rest of the report is still of use
        return Markup(template.render(problem=str(error)))
    return Markup(
        template.render(
            problem="",
            findings=findings,
            most_sharers=most_sharers(findings.compared),
            threshold=threshold(findings.compared),
            most_named=MOST_NAMED,
            link=link,
        )
    )


def find_copies(course: Course, name: str) -> Findings:
    assignment = load_assignment(course, name)
    everyone = read_class(course, assignment)
    parts = {student: work.parts for student, work in everyone.items()}
    comparison = Comparison(parts, instructors_parts(assignment))
    pairs = comparison.listed()
    return Findings(
        compared=len(comparison.students),
        pairs=pairs,
        shown={pair: side_by_side(comparison, pair) for pair in pairs[:MOST_SHOWN]},
        left_out={student: work.left_out for student, work in everyone.items() if work.left_out},
    )


def _current_findings(course: Course, name: str) -> Findings:
    source = course.folder("source", name)
    submitted = [course.folder("submitted", name, student) for student in course.students(name)]
    listings = {folder: listing(folder) for folder in (source, *submitted)}
    last = _last_search.get(source)
    if last and last[0] == listings and all(listings.values()):
        return last[1]
    findings = find_copies(course, name)
    _last_search[source] = listings, findings
    return findings
