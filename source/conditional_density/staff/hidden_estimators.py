"""Hidden checks of the kernel and binned estimators, and of the leave-one-out score."""

import numpy as np
import pytest

from course_utils.checks import expect

from ..checks import assert_unit_area
from . import oracles
from .diagnosis import compare
from .oracles import ROOT_TWO_PI, kernel

# (queries, data points, unit of length). Square, single and long inputs expose axes and blocks.
SIZES = [(7, 30, 1), (9, 9, 0.01), (1, 5, 100), (4, 1, 1), (1100, 20, 1), (3, 10_500, 1)]
UNDERFLOW = "Every weight underflows out here, yet only their ratios matter."


def scatter(rng, m, n, unit):
    """Unsorted queries near unsorted data, loads of both signs, and two unlike bandwidths."""
    X = rng.uniform(-2, 2, n)
    Y = X**2 - 3 * X + rng.normal(size=n)
    x = rng.choice(X, m) + rng.uniform(-0.5, 0.5, m)
    return (
        unit * x,
        unit * X,
        unit * Y,
        unit * rng.uniform(0.28, 0.4),
        unit * rng.uniform(0.85, 0.95),
    )


def run(function, oracle, arguments, what, **options):
    compare(function(*arguments.values()), oracle, arguments, what, **options)


def normalisers(h, name):
    return {
        h: f"K_h is divided by {name} too, so that its area is 1.",
        ROOT_TWO_PI: "Is the kernel's √(2π) missing?",
        h * ROOT_TWO_PI: f"The kernel lacks its normalising constant, {name}·√(2π).",
    }


@pytest.mark.parametrize(("m", "n", "unit"), SIZES)
def test_kde_values(student, rng, m, n, unit):
    """The estimate is the mean of the data points' kernels."""
    points, data, _, h, _ = scatter(rng, m, n, unit)
    run(
        student.kernel_density,
        oracles.kernel_density,
        {"points": points, "data": data, "bandwidth": h},
        f"kernel_density at {m} points, from {n} data points with bandwidth {h:.3g}",
        factors={
            n: "That is the number of data points: a sum instead of a mean?",
            n / m: "You divide by the number of query points, not of data points.",
            **normalisers(h, "the bandwidth"),
        },
    )


def test_kde_repeats(student, rng):
    """A value that is repeated in the data counts each time."""
    data = rng.permutation(np.repeat([-1.0, 0.0, 0.5, 2.0], [1, 5, 2, 3]))
    arguments = {"points": np.array([0.5, -0.7, 0.0, 0.5, 1.6]), "data": data, "bandwidth": 0.4}
    once = oracles.kernel_density(**arguments | {"data": np.unique(data)})
    run(
        student.kernel_density,
        oracles.kernel_density,
        arguments,
        "kernel_density with repeated values",
        lookalikes=lambda: {"You count repeated values once. Each has a bump of its own.": once},
    )


def test_kde_tails(student, rng):
    """The kernel's tails are not cut off."""
    data = rng.uniform(-1, 1, 12)
    points = np.array([data.max() + 1.2, data.min() - 1.5, data.max() + 1.8])
    what = "kernel_density at 4, 5 and 6 bandwidths from the data"
    seen = expect.array(student.kernel_density(points, data, 0.3), (3,), what)
    assert seen.all(), f"{what}: got {seen}.\nHint: A Gaussian kernel is small out here, not zero."
    arguments = {"points": points, "data": data, "bandwidth": 0.3}
    compare(seen, oracles.kernel_density, arguments, what, floor=0)


@pytest.mark.parametrize(("n", "h"), [(1, 0.4), (15, 1.7)])
def test_kde_area(student, rng, n, h):
    """The estimate has area 1 for any data and bandwidth."""
    grid, what = np.linspace(-15, 15, 301), f"The estimate from {n} points with bandwidth {h}"
    density = student.kernel_density(grid, rng.uniform(-2, 2, n), h)
    assert_unit_area(expect.array(density, grid.shape, what), what, grid)


