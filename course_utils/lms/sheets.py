"""Who and what is where in a Canvas gradebook or a Moodle grading worksheet."""

import itertools
import re
from abc import ABC, abstractmethod
from pathlib import Path

from course_utils.lms.identities import slug
from course_utils.lms.lateness import parse_time
from course_utils.lms.table import Row, Table, read_tables
from course_utils.model.errors import GradingError
from course_utils.model.lms_record import CANVAS, MOODLE, Record

_NUMBER = re.compile(r"-?\d[\d.,]*")
_PARTICIPANT = re.compile(r"[^\W\d]\D*(\d+)")
_YES = "yes ja oui sí si sì sim bai tak ano áno igen kyllä jah jā taip da да так ναι evet ya có "
_YES += "はい 是 예 نعم כן بله ใช่"
_NO = "no nein non nee nej nei não ez nie ne nem ei nē nu не нет ні όχι hayır tidak không "
_NO += "いいえ 否 아니오 아니요 لا לא خیر ไม่ ไม่ใช่"


class Sheet(ABC):
    lms: str

    def __init__(self, path: Path, table: Table, header: Row, body: list[Row]) -> None:
        self.path, self.table, self.header, self.body = path, table, header, body
        self.titles = [slug(title) for title in header.cells]
        for row in body:
            if any(row.cells[len(self.titles) :]):
                raise self.error("the row has more cells than the header", row)
        self.people = [(key, row) for row in body if (key := self.key(row))]
        if not self.people:
            raise self.error(f"no row has a student's {self.lms} identifier")

    @abstractmethod
    def key(self, row: Row) -> str:
        """The LMS's number for the row's student; empty for a row of another kind."""

    @abstractmethod
    def name(self, row: Row) -> str: ...

    @abstractmethod
    def logins(self, row: Row) -> list[str]:
        """By which work that was not imported is matched."""

    @abstractmethod
    def grade_column(self, assignment: str) -> int: ...

    @abstractmethod
    def maximum(self, column: int) -> str:
        """As it is written; empty if the sheet does not tell."""

    def locked(self) -> set[str]:
        return set()

    def error(self, text: str, row: Row | None = None) -> GradingError:
        return GradingError(f"{self.path}{f', line {row.line}' if row else ''}: {text}.")

    def column(self, *titles: str) -> int | None:
        return next((self.titles.index(title) for title in titles if title in self.titles), None)

    def titled(self, wish: str) -> int:
        """By its whole title, or by either part of Canvas's `Title (id)`."""
        forms = [(title, *re.split(r"[(（](\d+)[)）]$", title)[:2]) for title in self.header.cells]
        for plain in (str.strip, lambda text: slug(text).replace("-", "")):
            found = [n for n, names in enumerate(forms) if plain(wish) in map(plain, names)]
            if len(found) == 1 and plain(wish):
                return found[0]
        titles = ", ".join(repr(self.header[n]) for n in found or range(len(forms)))
        amount = "several columns are" if found else "no column is"
        raise self.error(f"{amount} called {wish!r}. Choose one with --column: {titles}")

    def decimal_mark(self, column: int) -> str:
        for text in (self.maximum(column), *(row[column] for _, row in self.people)):
            if is_number(text) and (marks := re.findall(r"[.,](?!\d{3}$)", text)):
                return marks[-1]
        return "," if self.table.separator == ";" else "."


class CanvasSheet(Sheet):
    lms = CANVAS

    def key(self, row: Row) -> str:
        key = row[self.titles.index("id")].removesuffix(".0")  # as pandas saves it
        if key and not key.isdecimal() and "points-possible" not in map(slug, row.cells):
            raise self.error(f"{key!r} is not a Canvas ID. Export the gradebook again", row)
        return key if key.isdecimal() else ""

    def name(self, row: Row) -> str:
        return ", ".join(self._cells(row, "student", "lastname", "firstname"))

    def logins(self, row: Row) -> list[str]:
        return self._cells(row, "sis-user-id", "sis-login-id")

    def _cells(self, row: Row, *titles: str) -> list[str]:
        return [row[self.titles.index(title)] for title in titles if title in self.titles]

    def grade_column(self, assignment: str) -> int:
        return self.titled(assignment)

    def maximum(self, column: int) -> str:
        others = (row for row in self.body if not self.key(row))
        return next((r[column] for r in others if "points-possible" in map(slug, r.cells)), "")


