"""Markers that nbgrader has not acted on, because they are misspelt, alone or out of its reach."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import OSA

from course_utils.model import markers
from course_utils.model.assignment import Cell
from course_utils.model.markers import Region

_SHORT_REMARK = re.compile(
    r"(?m)(?:#|==|%|//|<!--) {0,9}([A-Za-z][A-Za-z_ -]{6,28})[#=:.>\- ]{0,80}\r?$"
)
# A remark, or a line that only stands in for an answer.
_NO_ANSWER = re.compile(
    r"\s*(#|$|pass\b|raise NotImplementedError|([\w, ]+=\s*|return\s+)?(\.\.\.|None)\s*(#|$))"
)


def unstripped_marker(text: str, cell: Cell | None, regions: Sequence[Region]) -> str | None:
    """The marker of a region that still has its contents. `cell` is None for a file's text."""
    regions = _with_defaults(regions)
    begins = _spellings([region.begin for region in regions])
    ends = [region.end for region in regions]
    opening, filled = "", False
    for line in text.splitlines() if _marks(text, begins) else ():
        if _marks(line, ends):
            if filled:
                return opening.strip()[:80]
            opening = ""
        elif _marks(line, begins) and not filled:
            opening = line
        elif opening and not _NO_ANSWER.match(line):
            filled = True
    if filled and _stands_alone(opening, begins):  # never closed, and no mere mention
        return opening.strip()[:80]
    return _lone_end(cell, regions) if cell else None


def _spellings(delimiters: list[str]) -> list[str]:
    return [*delimiters, *(delimiter.replace("BEGIN", "START") for delimiter in delimiters)]


def _with_defaults(regions: Sequence[Region]) -> Sequence[Region]:
    """A course with delimiters of its own may still have a cell that uses nbgrader's."""
    if len(regions) < len(markers.REGIONS):  # it has chosen to release some kind of region
        return regions
    return list(dict.fromkeys([*regions, *markers.REGIONS]))


def _marks(text: str, delimiters: list[str]) -> bool:
    return any(delimiter in text for delimiter in delimiters) or any(_near_misses(text, delimiters))


def _stands_alone(line: str, delimiters: list[str]) -> bool:
    return _words(line) in map(_words, delimiters) or any(_near_misses(line, delimiters))


def _near_misses(text: str, delimiters: list[str]) -> Iterator[str]:
    for remark in _SHORT_REMARK.finditer(text):
        words = _words(remark.group(1))
        if any(OSA.distance(words, _words(delimiter)) <= 2 for delimiter in delimiters):
            yield remark.group(0).strip()


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text).strip().upper()


def _lone_end(cell: Cell, regions: Sequence[Region]) -> str | None:
    """nbgrader drops a closing marker that nothing opened, and releases all that is above it."""
    for region in regions if cell.role != "answer" else ():
        if not region.opens_in(cell.solution):
            for line in cell.solution.splitlines():
                if region.end in line and _stands_alone(line, [region.end]):
                    return line.strip()
    return None


def misspelt_in_answer(cell: Cell, regions: Sequence[Region]) -> str | None:
    """nbgrader clears a whole answer, signature and all, if it finds no region in it."""
    if cell.role != "answer" or cell.kind != "code":
        return None
    if any(region.opens_in(cell.solution) for region in regions):
        return None
    if not set(cell.released.split("\n")).isdisjoint(cell.solution.split("\n")):
        return None
    delimiters = _spellings([delimiter for region in regions for delimiter in region])
    return next(_near_misses(cell.solution, delimiters), None)
