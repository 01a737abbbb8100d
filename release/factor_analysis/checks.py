"""Visible checks for factor_analysis.ipynb, and the probes that call your code for them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.flatten_util import ravel_pytree

from course_utils.checks import Failure, StudentError, expect, probe
from course_utils.lab import latent

# Probes: they run beside your code, and return data or a function that does.


@probe
def quick(function):
    return latent.quick(function)


def key_from(number):
    """What `jax.random.PRNGKey(number)` returns."""
    return np.array([0, number], np.uint32)


@probe
def circle_sampler(sample_circle, n):
    """A function of (key) or (key, sigma)."""
    return latent.quick(lambda key, *sigma: sample_circle(key, n, *sigma))


def wavy(z, weights, xp=np):
    """The checks' decoder: straight when `bend` is 0, and constant when `slope` is 0 too."""
    slope, bend, shift = weights
    if z.shape[-1:] != slope.shape[:1]:
        raise ValueError(f"the decoder takes shape (S, {len(slope)}); you gave it {z.shape}")
    return xp.asarray(z) @ slope + xp.sin(xp.asarray(z) @ bend) + shift


@probe
def with_decoder(estimate, **options):
    """A function of (weights, sigma, x) or (weights, sigma, x, z), with `wavy` as the decoder."""

    def call(weights, sigma, *arrays):
        return estimate(*arrays, lambda z: wavy(z, weights, jnp), sigma, **options)

    return latent.quick(call)


@probe
def path_maker(latent_path, n_steps):
    return latent.quick(lambda z1, z2: latent_path(z1, z2, n_steps))


@probe
def sites_of(model, n, **options):
    """The kind and shapes of each site of `model(n, **options)`. Nothing is computed."""
    if "x" in options:
        options["x"] = jax.device_put(options["x"])
    sites = {}

    def record():
        for name, site in latent.run(functools.partial(model, **options), n, {}).items():
            sites[name] = {
                "kind": site["type"],
                "shape": getattr(site["value"], "shape", ()),
                "size": sum(np.size(leaf) for leaf in jax.tree.leaves(site["value"])),
                "event": getattr(site.get("fn"), "event_shape", None),
                "plates": [plate.size for plate in site.get("cond_indep_stack", [])],
                "observed": site.get("is_observed"),
            }

    jax.eval_shape(record)
    return sites


def _trace_at(model, values, free):
    """The trace at `values`; `free`, a vector of real numbers, sets any other parameters."""
    own = latent.run(model, len(values["z"]), {})
    transforms = latent.transforms_of(own)
    start = {name: jax.tree.map(jnp.float32, own[name]["value"]) for name in transforms}
    chosen = {}
    if free is not None:
        for name, value in ravel_pytree(start)[1](free).items():
            chosen[name] = jax.tree.map(transforms[name], value)
    for name, value in values.items():
        is_scalar = name in start and getattr(value, "shape", None) == ()
        chosen[name] = jnp.full(np.shape(start[name]), value) if is_scalar else value
    starts = {
        name: jax.tree.map(transform.inv, start[name])
        for name, transform in transforms.items()
        if not isinstance(transform, dist.transforms.IdentityTransform)
    }
    return latent.run(model, len(values["z"]), chosen), starts


@probe
def evaluator(model, **options):
    """A function of (values, x, free): the parameters, `mu` and each row's log-densities."""

    def evaluate(values, x, free=None):
        trace, starts = _trace_at(functools.partial(model, x=x, **options), values, free)
        return {
            "params": {name: trace[name]["value"] for name in latent.transforms_of(trace)},
            "starts": {name: ravel_pytree(value)[0] for name, value in starts.items()},
            "mu": trace["mu"]["value"],
            "prior": trace["z"]["fn"].log_prob(trace["z"]["value"]),
            "likelihood": trace["x"]["fn"].log_prob(trace["x"]["value"]),
        }

    return latent.quick(evaluate)


def _per_pixel(density):
    """Undo `to_event(1)`."""
    if not density.event_shape:
        return density
    if isinstance(density, dist.TransformedDistribution):
        return dist.TransformedDistribution(_per_pixel(density.base_dist), density.transforms)
    if isinstance(density, dist.Independent | dist.ExpandedDistribution):
        return _per_pixel(density.base_dist)
    raise TypeError("x must have a density for single pixels, made a vector by .to_event(1)")


