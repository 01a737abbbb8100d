"""Hidden checks of the dual-tree sums and of the filter/kernel hybrid."""

import numpy as np
import pytest

from course_utils.checks import expect

from ..checks import KERNELS, assert_within_bound, hybrid_result
from . import oracles
from .diagnosis import compare


@pytest.mark.parametrize(
    ("m", "n", "d", "shape", "tolerance"),
    [
        (90, 130, 2, "Cauchy", 0.0),
        (130, 90, 1, "Gaussian", 0.02),
        (80, 120, 1, "tall Gaussian", 0.05),
        (5, 200, 3, "Cauchy", 0.03),
        (200, 5, 1, "tent", 0.01),
        (1, 1, 2, "Gaussian", 0.0),
        (60, 100, 2, "flat", 0.01),
    ],
)
def test_tree_error(student, rng, m, n, d, shape, tolerance):
    """The bound holds for any kernel, dimension and sizes of tree."""
    queries, data = rng.normal(size=(m, d)), rng.normal(size=(n, d))
    assert_within_bound(student, queries, data, shape, 0.8, tolerance)


def test_tree_coincident_points(student, rng):
    """The bound holds when the queries are the data, and some points are repeated."""
    data = rng.normal(size=(25, 2))[rng.integers(25, size=60)]
    assert_within_bound(student, data, data, "Gaussian", 0.8, 1e-3)


@pytest.mark.parametrize(("crowd", "stray"), [(0.2, 1.2), (1.2, 0.2), (2.0, 3.0), (1.5, 5.0)])
def test_tree_worst_case(student, crowd, stray):
    """The bound holds when nearly all points crowd into one end of their box."""
    queries, data = np.array([[0.0], [0.001]]), np.array([[crowd]] * 63 + [[stray]])
    gap = abs(KERNELS["Gaussian"](crowd) - KERNELS["Gaussian"](stray))
    for share in (0.1, 0.2, 0.3, 0.4, 0.47, 0.55, 0.7, 0.95):
        assert_within_bound(student, queries, data, "Gaussian", 1.0, share * gap, leaf_size=64)


def test_tree_work_narrow(student, rng):
    """In two dimensions too, a narrow kernel takes at most a quarter of the pairs."""
    queries, data = rng.random((2, 1000, 2))
    share = assert_within_bound(student, queries, data, "Gaussian", 0.005, 1e-4)
    assert share <= 0.25, (
        f"You evaluated the kernel for {share:.0%} of the pairs; expected at most 25%."
        "\nHint: Distant boxes should be settled from their two bounds alone."
    )


def test_tree_work_wide(student, rng):
    """A wide kernel with a loose tolerance takes at most a quarter of the pairs."""
    queries, data = rng.random((2, 1000, 1))
    share = assert_within_bound(student, queries, data, "Gaussian", 1.0, 0.1)
    assert share <= 0.25, (
        f"With h = 1 on [0, 1] and tolerance 0.1 you evaluated the kernel for {share:.0%} of the "
        "pairs; expected at most 25%.\nHint: No kernel value is small here. A pair of nodes can "
        "also be settled when its values are all nearly the same."
    )


def sensors(rng, n, d):
    """A query and points on a lattice, so that many lie exactly on the edges of a width of 1.5."""
    x = rng.integers(-8, 9, size=d) / 4
    X = x + rng.integers(-4, 5, size=(n, d)) / 4
    X[:3] = x + rng.integers(-2, 3, size=(3, d)) / 4  # these survive any filter
    return x, rng.permutation(X)


def assert_weights(weights, x, X, h, width, n_filtered, what):
    arguments = {"x": x, "X": X, "h": h, "width": width, "n_filtered": n_filtered}

    def lookalikes():
        kept = oracles.survivors(x, X, width, n_filtered)
        kernels = oracles.kernel(0, X - x, h)
        rest = kernels[:, n_filtered:].prod(axis=1)
        inside = np.abs(X - x)[:, :n_filtered] <= width / 2
        unscaled = {
            "The filtered columns get a kernel too. Each column gets one or the other.": (
                kept * kernels.prod(axis=1)
            ),
            "You add the columns' kernels instead of multiplying them.": (
                kept * kernels[:, n_filtered:].sum(axis=1)
            ),
            "A point must pass the filter in every filtered column, not just in one.": (
                inside.any(axis=1) * rest
            ),
            "Points exactly on the filter's edge pass it.": (
                oracles.survivors(x, X, width * (1 - 1e-9), n_filtered) * rest
            ),
            "You filter on the last columns instead of the first.": (
                oracles.hybrid_weights(x[::-1], X[:, ::-1], h, width, n_filtered)
            ),
        }
        for other in set(range(len(x) + 1)) - {n_filtered}:
            hint = f"Your weights filter on {other} columns, but n_filtered is {n_filtered}."
            unscaled[hint] = oracles.hybrid_weights(x, X, h, width, other)
        return {hint: value / value.sum() for hint, value in unscaled.items()}

    hints = {"factor": "The weights that survive the filter should add up to 1."}
    what = f"The weights of {what}"
    compare(weights, oracles.hybrid_weights, arguments, what, lookalikes=lookalikes, hints=hints)


