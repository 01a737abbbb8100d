"""Hidden checks of what the three models define, at parameters that the checker chooses."""

from itertools import pairwise

import numpy as np
from scipy.special import expit, logit

from course_utils.checks import expect

from ..checks import evaluator, expect_names, expect_sites, layout, pixel_table
from .oracles import TOLERANCE, circle, expect_gaussian, gaussian_of

ROWS = 16
CIRCLE_PARAMETERS = ["W1", "W2", "b1", "b2", "sigma"]


def _observed(n, d):
    return np.full((n, d), 0.5, np.float32)


def _parameter_count(sites):
    return sum(site["size"] for site in sites.values() if site["kind"] == "param")


def _ready(model, k, d, **options):
    """The model's evaluator and its number of parameters, once it has what evaluating needs."""
    sites = layout(model, ROWS, **options)
    expect_names(sites)
    for name, width in [("z", k), ("x", d), ("mu", d)]:
        assert sites[name]["shape"] == (ROWS, width), (
            f"For N = {ROWS}, `{name}` has shape {sites[name]['shape']}; expected {(ROWS, width)}."
            "\nHint: Mend the model's sites first."
        )
    return evaluator(model, **options), _parameter_count(sites)


def _expect_prior(z, result):
    k, hint = z.shape[1], "The prior is the standard normal."
    expect_gaussian(z, result["prior"], np.zeros(k), np.eye(k), "log p(z)", hint, hint)


def _expect_noise(x, result, sigma):
    """For rows that share one z, the likelihood is N(mu, sigma² I)."""
    expect_gaussian(
        x,
        result["likelihood"],
        expect.array(result["mu"], x.shape, "mu")[0],
        sigma**2 * np.eye(x.shape[1]),
        f"log p(x | z) for sigma = {sigma:.3g}",
        centre="The noise is centred on mu.",
        spread="The parameter sigma sets the noise of every coordinate.",
    )


def _expect_observed(model, d, **options):
    sites = layout(model, ROWS, x=_observed(ROWS, d), **options)
    assert sites["x"]["observed"], "The given x is ignored.\nHint: Pass the argument x as obs=."


def _expect_allowed_starts(result):
    for name, start in result["starts"].items():
        assert np.isfinite(expect.array(start, None, name)).all(), (
            f"`{name}` starts at a value that its constraint forbids.\nHint: Start it inside."
        )


def test_circle_sites(student):
    """The sites follow N, and x is observed when it is given."""
    expect_sites(student.factor_analysis_circle, 1, 1, 2)
    expect_sites(student.factor_analysis_circle, 7, 1, 2, x=_observed(7, 2))


def _expect_circle_names(model):
    sites = layout(model, ROWS)
    sizes = {name: site["size"] for name, site in sites.items() if site["kind"] == "param"}
    assert sizes == dict.fromkeys(CIRCLE_PARAMETERS, 1), (
        f"The parameters and their sizes are {sizes}."
        f"\nHint: Each of {', '.join(CIRCLE_PARAMETERS)} is a scalar numpyro.param of that name."
    )


def test_circle_parameters(student):
    """There are five scalar parameters, and sigma is constrained to be positive."""
    _expect_circle_names(student.factor_analysis_circle)
    evaluate, count = _ready(student.factor_analysis_circle, 1, 2)
    result = evaluate({"z": np.zeros((ROWS, 1))}, _observed(ROWS, 2), np.full(count, -12.0))
    low = {name: expect.number(result["params"][name], name) for name in CIRCLE_PARAMETERS}
    assert low["sigma"] > 0, (
        f"An optimiser could move sigma to {low['sigma']:.3g}.\nHint: Give it a constraint."
    )
    assert low["sigma"] < 0.1 and max(low["b1"], low["b2"]) < 0, (
        "A constraint rules out the true ring, which has sigma = 0.1 and b1 = b2 = 0."
        "\nHint: Only sigma needs a constraint, and only to keep it positive."
    )