class MoodleSheet(Sheet):
    """Its titles are in the user's language, so other than English ones go by Moodle's order:

    identifier, name, ..., grade, maximum, [workflow,] can be changed, time of submission, ...
    """

    lms = MOODLE

    def __init__(self, path: Path, table: Table, header: Row, body: list[Row]) -> None:
        super().__init__(path, table, header, body)
        self._columns = [
            {row[column].lower() for _, row in self.people} for column in range(len(self.titles))
        ]
        answers = set(f"{_YES} {_NO}".lower().split())
        flags = [n for n, cells in enumerate(self._columns) if cells <= answers]
        self._lock = self.column("grade-can-be-changed") or (flags[-1] if flags else None)
        self._maximum = self.column("maximum-grade")
        if self.column("grade") is None:
            constant = [
                n for n, cells in enumerate(self._columns) if len(cells) == 1 and is_number(*cells)
            ]
            near = [n for n in constant if not self._lock or 0 < self._lock - n <= 2]
            self._maximum = near[-1] if near and (self._lock or len(near) == 1) else None

    def key(self, row: Row) -> str:
        match = _PARTICIPANT.fullmatch(row[self.column("identifier") or 0])
        return match[1] if match else ""

    def name(self, row: Row) -> str:
        column = self.column("full-name") if "identifier" in self.titles else 1
        text = "" if column is None else row[column]
        return "" if "@" in text or text.isdecimal() else text  # the names are optional

    def logins(self, row: Row) -> list[str]:
        return [cell for cell in row.cells if re.fullmatch(r"[^@\s]+@\S+", cell)][:1]

    def grade_column(self, assignment: str) -> int:
        if (column := self.column("grade")) is not None:
            return column
        if self._maximum is None or not all(
            is_number(text) for text in self._columns[self._maximum - 1] - {""}
        ):
            raise self.error(
                "no column of grades stands before a maximum. Name it with --column; "
                "an assignment that is graded on a scale cannot be filled in"
            )
        return self._maximum - 1

    def maximum(self, column: int) -> str:
        if self._maximum is None:
            return ""
        first = self.people[0][1][self._maximum]
        for _, row in self.people:
            if to_number(row[self._maximum]) != to_number(first):
                raise self.error(f"the maximum is {row[self._maximum]!r}, but above {first!r}", row)
        return first

    def locked(self) -> set[str]:
        if self._lock is not None:
            return {key for key, row in self.people if row[self._lock].lower() not in _YES.split()}
        following = self._columns[self._maximum + 1 :] if self._maximum else []
        if self.column("grade") is None and following and all(map(str.isalpha, following[0])):
            raise self.error("its words for yes and no are unknown. Download it in English")
        return set()

    def times(self) -> int:
        """The column of the times of submission."""
        column = self.column("last-modified-submission")
        if column is None and self.column("grade") is None and self._lock is not None:
            column = self._lock + 1
        if column is None:
            raise self.error("no column holds the times of submission")
        return column


def read_sheet(path: Path) -> Sheet:
    for table in read_tables(path):
        rows = [row for row in table.rows if any(row.cells)]
        for number, header in enumerate(rows[:50]):
            titles, body = {slug(title) for title in header.cells} - {""}, rows[number + 1 :]
            if "id" in titles and titles & {"student", "lastname"}:
                return CanvasSheet(path, table, header, body)
            if len(titles) < 3 or _is_participant(header):
                continue
            # The header is the widest row above the first participant.
            above = list(itertools.takewhile(lambda row: not _is_participant(row), body[:50]))
            widest = all(len(set(row.cells) - {""}) < len(titles) for row in above)
            if "identifier" in titles or (widest and len(above) < len(body[:50])):
                return MoodleSheet(path, table, header, body)
    raise GradingError(
        f"{path} is neither a Canvas gradebook, with the columns Student and ID, nor a Moodle "
        "grading worksheet, whose rows start like 'Participant 123'. One that is not in English "
        "must keep Moodle's order of columns."
    )


def _is_participant(row: Row) -> bool:
    return bool(_PARTICIPANT.fullmatch(row[0]) and row[1])


def hand_in_times(path: Path, records: list[Record]) -> None:
    """Give the records the times that a Moodle worksheet has for them."""
    sheet = read_sheet(path)
    if not isinstance(sheet, MoodleSheet) or records[0].lms != MOODLE:
        raise GradingError("--worksheet is for a Moodle archive and its grading worksheet.")
    rows, column = dict(sheet.people), sheet.times()
    for record in records:
        if not (row := rows.get(record.key)):
            raise sheet.error(f"{record.name} has no row. Download it with the archive")
        record.local_time = parse_time(row[column])
        if not record.local_time:
            problem = f"{row[column]!r} is no clear date and time. Use the file as Moodle wrote it"
            raise sheet.error(problem, row)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def to_number(text: str) -> float | None:
    """None unless it is clearly one number: 1.000 may be one or a thousand."""
    match = re.fullmatch(r"(\d+|\d{1,3}(?:([.,' \xa0\u202f])\d{3})+)(?:(?!\2)[.,](\d+))?", text)
    if not match or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    return float(re.sub(r"\D", "", match[1]) + "." + (match[3] or "0"))
