"""Hidden checks of the sampler, the three marginal likelihoods and the latent path."""

import numpy as np
import pytest
from scipy import stats

from course_utils.checks import expect

from ..checks import circle_sampler, key_from, path_maker, quick, wavy, with_decoder
from .oracles import TOLERANCE, circle, expect_gaussian, mixture, prior_nodes

UNLIKELY = 1e-6  # a right sampler meets about ten such tests
SIGMAS = 5  # the same, in standard errors


def _draw(sampler, n, number, *sigma):
    z, x = expect.parts(sampler(key_from(number), *sigma), 2, f"sample_circle(key, {n})")
    z, x = expect.array(z, (n, 1), f"z for N = {n}"), expect.array(x, (n, 2), f"x for N = {n}")
    assert np.isfinite(z).all() and np.isfinite(x).all(), "The points hold NaN or infinite values."
    return z, x


@pytest.mark.parametrize("n", [9, 1])
def test_circle_curve(student, n):
    """With next to no noise, x is f(z)."""
    z, x = _draw(circle_sampler(student.sample_circle, n), n, 3, 1e-6)
    hints = {"otherwise": "Is the angle πz/2, of the z that you return, and is the noise sigma's?"}
    if np.allclose(x[:, ::-1], circle(z), atol=1e-4):
        hints = dict.fromkeys(["order", "otherwise"], "The two columns are swapped.")
    elif np.allclose(np.hypot(*x.T), 1, atol=1e-4):
        hints = {"otherwise": "The points are on the circle, at other angles than πz/2."}
    expect.close(x, circle(z), "x for sigma = 1e-6", atol=1e-4, hints=hints)


def test_circle_distribution(student, rng):
    """The latents are standard normal, and the noise is independent with deviation sigma."""
    n, sampler = 4000, circle_sampler(student.sample_circle, 4000)
    first, second = rng.choice(2**30, 2, replace=False)
    z, x = _draw(sampler, n, first)
    assert stats.kstest(z[:, 0], "norm").pvalue > UNLIKELY and abs(z.std() - 1) < 0.06, (
        f"z has mean {z.mean():.2f} and standard deviation {z.std():.2f}, and runs from "
        f"{z.min():.2f} to {z.max():.2f}.\nHint: The prior is the standard normal."
    )
    wider_z, wider_x = _draw(sampler, n, second, 0.4)
    assert not np.allclose(z, wider_z), "Two keys gave the same z.\nHint: Draw from the given key."
    assert (largest := np.abs([z, wider_z]).max()) > 3.1, (  # a right sampler fails 1 in 5 million
        f"The largest |z| of {2 * n} is {largest:.2f}.\nHint: The prior's tails are not cut off."
    )
    assert np.array_equal(x, _draw(sampler, n, first)[1]), (
        "One key gave two results.\nHint: Draw from the given key, not from a global generator."
    )
    quiet_z, quiet_x = _draw(sampler, n, second, 1e-6)
    on_curve = np.allclose(quiet_x, circle(quiet_z), atol=1e-4)
    for sigma, noise, which in [
        (0.4, wider_x - circle(wider_z), "sigma = 0.4"),
        (0.1, x - circle(z), "the default sigma"),
    ]:
        spread = np.sqrt(np.mean(noise**2, axis=0))
        hint = "Each coordinate gets noise whose standard deviation is sigma, by default 0.1."
        assert np.allclose(spread, sigma, rtol=0.06), (
            f"For {which}, the columns of x - f(z) have spreads {spread.round(3)}; "
            f"expected {sigma}."
            f"\nHint: {hint if on_curve else 'Even for a tiny sigma x misses f(z): mend that.'}"
        )
        assert stats.kstest(noise.ravel() / sigma, "norm").pvalue > UNLIKELY, (
            f"For {which}, x - f(z) has the right size but is not Gaussian around 0."
            "\nHint: Draw the noise from a normal distribution."
        )
    pairs = [(*noise.T, "The two coordinates' noises", "Each coordinate needs its own draw.")]
    pairs.append((z[1:, 0], z[:-1, 0], "Neighbouring rows of z", "Are they sorted, or repeated?"))
    for stream in (*noise.T, noise.ravel()[:n]):  # a reused key repeats in the flattened order
        pairs.append((z[:, 0], stream, "z and the noise", "Is one key used twice? Split it."))
    for a, b, what, hint in pairs:
        correlation = np.corrcoef(a, b)[0, 1]
        assert abs(correlation) < SIGMAS / n**0.5, (
            f"{what} have correlation {correlation:.2f}; they should be independent.\nHint: {hint}"
        )


