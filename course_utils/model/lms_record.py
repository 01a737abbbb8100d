"""What an import knows of a submission. It is kept in the submission's folder."""

from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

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
    except (OSError, msgspec.DecodeError):
        return None


def unknown_time(folder: Path, timestamp: datetime | None) -> Literal["", "late", "undated"]:
    """What an import left open about when the work in `folder` came, given its timestamp.txt.

    "late": Canvas says that it is late, but not by how much; the timestamp is a stand-in.
    "undated": the LMS gave no time. Empty if the time is known, or has been changed by hand.
    """
    record = read_record(folder)
    if record is None or timestamp != record.timestamp:
        return ""
    if record.lms == CANVAS:
        return "late" if record.marked_late else ""
    return "" if timestamp else "undated"
