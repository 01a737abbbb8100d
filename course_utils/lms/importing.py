"""`course import`: from an LMS's archive to submitted/."""

import itertools
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import IO

from msgspec.structs import replace
from nbgrader import api

from course_utils.classroom.course import Course
from course_utils.classroom.records.gradebook import open_gradebook
from course_utils.lms.identities import Filing, Roster, read_records
from course_utils.lms.lateness import Deadline
from course_utils.lms.layouts import HandIn, Unplaced, hand_ins
from course_utils.lms.sheets import Sheet
from course_utils.lms.unpacking import Unpacking
from course_utils.lms.worksheets import add_details
from course_utils.lms.zips import entries
from course_utils.model.errors import GradingError, Unreadable
from course_utils.model.files import Files, is_notebook, read_folder, write_folder
from course_utils.model.fingerprint import digest
from course_utils.model.lms_record import (
    CANVAS,
    MOODLE,
    RECEIPT,
    RECORD,
    TIMESTAMP,
    Record,
)
from course_utils.model.notebook_file import read_notebook
from course_utils.model.times import UnclearTime

MAX_ARCHIVE_GB = 8
MAX_ARCHIVE_FILES = 100_000
_SAMPLE = 10  # students whose notebooks tell which assignment an archive is for
_PERHAPS_A_GROUP = (
    "the name may be a group's, and any of its numbers the user's id. "
    "Give Canvas's gradebook with --worksheet"
)
_TO_TELL_APART = "Give the LMS's sheet with --worksheet, or the roster their e-mail or lms_user_id"


