"""What an import knows of a submission. It is kept in the submission's folder."""

from datetime import datetime
from pathlib import Path

import msgspec

from course_utils.classroom.course import Course

CANVAS, MOODLE, BLACKBOARD = "Canvas", "Moodle", "Blackboard"
RECORD, TIMESTAMP, RECEIPT = "lms_record.txt", "timestamp.txt", "lms_receipt.txt"


class Record(msgspec.Struct):
    lms: str
    key: str  # Canvas's user id, Moodle's participant id or Blackboard's username
    name: str
    attempt: int  # grows with each: Canvas's attachment id, Blackboard's time; 0 in Moodle
    downloaded: tuple[int, ...]  # the date of its entries in the archive
    marked_late: bool = False
    local_time: datetime | None = None
    timestamp: datetime | None = None  # as written to timestamp.txt, in UTC
    digest: str = ""  # of the files as they came, so that a repair by hand outlives a repeat

    @property
    def anonymous(self) -> bool:
        return self.lms == CANVAS and self.key.startswith("anon_")

    @property
    def order(self) -> tuple[int, tuple[int, ...]]:
        return self.attempt, self.downloaded

    def encoded(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def read_record(folder: Path) -> Record | None:
    try:
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def read_records(course: Course, assignment: str) -> dict[str, Record | None]:
    """For everyone in submitted/. None for work that came another way."""
    return {
        student: read_record(course.folder("submitted", assignment, student))
        for student in course.students(assignment)
    }
