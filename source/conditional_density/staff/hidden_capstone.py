"""Hidden checks of the comparison between kernels, bins and a grid."""

import numpy as np
import pytest

from course_utils.checks import expect
from course_utils.lab import wind

from ..checks import error_pairs
from . import oracles
from .diagnosis import compare


@pytest.mark.parametrize(("m", "k"), [(6, 9), (5, 5)])
def test_binned_density_values(student, rng, m, k):
    """The binned density matches its definition, edges and empty bins included."""
    X, Y = rng.integers(-8, 9, size=(2, 200)) / 4
    x, y = np.append(rng.permutation(X)[: m - 1], 7.0), rng.permutation(Y)[:k]
    arguments = {"y": y, "x": x, "X": X, "Y": Y, "width": 1.5, "height": 2.5}
    compare(
        student.binned_density(*arguments.values()),
        oracles.binned_density,
        arguments,
        f"binned_density for {k} y and {m} x",
        factors={2.5: "That is the height: a share becomes a density per unit of y."},
    )


@pytest.mark.parametrize("h", [0.15, 0.4])
def test_error_table(student, rng, h):
    """All four estimates are scored against the truth, at the same x."""
    X = rng.uniform(-2, 2, 80)
    Y = rng.normal(X**2, wind.NOISE)
    x, y, side = np.linspace(-3.1, 3.1, 17), np.linspace(-1, 6, 12), np.sqrt(12) * h
    errors = error_pairs(student.tail_errors(y, x, X, Y, h))
    misses = {
        "kernel mean": oracles.conditional_mean(x, X, Y, h) - x**2,
        "binned mean": oracles.binned_mean(x, X, Y, side) - x**2,
        "kernel density": oracles.conditional_density(y, x, X, Y, h, h) - wind.true_density(y, x),
        "binned density": oracles.binned_density(y, x, X, Y, side, side) - wind.true_density(y, x),
    }
    filled = oracles.bins(x, X, side).any(axis=1)
    for name, miss in misses.items():
        sizes = np.abs(miss)
        hints = {
            "nan": "Are the x with empty bins left out?",
            "otherwise": "This builds on your four estimators: if one lost marks, start there.",
        }
        if np.allclose(errors[name], [sizes.mean(), sizes.max()], rtol=1e-4):
            hints["otherwise"] = "You score every x here. Leave out those whose bin is empty."
        expected = [sizes[filled].mean(), sizes[filled].max()]
        if np.allclose(errors[name], [np.sqrt(np.mean(miss[filled] ** 2)), expected[1]], rtol=1e-4):
            hints["otherwise"] = "Yours is the root mean square error, not the mean absolute error."
        what = f"The (mean, worst) error of the {name} for h = {h}"
        expect.close(errors[name], expected, what, rtol=1e-4, hints=hints)


@pytest.mark.parametrize("step", [0.2, 1.7])
def test_grid_mean_values(student, rng, step):
    """The grid's mean is a sum over the given y, with the error that a coarse step brings."""
    X, Y = wind.sample(rng, 25)
    x, y = X[:5] + 0.1, np.arange(Y.min() - 6, Y.max() + 6, step)
    what = f"grid_mean with step {step} and hy = 0.5"
    seen = expect.array(student.grid_mean(y, x, X, Y, 0.3, 0.5), x.shape, what)
    density = oracles.conditional_density(y, x, X, Y, 0.3, 0.5)
    if np.allclose(seen, density @ y / density.sum(axis=1), rtol=1e-4, atol=1e-5):
        return  # dividing by the grid's own area is as good a quadrature
    factors, hints = {1 / step: "Each term of the sum should be weighted by the step."}, {}
    if np.allclose(seen, oracles.conditional_mean(x, X, Y, 0.3), rtol=1e-4, atol=1e-5):
        hints["otherwise"] = (
            "Yours is the closed form. The exercise asks for the sum over the grid."
        )
    expected = step * density @ y
    expect.close(seen, expected, what, rtol=1e-4, atol=1e-5, factors=factors, hints=hints)