@pytest.mark.parametrize(("m", "n", "unit"), SIZES)
def test_density_values(student, rng, m, n, unit):
    """The density is the ratio of the two kernel sums."""
    x, X, Y, hx, hy = scatter(rng, m, n, unit)
    y = rng.choice(Y, {7: 4, 9: 9, 1: 1, 4: 1100}.get(m, 2)) + hy * rng.uniform(-1, 1)
    arguments = {"y": y, "x": x, "X": X, "Y": Y, "hx": hx, "hy": hy}

    def lookalikes():
        joint, expected = (
            oracles.joint_density(**arguments),
            oracles.conditional_density(**arguments),
        )
        no_division = "Yours is the joint density of x and y. What turns it into a conditional?"
        return {
            no_division: joint,
            "Yours is the numerator alone. What is it divided by?": n * joint,
            "You divide by the density of y, which gives f(x | y).": (
                joint / oracles.kernel_density(y, Y, hy)
            ),
            "Your rows sum to 1 over the given y. A density has area 1, whichever y are asked.": (
                expected / expected.sum(axis=1, keepdims=True)
            ),
            "Your rows have area 1 over the given y, which need not cover the distribution.": (
                expected / np.trapezoid(expected, y)[:, None]
            ),
            "You divide by the weights of all queries together. Each x has a sum of its own.": (
                joint / oracles.kernel_density(x, X, hx).sum()
            ),
        }

    run(
        student.conditional_density,
        oracles.conditional_density,
        arguments,
        f"conditional_density for {len(y)} y, {m} x and {n} data points",
        lookalikes=lookalikes,
        factors=normalisers(hy, "hy")
        | dict.fromkeys([n, 1 / n], "One of the two sums is a mean, and the other is not."),
    )


def test_density_repeats(student, rng):
    """Every reading counts, even if it repeats another or lies exactly at a query."""
    X, Y = np.array([0.5, -0.3, 0.5, 0.0, 0.5, -0.3]), rng.uniform(-2, 2, 6)
    Y[2] = Y[0]
    x, y = np.array([0.5, 0.2, -0.3, 0.5]), Y[[1, 0, 2, 3, 5]]
    apart = {"y": y + 0.01, "x": x + 0.01, "X": X + np.arange(6) / 50, "Y": Y, "hx": 0.4, "hy": 0.9}
    function, oracle = student.conditional_density, oracles.conditional_density
    run(function, oracle, apart, "conditional_density for 5 y, 4 x and 6 data points")
    hint = "It is right while all X and x differ. Is a repeat, or a distance of 0, left out?"
    what = "conditional_density with repeated readings, and queries on them"
    run(function, oracle, apart | {"y": y, "x": x, "X": X}, what, hints={"otherwise": hint})


@pytest.mark.parametrize("bandwidths_away", [0, 4, 10])
def test_density_area(student, rng, bandwidths_away):
    """Each row has area 1, out to 10 bandwidths from the data."""
    _, X, Y, hx, hy = scatter(rng, 1, 12, 1)
    x = np.array([X.min() - bandwidths_away * hx, X.max() + bandwidths_away * hx])
    grid, what = (
        np.linspace(-15, 25, 161),
        f"The density {bandwidths_away} bandwidths from the data",
    )
    rows = expect.array(student.conditional_density(grid, x, X, Y, hx, hy), (2, len(grid)), what)
    if bandwidths_away:  # the first case has shown that the constants are right
        areas = np.trapezoid(rows, grid)
        assert np.allclose(areas, 1, atol=1e-3), (
            f"{what} has areas {areas.round(4)}; expected 1.\nHint: It holds among the data. Out "
            "here the weights are tiny: does a cut-off or an epsilon in the denominator swamp them?"
        )
    for row in rows:
        assert_unit_area(row, what, grid)


