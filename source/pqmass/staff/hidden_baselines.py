"""Exercises 7 and 8: MMD and sliced Wasserstein."""

import numpy as np
import pytest

from course_utils.checks import expect

from ..checks import mmd2, sliced
from . import oracles

GAMMAS = (0.03, 0.2, 0.7)


def assert_mmd2(student, x, y, what, hints):
    seen = [mmd2(student, x, y, gamma) for gamma in GAMMAS]
    expected = [oracles.mmd2(x, y, gamma) for gamma in GAMMAS]
    if not np.allclose(seen, expected, rtol=1e-4, atol=1e-5):
        for name, rival in {
            "γ / 2": np.multiply(GAMMAS, 0.5),
            "2γ": np.multiply(GAMMAS, 2),
        }.items():
            if np.allclose(seen, [oracles.mmd2(x, y, gamma) for gamma in rival], rtol=1e-4):
                hints = {"otherwise": f"Yours is the value for {name}: check the exponent."}
    expect.close(
        seen, expected, f"MMD² {what}, for γ = {GAMMAS}", rtol=1e-4, atol=1e-5, hints=hints
    )


def test_mmd_values(student, rng):
    """mmd2_rbf is the unbiased estimate, for equal and unequal sizes."""
    x, y = rng.normal(size=(2, 12, 3)) + [[[0]], [[1.5]]]
    assert_mmd2(student, x, y, "of two sets of 12", {"root": "Return the squared MMD."})
    hints = {"otherwise": "Equal sizes are right. Does each sum use the size of its own sets?"}
    assert_mmd2(student, x[:5], y, "of sets of 5 and 12", hints)
    assert_mmd2(student, x[:, :1], y[:2, :1] + 3, "of sets of 12 and 2", hints)
    clue = "Distinct points are right. Leave out i = j, but keep other equal points."
    hints = dict.fromkeys(["offset", "otherwise"], clue)
    assert_mmd2(student, x[[0, 0, 1, 2, 2, 2]], y[[0, 1, 1, 3]], "with repeated points", hints)
    x = np.sort(rng.normal(size=(270, 3)), axis=0)  # so that no part stands for the whole
    hints = {"otherwise": "Small sets are right. Does every pair of a larger set count, once?"}
    assert_mmd2(student, x, y, "of sets of 270 and 12", hints)


def test_mmd_can_be_negative(student, rng):
    """The estimate is negative where the definition says so."""
    x = rng.normal(size=(6, 2))
    clue = "An unbiased estimate of 0 must sometimes be negative: return it as it is."
    hints = dict.fromkeys(["zero", "absolute"], clue)
    if mmd2(student, x, x + 9, 0.2) > 0:
        hints["sign"] = clue
    assert_mmd2(student, x, x + rng.normal(0, 0.05, x.shape), "of two nearly equal sets", hints)


def test_mmd_linear_values(student, rng):
    """mmd_linear is the distance between the two means."""
    sizes = [(8, 8, 3), (5, 11, 4), (9, 4, 2), (3, 6, 1)]
    pairs = [(rng.normal(1, 2, (n, d)), rng.normal(-1, 1, (m, d))) for n, m, d in sizes]
    seen = [expect.number(student.mmd_linear(x, y), "mmd_linear") for x, y in pairs]
    expected = [np.hypot.reduce(np.abs(x.sum(0) / len(x) - y.sum(0) / len(y))) for x, y in pairs]
    hints = {"square": "This one is not squared."}
    if np.isclose(seen[-1], expected[-1], rtol=1e-4):
        hints["otherwise"] = "One dimension is right. Take the Euclidean norm of a mean vector."
    expect.close(
        seen, expected, "mmd_linear of four pairs of sets", rtol=1e-4, atol=1e-6, hints=hints
    )


def unit_vectors(rng, n, dimension):
    vectors = rng.normal(size=(n, dimension))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def assert_sliced(student, rng, n_directions, hints, factors=None, n=5, **options):
    seen, expected, p = [], [], options.get("p", 2)
    for dimension in (2, 3, 4):
        x, y = rng.normal(size=(2, n, dimension)) * [[[1]], [[3]]]
        directions = unit_vectors(rng, n_directions, dimension)
        seen.append(sliced(student, x, y, directions, **options))
        expected.append(oracles.sliced(x, y, directions, p))
    what = f"sliced_wasserstein of {n} points with p = {p}, along {n_directions} direction(s)"
    expect.close(seen, expected, what, rtol=1e-4, hints=hints, factors=factors)


def test_sliced_values(student, rng):
    """By default, the result is the mean of W₂ over the directions."""
    hints = {"square": "Is the p-th root missing?"}
    assert_sliced(student, rng, 1, hints, {5**0.5: "A sum instead of a mean?"}, p=2)
    hints = {"otherwise": "One direction is right. Take each direction's root, and then the mean."}
    for n_directions in (3, 7):
        factors = {n_directions: "A sum over directions instead of a mean?"}
        assert_sliced(student, rng, n_directions, hints, factors, p=2)
    assert_sliced(student, rng, 6, {"otherwise": "p = 2 is right when given. Is it the default?"})
    hints = {"otherwise": "Small sets are right. Is every point matched, with no grid or subset?"}
    assert_sliced(student, rng, 2, hints, n=137)


@pytest.mark.parametrize("p", [1, 3, 1.5])
def test_sliced_orders(student, rng, p):
    """Other values of p work too."""
    x, y = rng.normal(size=(2, 5, 4))
    axes = unit_vectors(rng, 4, 4)
    hints = {}
    if np.isclose(sliced(student, x, y, axes, 2), oracles.sliced(x, y, axes, 2), rtol=1e-4):
        clue = "p = 2 is right. Raise the absolute gaps to the power p, and take the p-th root."
        hints = dict.fromkeys(["otherwise", "nan"], clue)
    assert_sliced(student, rng, 4, hints, p=p)
