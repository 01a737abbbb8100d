"""The mathematics that answers are compared with, in NumPy and SciPy."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from course_utils.checks import expect

TOLERANCE = {"rtol": 2e-4, "atol": 5e-4}  # float32


def circle(z):
    turn = 1j**z
    return np.hstack([turn.real, turn.imag])


def mixture(x, centres, sigma, log_weights):
    """The log-density of a mixture of round Gaussians; `sigma` is one number or one per centre."""
    exponent = -cdist(x, centres, "sqeuclidean") / (2 * sigma**2)
    return logsumexp(exponent - x.shape[1] / 2 * np.log(2 * np.pi * sigma**2) + log_weights, axis=1)


def prior_nodes(count, reach=5):
    """Nodes (count, 1) and log-weights for integrals against the standard normal."""
    z = np.linspace(-reach, reach, count)
    return z[:, None], stats.norm.logpdf(z) - logsumexp(stats.norm.logpdf(z))


def gaussian_of(points, log_density):
    """The mean and covariance that log-densities imply, or None if they are not Gaussian."""
    n, d = points.shape
    rows, columns = np.triu_indices(d)
    centred = points - points.mean(0)
    terms = np.hstack([centred[:, rows] * centred[:, columns], centred, np.ones((n, 1))])
    if n < terms.shape[1] + 2 or not np.isfinite(log_density).all():
        return None
    coefficients = np.linalg.lstsq(terms, log_density)[0]
    precision = np.zeros((d, d))
    precision[rows, columns] = -coefficients[: len(rows)]
    precision += precision.T
    miss = np.abs(terms @ coefficients - log_density).max()
    if miss > 1e-3 * np.ptp(log_density) or np.linalg.eigvalsh(precision).min() < 1e-6:
        return None
    covariance = np.linalg.inv(precision)
    return points.mean(0) + covariance @ coefficients[len(rows) : -1], covariance


def expect_gaussian(
    points, seen, mean, covariance, what, centre="", spread="", constant="", offsets=None
):
    """Assert a Gaussian log-density, and say which of centre, spread and constant is wrong.

    `centre`, `spread` and `constant` are their hints; `offsets` explains particular constants.
    """
    seen = expect.array(seen, (len(points),), what)
    expected = np.atleast_1d(stats.multivariate_normal(mean, covariance).logpdf(points))
    if np.allclose(seen, expected, **TOLERANCE):
        return
    d, hints = len(mean), {}
    if implied := gaussian_of(points, seen):
        its_mean, its_covariance = implied
        assert np.allclose(its_covariance, covariance, rtol=0.01, atol=0.005), (
            f"{what} has covariance {(its_covariance.round(3) + 0).tolist()}; "
            f"expected {covariance.round(3).tolist()}."
            f"\nHint: {_covariance_clue(its_covariance, covariance, spread)}"
        )
        assert np.allclose(its_mean, mean, atol=0.01), (
            f"{what} peaks at {its_mean.round(2) + 0}; expected {np.round(mean, 2)}."
            f"\nHint: {centre}"
        )
        constant = constant or "So look at the normalising constant."
        hints["offset"] = f"Centre and spread are right. {constant}"
    elif len(points) > (d + 1) * (d + 2) // 2 + 1:
        hints["otherwise"] = "It is not the logarithm of any Gaussian density."
    constants = {
        d / 2 * np.log(2 * np.pi): "The factor with 2π is missing.",
        (d - 1) / 2 * np.log(2 * np.pi): "Count the factor with 2π once for each dimension.",
        **(offsets or {}),
    }
    expect.close(seen, expected, what, **TOLERANCE, hints=hints, offsets=constants)


def _covariance_clue(seen, expected, otherwise):
    def alike(a, b):
        return np.allclose(a, b, rtol=0.01, atol=0.005)

    eye, excess = np.eye(len(expected)), seen - expected
    if alike(expected, expected[0, 0] * eye) and alike(seen, seen[0, 0] * eye):
        for power, clue in [(0.5, "square root"), (2, "square")]:
            if alike(seen[0, 0], expected[0, 0] ** power):
                return f"Yours is the {clue} of the variance: sigma is a standard deviation."
    if alike(seen, (ratio := np.trace(seen) / np.trace(expected)) * expected):
        return f"Yours is {ratio:.3g} times the expected covariance. {otherwise}"
    if alike(excess, excess[0, 0] * eye):
        return "Only the diagonal is off, so look at the noise's variance."
    if alike(seen, np.diag(np.diag(seen))) and not alike(expected, np.diag(np.diag(expected))):
        return "Your coordinates are independent, but a shared z correlates them."
    if alike(np.diag(seen), np.diag(expected)):
        return "The diagonal is right. Does the noise touch anything else?"
    if alike(np.linalg.eigvalsh(seen), np.linalg.eigvalsh(expected)):
        return "Yours has the right axis lengths in other directions: is a transpose misplaced?"
    return otherwise
