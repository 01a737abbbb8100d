"""Each student's total for the term: a weighted mean of the assignments' percentages."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from traitlets import Dict, Float, Int, List, Unicode
from traitlets.config import Configurable

from course_utils.classroom.course import Course, refuse_unknown
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.scores.standings import Records, whole_term
from course_utils.model.errors import GradingError


class Totals(Configurable):
    """The settings under `c.Totals` in nbgrader_config.py."""

    weights = Dict(
        value_trait=Float(min=0), help="By assignment. Without them, each weighs its points."
    ).tag(config=True)
    drop_lowest = Int(0, min=0, help="How many lowest percentages do not count.").tag(config=True)
    never_drop = List(Unicode(), help="Assignments that always count.").tag(config=True)


@dataclass(slots=True)
class Part:
    """One assignment in one student's total."""

    assignment: str
    status: str  # a standing's, "not due yet" or "not collected"
    weight: float = 0
    percent: float | None = None  # None if it does not count
    free_days: int = 0
    dropped: bool = False

    @property
    def is_final(self) -> bool:
        return self.status in ("graded", "no submission", "excused")


@dataclass
class Total:
    student: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    parts: list[Part] = field(default_factory=list)

    @property
    def percent(self) -> float | None:
        counted = [part for part in self.parts if part.percent is not None and not part.dropped]
        weight = sum(part.weight for part in counted)
        return (
            sum(part.weight * (part.percent or 0) for part in counted) / weight if weight else None
        )

    @property
    def unfinished(self) -> list[Part]:
        """While there is any, the total is provisional."""
        return [part for part in self.parts if not part.is_final and part.weight]

    @property
    def free_days(self) -> int:
        return sum(part.free_days for part in self.parts)


def totals(course: Course) -> tuple[list[str], list[Total]]:
    """The assignments in order of their due dates, and the students in order of id."""
    settings = Totals(config=course.app.config)
    with whole_term(course) as records:
        names = _assignments(course, records, settings)
        everyone = {student: Total(student) for student in records.students(names)}
        for name in names:
            is_under_way = bool(records.term.folders(name) or records.term.submissions(name))
            for standing in records.standings_of(name, list(everyone)):
                total = everyone[standing.student]
                total.first_name, total.last_name = standing.first_name, standing.last_name
                total.email = standing.email
                total.parts.append(_part(name, standing, settings, is_under_way))
    for total in everyone.values():
        _drop_lowest(total, settings)
    return names, list(everyone.values())


def _assignments(course: Course, records: Records, settings: Totals) -> list[str]:
    names = list(records.term.due_dates)
    for name in course.folders.assignments():
        if name not in names and (name in settings.weights or records.term.folders(name)):
            raise GradingError(
                f"{name} is not in the gradebook, so the totals would leave it out. "
                f"Run `nbgrader generate_assignment {name}` first."
            )
    refuse_unknown("c.Totals.weights", settings.weights, names, "assignment")
    refuse_unknown("c.Totals.never_drop", settings.never_drop, names, "assignment")
    unweighted = [name for name in names if name not in settings.weights]
    if settings.weights and unweighted:
        raise GradingError(
            f"c.Totals.weights has no weight for {', '.join(unweighted)}. "
            "Give 0 to an assignment that does not count."
        )
    return names


def _part(name: str, standing: Standing, settings: Totals, is_under_way: bool) -> Part:
    """`is_under_way` says that anyone's work has come in."""
    weight = settings.weights.get(name, standing.max_score)
    part = Part(name, standing.status, weight, free_days=standing.free_days)
    if part.status == "no submission":
        if standing.deadline and standing.deadline > datetime.now(UTC).replace(tzinfo=None):
            part.status = "not due yet"
        elif not is_under_way:
            part.status = "not collected"
        else:
            part.percent = 0.0
    elif (score := standing.score) is not None and standing.max_score:
        part.percent = 100 * score / standing.max_score
    return part


def _drop_lowest(total: Total, settings: Totals) -> None:
    """Of equal percentages the heaviest goes. The last assignment that counts never does."""
    counted = [part for part in total.parts if part.percent is not None and part.weight]
    candidates = [part for part in counted if part.assignment not in settings.never_drop]
    candidates.sort(key=lambda part: (round(part.percent or 0, 9), -part.weight))
    for part in candidates[: min(settings.drop_lowest, len(counted) - 1)]:
        part.dropped = True
