"""A hint is given when one relation explains every number, and not otherwise."""

import numpy as np
import pytest

from course_utils.checks import Failure, expect

EXPECTED = np.array([0.3, 1.7, 0.9, 2.6])


def failure(seen, expected, **options):
    with pytest.raises(Failure) as caught:
        expect.close(seen, expected, "f(x)", **options)
    return caught.value


@pytest.mark.parametrize(
    ("seen", "clue"),
    [
        (-EXPECTED, "signs do not"),
        (3.3 * EXPECTED, "3.3 times"),
        (EXPECTED + 0.25, "the same +0.25"),
        (EXPECTED**2, "square of"),
        (np.exp(EXPECTED), "logarithm is missing"),
        (EXPECTED[::-1], "another order"),
        (EXPECTED * [1, np.nan, 1, 1], "NaN comes from"),
        (EXPECTED[:, None], "axis of length 1"),
        (None, "`return` missing"),
    ],
)
def test_a_relation_is_named(seen, clue):
    assert clue in failure(seen, EXPECTED).hint


@pytest.mark.parametrize(
    ("seen", "expected", "detail"),
    [
        (3.505, -3.505, "got 3.505, expected -3.505"),
        (1.00002, 1.00001, "got 1.00002, expected 1.00001"),
        ([1, 5], [1, 2], "got 5, expected 2 (at [1]; 1 of 2 entries differ)"),
        ([[1, 2]], [1, 2], "got shape (1, 2), expected shape (2,)"),
        ([[1], [1, 2]], [1, 2], "got a list of length 2, expected numbers"),
    ],
)
def test_the_detail_gives_what_was_seen_and_expected(seen, expected, detail):
    assert failure(seen, expected).detail == f"f(x): {detail}."


def test_a_failure_reads_like_a_plain_assert():
    """Checks that catch an AssertionError and split its text go on working."""
    error = failure(12.0, 3.0, factors={4: "A sum?"})
    assert isinstance(error, AssertionError)
    assert str(error) == (
        "f(x): got 12, expected 3.\nHint: Yours is 4 times the expected value. A sum?"
    )


def test_parts_counts_the_results():
    assert expect.parts(np.array([1, 2]), 2, "f(x)") == (1, 2)
    with pytest.raises(Failure, match="got a list of length 3, expected a tuple of 2 results"):
        expect.parts([1, 2, 3], 2, "f(x)")


def test_unrelated_numbers_get_no_hint():
    rng = np.random.default_rng(0)
    for _ in range(300):
        assert not failure(rng.normal(size=4), rng.normal(size=4)).hint
    assert not failure(3.7, 1.2).hint
    assert not failure(1.0, 1e-39).hint