def _expect_linear(student, rng, n, d, k):
    log_marginal = quick(student.linear_log_marginal)
    for sigma in (0.6, 1.7):
        W, b = rng.normal(size=(d, k)), rng.uniform(0.5, 2, d)
        x = b + 1.5 * rng.normal(size=(n, d))
        covariance = W @ W.T + sigma**2 * np.eye(d)
        half_log_det = np.linalg.slogdet(covariance)[1] / 2
        expect_gaussian(
            x,
            log_marginal(x, W, b, sigma),
            b,
            covariance,
            f"linear_log_marginal for N = {n}, D = {d}, K = {k} and sigma = {sigma}",
            centre="What is the mean of Wz + b?",
            offsets={
                half_log_det: "The determinant's term is missing.",
                -half_log_det: "The determinant enters by its square root.",
                2 * half_log_det: "The determinant's term has the wrong sign.",
            },
        )


def test_linear_values(student, rng):
    """The linear marginal matches the closed form, for a square W."""
    _expect_linear(student, rng, 24, 3, 3)


@pytest.mark.parametrize(("n", "d", "k"), [(30, 4, 2), (1, 1, 3)])
def test_linear_sizes(student, rng, n, d, k):
    """It matches for fewer or more latents than coordinates, and for a single point."""
    _expect_linear(student, rng, n, d, k)


def _weights(rng, k, d):
    return rng.normal(size=(k, d)), rng.normal(size=(k, d)), rng.normal(size=d)


def _noise_constants(d, sigma):
    return {
        d * np.log(sigma): "The factor with sigma is missing.",
        d / 2 * np.log(2 * np.pi * sigma**2): "The Gaussian's normalising constant is missing.",
        (d - 1) / 2 * np.log(2 * np.pi * sigma**2): "Count the constant once for each dimension.",
    }


_SUM_OVER_D = "Are the D coordinates' log-densities summed, with 2σ² under each square?"


@pytest.mark.parametrize(("n", "s", "k", "d"), [(24, 7, 2, 3), (1, 40, 1, 1)])
def test_mc_values(student, rng, n, s, k, d):
    """The estimate is the logarithm of the mean likelihood over the given draws."""
    estimate, weights, sigma = with_decoder(student.log_marginal_mc), _weights(rng, k, d), 0.7
    z = rng.normal(size=(s, k))
    centres = wavy(z, weights)
    x = centres[0] + rng.normal(size=(n, d))
    expect_gaussian(
        x,
        estimate(weights, sigma, x, z[[0] * s]),
        centres[0],
        sigma**2 * np.eye(d),
        f"log_marginal_mc for {s} equal draws and sigma = {sigma}",
        centre="The likelihood of x is centred on decoder(z).",
        spread=_SUM_OVER_D,
        offsets={
            np.log(s): "That is log S: a sum instead of a mean?",
            2 * np.log(s): "That is 2 log S: is log S added where it should be subtracted?",
            -np.log(s): "That is -log S: is the sum divided by S twice?",
            np.log(s / n): "That is log(S / N): the mean is over the S draws.",
            stats.norm.logpdf(z[0]).sum(): "That is log p(z): prior draws need no weights.",
            **_noise_constants(d, sigma),
        },
    )
    hint = "Equal draws work, so look at how you combine them: average all S densities, then log."
    for sigma in (0.7, 1.6):
        expected = mixture(x, centres, sigma, -np.log(s))
        what = f"log_marginal_mc for {s} different draws and sigma = {sigma}"
        hints = {"otherwise": hint} if sigma == 0.7 else {}
        expect.close(estimate(weights, sigma, x, z), expected, what, **TOLERANCE, hints=hints)


def test_mc_far(student, rng):
    """The estimate stays accurate far from the data."""
    estimate, weights = with_decoder(student.log_marginal_mc), _weights(rng, 1, 2)
    z = rng.normal(size=(9, 1))
    centres = wavy(z, weights)
    far = centres[:6] + rng.uniform(20, 60, (6, 2))
    hint = "Every density underflows out here. Stay with logarithms, and shift each row separately."
    floor = "A floor or an added epsilon hides the underflow: stay with logarithms."
    for x, where in [(far, "far"), (np.vstack([far[:3], centres[:3]]), "both near and far")]:
        expected, what = mixture(x, centres, 0.2, -np.log(9)), f"log_marginal_mc for points {where}"
        hints = {"inf": hint, "nan": hint, "constant": floor}
        expect.close(
            estimate(weights, 0.2, x, z), expected, what, rtol=2e-4, atol=0.02, hints=hints
        )


def _expect_integral(estimate, weights, sigma, x, what, hint):
    z, log_weights = prior_nodes(2001)
    expected = mixture(x, wavy(z, weights), sigma, log_weights)
    hints = {"otherwise": hint, "inf": hint}
    expect.close(estimate(weights, sigma, x), expected, what, rtol=0, atol=1e-2, hints=hints)


