"""The rubric that an author writes below a model answer. docs/authors.md gives its form."""

import re

from course_utils.classroom.records.rubrics import MAX_ITEMS, Item, Rubric
from course_utils.model.fingerprint import digest

_HEADING = re.compile(r"[#*_ ]*rubric[.:*_ ]*", re.IGNORECASE)
_ITEM = re.compile(r"[-*] +([-+−]?[0-9]{0,5}\.?[0-9]{1,4})(?: points?)?: +(\S.*)")
_COMMENT = re.compile(r"\s*# ?(.*)")


def split_rubric(text: str, is_code: bool = False) -> tuple[str, Rubric]:
    """The model answer, and its rubric. A rubric in another form stays in the model answer."""
    lines = text.split("\n")
    prose = [_comment_in(line) for line in lines] if is_code else lines
    for start, line in enumerate(prose):
        if _HEADING.fullmatch(line.strip()):
            entries, length = _read_list(prose[start + 1 :])
            if 0 < len(entries) <= MAX_ITEMS:
                model = lines[:start] + lines[start + 1 + length :]
                return "\n".join(model).strip("\n"), _rubric_of(entries)
    return text, Rubric()


def _comment_in(line: str) -> str:
    """Code stands as a line that ends a list."""
    if comment := _COMMENT.fullmatch(line):
        return comment[1]
    return "code" if line.strip() else ""


def _read_list(lines: list[str]) -> tuple[list[tuple[float, str]], int]:
    """Its points and texts, and how many lines they take. Nothing, unless all have points."""
    entries: list[tuple[float, str]] = []
    for number, line in enumerate(lines):
        if item := _ITEM.fullmatch(line.rstrip()):
            entries.append((float(item[1].replace("−", "-")), item[2]))
        elif not line.strip():
            continue
        elif entries and line[0].isspace():
            points, text = entries.pop()
            entries.append((points, f"{text} {line.strip()}"))
        elif line.startswith(("- ", "* ")):
            return [], 0
        else:
            return entries, number
    return entries, len(lines)


def _rubric_of(entries: list[tuple[float, str]]) -> Rubric:
    items: list[Item] = []
    for points, text in entries:
        repeats = sum(item.text == text for item in items)
        items.append(Item(digest(text, repeats)[:8], text, points))
    return Rubric(items, all(item.points < 0 for item in items), digest(entries)[:16])
