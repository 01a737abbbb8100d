"""The tables that `course totals`, `extensions` and `history` print."""

import json
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

from course_utils.classroom.course import Course
from course_utils.classroom.records.extensions import allowances
from course_utils.classroom.records.history import Entry
from course_utils.classroom.scores.late_policy import DAY, duration
from course_utils.classroom.scores.lateness import shown_time
from course_utils.classroom.scores.totals import Part, Total
from course_utils.model.errors import GradingError
from course_utils.reports.tables import aligned, write_csv

# What the history holds only so that a gradebook can be restored, or staleness told.
_BOOKKEEPING = {
    *("student", "first name", "last name", "email", "lms id"),
    *("assignment", "points", "task points", "submission", "timestamp", "work", "rubric use"),
}


def totals_table(assignments: list[str], everyone: list[Total]) -> str:
    rows = []
    for total in everyone:
        percent = "-" if total.percent is None else f"{total.percent:.2f}"
        status = f"provisional: {_unfinished(total)}" if total.unfinished else "final"
        rows.append(
            [total.student, *map(_part, total.parts), str(total.free_days), percent, status]
        )
    table = aligned(["student", *assignments, "late days", "total", "status"], rows)
    return f"{table}\n\nScores are in percent. Those in brackets are dropped."


def _part(part: Part) -> str:
    if part.percent is None:
        return "excused" if part.status == "excused" else "-"
    return f"({part.percent:.1f})" if part.dropped else f"{part.percent:.1f}"


def _unfinished(total: Total) -> str:
    return "; ".join(f"{part.assignment} is {part.status}" for part in total.unfinished)


def write_totals(path: Path, assignments: list[str], everyone: list[Total]) -> None:
    header = ["student_id", "last_name", "first_name", "email", *assignments]
    header += ["total", "status", "late_days_used", "dropped", "excused", "unfinished"]
    rows = []
    for total in everyone:
        row: list[Any] = [total.student, total.last_name, total.first_name, total.email]
        for percent in [*(part.percent for part in total.parts), total.percent]:
            row.append(None if percent is None else round(percent, 4))
        row += ["provisional" if total.unfinished else "final", total.free_days]
        row.append("; ".join(part.assignment for part in total.parts if part.dropped))
        row.append("; ".join(part.assignment for part in total.parts if part.status == "excused"))
        rows.append([*row, _unfinished(total)])
    write_csv(path, header, rows)


def extensions_table(course: Course, assignment: str | None, only: Collection[str] = ()) -> str:
    rows = []
    for allowance in allowances(course, assignment):
        entry = allowance.entry
        deadline = shown_time(course, allowance.deadline) if allowance.deadline else "no due date"
        if entry.student in only or not only:
            what = "excused" if entry.kind == "excusal" else deadline
            rows.append([entry.assignment, entry.student, what, _who(entry), entry.reason])
    if not rows:
        return "There are no extensions or excusals."
    return aligned(["assignment", "student", "deadline", "given by", "reason"], rows)


def history_table(
    course: Course, assignment: str | None, student: str | None, everything: bool
) -> str:
    rows, entries = [], list(course.history.entries())
    for kind, name in (("assignment", assignment), ("student", student)):
        if name is not None and all(getattr(entry, kind) != name for entry in entries):
            raise GradingError(f"The history knows no {kind} {name}. Check the spelling.")
    for entry in entries:
        if entry.kind in _BOOKKEEPING and not everything:
            continue
        if assignment in (None, entry.assignment) and student in (None, entry.student):
            notebook = entry.notebook if entry.notebook != entry.assignment else ""
            where = "/".join(filter(None, (entry.assignment, notebook, entry.cell)))
            when = shown_time(course, entry.when.replace(tzinfo=None))
            rows.append([when, _who(entry), entry.student, where, _change(course, entry)])
    if not rows:
        return "The history has no such entry."
    return aligned(["when", "who", "student", "where", "what"], rows)


def _who(entry: Entry) -> str:
    return f"{entry.who} ({entry.via})" if entry.who else f"unknown (found by {entry.via})"


def _change(course: Course, entry: Entry) -> str:
    old, new = (_value(course, entry.kind, value) for value in (entry.old, entry.new))
    reason = f", because: {entry.reason}" if entry.reason else ""
    return f"{entry.kind}: {old} -> {new}{reason}"


def _value(course: Course, kind: str, value: Any) -> str:
    match kind, value:
        case _, None:
            return "none"
        case _, True:
            return "yes"
        case ("due date" | "timestamp", time) | ("extension", {"until": time}):
            return shown_time(course, datetime.fromisoformat(time))
        case "extension", {"days": days}:
            return duration(days * DAY)
        case "rubric", {"items": items}:
            listed = (f"{item['points']:+g} {item['text'][:30]!r}" for item in items)
            return f"[{', '.join(listed)}]"
        case "nbgrader extension", seconds:
            return "-" * (seconds < 0) + duration(abs(seconds))
        case _, float():
            return f"{value:g}"
    return json.dumps(value, ensure_ascii=False)