@probe
def pixel_table(model, **options):
    """A function of (values, levels, free): log p(pixel = level | z), of shape (levels, N, D)."""

    def tabulate(values, levels, free=None):
        site = _trace_at(functools.partial(model, **options), values, free)[0]["x"]
        density, shape = _per_pixel(site["fn"]), (len(levels), *site["value"].shape)
        table = jnp.broadcast_to(density.log_prob(levels[:, None, None]), shape)
        support = density.support or dist.constraints.unit_interval
        return {
            "table": table,
            "allowed": jnp.broadcast_to(support(levels[:, None, None]), shape).any((1, 2)),
            "discrete": support.is_discrete,
        }

    return latent.quick(tabulate)


# Assertions that several checks share.


def layout(model, n, **options):
    """`sites_of`, with a hint for the errors that NumPyro words obscurely."""
    try:
        return sites_of(model, n, **options)
    except StudentError as error:
        if any("Tracer" in kind or "Concretization" in kind for kind in error.kinds):
            hint = "Fitting compiles the model, so compute with jnp and use no `if` on arrays."
        elif "broadcast" in str(error):
            hint = "Shapes clash. Is z (N, K) and mu (N, D), and do z and x use .to_event(1)?"
        else:
            raise
        where = "".join(f" In {frame}" for frame in error.frames[-1:])
        cause = str(error).splitlines()[0]
        raise Failure(f"Your code raised {cause}{where}", hint) from None


def expect_names(sites):
    for name, kind in [("z", "sample"), ("x", "sample"), ("mu", "deterministic")]:
        assert name in sites and sites[name]["kind"] == kind, (
            f"The model has no {kind} site `{name}`; its sites are {sorted(sites)}."
            f'\nHint: Record it with numpyro.{kind}("{name}", ...).'
        )


def expect_sites(model, n, k, d, **options):
    """The model has the three sites, for `n` rows of `k` latents and `d` observed numbers."""
    sites = layout(model, n, **options)
    expect_names(sites)
    drawn = sorted(name for name, site in sites.items() if site["kind"] == "sample")
    assert drawn == ["x", "z"], (
        f"The model draws {drawn}; only z and x are random.\nHint: Weights are numpyro.param."
    )
    call = f"For N = {n}" + (f" and layers = {options['layers']}" if "layers" in options else "")
    for name, width in [("z", k), ("x", d)]:
        site = sites[name]
        assert len(site["event"]) == 1, (
            f"{call}, `{name}` has event shape {site['event']}; expected ({width},)."
            "\nHint: .to_event(1) makes the last axis, and only that one, a single vector."
        )
        assert site["plates"] == [n], (
            f"{call}, `{name}` is in plates of sizes {site['plates']}; expected [{n}]."
            "\nHint: Draw it inside one plate of size N."
        )
        assert site["shape"] == (n, width), (
            f"{call}, `{name}` has shape {site['shape']}; expected {(n, width)}."
            "\nHint: Do all sizes follow from the arguments? The plate supplies the first axis."
        )
    assert sites["mu"]["shape"] == (n, d), (
        f"{call}, `mu` has shape {sites['mu']['shape']}; expected {(n, d)}."
        "\nHint: It has the shape of x, one row for each z."
    )
    assert not sites["z"]["observed"], "`z` is observed.\nHint: Only x takes obs=."
    assert bool(sites["x"]["observed"]) == ("x" in options), (
        f"With x {'given' if 'x' in options else '= None'}, `x` is "
        f"{'observed' if sites['x']['observed'] else 'drawn afresh'}."
        "\nHint: Pass the argument x as obs=."
    )
    return sites