def test_grid_values(student, rng):
    """The Riemann sum is within 0.01 of the integral over [-5, 5]."""
    estimate, sigma = with_decoder(student.log_marginal_grid), 0.7
    slope, bend, shift = weights = _weights(rng, 1, 3)
    x = shift + 0.6 * rng.normal(size=(24, 3))
    seen = expect.array(estimate((0 * slope, 0 * bend, shift), sigma, x), (24,), "For 24 points")
    if not np.allclose(seen, stats.norm(shift, sigma).logpdf(x).sum(1), rtol=0, atol=1e-2):
        weights_hint = "Each node's weight is its prior density times the spacing."
        expect_gaussian(
            x,
            seen,
            shift,
            sigma**2 * np.eye(3),
            f"log_marginal_grid for a constant decoder and sigma = {sigma}",
            centre="The likelihood of x is centred on decoder(z).",
            spread=_SUM_OVER_D,
            constant="Do the nodes' weights add up to 1, and is the likelihood normalised?",
            offsets={
                **{
                    np.log(gaps / 10): "The spacing of the nodes is missing." for gaps in (255, 256)
                },
                **{np.log(span): weights_hint for span in (10, 2560 / 255, 0.1, 255 / 2560)},
                **_noise_constants(3, sigma),
            },
        )
    line = (np.ones((1, 3)), 0 * bend, shift)
    for reach, hint in [
        (1.5, "A constant decoder works. Does each node have the prior's weight?"),
        (4.4, "Points decoded from small z work. Do the nodes reach from -5 to 5?"),
    ]:
        x = wavy(np.linspace(-reach, reach, 24)[:, None], line)
        what = f"log_marginal_grid for a straight decoder and |z| up to {reach}"
        _expect_integral(estimate, line, 0.2, x, what, hint)
    x = wavy(np.resize([-5.6, 5.6], (24, 1)), line)
    whole_line = stats.multivariate_normal(shift, 1 + 0.2**2 * np.eye(3)).logpdf(x)
    seen = expect.array(estimate(line, 0.2, x), (24,), "For 24 points")
    assert not (seen > whole_line - 3).any(), (
        "Points decoded from |z| = 5.6 get their full density.\nHint: The nodes end at -5 and 5."
    )
    x = wavy(rng.uniform(-2, 2, (24, 1)), weights) + sigma * rng.normal(size=(24, 3))
    hint = "Straight decoders work. Is every node decoded?"
    _expect_integral(estimate, weights, sigma, x, "log_marginal_grid for a curved decoder", hint)


def test_grid_nodes(student, rng):
    """`n_nodes` sets the resolution, and is 256 by default."""
    line, sigma = (np.ones((1, 1)), np.zeros((1, 1)), np.zeros(1)), 0.01
    x = rng.uniform(-2, 2, (8, 1))
    default, coarse, fine = (
        expect.array(
            with_decoder(student.log_marginal_grid, **options)(line, sigma, x), (8,), "For 8 points"
        )
        for options in ({}, {"n_nodes": 256}, {"n_nodes": 1500})
    )
    assert not np.allclose(coarse, fine), (
        "256 and 1500 nodes gave the same result, for a likelihood that 256 cannot resolve."
        "\nHint: Does the grid have n_nodes nodes?"
    )
    expect.close(
        fine,
        stats.norm(0, np.hypot(1, sigma)).logpdf(x[:, 0]),
        f"log_marginal_grid for f(z) = z, sigma = {sigma} and 1500 nodes",
        rtol=0,
        atol=1e-2,
        offsets={np.log(1499 / 255): "The spacing must follow n_nodes."},
    )
    assert np.allclose(default, coarse, atol=1e-3), (
        "Leaving n_nodes out differs from n_nodes=256.\nHint: The default is 256."
    )


@pytest.mark.parametrize(("n_steps", "k"), [(7, 3), (2, 1)])
def test_path_values(student, rng, n_steps, k):
    """The points are evenly spaced on the straight line."""
    z1, z2 = rng.normal(size=(2, k))
    what = f"latent_path(z1, z2, {n_steps}) for K = {k}"
    path = expect.array(path_maker(student.latent_path, n_steps)(z1, z2), (n_steps, k), what)
    hints = {"order": "Does it run backwards?"}
    if np.allclose(path[[0, -1]], [z1, z2], atol=1e-5):
        hints = {"otherwise": "The ends are right. Is every step the same vector?"}
    expect.close(path, np.linspace(z1, z2, n_steps), what, atol=1e-5, hints=hints)
