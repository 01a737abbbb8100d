"""Who and what is where in a Canvas gradebook or a Moodle grading worksheet."""

import itertools
import re
from abc import ABC, abstractmethod
from pathlib import Path

from rapidfuzz import fuzz

from course_utils.lms.identities import slug, squeezed
from course_utils.lms.table import Row, Table, read_tables
from course_utils.model.errors import GradingError
from course_utils.model.lms_record import CANVAS, MOODLE

_NUMBER = re.compile(r"-?\d[\d.,]*")
_PARTICIPANT = re.compile(r"[^\W\d]\D*(\d+)")
_YES = "yes ja oui sí si sì sim bai tak ano áno igen kyllä jah jā taip da да так ναι evet ya có "
_YES += "はい 是 예 نعم כן بله ใช่"
_NO = "no nein non nee nej nei não ez nie ne nem ei nē nu не нет ні όχι hayır tidak không "
_NO += "いいえ 否 아니오 아니요 لا לא خیر ไม่ ไม่ใช่"
# How Moodle's status begins for work that is a draft or was reopened, and so is not handed in.
_DRAFT = re.compile(
    r"(draft|reopened|entwurf|erneut geöffnet|brouillon|rouvert|réouvert|borrador|re-?abierto|bozza"
    r"|riapert|rascunho|reabert|kladwerk|concept|heropend|utkast|kladde|luonnos|wersja robocza"
    r"|черновик|чернетка|مسودة|أُعيد فتحه|草稿|已經重新開啟|下書き|초안)(?! [^(-])",
    re.IGNORECASE,
)
_CANVAS_PEOPLE = "student lastname firstname id sis-user-id sis-login-id integration-id "
_CANVAS_PEOPLE += "root-account section"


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
        """The e-mail, usernames and numbers by which the roster may know the student."""

    @abstractmethod
    def grade_column(self, assignment: str) -> int: ...

    @abstractmethod
    def maximum(self, column: int) -> str:
        """As it is written; empty if the sheet does not tell."""

    def locked(self) -> set[str]:
        return set()

    def drop_other_grades(self, column: int) -> None:
        """An upload would put them back to what they were when the sheet was downloaded."""
        return  # only Canvas has any

    def error(self, text: str, row: Row | None = None) -> GradingError:
        return GradingError(f"{self.path}{f', line {row.line}' if row else ''}: {text}.")

    def column(self, *titles: str) -> int | None:
        return next((self.titles.index(title) for title in titles if title in self.titles), None)

    def titled(self, wish: str) -> int:
        """By its whole title, or by either part of Canvas's `Title (id)`."""
        forms = [(title, *re.split(r"[(（](\d+)[)）]$", title)[:2]) for title in self.header.cells]
        for plain in (str.strip, squeezed):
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

    def drop_other_grades(self, column: int) -> None:
        kept = [n for n, title in enumerate(self.titles) if title in _CANVAS_PEOPLE.split()]
        for row in [self.header, *self.body]:
            row.raw = [raw for n, raw in enumerate(row.raw) if n in kept or n == column]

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
        emails = [cell for cell in row.cells if re.fullmatch(r"[^@\s]+@\S+", cell)]
        columns = (self.column("username"), self.column("id-number"))
        return emails[:1] + [row[column] for column in columns if column is not None]

    def agrees(self, name: str, row: Row) -> bool:
        """Loosely: Moodle drops characters from file names, and blind marking hides the name."""
        shown = self.name(row)
        if not shown or sorted(slug(name).split("-")) == sorted(slug(shown).split("-")):
            return True
        return any(fuzz.partial_ratio(slug(name), slug(text)) >= 70 for text in (shown, row[0]))

    def is_draft(self, row: Row) -> bool:
        status = self.column("status")
        cells = row.cells[2 : self._maximum] if status is None else [row[status]]
        return any(_DRAFT.match(cell) and "@" not in cell for cell in cells)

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


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def to_number(text: str) -> float | None:
    """None unless it is clearly one number: 1.000 may be one or a thousand."""
    match = re.fullmatch(r"(\d+|\d{1,3}(?:([.,' \xa0\u202f])\d{3})+)(?:(?!\2)[.,](\d+))?", text)
    if not match or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    return float(re.sub(r"\D", "", match[1]) + "." + (match[3] or "0"))