def expect_unit_mass(log_density, what):
    """`log_density` maps points of the plane to values whose exponential integrates to one."""
    ticks, spacing = np.linspace(-6, 6, 41, retstep=True)
    x = np.dstack(np.meshgrid(ticks, ticks)).reshape(-1, 2)
    values = expect.array(log_density(x), (len(x),), f"{what} for {len(x)} points")
    mass = np.exp(values.clip(max=100)).sum() * spacing**2
    assert abs(mass - 1) < 0.02, (
        f"The exponential of {what} integrates to {mass:.4g} over the plane; expected 1."
        "\nHint: So this is not yet a log-density. Compare it with the formula, term by term."
    )


def samples_of(student, name, width, least):
    samples = expect.array(getattr(student, name), None, name)
    assert samples.ndim >= 2 and len(samples) >= least and samples[0].size == width, (
        f"{name} has shape {samples.shape}; expected {least} rows of {width} numbers."
    )
    assert np.isfinite(samples).all(), f"{name} holds NaN or infinite values."
    return samples.reshape(-1, width)


def params_of(student, name):
    params = getattr(student, name)
    assert isinstance(params, dict), (
        f"{name} must be a dict of parameters.\nHint: It is the `params` of what `fit` returns."
    )
    return params


# The visible checks.

_CURVE = (np.array([[0.6, 0.2]]), np.array([[0.0, 1.5]]), np.array([0.3, -0.2]))


def test_circle_is_a_ring(student):
    """The points lie around the unit circle."""
    draw = circle_sampler(student.sample_circle, 200)
    z, x = expect.parts(draw(key_from(1)), 2, "sample_circle(key, 200)")
    expect.array(z, (200, 1), "z, the first result")
    radius = np.median(np.linalg.norm(expect.array(x, (200, 2), "x, the second result"), axis=1))
    assert abs(radius - 1) < 0.1, (
        f"The median distance from the origin is {radius:.3g}; expected 1."
    )


def test_linear_is_a_density(student):
    """The linear marginal integrates to one."""
    log_marginal, W, b = quick(student.linear_log_marginal), np.array([[1.0], [0.5]]), np.ones(2)
    expect_unit_mass(lambda x: log_marginal(x, W, b, 0.6), "linear_log_marginal")


def test_mc_is_a_density(student):
    """The Monte Carlo estimate integrates to one, even with five draws."""
    estimate, z = with_decoder(student.log_marginal_mc), np.linspace(-1, 2, 5)[:, None]
    expect_unit_mass(lambda x: estimate(_CURVE, 0.6, x, z), "log_marginal_mc")


def test_grid_is_a_density(student):
    """The Riemann sum integrates to one."""
    estimate = with_decoder(student.log_marginal_grid)
    expect_unit_mass(lambda x: estimate(_CURVE, 0.6, x), "log_marginal_grid")


def test_circle_model_draws(student):
    """The circle model draws z, mu and x in a plate."""
    expect_sites(student.factor_analysis_circle, 5, 1, 2)


def test_nn_model_draws(student):
    """The network model draws z, mu and x in a plate."""
    expect_sites(student.factor_analysis_nn, 5, 1, 2)


def test_microscope_model_draws(student):
    """The microscope model draws z, mu and x in a plate."""
    expect_sites(student.microscope_generative_model, 5, 2, 576)


def test_ring_results_exist(student):
    """Both ring models have parameters and samples."""
    for model in ("circle", "nn"):
        params_of(student, f"{model}_params")
        samples_of(student, f"{model}_samples", 2, 1000)


def test_image_results_exist(student):
    """The microscope model has parameters and 100 images with pixels in [0, 1]."""
    params_of(student, "microscope_params")
    samples = samples_of(student, "microscope_samples", 576, 100)
    assert samples.min() >= 0 and samples.max() <= 1, (
        f"The pixels run from {samples.min():.3g} to {samples.max():.3g}; expected [0, 1]."
    )


def test_path_ends(student):
    """The path starts at z1 and ends at z2."""
    z1, z2 = np.array([1.0, -2.0]), np.array([-0.5, 3.0])
    path = path_maker(student.latent_path, 5)(z1, z2)
    path = expect.array(path, (5, 2), "latent_path(z1, z2, 5) for K = 2")
    hints = {"order": "Does it run backwards?", "otherwise": "Both ends belong to the path."}
    expect.close(path[[0, -1]], [z1, z2], "The first and last rows", atol=1e-5, hints=hints)
