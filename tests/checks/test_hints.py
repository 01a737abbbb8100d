"""A hint is given when one relation explains every number, and not otherwise."""

import numpy as np
import pytest

from course_utils.checks import expect

DUE = np.array([0.3, 1.7, 0.9, 2.6])


def message(seen, due, **options):
    with pytest.raises(AssertionError) as failure:
        expect.close(seen, due, "f(x)", **options)
    return str(failure.value)


@pytest.mark.parametrize(
    ("seen", "clue"),
    [
        (-DUE, "signs do not"),
        (3.3 * DUE, "3.3 times"),
        (DUE + 0.25, "the same +0.25"),
        (DUE**2, "square of"),
        (np.exp(DUE), "logarithm is missing"),
        (DUE[::-1], "another order"),
        (DUE * [1, np.nan, 1, 1], "NaN comes from"),
        (DUE[:, None], "axis of length 1"),
        (None, "`return` missing"),
    ],
)
def test_a_relation_is_named(seen, clue):
    assert clue in message(seen, DUE).partition("Hint:")[2]


def test_the_message_gives_what_was_seen_and_due():
    due = "f(x): got 12; 3 is due.\nHint: Yours is 4 times what is due. A sum?"
    assert message(12.0, 3.0, factors={4: "A sum?"}) == due


def test_unrelated_numbers_get_no_hint():
    rng = np.random.default_rng(0)
    for _ in range(300):
        assert "Hint" not in message(rng.normal(size=4), rng.normal(size=4))
    assert "Hint" not in message(3.7, 1.2)
    assert "Hint" not in message(1.0, 1e-39)