def test_circle_density(student, rng):
    """The prior, mu and the likelihood are right at arbitrary parameters."""
    _expect_circle_names(student.factor_analysis_circle)
    evaluate, _ = _ready(student.factor_analysis_circle, 1, 2)
    _expect_observed(student.factor_analysis_circle, 2)
    z, x = 1.5 * rng.normal(size=(ROWS, 1)), rng.normal(size=(ROWS, 2))

    def at(z, *values):
        return evaluate({"z": z, **dict(zip(CIRCLE_PARAMETERS, values, strict=True))}, x)

    W, b = rng.uniform([0.4, 1.3], [0.8, 2]), rng.uniform([0.3, -1], [1, -0.3])
    for scale, shift, hint in [
        ([1.0, 1.0], [0.0, 0.0], "With these, mu is (cos πz/2, sin πz/2): check angle and order."),
        (W, [0.0, 0.0], "The unit circle works. Does W1 scale the cosine, and W2 the sine?"),
        (W, b, "It works without a shift. Are b1 and b2 added, after the scaling?"),
    ]:
        result = at(z, *map(float, scale), *map(float, shift), 0.5)
        what = f"mu for W = {np.round(scale, 2)} and b = {np.round(shift, 2)}"
        hints = dict.fromkeys(["otherwise", "order", "offset"], hint)
        expect.close(result["mu"], circle(z) * scale + shift, what, **TOLERANCE, hints=hints)
    _expect_prior(z, result)
    for sigma in (0.6, 1.4):
        _expect_noise(x, at(z[[0] * ROWS], *W.tolist(), *b.tolist(), sigma), sigma)
    _expect_rows_apart(x, result, 0.5)


def _expect_rows_apart(x, result, sigma):
    expected = (
        -np.sum((x - result["mu"]) ** 2 / sigma**2 + np.log(2 * np.pi * sigma**2), axis=1) / 2
    )
    hints = {"otherwise": "Equal latents work. Is each row centred on its own mu, with one sigma?"}
    what = "log p(x | z) for different latents"
    expect.close(result["likelihood"], expected, what, rtol=2e-3, atol=2e-3, hints=hints)


def _expect_layers(model, default):
    """The sites and the number of weights follow `layers`, whose default stays as it is."""
    k, _, d = default
    counts = [_parameter_count(expect_sites(model, 1, k, d, layers=default))]
    counts.append(_parameter_count(expect_sites(model, 7, k, d, x=_observed(7, d))))
    assert counts[0] == counts[1], (
        f"The model has {counts[1]} parameters by default, and {counts[0]} for layers = {default}."
        f"\nHint: The default is {default}."
    )
    counts = []
    for layers in ([3, 9, 4], [3, 9, 30, 4]):
        counts.append(_parameter_count(expect_sites(model, 2, 3, 4, layers=layers)))
        weights = sum(inputs * outputs for inputs, outputs in pairwise(layers))
        assert counts[-1] >= weights and len(set(counts)) == len(counts), (
            f"For layers = {layers} the model has {counts[-1]} parameters; such a network has "
            f"{weights} weights.\nHint: Are all the widths used, and all the weights learnt?"
        )


def test_nn_sites(student):
    """The sites and the network follow N and `layers`, and x is observed when it is given."""
    _expect_layers(student.factor_analysis_nn, [1, 50, 2])


