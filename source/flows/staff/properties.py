"""What every invertible layer, and every flow, must satisfy."""

import numpy as np

from course_utils.checks import expect

from ..checks import FLOAT32, call, gradients, is_trainable, overwrite, read
from .oracles import log_volume

NOT_ONLY_EXTREMES = "These inputs are ordinary ones. Put the formula itself right first."
CUT_GRAPH = (
    "Something cuts the graph between them. Look for `.detach()`, `.data`, `.item()`, `no_grad`, "
    "NumPy, or a tensor that is not an `nn.Parameter`."
)
STEP = 4e-3  # of central differences: small enough for curvature, large enough for float32


def expect_log_det(direction, x, exact, hints, factors=None):
    """`ldj` grows by the log-determinant of the Jacobian. `exact` is that of a right answer."""
    seen = direction.ldj(x)
    if not np.allclose(seen, exact, **FLOAT32):
        what = f"`ldj` from {direction.name} in {x.shape[1]} dimensions, against its Jacobian"
        own = log_volume(direction.y, x, STEP)
        if len(x) > 1 and np.allclose(own, exact, atol=0.02):  # one row may agree by chance
            sign = "Does this direction stretch by the factor that you count, or by its reciprocal?"
            zero = "Is this direction's log-determinant added to `ldj`, and the sum returned?"
            constant = "Each row has its own log-determinant: was the whole batch summed?"
            hints = {"sign": sign, "zero": zero, "constant": constant, **hints}
            expect.close(seen, exact, what, **FLOAT32, hints=hints, factors=factors)
        # A wrong map has lost its marks elsewhere, and keeps these if it is true to itself.
        assert np.isfinite(own).all() and np.abs(own).max() > 0.05, (
            f"The Jacobian of {direction.name} has log-determinant {own[0, 0]:.2f}; "
            f"expected {exact[0, 0]:.4g}. Put the output of this direction right first."
        )
        expect.close(seen, own, what, rtol=0.01, atol=0.02)
    if direction.takes_ldj:
        start = np.linspace(1, 4, len(x))[:, None]
        hints = {
            "zero": "The `ldj` that comes in is dropped: add to it, rather than replace it.",
            "sign": "Only this layer's term changes sign, not the `ldj` that comes in.",
        }
        what = f"What {direction.name} hands on of the `ldj` that it is given"
        expect.close(direction.ldj(x, start) - seen, start, what, **FLOAT32, hints=hints)


def expect_input_kept(direction, x):
    _, (after, *_) = call(direction.module, *direction.arguments(x), **direction.flags)
    assert np.allclose(expect.array(after, x.shape, "x after the call"), x, **FLOAT32), (
        f"After {direction.name}, the caller's x holds other numbers."
        "\nHint: Slices are views, so writing to one, or `*=` on it, overwrites the input."
    )


def expect_differentiable(direction, x, parameters, rng):
    """Autograd finds the slopes that nudging the inputs and the parameters shows."""
    inputs = dict(zip(["x", "ldj"], direction.arguments(x), strict=False))
    weights = [rng.normal(size=x.shape), rng.uniform(1, 2, size=(len(x), 1))]

    def totals(name, value):
        if name in parameters:
            overwrite(direction.module, {name: value})
        outputs = direction.both(*(value if key == name else inputs[key] for key in inputs))
        return np.array(
            [
                np.sum(
                    weight * expect.array(output, weight.shape, f"{label} from {direction.name}")
                )
                for label, weight, output in zip(("y", "`ldj`"), weights, outputs, strict=True)
            ]
        )

    centre = totals("x", x)
    assert np.isfinite(centre).all(), f"The results of {direction.name} are not finite."
    assert not np.allclose(direction.y(x), x), f"The output of {direction.name} is just its input."
    found = gradients(
        direction.module, list(inputs.values()), list(parameters), weights, **direction.flags
    )
    moved = 0
    for index, (name, value) in enumerate({**inputs, **parameters}.items()):
        nudge = rng.choice([-1, 1], size=value.shape) * rng.uniform(0.5, 1, size=value.shape)
        up, down = totals(name, value + STEP * nudge), totals(name, value - STEP * nudge)
        slopes = (up - down) / (2 * STEP)
        doubts = np.abs(up + down - 2 * centre) / (2 * STEP)  # a sharp bend spoils a difference
        if name in parameters:
            overwrite(direction.module, {name: value})
        outputs = zip(("y", "ldj"), slopes, doubts, found, strict=True)
        for label, expected, doubt, by_leaf in outputs:
            gradient = expect.array(by_leaf[index], None, f"The gradient by {name}").ravel()
            seen = gradient @ nudge.ravel()
            hint = (
                CUT_GRAPH if expected else "Is a result kept from an earlier call, and used again?"
            )
            assert abs(seen - expected) <= doubt + 0.01 * (
                1 + abs(expected) + np.linalg.norm(gradient)
            ), (
                f"In {direction.name}, nudging `{name}` changes the returned `{label}` at a rate "
                f"of {expected:.3g}; autograd finds {seen + 0:.3g}.\nHint: {hint}"
            )
            moved += name == "x" and abs(expected) > 0
    assert moved, f"The results of {direction.name} do not depend on x."


def expect_parameter(module, name, size):
    """The starting values of a trainable parameter that has `size` entries."""
    assert is_trainable(module, name), (
        f"`{name}` is not among the trainable parameters."
        "\nHint: An optimiser sees a tensor only if it is an `nn.Parameter` attribute."
    )
    values = expect.array(read(module, [name])[0], None, f"`{name}`").ravel()
    assert values.size == size, f"`{name}` has {values.size} entries; expected {size}."
    return values