def test_density_far_values(student, rng):
    """Out to 10 bandwidths from the data, the readings keep their own weights."""
    hx, order = 0.3, rng.permutation(6)
    X = hx * np.array([-2, -1.9, -1.6, 1.7, 1.85, 2])[order]
    Y = np.array([1.0, -2.0, 4.0, 0.0, 3.0, -1.0])[order]
    near = {"y": np.linspace(-3, 5, 9), "x": X[:4] + hx / 2, "X": X, "Y": Y, "hx": hx, "hy": 0.8}
    far = near | {"x": hx * np.array([12, -8, 0.5, -12])}
    what = "conditional_density up to 10 bandwidths from the data"
    seen_near, seen_far = (
        expect.array(student.conditional_density(*arguments.values()), (4, 9), what)
        for arguments in (near, far)
    )
    # A formula that is wrong among the data too has cost its marks in the other cell.
    if np.allclose(seen_near, oracles.conditional_density(**near), rtol=1e-4, atol=1e-6):
        hint = "It is right among the data. Does a floor, clip or fallback hide the weights here?"
        hints = dict.fromkeys(["nan", "zero", "otherwise"], hint)
        expected = oracles.conditional_density(**far)
        expect.close(seen_far, expected, what, rtol=1e-4, atol=1e-6, hints=hints)


@pytest.mark.parametrize(("m", "n", "unit"), SIZES)
def test_mean_values(student, rng, m, n, unit):
    """The mean is the kernel-weighted average of Y."""
    x, X, Y, hx, _ = scatter(rng, m, n, unit)

    def lookalikes():
        weights = kernel(x, X, hx)
        shifted = weights / weights.max(axis=1, keepdims=True)
        unnormalised = "Your weights do not add up to 1 for each x"
        return {
            f"{unnormalised}: the denominator is missing.": weights @ Y,
            f"{unnormalised}: the largest is 1, but nothing divides by their sum.": shifted @ Y,
            f"{unnormalised}: you divide by their number, not their sum.": shifted @ Y / n,
            "Yours is the nearest point's Y, which is only the limit far away.": (
                Y[weights.argmax(axis=1)]
            ),
        }

    run(
        student.conditional_mean,
        oracles.conditional_mean,
        {"x": x, "X": X, "Y": Y, "hx": hx},
        f"conditional_mean at {m} x, from {n} data points with hx = {hx:.3g}",
        lookalikes=lookalikes,
        hints={"order": "Return the results in the order of x as given."},
    )


def test_mean_many_points(student, rng):
    """In a large sample, every point counts exactly once."""
    _, X, Y, _, _ = scatter(rng, 1, 50_000, 1)
    arguments = {"x": np.array([1.5, -1.0]), "X": X, "Y": Y, "hx": 0.8}
    what = "conditional_mean from 50,000 data points"
    run(student.conditional_mean, oracles.conditional_mean, arguments, what)


def assert_far_means(student, x, X, Y, hx, what, hint):
    """Far from the data, a wrong formula and a numerical failure need different advice."""
    near = {"x": X[:3] + hx / 2, "X": X, "Y": Y, "hx": hx}
    run(student.conditional_mean, oracles.conditional_mean, near, "conditional_mean among the data")
    expected = oracles.conditional_mean(x, X, Y, hx)
    seen = expect.array(student.conditional_mean(x, X, Y, hx), expected.shape, what)
    if not np.allclose(seen, expected, rtol=1e-4, atol=1e-5):
        alone = [student.conditional_mean(np.array([point]), X, Y, hx) for point in x]
        alone = expect.array(alone, (len(x), 1), what)[:, 0]
        if np.allclose(alone, expected, rtol=1e-4, atol=1e-5):
            hint = "Each x is right when asked alone. Does each get a rescaling of its own?"
        elif not np.isfinite(seen).all() or not seen.all():
            hint = UNDERFLOW
        hints = dict.fromkeys(["nan", "inf", "zero", "constant", "otherwise"], hint)
        expect.close(seen, expected, what, rtol=1e-4, atol=1e-5, hints=hints)


@pytest.mark.parametrize("away", [60, 1e3, 1e6])
def test_mean_far_outside(student, rng, away):
    """Far outside the data on either side, the mean is the nearest point's Y."""
    X, Y = rng.permutation(np.linspace(-2, 3, 11)), rng.permutation(np.arange(1.0, 12))
    x = np.array([3 + 0.2 * away, 0.3, -2 - 0.2 * away])
    what = f"conditional_mean at {away:,.0f} bandwidths from the data"
    hint = "It is right among the data. Does a floor, clip or fallback hide the weights here?"
    assert_far_means(student, x, X, Y, 0.2, what, hint)