def test_nn_density(student, rng):
    """The prior is standard normal, and the noise is N(0, σ² I) with one learnt, positive σ."""
    evaluate, count = _ready(student.factor_analysis_nn, 2, 3, layers=[2, 8, 3])
    _expect_observed(student.factor_analysis_nn, 3, layers=[2, 8, 3])
    z, sigmas, named = rng.normal(size=(ROWS, 2)), [], []
    free = rng.choice([-1, 1], count) * rng.uniform(0.3, 0.7, count)
    for signed in (free, -free):
        same = {"z": z[[0] * ROWS]}
        mu = expect.array(evaluate(same, 0 * z[:, [0] * 3], signed)["mu"], (ROWS, 3), "mu")
        assert np.isfinite(mu).all(), "mu holds NaN or infinite values for some weights."
        x = mu + rng.normal(size=mu.shape)
        result = evaluate(same, x, signed)
        seen = expect.array(result["likelihood"], (ROWS,), f"log p(x | z) for N = {ROWS}")
        assert np.isfinite(seen).all(), (
            "log p(x | z) is not finite at some parameters.\nHint: Is σ constrained to be positive?"
        )
        implied = gaussian_of(x, seen)
        assert implied, "log p(x | z) is not quadratic in x.\nHint: The noise is Gaussian."
        variances = np.diag(implied[1])
        assert np.allclose(variances, variances[0], rtol=0.01), (
            f"The coordinates have variances {variances.round(3)}.\nHint: They share one scalar σ."
        )
        sigmas.append(np.sqrt(variances.mean()))
        named.append(result["params"].get("sigma"))
        _expect_noise(x, result, sigmas[-1])
        result = evaluate({"z": z}, x, signed)
        _expect_rows_apart(x, result, sigmas[-1])
    assert not np.isclose(*sigmas, rtol=1e-3), (
        f"σ is {sigmas[0]:.3g} at two different settings of all parameters."
        "\nHint: Learn it, as a numpyro.param with a constraint."
    )
    _expect_not_a_variance(named, sigmas)
    _expect_prior(z, result)
    _expect_allowed_starts(result)


def _expect_not_a_variance(named, sigmas):
    """σ may be learnt by any name or transform, but is not the square or root of a `sigma`."""
    named = np.ravel(named)
    if named.shape != (len(sigmas),) or named.dtype.kind != "f":
        return
    for power in (2, 0.5):
        assert not np.allclose(sigmas, abs(named) ** power, rtol=3e-3), (
            f"For sigma = {named[0]:.3g} the noise has standard deviation {sigmas[0]:.3g}."
            "\nHint: sigma is a standard deviation, and so is the scale that dist.Normal takes."
        )


def _is_affine(z, values):
    terms = np.c_[z, np.ones(len(z))]
    miss = terms @ np.linalg.lstsq(terms, values)[0] - values
    return np.abs(miss).max() < 1e-4 * np.ptp(values, axis=0).max()


def _expect_decoder(decode, z):
    """Each row of mu is a non-linear function of all of that row's z, and of nothing else."""
    mu = decode(z)
    for column in range(z.shape[1]):
        moved = z.copy()
        moved[1:, column] += 1
        other = decode(moved)
        assert not np.allclose(other, mu, atol=1e-6), (
            f"mu stays the same when z[:, {column}] changes.\nHint: Give the network all of z."
        )
        assert np.allclose(other[0], mu[0], rtol=1e-4, atol=1e-5), (
            "A row of mu changes with other rows of z.\nHint: Decode each row on its own."
        )
    negative = -np.abs(z) * np.geomspace(0.1, 3, len(z))[:, None]
    assert np.ptp(decode(negative), axis=0).max() > 1e-6, (
        "mu is the same for all negative z.\nHint: No activation comes before the first layer."
    )
    wide = decode(3 * z)
    squashed = ((wide > 0) & (wide < 1)).all()
    assert not _is_affine(z, wide) and not (squashed and _is_affine(z, logit(wide))), (
        "The network is a linear function of z.\nHint: Put a non-linearity between the layers."
    )


def test_nn_network(student, rng):
    """mu is a non-linear function of its own z, and can take any real value."""
    evaluate, count = _ready(student.factor_analysis_nn, 2, 3, layers=[2, 8, 3])
    z, x = rng.normal(size=(ROWS, 2)), _observed(ROWS, 3)

    def decode(z, free, x=x):
        return expect.array(evaluate({"z": z}, x, free)["mu"], (ROWS, 3), "mu")

    free = rng.normal(size=count)
    mu = decode(z, free)
    assert np.allclose(decode(z, free, x + 1), mu), (
        "mu changes with the observed x.\nHint: The decoder sees only z."
    )
    _expect_decoder(lambda z: decode(z, free), z)
    reach = np.array([decode(z, 3 * rng.normal(size=count)) for _ in range(12)])
    assert reach.min() < -1.1 and reach.max() > 1.1, (
        f"Even for large weights, mu stays within [{reach.min():.2f}, {reach.max():.2f}]."
        "\nHint: No activation follows the last layer."
    )


