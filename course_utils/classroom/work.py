"""A student's folder in submitted/: its files, and how to tell that they have changed."""

import os
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from course_utils.classroom.course import Course
from course_utils.classroom.folders import as_text
from course_utils.model.errors import Unreadable
from course_utils.model.files import CLUTTER, MAX_FILES, Files, read_folder
from course_utils.model.fingerprint import digest
from course_utils.model.lms_record import RECORD, TIMESTAMP

_CLOCK_TICK_NS = 2 * 10**9  # the coarsest that file systems have


@dataclass
class Work:
    files: Files
    problem: Unreadable | None  # why the files could not be read
    digest: str  # leaves out when the work was handed in, which moves no mark
    listing: str


def read_work(course: Course, folder: Path, supplied: Collection[str] = ()) -> Work:
    """Without copies of the `supplied` files. `course.students` says whose folders may be read."""
    before = listing(folder)
    try:
        files = read_folder(folder, [*course.ignore, "course_utils"], supplied=supplied)
    except (Unreadable, OSError) as error:
        causes = getattr(error, "causes", ())
        return Work({}, Unreadable(as_text(str(error)), *causes), digest("unreadable"), "")
    handed_in = {name: data for name, data in files.items() if name not in (TIMESTAMP, RECORD)}
    return Work(files, None, digest(handed_in), before)


def listing(folder: Path) -> str:
    """A digest of names, sizes and dates: while it stays the same, so do the files.

    It is empty where it would prove nothing, as when a file could change again within a tick.
    """
    entries: list[tuple[bytes, int, int, int]] = []
    settled = time.time_ns() - _CLOCK_TICK_NS
    pending, start = [os.fsencode(folder)], len(os.fsencode(folder))
    try:
        while pending:
            for entry in os.scandir(pending.pop()):
                if os.fsdecode(entry.name) in CLUTTER:
                    continue
                info = entry.stat(follow_symlinks=False)
                if info.st_ctime_ns > settled or len(entries) > MAX_FILES:
                    return ""
                # No program can set the ctime, as `cp -p` and unzip do the mtime.
                entries.append(
                    (entry.path[start:], info.st_size, info.st_mtime_ns, info.st_ctime_ns)
                )
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    except OSError:
        return ""
    return digest(sorted(entries))
