"""A mark as a TA types it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_utils.model.errors import GradingError
from course_utils.reports.typed_marks import read_mark


@pytest.mark.parametrize(
    ("typed", "mark"),
    [("1,5", 1.5), (" 2. ", 2), (",5", 0.5), ("0,125", 0.125), (3, 3), (1e-7, 1e-7), ("", None)],
)
def test_a_plain_number_is_read(typed, mark):
    assert read_mark(typed, 3) == mark


@pytest.mark.parametrize(
    "typed", ["1,000", "1,5,", "1 5", "2/3", "1e1", "nan", float("inf"), "9" * 400, "-1", True, [1]]
)
def test_anything_else_is_refused(typed):
    with pytest.raises(GradingError):
        read_mark(typed)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 600), st.sampled_from(".,"))
def test_a_mark_is_itself_or_over_the_points(hundredths, point):
    typed = f"{hundredths // 100}{point}{hundredths % 100:02}"
    if hundredths <= 300:
        assert read_mark(typed, 3) == hundredths / 100
    else:
        with pytest.raises(GradingError, match="more than the 3"):
            read_mark(typed, 3)