def test_microscope_sites(student):
    """The sites and the network follow N and `layers`, and x is observed when it is given."""
    _expect_layers(student.microscope_generative_model, [2, 200, 576])


LEVELS = expit(np.linspace(-10, 10, 1001)).astype(np.float32).astype(float)
OUTSIDE = [-0.05, 1.05]


def _pixel_means(result):
    """Each pixel's mean, once its density is found to be continuous, on [0, 1] and normalised."""
    table = expect.array(result["table"], (len(LEVELS) + 2, ROWS, 3), "The pixels' log-densities")
    assert not result["discrete"], (
        "x has a discrete distribution.\nHint: Pixels take every grey level: they need a density."
    )
    assert not (result["allowed"][-2:, None, None] & np.isfinite(table[-2:])).any(), (
        "Pixels below 0 or above 1 are possible.\nHint: Choose a density whose support is [0, 1]."
    )
    hint = "Are its arguments valid, and is it normalised, for all weights and parameters?"
    assert (table[:-2] < 50).all(), f"A pixel's density is NaN or infinite.\nHint: {hint}"
    # Integrate over the logit, where a density's poles at 0 and 1 become exponential tails.
    u, log_height = logit(LEVELS), table[:-2] + np.log(LEVELS * (1 - LEVELS))[:, None, None]
    log_height = log_height.clip(min=-200)
    inner = np.trapezoid(np.exp(log_height), u, axis=0)
    ends = np.exp(log_height[[0, -1]])
    decay = (log_height[[50, -51]] - log_height[[0, -1]]) / (u[50] - u[0])
    tails = (ends / decay.clip(min=1e-6)).sum(0)
    assert (decay[ends > 1e-6] > -0.01).all(), f"A pixel's density has infinite mass.\nHint: {hint}"
    wrong = (inner > 1.02) | (inner + 2 * tails < 0.98)
    assert not wrong.any(), (
        f"A pixel's density integrates to {(inner + tails)[wrong][0]:.3g} over [0, 1]."
        f"\nHint: {hint}"
    )
    top = (ends / decay.clip(min=1e-6))[1]
    first_moment = np.trapezoid(np.exp(log_height) * LEVELS[:, None, None], u, axis=0)
    return (first_moment + top) / (inner + tails)


def test_microscope_density(student, rng):
    """The prior is standard normal, and each pixel has a density on [0, 1] that follows mu."""
    model, layers = student.microscope_generative_model, [2, 8, 3]
    evaluate, count = _ready(model, 2, 3, layers=layers)
    _expect_observed(model, 3, layers=layers)
    tabulate = pixel_table(model, layers=layers)
    z, picks = rng.normal(size=(ROWS, 2)), rng.integers(400, 600, (ROWS, 3))
    x, free = LEVELS[picks], rng.choice([-1, 1], count) * rng.uniform(0.2, 0.5, count)
    for signed in (free, -free):
        table = tabulate({"z": z}, np.append(LEVELS, OUTSIDE), signed)
        means = _pixel_means(table)
    result = evaluate({"z": z}, x, signed)
    _expect_prior(z, result)
    _expect_allowed_starts(result)
    _expect_decoder(lambda z: expect.array(evaluate({"z": z}, x, signed)["mu"], x.shape, "mu"), z)
    assert np.ptp(means, axis=0).max() > 1e-5, (
        "The pixels' density is the same for every z.\nHint: Build it from the decoder's output."
    )
    assert np.sum((means - means.mean(0)) * result["mu"]) > 0, (
        "Pixels get darker where mu gets larger.\nHint: Are the density's arguments swapped?"
    )
    expect.close(
        result["likelihood"],
        np.take_along_axis(table["table"], picks[None], axis=0)[0].sum(1),
        "log p(x | z) for given images, against the sum over their pixels",
        rtol=2e-3,
        atol=2e-3,
        hints={"otherwise": "Is x observed as it was given?"},
    )
