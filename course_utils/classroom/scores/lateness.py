"""How late each student's work is, given extensions, and what that costs across the term."""

import functools
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from course_utils.classroom.course import Course, refuse_unknown
from course_utils.classroom.folders import as_text
from course_utils.classroom.records.contents import as_json
from course_utils.classroom.records.database import tables
from course_utils.classroom.records.history import Key
from course_utils.classroom.scores.late_policy import DAY, LatePolicy, LateRule
from course_utils.classroom.scores.staleness import graded_work
from course_utils.classroom.scores.standing import Standing
from course_utils.classroom.settings.exact_times import home_zone
from course_utils.model.lms_record import TIMESTAMP, unknown_time
from course_utils.model.times import UnclearTime, read_time, read_zone

_VERY_LATE = 365.0 * DAY
_DOUBTS = {
    "late": "Canvas says that it is late, but not by how much; write its time in timestamp.txt",
    "undated": "its time of hand-in is unknown; import it again with --timezone (and, from "
    "Moodle, --worksheet)",
}


def hand_in_time(
    course: Course, assignment: str, student: str, stored: datetime | None
) -> datetime | None:
    """What timestamp.txt says. Without it, `stored`, the gradebook's, unless that came from it.

    Raises `UnclearTime`.
    """
    if time := timestamp_in(course, course.folder("submitted", assignment, student)):
        return time
    if stored is None:
        return None
    if graded := course.history.values().get(graded_work(assignment, student)):
        came_from_file = graded["timestamp"] == as_json(stored)
    else:
        came_from_file = (course.folder("autograded", assignment, student) / TIMESTAMP).exists()
    return None if came_from_file else stored


def timestamp_in(course: Course, folder: Path) -> datetime | None:
    path = os.path.join(folder, TIMESTAMP)
    try:
        if os.path.islink(path):
            raise UnclearTime("it is a link")
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            text = file.read(1000).decode("utf-8-sig", "replace").strip()
        return read_time(text, course.time_zone) if text else None
    except (OSError, UnclearTime) as error:
        raise UnclearTime(as_text(f"{TIMESTAMP}: {error}")) from None


def extended(due: datetime, extension: dict[str, Any]) -> datetime:
    """The deadline under an extension of `course extend`. It is never before the class's."""
    if "until" in extension:
        return max(due, datetime.fromisoformat(extension["until"]))
    return due + timedelta(days=extension["days"])


def shown_time(course: Course, time: datetime) -> str:
    """In the course's time zone."""
    local = time.replace(tzinfo=UTC).astimezone(read_zone(home_zone(course.app.config)))
    return f"{local:%Y-%m-%d %H:%M:%S %Z}"


@dataclass
class _HandIn:
    """When one piece of work came. If that is in doubt, it was `least` to `most` seconds late."""

    timestamp: datetime | None = None
    deadline: datetime | None = None
    least: float = 0
    most: float = 0
    doubt: str = ""
    unreadable: bool = False


