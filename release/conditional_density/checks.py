"""Visible checks: properties that a right answer has, and examples small enough for paper."""

import numpy as np
from scipy.spatial.distance import cdist

from course_utils.checks import Failure, expect, probe
from course_utils.lab.kdtree import build_tree

GRID = np.linspace(-12, 12, 481)
KERNELS = {
    "Gaussian": lambda r: np.exp(-np.square(r) / 2),
    "tall Gaussian": lambda r: 40 * np.exp(-np.square(r) / 2),
    "Cauchy": lambda r: 1 / (1 + np.square(r)),
    "tent": lambda r: np.maximum(1 - r, 0),
    "flat": lambda r: np.ones_like(r),
}


def assert_unit_area(density, what, grid=GRID):
    area = np.trapezoid(density, grid)
    if not abs(area - 1) < 1e-3:
        raise Failure(
            f"{what} has area {area:.4g}; expected 1.",
            "The area is set by what you divide by." if 0 < area < np.inf else "",
        )


def spread(density, centre):
    with np.errstate(all="ignore"):
        return np.sqrt(np.abs(density @ (GRID - centre) ** 2 / density.sum()))


def test_kde_of_one_point(student):
    """One data point gives a bump around it whose standard deviation is the bandwidth."""
    what = "kernel_density(points, [1.0], 0.6)"
    bump = expect.array(student.kernel_density(GRID, np.array([1.0]), 0.6), GRID.shape, what)
    hint = "The bandwidth is the standard deviation of the bump: compare your exponent with K_h."
    peak = GRID[bump.argmax()]
    assert np.isclose(peak, 1), f"{what} peaks at {peak:.3g}; expected a peak at 1."
    width = spread(bump, 1)
    assert abs(width - 0.6) < 1e-3, (
        f"{what} has standard deviation {width:.4g}; expected 0.6.\nHint: {hint}"
    )


def test_kde_has_unit_area(student):
    """The estimate from five points has area 1."""
    what = "kernel_density(points, data, 0.6)"
    density = student.kernel_density(GRID, np.array([-2.0, 0.5, 1.0, -1.5, 3.0]), 0.6)
    assert_unit_area(expect.array(density, GRID.shape, what), what)


def test_density_follows_the_nearby_point(student):
    """Beside one data point and far from the other, the density is that point's bump."""
    x, X, Y = np.array([0.1, 8.9, 9.2]), np.array([0.0, 9.0]), np.array([-3.0, 2.0])
    what = "conditional_density(y, [0.1, 8.9, 9.2], X=[0, 9], Y=[-3, 2], hx=0.4, hy=0.7)"
    rows = expect.array(student.conditional_density(GRID, x, X, Y, 0.4, 0.7), (3, len(GRID)), what)
    centres = [-3, 2, 2]
    expect.close(GRID[rows.argmax(axis=1)], centres, f"The peaks of the rows of {what}")
    widths = [spread(row, centre) for row, centre in zip(rows, centres, strict=True)]
    expect.close(widths, [0.7] * 3, "The standard deviation of each row", rtol=1e-3)


def test_density_rows_have_unit_area(student):
    """For every x, the density has area 1 over y."""
    x, X, Y = np.array([-1.0, 0.2]), np.array([0.0, -1.0, 0.5]), np.array([0.1, 1.2, 0.4])
    what = "conditional_density(y, x, X, Y, 0.4, 0.7)"
    rows = expect.array(student.conditional_density(GRID, x, X, Y, 0.4, 0.7), (2, len(GRID)), what)
    for point, row in zip(x, rows, strict=True):
        assert_unit_area(row, f"The row for x = {point}")


def test_mean_of_two_points(student):
    """Between two data points the mean passes smoothly from one Y to the other."""
    x, X, Y = np.array([0.0, 0.5, 1.0]), np.array([1.0, 0.0]), np.array([6.0, 2.0])
    what = "conditional_mean([0, 0.5, 1], X=[1, 0], Y=[6, 2], hx=0.6)"
    expect.close(student.conditional_mean(x, X, Y, 0.6), [2.79834, 4, 5.20166], what, rtol=1e-4)


def test_mean_far_to_the_right(student):
    """Far to the right of the data, the mean is the rightmost point's Y."""
    X, Y = np.array([0.0, 1.0, -1.0]), np.array([2.0, 5.0, 3.0])
    what = "conditional_mean([50], X=[0, 1, -1], Y=[2, 5, 3], hx=0.2)"
    hints = {"nan": "Every weight underflows out here, yet only their ratios matter."}
    seen = student.conditional_mean(np.array([50.0]), X, Y, 0.2)
    expect.close(seen, [5], what, rtol=1e-4, hints=hints)