@pytest.mark.parametrize(
    ("d", "k", "expected"), [(4, 50, 2), (3, 0, 0), (3, 100, 3), (5, 75, 3), (1, 99, 0), (6, 25, 1)]
)
def test_hybrid_values(student, rng, d, k, expected):
    """The first k% of the columns filter, and the rest weigh."""
    x, X = sensors(rng, 60, d)
    what = f"hybrid_weights for {d} columns and k = {k}"
    weights, n_filtered = hybrid_result(student.hybrid_weights(x, X, 0.6, 1.5, k), len(X), what)
    hints = dict.fromkeys(
        ["otherwise", "zero", "factor", "square", "root"],
        "k is a percentage of the columns, rounded down.",
    )
    expect.close(n_filtered, expected, f"n_filtered of {what}", hints=hints)
    assert_weights(weights, x, X, 0.6, 1.5, expected, what)


@pytest.mark.parametrize(
    ("k", "min_points", "expected"),
    [(100, 3, 3), (100, 2, 4), (100, 5, 3), (100, 6, 2), (100, 12, 1), (50, 2, 2), (50, 99, 0)],
)
def test_hybrid_adapts(student, rng, k, min_points, expected):
    """Columns stop filtering one at a time, until min_points points remain."""
    remaining = [20, 14, 9, 5, 2]  # with 0 to 4 filtered columns
    x = rng.normal(size=4)
    offsets = rng.uniform(-0.7, 0.7, size=(20, 4))
    for column in range(4):
        offsets[remaining[column + 1] : remaining[column], column] = rng.choice([-0.9, 0.9])
    X = x + rng.permutation(offsets)
    what = f"hybrid_weights with k = {k} and min_points = {min_points}"
    value = student.hybrid_weights(x, X, 0.6, 1.5, k, min_points)
    weights, n_filtered = hybrid_result(value, len(X), what)
    right_weights = np.allclose(
        weights, oracles.hybrid_weights(x, X, 0.6, 1.5, expected), atol=1e-5
    )
    if right_weights:
        hint = "Your weights are right. Return the final number of filtered columns with them."
    elif n_filtered > expected:
        hint = "You stop too early. Go on while too few points remain, down to no filter at all."
    else:
        hint = "You go too far. Stop at the first filter that leaves min_points or more, or at 0."
    assert n_filtered == expected, (
        f"Filtering on 0 to 4 columns leaves {remaining} points. For {what}, n_filtered is "
        f"{n_filtered:g}; expected {expected}.\nHint: {hint}"
    )
    assert_weights(weights, x, X, 0.6, 1.5, expected, what)


def test_hybrid_empty(student):
    """Without survivors the weights are NaN, unless min_points asks for some."""
    x, X = np.zeros(2), np.array([[0.2, 1.0], [1.0, 0.1], [-0.9, -1.1]])
    what = "hybrid_weights when no point passes the filter"
    weights, n_filtered = hybrid_result(student.hybrid_weights(x, X, 0.6, 1.0, 100), 3, what)
    assert n_filtered == 2, (
        f"{what}: n_filtered is {n_filtered:g}; expected 2."
        "\nHint: By default min_points is 0, and then k is never lowered."
    )
    hints = {"not-nan": "Without survivors there is no estimate, and every weight says so."}
    expect.close(weights, [np.nan] * 3, f"The weights of {what}", hints=hints)
    what += ", with min_points = 1"
    weights, n_filtered = hybrid_result(student.hybrid_weights(x, X, 0.6, 1.0, 100, 1), 3, what)
    expect.close([n_filtered, *weights], [1, 1, 0, 0], f"n_filtered and the weights of {what}")