@pytest.mark.parametrize("away", [45, 500, 20_000])
def test_mean_far_from_rivals(student, rng, away):
    """Far away, points that are almost equally near still share the weight."""
    hx = 0.3
    # Two clumps around a wide gap. Each end of a clump has a tie, and rivals just behind it.
    behind = hx / away * np.array([0, 0, 0.7, 2, 4])
    clump = np.concatenate([behind, 1 - behind])
    X = rng.permutation(np.concatenate([clump + away * hx, -clump - away * hx]))
    gap = hx * np.array([0, 0.4 / away, -0.9 / away, away / 10, -away / 10])
    x = np.concatenate([gap, np.array([-1, 1]) * (1 + 2 * away * hx)])
    what = f"conditional_mean in a gap and outside the data, {away:,} bandwidths from any point"
    hint = (
        "Several points are almost equally near here. Does a clip or fallback alter their shares?"
    )
    assert_far_means(student, x, X, rng.uniform(1, 9, len(X)), hx, what, hint)


def assert_bins(student, x, X, Y, width, what, **hints):
    def lookalikes():
        offsets = np.subtract.outer(x, X)
        inside = oracles.bins(x, X, width)
        reaches = {
            "Points exactly on a bin's edge belong to it.": np.abs(offsets) < width / 2,
            "A bin includes its right edge too.": inside & (offsets != -width / 2),
            "A bin includes its left edge too.": inside & (offsets != width / 2),
            "Your bins have no left edge.": -offsets <= width / 2,
            "Your bins have no right edge.": offsets <= width / 2,
            "Your bins start at x, but should be centred on it.": (
                oracles.bins(x + width / 2, X, width)
            ),
        }
        return {hint: kept @ Y / kept.sum(axis=1) for hint, kept in reaches.items()} | {
            "Yours is the sum over the bin instead of its mean.": inside @ Y,
            "You divide by the number of all points, not of those in the bin.": inside @ Y / len(Y),
            "Points whose Y is 0 count too.": inside @ Y / np.maximum(inside @ (1.0 * (Y != 0)), 1),
        }

    arguments = {"x": x, "X": X, "Y": Y, "width": width}
    run(student.binned_mean, oracles.binned_mean, arguments, what, lookalikes=lookalikes, **hints)


@pytest.mark.parametrize(("m", "n", "unit"), SIZES)
def test_binned_values(student, rng, m, n, unit):
    """Each result is the mean of the Y in its bin."""
    x, X, Y, _, _ = scatter(rng, m, n, unit)
    Y[1::4] = 0  # a load of 0 is a reading like any other
    assert_bins(student, x, X, Y, 1.3 * unit, f"binned_mean at {m} x, from {n} data points")


def test_binned_edges(student, rng):
    """Points on either edge of a bin are inside it, and points just beyond are not."""
    X = rng.permutation(np.concatenate([np.arange(-8, 9) / 4, [0.5, 0.5, -0.501, 1.501]]))
    what = "binned_mean with points exactly width / 2 from x"
    assert_bins(student, np.array([1.0, 0.0, -1.25]), X, rng.uniform(1, 9, len(X)), 1.0, what)


def test_binned_empty(student):
    """Empty bins give NaN, and only they do."""
    X, Y = np.array([3.1, -0.1, 0.1, 6.0]), np.array([4.0, -2.0, 2.0, 0.0])
    x, what = np.array([-4.0, 0.0, 1.5, 3.0, 6.0, 9.0]), "binned_mean with some empty bins"
    seen = expect.array(student.binned_mean(x, X, Y, 0.5), x.shape, what)
    if np.isfinite(seen).all() and not np.allclose(seen[[1, 3, 4]], [0, 4, 0], atol=1e-5):
        # The filled bins are wrong too, so the fault is not in the treatment of empty ones.
        assert_bins(student, x, X, Y, 0.5, what)
    for point, value, count in zip(x, seen, oracles.bins(x, X, 0.5).sum(axis=1), strict=True):
        assert count or np.isnan(value), (
            f"The bin at x = {point} is empty: got {value:.4g}, expected NaN."
            "\nHint: An empty bin has no mean, and any number would pass for an estimate."
        )
        assert not (count and np.isnan(value)), (
            f"The bin at x = {point} holds {count} of the points: got NaN, expected a number."
            "\nHint: Only the count tells an empty bin. One point is enough, and so is a mean of 0."
        )