class Import:
    def __init__(self, course: Course, assignment: str, force: bool, drafts: bool) -> None:
        self.course, self.assignment = course, assignment
        self.force, self.takes_drafts = force, drafts
        source = course.folder("source", assignment)
        self.released = set(read_folder(source, course.ignore, limited=False))
        self.deadline = Deadline(course, assignment)
        self.filed = read_records(course, assignment)
        self.store = course.root / course.directory.submitted_directory
        self.unplaced: Unplaced = []
        self.lines: dict[str, list[str]] = defaultdict(list)  # to report, by heading
        self.counts = dict.fromkeys(("new", "updated", "unchanged", "kept as they were"), 0)
        self.troubles: list[str] = []

    def run(self, archive: IO[bytes], sheet: Sheet | None, zone: tzinfo | None) -> str:
        """Returns a summary. An archive is refused, if at all, before anything is written."""
        try:
            arrivals = self.survey(archive, sheet)
        except Unreadable as why:
            raise GradingError(f"{archive.name} is refused: {why}. Nothing was imported.") from None
        lms = arrivals[0].record.lms
        drafts = add_details(sheet, arrivals, with_times=bool(zone)) if sheet else set()
        if lms == MOODLE and not sheet:
            self.lines["Drafts are imported too"] = ["Only --worksheet tells which they are."]
        with open_gradebook(self.course) as gradebook:
            roster = Roster(gradebook.db.query(api.Student))
            students = self.identify(arrivals, roster)
            if not self.takes_drafts:
                students = self.without_drafts(students, drafts)
            self.stamp(students, zone)
            self.enrol(gradebook, roster, students)
            for student, arrival in sorted(students.items()):
                self.file(student, arrival)
        self.lines["Not placed"] = [f"{name}: {why}" for name, why in self.unplaced]
        counts = ", ".join(f"{count} {what}" for what, count in self.counts.items())
        return f"{self.assignment}, from {lms}: {counts}."

    def survey(self, file: IO[bytes], sheet: Sheet | None) -> list[HandIn]:
        archive = entries(file)
        if len(archive) > MAX_ARCHIVE_FILES:
            raise Unreadable(f"it is over the limit of {MAX_ARCHIVE_FILES:,} files")
        for entry in archive:  # no LMS writes such an entry, so nothing here can be trusted
            if entry.hazard:
                raise Unreadable(f"it holds {entry.name[:200]!r}, and {entry.hazard}")
        _check_size(sum(entry.size for entry in archive))
        users = dict(sheet.people) if sheet else {}
        arrivals, unclear = hand_ins(archive, self.released, users, self.unplaced)
        self.troubles += [f"{name}: left out, as {_PERHAPS_A_GROUP}" for name in unclear]
        if not arrivals:
            raise Unreadable(f"of every file, such as {unclear[0]}, {_PERHAPS_A_GROUP}")
        for size in itertools.accumulate(Unpacking(a, self.released).size for a in arrivals):
            _check_size(size)
        if not self.force and (other := self.looks_like(arrivals[:_SAMPLE])) != self.assignment:
            raise Unreadable(
                f"its notebooks are those of {other}, not {self.assignment} (--force overrules)"
            )
        return arrivals

    def looks_like(self, arrivals: list[HandIn]) -> str:
        """The assignment whose cells most of these students have."""
        cells = {
            name: _cell_names(
                {p.name: p.read_bytes() for p in self.course.folder("source", name).glob("*.ipynb")}
            )
            for name in (self.assignment, *self.course.assignments())
        }
        votes = dict.fromkeys(cells, 0)
        for arrival in arrivals:
            own = _cell_names(Unpacking(arrival, self.released).read())
            votes[max(cells, key=lambda n: len(own & cells[n]) / (len(own | cells[n]) or 1))] += 1
        return max(votes, key=votes.__getitem__)

    def identify(self, arrivals: list[HandIn], roster: Roster) -> dict[str, HandIn]:
        """By student id, less those who cannot be told from someone else."""
        filing = Filing([(a.record, a.person) for a in arrivals], self.filed, roster)
        self.lines["Found in the roster by name alone"] = filing.by_name
        students = {}
        for arrival in arrivals:
            record, key = arrival.record, arrival.record.key
            who = f"{arrival.person.name or record.name} ({key})"
            if key in filing.unclear:
                self.troubles.append(f"{who}: left out, as {filing.unclear[key]}. {_TO_TELL_APART}")
                continue
            students[student := filing.ids[key]] = arrival
            if key in filing.misfiled:
                arrival.person.email = ""  # it belongs to the roster's entry
                heading = "Filed earlier under another id; remove that folder and import again"
                self.lines[heading].append(f"{student}: the roster has {filing.misfiled[key]}")
            elif roster.students and student not in roster.students:
                self.lines["New to the gradebook"].append(student)
            if record.lms == CANVAS and re.search(r"_\d+$", record.name):
                heading = "A group's work, filed only under the member whom Canvas names"
                self.lines[heading].append(f"{record.name}: {student}")
        return students

    def without_drafts(self, students: dict[str, HandIn], drafts: set[str]) -> dict[str, HandIn]:
        handed_in = {}
        for student, arrival in students.items():
            if arrival.record.key not in drafts:
                handed_in[student] = arrival
            elif student in self.filed:
                why = "Moodle now has a draft, but earlier work is in submitted/"
                self.troubles.append(f"{student}: {why}; remove that, or give --drafts")
            else:
                self.lines["Left out as drafts, which --drafts would take"].append(student)
        return handed_in

    def stamp(self, students: dict[str, HandIn], zone: tzinfo | None) -> None:
        for student, (record, _, _) in students.items():
            try:
                record.timestamp = self.deadline.timestamp(record, zone)
            except UnclearTime as why:
                self.troubles.append(f"{student}: {why}. Write the time in their timestamp.txt")
                continue
            if doubt := self.deadline.doubt(record):
                if self.deadline.penalized:
                    raise GradingError(f"Nothing was imported, as lateness costs marks. {doubt}")
                self.lines["Lateness is not known to nbgrader"] = [doubt]
            due = self.deadline.due
            if record.marked_late:
                self.lines["Late, by an amount that Canvas does not tell"].append(student)
            elif record.timestamp and due and record.timestamp > due:
                heading = "Late, unless given an extension in nbgrader"
                self.lines[heading].append(f"{student}: by {record.timestamp - due}")

    def enrol(self, gradebook: api.Gradebook, roster: Roster, students: dict[str, HandIn]) -> None:
        """Add what the gradebook lacks, so that later imports find the same people."""
        for student, (record, person, _) in students.items():
            entry = roster.students.get(student) or api.Student(id=student)
            if not (entry.first_name or entry.last_name):
                entry.last_name = person.name or None
            entry.email = entry.email or person.email or None
            if record.lms == CANVAS and not record.anonymous:
                entry.lms_user_id = entry.lms_user_id or record.key
            gradebook.db.add(entry)
        gradebook.db.commit()

    def file(self, student: str, arrival: HandIn) -> None:
        folder = self.course.folder("submitted", self.assignment, student)
        new, old = arrival.record, self.filed.get(student)
        unpacking = Unpacking(arrival, self.released)
        files = unpacking.read()
        self.unplaced += unpacking.unplaced
        new.digest = digest({name: data for name, data in files.items() if name != RECEIPT})
        same = old is not None and (old.digest, old.attempt) == (new.digest, new.attempt)
        if old and same and not new.timestamp and new.lms != CANVAS:
            new.local_time, new.timestamp = old.local_time, old.timestamp
        if old and replace(new, downloaded=old.downloaded) == old:
            self.counts["unchanged"] += 1
        elif not folder.exists():
            self.write(folder, student, files | _own_files(new))
            self.counts["new"] += 1
        elif self.force or self.supersedes(student, old, new, files):
            if old and same:  # only what is known about it has changed, so repairs by hand stay
                files = _handed_in(folder) | _own_files_again(folder, old, new)
            else:
                files |= _own_files(new)
            self.write(folder, student, files)
            self.counts["updated"] += 1
        else:
            self.counts["kept as they were"] += 1
        if unpacking.incomplete:
            self.troubles.append(f"{student}: some files could not be read")
        elif not any(is_notebook(path.name) for path in folder.rglob("*")):
            self.troubles.append(f"{student}: no notebook was handed in")

    def supersedes(self, student: str, old: Record | None, new: Record, files: Files) -> bool:
        """Says why, if not."""
        folder = self.course.folder("submitted", self.assignment, student)
        if old and new.order < old.order:
            if new.downloaded <= old.downloaded or new.lms != CANVAS:
                self.lines["Kept, as the archive is older"].append(student)
                return False
            # A student may hand in again a file that they uploaded long ago.
            why = "the archive is newer, but its attempt is older"
        elif not any(map(is_notebook, files)) and any(map(is_notebook, _handed_in(folder))):
            why = "the archive has no notebook to replace the one that is there"
        elif old is None:
            if _handed_in(folder) in (files, {}):
                return True
            why = "other work is there, which was not imported"
        elif new.order > old.order or new.digest == old.digest:
            return True
        else:
            why = "other work of the same date is there"
        self.troubles.append(f"{student}: kept, as {why}; --force takes the archive's")
        return False

    def write(self, folder: Path, student: str, files: Files) -> None:
        """The folder appears whole or not at all, and one that was there is moved aside."""
        staging = self.store / ".importing"
        shutil.rmtree(staging, ignore_errors=True)
        write_folder(staging, files)
        if folder.exists():
            earlier = self.store / ".replaced" / self.assignment / student
            earlier.mkdir(parents=True, exist_ok=True)
            places = (earlier / str(number) for number in itertools.count(1))
            place = folder.rename(next(place for place in places if not place.exists()))
            self.lines["Updated"].append(f"{student}: what was there is now in {place}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging.rename(folder)


def _check_size(size: int) -> None:
    if size > MAX_ARCHIVE_GB * 2**30:
        raise Unreadable(f"unpacked, it is over the limit of {MAX_ARCHIVE_GB} GB")


def _cell_names(files: Files) -> set[str]:
    names: set[str] = set()
    for name, data in files.items():
        with suppress(Unreadable):
            names.update(cell.name for cell in (read_notebook(data) if is_notebook(name) else ()))
    return names - {""}


def _handed_in(folder: Path) -> Files:
    files = read_folder(folder, [], limited=False)
    return {name: data for name, data in files.items() if name not in (RECORD, TIMESTAMP)}


def _own_files_again(folder: Path, old: Record, new: Record) -> Files:
    """A timestamp that was written or deleted by hand stays, unless the LMS tells a new time."""
    on_disk = read_folder(folder, [], limited=False).get(TIMESTAMP)
    is_news = new.local_time and new.timestamp not in (None, old.timestamp)
    if is_news or on_disk == _own_files(old).get(TIMESTAMP):
        return _own_files(new)
    return {RECORD: new.encoded(), **({TIMESTAMP: on_disk} if on_disk else {})}


def _own_files(record: Record) -> Files:
    stamp = {TIMESTAMP: f"{record.timestamp} UTC".encode()} if record.timestamp else {}
    return {RECORD: record.encoded(), **stamp}
