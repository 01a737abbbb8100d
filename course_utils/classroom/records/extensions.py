"""Extensions and excusals. They live in the history, as they may precede any submission."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from course_utils.classroom.course import Course, refuse_unknown
from course_utils.classroom.records import recording
from course_utils.classroom.records.contents import as_json
from course_utils.classroom.records.gradebook import Book, open_gradebook
from course_utils.classroom.records.history import Entry, Key
from course_utils.classroom.records.layout import read_layout
from course_utils.classroom.scores.lateness import shown_time
from course_utils.classroom.scores.standings import Records, open_records
from course_utils.model.errors import GradingError

_KINDS = ("extension", "nbgrader extension", "excusal")


@dataclass
class Allowance:
    """An extension or an excusal that is in force."""

    entry: Entry
    deadline: datetime | None


def extend(
    course: Course, assignment: str, students: list[str], by: datetime | float, reason: str
) -> None:
    """Until a time, or by days after the class's deadline. It replaces any earlier extension."""
    with open_records(course) as records:
        _refuse_strangers(records, assignment, students)
        due = records.term.due_dates[assignment]
    if due is None:
        raise GradingError(
            f"{assignment} has no due date to extend. "
            f"Set it with `nbgrader db assignment add {assignment} --duedate=...`."
        )
    if isinstance(by, datetime) and by <= due:
        raise GradingError(
            f"{shown_time(course, by)} is not after {assignment}'s due date, "
            f"{shown_time(course, due)}."
        )
    value = {"until": as_json(by)} if isinstance(by, datetime) else {"days": by}
    _enter(course, "extension", assignment, students, value, reason)


def excuse(course: Course, assignment: str, students: list[str], reason: str) -> None:
    with open_records(course) as records:
        _refuse_strangers(records, assignment, students)
    _enter(course, "excusal", assignment, students, True, reason)


def revoke(course: Course, kind: str, assignment: str, students: list[str], reason: str) -> None:
    """`kind` is "extension" or "excusal"."""
    entries = [allowance.entry for allowance in allowances(course, assignment)]
    holders = {entry.student for entry in entries if entry.kind.endswith(kind)}
    if lacking := [student for student in students if student not in holders]:
        raise GradingError(f"There is no {kind} in {assignment} for {', '.join(lacking)}.")
    _enter(course, kind, assignment, students, None, reason)


def allowances(course: Course, assignment: str | None) -> list[Allowance]:
    """By assignment and student."""
    latest = {entry.key: entry for entry in course.history.entries() if entry.kind in _KINDS}
    found = []
    with open_records(course) as records:
        due_dates = records.term.due_dates
        if assignment:
            refuse_unknown("The gradebook", [assignment], due_dates, "assignment")
        for entry in latest.values():
            if entry.new and entry.assignment in ([assignment] if assignment else due_dates):
                deadline = records.term.deadline(entry.assignment, entry.student)
                found.append(Allowance(entry, deadline))
    return sorted(found, key=lambda allowance: allowance.entry.key[1:])


def _refuse_strangers(records: Records, assignment: str, students: list[str]) -> None:
    refuse_unknown("The gradebook", [assignment], records.term.due_dates, "assignment")
    known = records.roster.keys() | records.term.folders(assignment).keys()
    if strangers := [student for student in students if student not in known]:
        raise GradingError(
            f"The course has no student {', '.join(strangers)}, so nothing was changed. "
            "`nbgrader db student list` shows the ids, and `nbgrader db student add` adds one."
        )


def _enter(
    course: Course, kind: str, assignment: str, students: list[str], value: Any, reason: str
) -> None:
    with open_gradebook(course) as gradebook:
        if kind == "extension":
            for submission in gradebook.assignment_submissions(assignment):
                if submission.student_id in students:
                    submission.extension = None  # nbgrader's own, which ours replaces
        values = {Key(kind, assignment, student): value for student in students}
        recording.save(gradebook, values, reason=reason)
        penalties: dict[str, float] = {}
        with open_records(course) as records:
            for name in records.term.due_dates:  # free late days pass between them
                for standing in records.standings(name, students):
                    penalties |= standing.penalties_to_store
        Book(gradebook, read_layout(gradebook.db, assignment)).store_penalties(penalties)
