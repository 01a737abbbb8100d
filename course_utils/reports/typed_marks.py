"""A mark as a TA types it."""

import math
import re

from course_utils.model.errors import GradingError

_DECIMAL = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


def read_mark(typed: object, points: float | None = None) -> float | None:
    """A number from 0 to `points`, with a decimal point or comma. None if the field is empty."""
    text = "" if typed is None else str(typed).strip()
    if not text:
        return None
    if _THOUSANDS.fullmatch(text):
        raise GradingError(f"“{text}” can be read in two ways. Write it with a point, or no comma.")
    is_number = isinstance(typed, float) or _DECIMAL.fullmatch(text)
    mark = float(text.replace(",", ".")) if is_number else math.nan
    if not math.isfinite(mark):
        raise GradingError(f"“{text}” is not a number.")
    if mark < 0:
        raise GradingError(f"{text} is below 0.")
    if points is not None and mark > points:
        raise GradingError(f"{text} is more than the {points:g} that this is worth.")
    return abs(mark)