def test_bins_average_their_points(student):
    """A bin reaches half its width to each side, and averages the Y inside."""
    X, Y = np.array([1.2, 0.1, 0.8, -0.3, 0.4]), np.array([7.0, 1.0, 5.0, 2.0, 6.0])
    what = f"binned_mean([0, 1], X={X.tolist()}, Y={Y.tolist()}, width=1)"
    expect.close(student.binned_mean(np.array([0.0, 1.0]), X, Y, 1.0), [3, 6], what, rtol=1e-4)


def test_an_empty_bin_is_nan(student):
    """A bin without points gives NaN."""
    what = "binned_mean([9], X=[0, 1], Y=[2, 3], width=1)"
    seen = student.binned_mean(np.array([9.0]), np.array([0.0, 1.0]), np.array([2.0, 3.0]), 1.0)
    expect.close(seen, [np.nan], what)


def test_loo_of_two_points(student):
    """With two points, each is scored by the other's bump alone."""
    what = "loo_log_likelihood(X=[0, 0.3], Y=[1, 2], hx=0.4, hy=0.7)"
    seen = student.loo_log_likelihood(np.array([0.0, 0.3]), np.array([1.0, 2.0]), 0.4, 0.7)
    expect.close(expect.number(seen, what), -1.58267, what, rtol=1e-4)


def test_binned_density_counts_boxes(student):
    """The binned density is a share of the bin's points, per unit of y."""
    X, Y = np.array([0.1, -0.2, 0.3, 0.0, 2.0]), np.array([1.1, 0.9, 2.1, 1.2, 1.0])
    what = f"binned_density([1, 2, 3], [0, 9], X={X.tolist()}, Y={Y.tolist()}, 1, 0.5)"
    seen = student.binned_density(np.array([1.0, 2.0, 3.0]), np.array([0.0, 9.0]), X, Y, 1.0, 0.5)
    expect.close(seen, [[1.5, 0.5, 0], [np.nan] * 3], what, rtol=1e-4)


def error_pairs(table):
    """The four (mean, worst) pairs that `tail_errors` returned, as checked arrays."""
    names = ["kernel mean", "binned mean", "kernel density", "binned density"]
    assert isinstance(table, dict) and set(names) <= set(table), (
        f"tail_errors must return a dict with the keys {names}."
    )
    return {name: expect.array(table[name], (2,), f"The entry {name!r}") for name in names}


def test_errors_of_one_point(student):
    """With one data point, both means are its Y, and empty bins are left out."""
    x, X, Y = np.array([0.8, 1.1, 3.0]), np.array([1.0]), np.array([1.0])
    errors = error_pairs(student.tail_errors(np.linspace(0, 2, 5), x, X, Y, 0.3))
    for name in ("binned mean", "kernel mean"):
        what = f"The {name!r} errors for x=[0.8, 1.1, 3], X=[1], Y=[1], h=0.3"
        expect.close(errors[name], [0.285, 0.36], what, rtol=1e-4)


def test_grid_mean_of_one_point(student):
    """On a fine grid, the mean of one point's bump is that point's Y."""
    what = "grid_mean(y, [0, 0.5], X=[0], Y=[3], hx=0.4, hy=0.7)"
    seen = student.grid_mean(GRID, np.array([0.0, 0.5]), np.array([0.0]), np.array([3.0]), 0.4, 0.7)
    expect.close(seen, [3, 3], what, rtol=1e-4)


@probe
def counted_sums(dual_tree_sums, queries, data, shape, h, tolerance, leaf_size):
    """What `dual_tree_sums` returns, and at how many distances it evaluated the kernel."""
    evaluations = 0

    def kernel(distance):
        nonlocal evaluations
        evaluations += np.size(distance)
        return KERNELS[shape](np.asarray(distance, dtype=float) / h)

    trees = build_tree(queries, leaf_size), build_tree(data, leaf_size)
    return dual_tree_sums(*trees, kernel, tolerance), evaluations


