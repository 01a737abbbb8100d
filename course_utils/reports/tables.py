"""Rows as a CSV file or as columns in a terminal. Users' text stays text in both."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from course_utils.model.errors import GradingError
from course_utils.terminal import printable


def as_text(value: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    looks_like_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if looks_like_formula or value[:1] in ("\t", "\r") else value


def write_csv(path: str | Path, header: list[str], rows: Sequence[Sequence[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in [header, *rows]:
        writer.writerow([as_text(value) if isinstance(value, str) else value for value in row])
    try:
        Path(path).write_text(text.getvalue(), "utf-8")
    except OSError as error:
        raise GradingError(
            f"The grades were not exported: {error}. Name another place with --to."
        ) from None


def aligned(header: list[str], rows: list[list[str]]) -> str:
    lines = [[printable(text).replace("\n", " ") for text in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )
