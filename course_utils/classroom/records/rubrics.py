"""Rubrics, and which of their items each mark used. The history is where both are stored."""

from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from course_utils.classroom.records.history import Key, Values

RUBRIC, RUBRIC_USE = "rubric", "rubric use"  # kinds of entry in the history
MAX_ITEMS = 50

Points = Annotated[float, Meta(ge=-1e6, le=1e6)]


class Item(Struct):
    id: Annotated[str, Meta(min_length=1, max_length=40)]
    text: Annotated[str, Meta(max_length=2000)]  # Markdown
    points: Points
    shown: bool = False  # to students


class Rubric(Struct):
    items: Annotated[list[Item], Meta(max_length=MAX_ITEMS)] = []
    from_full: bool = False  # new marks start from full marks, not from 0
    origin: str = ""  # a digest of the notebook's items when this was stored


class Use(Struct):
    """How one mark was made up."""

    items: list[str]  # an item that has since been deleted counts for nothing
    adjustment: Points = 0
    from_full: bool = False

    def before_adjustment(self, rubric: Rubric, points: float) -> float:
        start = points if self.from_full else 0
        ticked = sum(item.points for item in rubric.items if item.id in self.items)
        return _within(start + ticked, points)

    def score(self, rubric: Rubric, points: float) -> float:
        return _within(self.before_adjustment(rubric, points) + self.adjustment, points)


class StoredUse(Struct):
    use: Use
    score: float  # it explains the gradebook's mark only while that is still this number
    who: str


class RubricLine(NamedTuple):
    """An item as a student sees it."""

    text: str
    points: float
    applied: bool


def _within(score: float, points: float) -> float:
    return float(round(min(max(score, 0), points), 6))


def rubric_key(assignment: str, notebook: str, cell: str) -> Key:
    return Key(RUBRIC, assignment, "", notebook, cell)


def use_key(assignment: str, student: str, notebook: str, cell: str) -> Key:
    return Key(RUBRIC_USE, assignment, student, notebook, cell)


def stored_rubric(history: Values, key: Key) -> Rubric | None:
    return msgspec.convert(history.get(key), Rubric | None)


def stored_use(history: Values, key: Key, manual_score: float | None) -> StoredUse | None:
    """None if the mark was not given by the rubric, or has been changed elsewhere since."""
    stored: Any = history.get(key)
    if stored is None or stored["score"] != manual_score:
        return None
    return msgspec.convert(stored, StoredUse)


def lines_for_student(history: Values, key: Key, manual_score: float | None) -> list[RubricLine]:
    """Of the items that TAs chose to show: those that applied, and the credit that was missed."""
    stored = stored_use(history, key, manual_score)
    if stored is None:
        return []
    rubric = stored_rubric(history, key._replace(kind=RUBRIC, student="")) or Rubric()
    lines = []
    for item in rubric.items:
        applied = item.id in stored.use.items
        missed = item.points > 0 and not stored.use.from_full
        if item.shown and (applied or missed):
            lines.append(RubricLine(item.text, item.points, applied))
    return lines