def assert_within_bound(student, queries, data, shape, h, tolerance, leaf_size=16):
    """Assert the promised error, and return the share of all pairs that was evaluated."""

    def attempt(shape, tolerance):
        seen, evaluations = counted_sums(
            student.dual_tree_sums, queries, data, shape, h, tolerance, leaf_size
        )
        seen = expect.array(seen, (len(queries),), "dual_tree_sums(...)")
        expected = KERNELS[shape](cdist(queries, data) / h).sum(axis=1)
        holds = np.abs(seen - expected).max() <= tolerance * len(data) + 1e-5 * (1 + expected.max())
        return holds, seen, expected, evaluations / (len(queries) * len(data))

    holds, seen, expected, share = attempt(shape, tolerance)
    worst = np.abs(seen - expected).argmax()
    assert holds, (
        f"With a {shape} kernel, {len(data)} data points and tolerance {tolerance:.3g}, query "
        f"{worst} got {seen[worst]:.5g}, "
        f"expected {expected[worst]:.5g} ± {tolerance * len(data):.3g}."
        f"\nHint: {_why_out_of_bound(attempt, queries, data)}"
    )
    return share


def _why_out_of_bound(attempt, queries, data):
    """Try the walk with nothing to approximate, and then with nothing to get wrong."""
    n, coincident = len(data), (cdist(queries, data) == 0).sum(axis=1)
    exact, seen, expected, share = attempt("Cauchy", 0.0)
    if exact and attempt("flat", 1e-3)[0] and attempt("tent", 0.0)[0]:
        return (
            "Your sums are exact at tolerance 0, so look at the pairs of nodes that you settle "
            "early. How far can one kernel value be from the value that you use in its place?"
        )
    if np.allclose(seen * n, expected):
        return "You return the mean of the kernel values instead of their sum."
    if exact:
        return (
            "Your leaves add up, but flat stretches of a kernel go wrong. A settled pair "
            "must add one value for each of its data points to what its queries have so far."
        )
    if np.allclose(np.sort(seen), np.sort(expected)):
        return "The right sums are there, in another order. `indices` says where each belongs."
    if coincident.any() and np.allclose(seen, expected - coincident):
        return "A data point at distance 0 from a query counts like any other."
    if share < 1:
        return (
            f"At tolerance 0, with a kernel that always falls, you evaluate only {share:.1%} of "
            "the pairs. Is a pair of nodes settled too early, or never visited?"
        )
    return (
        "The sums are off at tolerance 0 too. Does every pair of leaves add, exactly once, "
        "to what its queries have so far?"
    )


def test_tree_keeps_its_promise(student, rng):
    """The sums are exact at tolerance 0, and within the bound at 0.01."""
    queries, data = rng.normal(size=(70, 1)), rng.normal(size=(150, 1))
    for tolerance in (0.0, 0.01):
        assert_within_bound(student, queries, data, "Gaussian", 0.3, tolerance)


def test_tree_skips_distant_pairs(student, rng):
    """With a narrow kernel, at most a quarter of the pairs are evaluated."""
    queries, data = rng.random((2, 1000, 1))
    share = assert_within_bound(student, queries, data, "Gaussian", 0.005, 1e-4)
    assert share <= 0.25, (
        f"You evaluated the kernel for {share:.0%} of the pairs; expected at most 25%."
        "\nHint: Distant boxes should be settled from their two bounds alone."
    )


def hybrid_result(value, n, what):
    weights, n_filtered = expect.parts(value, 2, what)
    return (
        expect.array(weights, (n,), f"The weights of {what}"),
        expect.number(n_filtered, f"n_filtered of {what}"),
    )


SENSORS = np.array([[0.1, 0.0], [-0.2, 0.6], [0.9, 0.1], [0.3, -0.6]])


def test_hybrid_filters_then_weighs(student):
    """At k = 50, the first of two columns filters and the second weighs."""
    what = f"hybrid_weights([0, 0], {SENSORS.tolist()}, h=0.6, width=1, k=50)"
    weights, n_filtered = hybrid_result(
        student.hybrid_weights(np.zeros(2), SENSORS, 0.6, 1.0, 50), 4, what
    )
    expect.close(n_filtered, 1, f"n_filtered of {what}")
    expect.close(weights, [0.451863, 0.274069, 0, 0.274069], f"The weights of {what}", rtol=1e-4)


def test_hybrid_backs_off(student):
    """When filtering on both columns leaves too few points, only the first filters."""
    what = f"hybrid_weights([0, 0], {SENSORS.tolist()}, h=0.6, width=1, k=100, min_points=2)"
    value = student.hybrid_weights(np.zeros(2), SENSORS, 0.6, 1.0, 100, 2)
    n_filtered = hybrid_result(value, 4, what)[1]
    assert n_filtered == 1, f"n_filtered of {what}: got {n_filtered:g}, expected 1."