def assert_loo(student, X, Y, hx, hy, what):
    n = len(X)

    def lookalikes():
        def terms(kept):
            return oracles.held_out_terms(X, Y, hx, hy, kept)

        (above, below), (all_above, all_below) = terms(1 - np.eye(n)), terms(1)
        ratios = {
            "Each point still takes part in its own prediction.": all_above / all_below,
            "Point i is left out of the numerator only.": above / all_below,
            "Point i is left out of the denominator only.": all_above / below,
            "Yours scores the joint density of X and Y, not the conditional.": above / (n - 1),
            "Yours scores the numerator alone.": above,
            "You leave out every point with the same X. Only point i itself goes.": (
                np.divide(*terms(X[:, None] != X))
            ),
            "You leave out every copy of a point. Only point i itself goes.": (
                np.divide(*terms((X[:, None] != X) | (Y[:, None] != Y)))
            ),
        }
        return {hint: np.log(ratio).mean() for hint, ratio in ratios.items()} | {
            "Yours is the log of the mean, not the mean of the logs.": np.log(
                np.mean(above / below)
            ),
            "Yours is the mean density: a logarithm is missing.": np.mean(above / below),
        }

    run(
        student.loo_log_likelihood,
        oracles.loo_log_likelihood,
        {"X": X, "Y": Y, "hx": hx, "hy": hy},
        what,
        lookalikes=lookalikes,
        factors={
            n: "That is the number of points: a sum instead of a mean?",
            n / (n - 1): "There are n terms in the mean, each from n - 1 points.",
            1 / np.log(2): "Use the natural logarithm.",
            1 / np.log(10): "Use the natural logarithm.",
        },
        offsets={np.log(factor): hint for factor, hint in normalisers(hy, "hy").items()},
        hints={"sign": "Return the log-likelihood itself, so that higher is better."},
    )


@pytest.mark.parametrize(("n", "unit"), [(12, 1), (2, 1), (31, 0.01), (7, 100), (270, 1)])
def test_loo_values(student, rng, n, unit):
    """The score is the mean log-density of each Y, given its X and the other points."""
    # A shuffled random walk, so that no point is so isolated that plain sums would underflow.
    X = np.cumsum(rng.uniform(0.05, 0.5, n))
    Y = np.cumsum(rng.uniform(-1.5, 1.5, n))
    order = rng.permutation(n)
    what = f"loo_log_likelihood for {n} points with hx = {0.35 * unit:g}, hy = {0.9 * unit:g}"
    assert_loo(student, unit * X[order], unit * Y[order], 0.35 * unit, 0.9 * unit, what)


def test_loo_outliers(student):
    """A reading 6 bandwidths from all the others gets its own, very low, score."""
    hx, hy = 350.0, 900.0
    X, Y = hx * np.array([0, 0.5, 7, 1, 0.2]), hy * np.array([0.3, 7, 0.5, 1, 0])
    what = "loo_log_likelihood with one outlier in X and one in Y"
    assert_loo(student, X / 7, Y / 7, hx, hy, "loo_log_likelihood for 5 close points")
    seen = expect.number(student.loo_log_likelihood(X, Y, hx, hy), what)
    hint = "It is right without outliers. Does an epsilon, floor or cut-off swamp their tiny sums?"
    hints = dict.fromkeys(["nan", "inf", "otherwise"], hint)
    expect.close(seen, oracles.loo_log_likelihood(X, Y, hx, hy), what, rtol=1e-4, hints=hints)


def test_loo_ties(student, rng):
    """Only point i is left out, even when others have the same X or the same X and Y."""
    X = np.array([0.5, 0.0, 0.5, 1.0, 0.0, 0.5, 1.25, 1.0])
    Y = rng.uniform(-1, 1, len(X))
    Y[2], Y[6] = Y[0], Y[1]
    assert_loo(student, X, Y, 0.35, 0.6, "loo_log_likelihood with repeated values")
