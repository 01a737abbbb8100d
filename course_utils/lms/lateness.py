"""What an LMS tells of lateness, as the timestamp.txt that nbgrader's late penalty reads."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from nbgrader import api
lazy import dateparser

from course_utils.classroom.course import Course
from course_utils.classroom.records.gradebook import open_gradebook
from course_utils.classroom.scores.late_policy import LateRule
from course_utils.model.lms_record import CANVAS, MOODLE, Record
from course_utils.model.times import UnclearTime, read_local_time, to_utc

_ZONE = "--timezone, such as America/Toronto"


class Deadline:
    def __init__(self, course: Course, assignment: str) -> None:
        self._assignment = assignment
        with open_gradebook(course) as gradebook:
            row = gradebook.db.query(api.Assignment).filter_by(name=assignment).first()
            self.due: datetime | None = row.duedate if row else None
        self.penalized = LateRule(course, assignment).costs_marks

    def timestamp(self, record: Record, zone: tzinfo | None) -> datetime | None:
        if record.marked_late and self.due:
            return self.due + timedelta(seconds=1)  # the least that LATE can mean
        if record.local_time and zone:
            return to_utc(record.local_time, zone)
        return None

    def doubt(self, record: Record) -> str:
        """What to do so that the submission's lateness is known; empty if it is."""
        if record.lms == CANVAS:
            if record.marked_late and not self.due:
                return (
                    "Canvas marks work as late, but nbgrader has no deadline. Set it with `nbgrader"
                    f' db assignment add {self._assignment} --duedate="2030-01-31 23:59:00 '
                    'America/Toronto"`, and import again.'
                )
            return ""
        if record.timestamp or not self.due:
            return ""
        if record.lms == MOODLE:
            return (
                "Moodle's archive has no hand-in times. Import it with --worksheet, naming a "
                f"grading worksheet that has them, and {_ZONE}."
            )
        return f"Blackboard's times name no time zone. Import the archive with {_ZONE}."


def parse_time(text: str) -> datetime | None:
    """A date and time as Moodle writes it in any language. None if it could mean two."""
    with suppress(UnclearTime):  # as a spreadsheet may have rewritten it
        return read_local_time(text)
    if re.search(r"(?<![\d/.-])\d\d?[/.-]\d\d?[/.-]\d", text) or not re.search(r"\d:\d\d", text):
        return None
    settings = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    time = dateparser.parse(text[:100], settings=settings)
    return time if time and f"{time.year}" in text and not time.tzinfo else None
