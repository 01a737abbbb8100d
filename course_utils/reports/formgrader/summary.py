"""A standing in a few words, for a row of a list or the top of a submission's page."""

from typing import NamedTuple

from course_utils.classroom.course import Course
from course_utils.classroom.scores.late_policy import duration
from course_utils.classroom.scores.standing import NOT_AUTOGRADED, Standing
from course_utils.classroom.scores.standings import standings
from course_utils.model.errors import GradingError


class Summary(NamedTuple):
    status: str
    score: float | None = None
    points: float = 0
    remark: str = ""  # why there is no score, or what lateness cost

    def __str__(self) -> str:
        text = self.status.capitalize()
        if self.score is not None:
            so_far = "" if self.status == "graded" else " so far"
            text += f": {_shown(self.score)} / {_shown(self.points)}{so_far}"
        return f"{text}. {self.remark}".strip()


def summarise(standing: Standing, notebook: str | None = None) -> Summary:
    """Of the whole assignment, or of one of its notebooks."""
    if notebook is None or standing.excused or not standing.notebooks:
        remark = _sentence(standing.problem) or _lateness(
            standing, standing.raw_score, standing.penalty
        )
        return Summary(standing.status, standing.score, standing.max_score, remark)
    part = standing.notebooks.get(notebook)
    if part is None or not standing.submitted:
        return Summary("not graded", remark=_sentence(NOT_AUTOGRADED))
    points = sum(cell.points for cell in part.cells.values())
    if problem := part.problem or standing.late_problem:
        return Summary("not graded", None, points, _sentence(problem))
    waits = any(cell.to_mark for cell in part.cells.values())
    return Summary(
        "awaiting marking" if waits else "graded",
        max(0.0, part.raw_score - part.penalty),
        points,
        _lateness(standing, part.raw_score, part.penalty),
    )


def look_up(course: Course, assignment: str, student: str, notebook: str | None = None) -> Summary:
    try:
        standing = next(standings(course, assignment, [student]), Standing(student))
    except GradingError as error:
        return Summary("not graded", remark=str(error))
    return summarise(standing, notebook)


def _lateness(standing: Standing, earned: float, penalty: float) -> str:
    if standing.excused or not (penalty or standing.seconds_late):
        return ""
    late = f"Late by {duration(standing.seconds_late)}" if standing.late_steps else "Late"
    if not penalty:
        return f"{late}, at no cost."
    return f"{late}: {_shown(earned)} less a penalty of {_shown(penalty)}."


def _sentence(phrase: str) -> str:
    return phrase and f"Reason: {phrase.rstrip('.')}."


def _shown(number: float) -> str:
    return f"{round(number, 2):g}"
