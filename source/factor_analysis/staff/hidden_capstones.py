"""Hidden checks of the fitted models.

The held-out data never leave the checker. It asks a model what it defines on a grid of latents,
normalises that itself, and scores the resulting mixture.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from course_utils.checks import StudentError, expect
from course_utils.lab import microscope

from ..checks import evaluator, params_of, pixel_table, samples_of
from .oracles import circle, mixture, prior_nodes

RING_MODELS = {"circle": "factor_analysis_circle", "nn": "factor_analysis_nn"}
NODES, LOG_WEIGHTS = prior_nodes(600)
EDGES = np.sin(np.linspace(0, np.pi / 2, 33)) ** 2  # of grey levels; finest near black and white
LEVELS = (EDGES[1:] + EDGES[:-1]) / 2
LATENTS_GAIN = 20


def _ring_model(student, name):
    """The fitted mu and sigma at each node."""
    evaluate = evaluator(getattr(student, RING_MODELS[name]))
    values = {**params_of(student, f"{name}_params"), "z": NODES}
    mu = expect.array(evaluate(values, np.zeros((len(NODES), 2)))["mu"], (len(NODES), 2), "mu")
    peak = expect.array(evaluate(values, mu)["likelihood"], (len(NODES),), "log p(x | z)")
    assert np.isfinite(mu).all() and (abs(peak) < 50).all(), (
        f"With {name}_params the model gives NaN or infinite values."
    )
    return mu, np.exp(-peak / 2) / np.sqrt(2 * np.pi)


def _expect_gap(student, rng, name, limit, collapsed):
    mu, sigma = _ring_model(student, name)
    x = circle(rng.normal(size=(4000, 1))) + 0.1 * rng.normal(size=(4000, 2))
    truth = mixture(x, circle(NODES), 0.1, LOG_WEIGHTS).mean()
    score = mixture(x, mu, sigma, LOG_WEIGHTS).mean()
    if (noise := np.median(sigma)) > 0.2:
        hint = f"Noise is doing the curve's work. Did the fit run long enough? {collapsed}"
    elif noise < 0.08:
        hint = "σ is below the data's noise. Was it fitted, and to enough points?"
    else:
        hint = "Plot the curve over the data. More particles, steps or restarts may help."
    assert truth - score < limit, (
        f"Your model scores {score:.3f} nats a point, with σ = {noise:.3g}, and the true density "
        f"{truth:.3f}; expected a gap below {limit}.\nHint: {hint}"
    )


def test_circle_fit(student, rng):
    """The circle model is within 0.05 nats of the true density on held-out points."""
    _expect_gap(student, rng, "circle", 0.05, "Where does z = 0 land at your starting values?")


def test_nn_fit(student, rng):
    """The network model is within 0.08 nats of the true density on held-out points."""
    _expect_gap(student, rng, "nn", 0.08, "Did it have several restarts?")


def _expect_new(student, name, samples, data_name):
    try:
        data = np.asarray(getattr(student, data_name), np.float32).reshape(-1, samples.shape[1])
    except (StudentError, ValueError, TypeError):  # the notebook keeps its data by another name
        return
    known = {row.tobytes() for row in data}
    copies = sum(row.tobytes() in known for row in samples.astype(np.float32))
    assert copies < 5, f"{copies} of {name} are rows of {data_name}.\nHint: Draw from the model."


@pytest.mark.parametrize("name", RING_MODELS)
def test_ring_samples(student, rng, name):
    """The samples are new draws from the fitted models, noise included."""
    samples = samples_of(student, f"{name}_samples", 2, 1000)[:2000]
    _expect_new(student, f"{name}_samples", samples, "x_ring")
    mu, sigma = _ring_model(student, name)
    picks = rng.choice(len(NODES), 4000, p=np.exp(LOG_WEIGHTS))
    draws = mu[picks] + sigma[picks, None] * rng.normal(size=(4000, 2))
    for what, measure in [
        ("first coordinate", lambda x: x[:, 0]),
        ("second coordinate", lambda x: x[:, 1]),
        ("distance from the origin", lambda x: np.hypot(*x.T)),
    ]:
        seen, expected = measure(samples), measure(draws)
        assert stats.ks_2samp(seen, expected, method="asymp").pvalue > 1e-6, (
            f"In {name}_samples the {what} has mean {seen.mean():.2f} and deviation "
            f"{seen.std():.2f}; the model's has {expected.mean():.2f} and {expected.std():.2f}."
            f"\nHint: Are they the site x, noise included, drawn with {name}_params?"
        )


def _image_model(student, side, stretch):
    """P(bin | z), of shape (bins, nodes, pixels), and each node's share of the prior."""
    ticks = stretch * stats.norm.ppf((np.arange(side) + 0.5) / side)
    z = np.dstack(np.meshgrid(ticks, ticks)).reshape(-1, 2)
    shares = np.exp(-(z**2).sum(1) / 2 * (1 - stretch**-2))
    values = {**params_of(student, "microscope_params"), "z": z}
    table = pixel_table(student.microscope_generative_model)(values, LEVELS)["table"]
    assert np.shape(table) == (len(LEVELS), len(z), 576), "The model's images lack 576 pixels."
    assert np.isfinite(peak := table.max(0)).all(), (
        "With microscope_params the model gives NaN or infinite densities."
    )
    chances = np.exp((table - peak).clip(min=-60)) * np.diff(EDGES).astype("f")[:, None, None]
    return chances / chances.sum(0), shares / shares.sum()


