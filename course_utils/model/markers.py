"""nbgrader's markers, such as `### BEGIN SOLUTION`, and the regions of a cell that they enclose.

As in nbgrader, a marker is any line that holds the delimiter, whatever else is on that line.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Region(NamedTuple):
    """The two delimiters of one kind of region. A course may configure others than the defaults."""

    begin: str
    end: str

    def opens_in(self, text: str) -> bool:
        return self.begin in text

    def line_numbers(self, text: str) -> set[int]:
        """The lines between the markers, numbered from 1."""
        numbers = set()
        inside = False
        for number, line in enumerate(text.split("\n"), 1):
            if self.begin in line:
                inside = True
            elif self.end in line:
                inside = False
            elif inside:
                numbers.add(number)
        return numbers


SOLUTION = Region("BEGIN SOLUTION", "END SOLUTION")
HIDDEN_TESTS = Region("BEGIN HIDDEN TESTS", "END HIDDEN TESTS")
MARK_SCHEME = Region("BEGIN MARK SCHEME", "END MARK SCHEME")
REGIONS = (SOLUTION, HIDDEN_TESTS, MARK_SCHEME)


def find_marker(text: str, regions: Sequence[Region] = REGIONS) -> str | None:
    """A delimiter that the text holds, if it holds any."""
    for region in regions:
        for delimiter in region:
            if delimiter in text:
                return delimiter
    return None


def without_markers(text: str, regions: Sequence[Region] = REGIONS) -> str:
    """The text without its marker lines. What they enclose stays."""
    return "\n".join(line for line in text.split("\n") if not find_marker(line, regions))