class Term:
    """The deadlines of all assignments, since the free late days are shared between them."""

    def __init__(self, course: Course, db: Connection) -> None:
        self._course, self._db, self._history = course, db, course.history.values()
        rows = db.execute(tables["assignment"].select()).all()
        rows = sorted(rows, key=lambda row: (row.duedate or datetime.min, row.name))
        self.due_dates: dict[str, datetime | None] = {row.name: row.duedate for row in rows}
        self._ids = {row.name: row.id for row in rows}
        self.submissions = functools.cache(self._submissions)
        self.folders = functools.cache(functools.partial(course.folders.students, "submitted"))
        self._rules = functools.cache(self._rule_with)
        known = {*self.due_dates, *course.folders.assignments()}
        named = LatePolicy(config=course.app.config).assignments
        refuse_unknown("c.LatePolicy.assignments", named, known, "assignment")
        for name in known:
            self._rules(name, "null")  # a mistake stops the command before anyone is late

    def _submissions(self, assignment: str) -> dict[str, Any]:
        """The gradebook's rows, by student."""
        query = tables["submitted_assignment"].select()
        rows = self._db.execute(query.filter_by(assignment_id=self._ids[assignment]))
        return {row.student_id: row for row in rows}

    def _rule_with(self, assignment: str, options: str) -> LateRule:
        return LateRule(self._course, assignment, json.loads(options))

    def _rule(self, assignment: str, student: str) -> LateRule:
        options = self._history.get(Key("late options", assignment, student))
        return self._rules(assignment, json.dumps(options))

    def is_excused(self, assignment: str, student: str) -> bool:
        return Key("excusal", assignment, student) in self._history

    def deadline(self, assignment: str, student: str) -> datetime | None:
        due = self.due_dates[assignment]
        if due is None:
            return None
        deadlines = []
        if extension := self._history.get(Key("extension", assignment, student)):
            deadlines.append(extended(due, extension))
        row = self.submissions(assignment).get(student)
        if row and row.extension:
            deadlines.append(due + row.extension)
        return max(deadlines, default=due)

    def _hand_in(self, assignment: str, student: str) -> _HandIn:
        row = self.submissions(assignment).get(student)
        hand_in = _HandIn(row and row.timestamp, self.deadline(assignment, student))
        unknown = ""
        if self.folders(assignment).get(student) == "":
            try:
                hand_in.timestamp = hand_in_time(
                    self._course, assignment, student, hand_in.timestamp
                )
            except UnclearTime as error:
                return _HandIn(None, hand_in.deadline, 0, _VERY_LATE, str(error), unreadable=True)
            folder = self._course.folder("submitted", assignment, student)
            unknown = unknown_time(folder, hand_in.timestamp)
        if hand_in.deadline is None:
            return hand_in
        if hand_in.timestamp:
            hand_in.least = max(0.0, (hand_in.timestamp - hand_in.deadline).total_seconds())
        elif unknown == "late" and hand_in.deadline == self.due_dates[assignment]:
            hand_in.least = 1
        hand_in.most = _VERY_LATE if unknown else hand_in.least
        hand_in.doubt = _DOUBTS.get(unknown, "")
        return hand_in

    def _free_days_left(self, assignment: str, student: str) -> tuple[int, int]:
        """The fewest and the most that earlier deadlines can have left."""
        fewest = most = self._rule(assignment, student).policy.free_days
        for earlier, due in self.due_dates.items():
            if earlier == assignment or not most:
                break
            has_work = self.folders(earlier).get(student) == ""
            if due is None or not has_work or self.is_excused(earlier, student):
                continue
            hand_in, rule = self._hand_in(earlier, student), self._rule(earlier, student)
            if hand_in.doubt:
                fewest -= rule.usable(fewest)
            else:
                fewest -= rule.charge(hand_in.least, fewest).free_days
                most -= rule.charge(hand_in.least, most).free_days
        return fewest, most

    def apply(self, assignment: str, standing: Standing) -> None:
        """Fill in the times and penalties of work whose marks have been read."""
        hand_in = self._hand_in(assignment, standing.student)
        standing.timestamp, standing.seconds_late = hand_in.timestamp, hand_in.least
        if hand_in.unreadable:
            standing.late_problem = hand_in.doubt
        elif hand_in.most and not standing.excused:
            self._penalize(assignment, standing, hand_in)

    def _penalize(self, assignment: str, standing: Standing, hand_in: _HandIn) -> None:
        student, notebooks = standing.student, standing.notebooks.values()
        rule = self._rule(assignment, student)
        if not rule.costs_marks:
            for notebook in notebooks:
                if hand_in.least and not notebook.result:  # stock nbgrader's verdict stands
                    notebook.penalty = notebook.stored_penalty
            return
        scores = [notebook.raw_score for notebook in notebooks]
        fewest, most = self._free_days_left(assignment, student)
        best, worst = rule.charge(hand_in.least, most), rule.charge(hand_in.most, fewest)
        penalties = rule.penalties(student, scores, standing.max_score, best)
        if best != worst and penalties != rule.penalties(
            student, scores, standing.max_score, worst
        ):
            earlier = "its free late days depend on earlier work whose time of hand-in is unknown"
            standing.late_problem = hand_in.doubt or earlier
            return
        for notebook, penalty in zip(notebooks, penalties, strict=True):
            notebook.penalty = penalty
        standing.free_days = best.free_days
        if hand_in.timestamp and hand_in.deadline and not hand_in.doubt:
            is_extended = hand_in.deadline != self.due_dates[assignment]
            standing.late_steps = [
                f"{'With your extension, the' if is_extended else 'The'} deadline was "
                f"{shown_time(self._course, hand_in.deadline)}. "
                f"You handed in at {shown_time(self._course, hand_in.timestamp)}.",
                *rule.steps(best, most, standing.raw_score, standing.max_score),
            ]
