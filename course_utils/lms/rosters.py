"""Lists of students and of assignments, as `nbgrader db ... import` takes them."""

import difflib
import re
import unicodedata
from logging import Logger
from pathlib import Path
from typing import Any

from course_utils.lms.identities import squeezed
from course_utils.lms.table import Row, Table, read_tables
from course_utils.model.errors import GradingError
from course_utils.model.times import UnclearTime, read_typed_time

Entries = dict[str, dict[str, Any]]  # the gradebook's fields, by student id or assignment name

# Each field, with the titles that it goes by once case, spaces and punctuation are dropped.
_STUDENT_FIELDS = {
    "id": ["id", "studentid", "username"],
    "first_name": ["firstname", "givenname"],
    "last_name": ["lastname", "surname", "familyname"],
    "email": ["email", "emailaddress"],
    "lms_user_id": ["lmsuserid"],
}
_ASSIGNMENT_FIELDS = {
    "name": ["name", "assignment"],
    "duedate": ["duedate", "due", "deadline"],
    "course_id": ["courseid"],
}
_PART_OF_A_DEADLINE = re.compile(r"due|deadline|zone|^(time|date|tz|hour)$")
# How a spreadsheet or pandas rewrites an id that it takes for a number, and its error values.
_MANGLED = re.compile(r"\d+[.,]0+|\d([.,]\d+)?E\+\d+|#[A-Z/0]+[!?]?|=.*", re.IGNORECASE)


def read_students(path: Path, log: Logger) -> Entries:
    roster = _List(path, _STUDENT_FIELDS, log)
    if {"student", "sisloginid"} <= set(roster.titles):
        raise roster.error(
            "this is a Canvas gradebook, whose ID is not the student's. Give it to `course import` "
            "with --worksheet, or retitle its columns id, lms_user_id, first_name and last_name"
        )
    for row, fields in roster.rows:
        for field in ("id", "lms_user_id"):
            if _MANGLED.fullmatch(fields.get(field) or ""):
                problem = f"a spreadsheet has rewritten the {field} as {fields[field]!r}"
                raise roster.error(f"{problem}. Format the column as text", row)
        if "@" not in (fields.get("email") or "@"):
            raise roster.error(f"{fields['email']!r} is not an e-mail address", row)
    return roster.entries()


def read_assignments(path: Path, log: Logger, course_zone: str) -> Entries:
    schedule = _List(path, _ASSIGNMENT_FIELDS, log)
    for title in schedule.unread:
        if _PART_OF_A_DEADLINE.search(squeezed(title)):
            problem = "would not be read. Put the date, time and zone in one column, duedate"
            raise schedule.error(f"the column {title!r} {problem}")
    for row, fields in schedule.rows:
        if fields.get("duedate"):
            try:
                fields["duedate"] = read_typed_time(fields["duedate"], course_zone)
            except UnclearTime as why:
                raise schedule.error(str(why), row) from None
    return schedule.entries()


class _List:
    """A CSV file with one row for each value of the first of its fields."""

    def __init__(self, path: Path, fields: dict[str, list[str]], log: Logger) -> None:
        self._path, self._key = path, next(iter(fields))
        table, header = self._find_header(fields[self._key])
        self.titles = [squeezed(title) for title in header.cells]
        self._columns = self._find_columns(fields)
        taken = self._columns.values()
        self.unread = [title for n, title in enumerate(header.cells) if title and n not in taken]
        for title in self.unread:
            self._refuse_if_misspelt(title, fields)
            log.warning("%s: the column %r is not read.", path, title)
        body = [row for row in table.rows if row.line > header.line and any(row.cells)]
        self.rows = [(row, self._read(row)) for row in body if row.cells != header.cells]

    def error(self, text: str, row: Row | None = None) -> GradingError:
        where = f"{self._path}, line {row.line}" if row else self._path
        return GradingError(f"{where}: {text}.")

    def entries(self) -> Entries:
        entries: Entries = {}
        for row, fields in self.rows:
            key = fields.pop(self._key)
            if entries.setdefault(key, fields) != fields:
                raise self.error(f"{key!r} is listed again, with other values", row)
        if not entries:
            raise self.error("there is no row under the header")
        return entries

    def _find_header(self, key_titles: list[str]) -> tuple[Table, Row]:
        """The widest of the first rows that name the key, under any separator."""
        found = []
        for table in read_tables(self._path, strict=True):
            for row in table.rows[:50]:
                if any(squeezed(title) in key_titles for title in row.cells):
                    found.append((table, row))
        if not found:
            raise self.error(f"no column is titled {self._key}")
        return max(found, key=lambda pair: sum(map(bool, pair[1].cells)))

    def _find_columns(self, fields: dict[str, list[str]]) -> dict[str, int]:
        columns = {}
        for field, titles in fields.items():
            present = [title for title in titles if title in self.titles]
            # nbgrader's own title comes first, and beats the others.
            if present and present[0] == titles[0]:
                present = present[:1]
            if sum(map(self.titles.count, present)) > 1:
                raise self.error(f"several columns could be the {field}. Title only one {field}")
            if present:
                columns[field] = self.titles.index(present[0])
        return columns

    def _refuse_if_misspelt(self, title: str, fields: dict[str, list[str]]) -> None:
        for field, titles in fields.items():
            alike = difflib.get_close_matches(squeezed(title), titles, cutoff=0.8)
            if alike and field not in self._columns:
                raise self.error(f"the column {title!r} would not be read. Is it {field}?")

    def _read(self, row: Row) -> dict[str, Any]:
        if any(row.cells[len(self.titles) :]):
            raise self.error("the row has more cells than the header", row)
        fields = {}
        for field, column in self._columns.items():
            text = unicodedata.normalize("NFC", row[column])
            if text.startswith('"') or "\n" in text:
                raise self.error(f"{text[:40]!r} has a line break or an open quotation mark", row)
            fields[field] = text or None
        if not fields[self._key]:
            raise self.error(f"the row has no {self._key}", row)
        if len(row.raw) == 1 < len(self.titles) and not re.fullmatch(r"[\w.@+-]*\w", row[0]):
            raise self.error(f"{row[0][:40]!r} looks like a remark. Remove the line", row)
        return fields