def test_microscope_fit(student, rng):
    """The model beats models without latents on held-out images."""
    chances, shares = _image_model(student, side=26, stretch=2)
    x = microscope.images(200, rng)
    baseline = microscope.without_latents(microscope.images(1000, rng)).logpdf(x).sum(1).mean()
    bins, pixels = np.searchsorted(EDGES, x) - 1, np.arange(576)
    log_width = np.log(np.diff(EDGES))[bins].sum(1).mean()
    log_chances = np.log(chances.transpose(0, 2, 1), order="C")
    given_z = np.array([log_chances[image, pixels].sum(0) for image in bins])
    score = logsumexp(given_z, b=shares, axis=1).mean() - log_width
    unlinked = np.log(shares.astype("f") @ chances)[bins, pixels].sum(1).mean() - log_width
    assert score > baseline, (
        f"Your model scores {score:.0f} nats an image, and the one without latents {baseline:.0f}."
        "\nHint: Was it fitted to x_images for long enough, with a noise level that is learnt?"
    )
    assert score > unlinked + LATENTS_GAIN, (
        f"Your model scores {score:.0f} nats an image, and {unlinked:.0f} when each pixel has its "
        f"own z; expected a gain of {LATENTS_GAIN}.\nHint: Its latents explain next to nothing."
    )


def test_microscope_samples(student):
    """The samples are new draws from the fitted model."""
    samples = samples_of(student, "microscope_samples", 576, 100)
    _expect_new(student, "microscope_samples", samples, "x_images")
    chances, _ = _image_model(student, side=10, stretch=1)
    means, squares = (np.tensordot(LEVELS**power, chances, 1) for power in (1, 2))
    centre = means.mean(0)
    hint = "Are they drawn with microscope_params, each from a z of its own?"
    assert (miss := np.sqrt(np.mean((samples.mean(0) - centre) ** 2))) < 0.08, (
        f"The samples' mean image is {miss:.2f} a pixel away from the model's.\nHint: {hint}"
    )
    axes, noise = (
        np.linalg.svd(means - centre, full_matrices=False)[2],
        (squares - means**2).mean(0),
    )
    expected = np.sqrt((means @ axes[0]).var() + noise @ axes[0] ** 2)
    seen = (samples @ axes[0]).std()
    assert expected / 2 < seen < 2 * expected, (
        f"Along the model's main direction of change the samples have deviation {seen:.2f}; "
        f"expected about {expected:.2f}.\nHint: {hint}"
    )
    # The decoder hardly moves in the other directions, so what varies there is noise.
    rest = np.eye(576) - axes[:60].T @ axes[:60]
    seen, expected = np.sqrt((samples @ rest).var(0).mean()), np.sqrt(np.mean(noise @ rest**2))
    assert seen > expected / 2, (
        f"The samples carry noise of {seen:.3f} a pixel; expected about {expected:.3f}."
        "\nHint: Are they the site x, noise included, rather than mu?"
    )
