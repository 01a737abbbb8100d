"""A CSV file in which some cells are changed and every other byte stays.

The csv module would write the quotes and line ends anew.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from course_utils.model.errors import GradingError

MAX_SHEET_MB = 20
_SEPARATORS = ",;\t"
_INVISIBLE = str.maketrans("\xa0", " ", "\u200b\ufeff")  # as pasting from a web page leaves them
_CODEC = "utf-8", "surrogateescape"  # bytes of another encoding pass through unchanged


@dataclass(eq=False)
class Row:
    line: int
    raw: list[str]  # the cells, with their quotes
    end: str

    def __getitem__(self, column: int) -> str:
        text = self.raw[column].translate(_INVISIBLE).strip() if column < len(self.raw) else ""
        return (text[1:-1].replace('""', '"') if _is_quoted(text) else text).strip()

    @property
    def cells(self) -> list[str]:
        return [self[column] for column in range(len(self.raw))]


class Table:
    def __init__(self, data: bytes, separator: str) -> None:
        text = data.decode(*_CODEC)
        self.separator = separator
        self._start = "\ufeff" if text.startswith("\ufeff") else ""
        self.rows = list(_rows(text.removeprefix(self._start), separator))

    def put(self, row: Row, column: int, number: str) -> None:
        row.raw += [""] * (column + 1 - len(row.raw))
        quoted = self.separator in number or _is_quoted(row.raw[column])
        row.raw[column] = f'"{number}"' if quoted else number

    def encoded(self) -> bytes:
        rows = (self.separator.join(row.raw) + row.end for row in self.rows)
        return (self._start + "".join(rows)).encode(*_CODEC)


def read_tables(path: Path, strict: bool = False) -> Iterator[Table]:
    """The file as each separator would split it. `strict` is for text that will be stored."""
    with path.open("rb") as file:
        data = file.read(MAX_SHEET_MB * 2**20 + 1)
    if len(data) > MAX_SHEET_MB * 2**20:
        raise GradingError(f"{path} is over the limit of {MAX_SHEET_MB} MB.")
    if b"\0" in data:
        raise GradingError(f"{path} is a workbook or is in UTF-16. Save it as CSV UTF-8.")
    if strict:
        try:
            data.decode()
        except UnicodeError:
            raise GradingError(f"{path} is not in UTF-8. Save it as CSV UTF-8.") from None
    for separator in _SEPARATORS:
        yield Table(data, separator)


def _is_quoted(text: str) -> bool:
    return len(text) > 1 and text[0] == text[-1] == '"'


def _rows(text: str, separator: str) -> Iterator[Row]:
    cell = rf'( *+"(?:[^"]++|"")*+" *+|[^{separator}\r\n]*+)({separator}|\r\n|\r|\n|\Z)'
    row, line = [], 1
    for match in re.finditer(cell, text):
        row.append(match[1])
        if match[2] != separator:
            yield Row(line, row, match[2])
            if not match[2]:
                return
            row, line = [], line + 1 + sum(raw.count("\n") for raw in row)
