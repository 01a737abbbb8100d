"""Assertions that say what was seen, what was expected and, where the numbers show it, why."""

__lazy_modules__ = ["numpy", "course_utils.checks"]

from collections.abc import Mapping
from typing import Any

import numpy as np

from course_utils.checks import relations
from course_utils.checks.failure import Failure
from course_utils.checks.student import describe

_MOST_DIGITS = 17  # enough to tell any two floats apart


def parts(value: Any, count: int, what: str) -> tuple[Any, ...]:
    """`value` as a tuple of `count` results."""
    is_stacked = isinstance(value, np.ndarray) and value.ndim == 1
    is_sequence = is_stacked or isinstance(value, tuple | list)
    if not is_sequence or len(value) != count:
        raise _wrong_form(value, f"a tuple of {count} results", what)
    return tuple(value)


def array(value: Any, shape: tuple[int, ...] | None, what: str) -> np.ndarray:
    """`value` as a float64 array, of this shape if one is given."""
    try:
        result = np.asarray(value)
    except ValueError:  # ragged
        raise _wrong_form(value, "numbers", what) from None
    if result.dtype.kind not in "biuf":
        raise _wrong_form(value, "numbers", what)
    if shape is not None and result.shape != tuple(shape):
        detail = f"{what}: got shape {result.shape}, expected shape {tuple(shape)}."
        raise Failure(detail, _shape_clue(result.shape, tuple(shape)))
    return result.astype(np.float64)


def number(value: Any, what: str) -> float:
    """`value` as one number, whatever array wraps it."""
    result = array(value, None, what)
    return float(result.item() if result.size == 1 else array(result, (), what))


def close(
    seen: Any,
    due: Any,
    what: str,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-9,
    hints: Mapping[str, str] | None = None,
    factors: Mapping[float, str] | None = None,
    offsets: Mapping[float, str] | None = None,
    rivals: Mapping[str, Any] | None = None,
) -> None:
    """Raise `Failure` unless `seen` has the expected shape and values, `due`. NaN equals NaN.

    `hints` adds a question to a relation, by its name in `relations` ("sign", "nan", ...), or to
    any mismatch that no relation explains ("otherwise"). `factors` and `offsets` say what a
    particular ratio or difference would mean here, such as the batch size. `rivals` maps a hint to
    the result of a plausible wrong formula, and the hint is shown if that is what was seen.
    """
    expected = np.asarray(due, dtype=np.float64)
    if expected.ndim == 0:
        seen = np.asarray(number(seen, what))
    else:
        seen = array(seen, expected.shape, what)
    wrong = ~np.isclose(seen, expected, rtol=rtol, atol=atol, equal_nan=True)
    if not wrong.any():
        return
    detail = f"{what}: {_worst_entry(seen, expected, wrong)}."
    for hint, candidate in (rivals or {}).items():
        if relations.reproduces(np.asarray(candidate, dtype=np.float64), seen, expected):
            raise Failure(detail, hint)
    found = relations.find(seen, expected, factors or {}, offsets or {})
    relation, clue = found or ("otherwise", "")
    question = (hints or {}).get(relation, "")
    raise Failure(detail, f"{clue} {question}".strip())


def _worst_entry(seen: np.ndarray, expected: np.ndarray, wrong: np.ndarray) -> str:
    with np.errstate(invalid="ignore"):
        miss = np.where(wrong, np.nan_to_num(np.abs(seen - expected), nan=np.inf), -1)
    worst = np.unravel_index(miss.argmax(), expected.shape)
    digits = _digits_to_tell_apart(seen[worst], expected[worst])
    text = f"got {seen[worst]:.{digits}g}, expected {expected[worst]:.{digits}g}"
    if expected.size > 1:
        index = list(map(int, worst))
        text += f" (at {index}; {wrong.sum()} of {expected.size} entries differ)"
    return text


def _digits_to_tell_apart(seen: Any, expected: Any) -> int:
    """One digit more than it takes to see a difference, and at least four."""
    for digits in range(3, _MOST_DIGITS):
        if f"{seen:.{digits}g}" != f"{expected:.{digits}g}":
            return digits + 1
    return _MOST_DIGITS


def _wrong_form(value: Any, expected: str, what: str) -> Failure:
    hint = "Is a `return` missing?" if value is None else ""
    return Failure(f"{what}: got {describe(value)}, expected {expected}.", hint)


def _shape_clue(seen: tuple[int, ...], expected: tuple[int, ...]) -> str:
    if [n for n in seen if n != 1] == [n for n in expected if n != 1]:
        return "Only an axis of length 1 differs: keep it, add it or squeeze it out."
    if seen == expected[::-1]:
        return "The axes are in the opposite order."
    if np.prod(seen) == 1:
        return "Everything was reduced to one number: does a sum or mean lack its axis?"
    if len(seen) == 2 and seen[0] == seen[1] == np.prod(expected):
        return "A column and a row were broadcast against each other into a square."
    if len(seen) > len(expected):
        return "There is an axis too many: is a sum or mean missing?"
    return ""
