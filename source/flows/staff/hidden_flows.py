"""Hidden checks of flow and flow_sigmoid, built from stand-in layers."""

import numpy as np
import pytest

from course_utils.checks import Failure, expect

from ..checks import (
    FLOAT32,
    Pass,
    StandInSigmoid,
    assign_amounts,
    flow_of_stand_ins,
    layers_of,
    route,
)
from . import oracles
from .properties import expect_differentiable, expect_input_kept, expect_log_det

PLAIN, WITH_SIGMOID = "NormalizingFlow", "NormalizingFlowWithSigmoid"
SIZES = pytest.mark.parametrize(("n", "d", "steps"), [(6, 4, 3), (2, 2, 4), (1, 6, 1)])


class Trial:
    """A student's flow with unlike layers, points x, and the expected z and log-determinant."""

    def __init__(self, student, rng, name, n, d, steps):
        self.model = flow_of_stand_ins(student, name, d, 5, steps)
        self.forward, self.reverse = Pass(self.model, False), Pass(self.model, False, reverse=True)
        built = [built_with for built_with, *_ in layers_of(self.model)]
        assert built and None not in built, (
            "`flows` is empty, or holds something other than the layers of the earlier exercises."
            "\nHint: Build each layer by calling its class, by that name."
        )
        assign_amounts(
            self.model, rng.uniform(0.2, 0.5, len(built)) * (-1) ** np.arange(len(built))
        )
        self.amounts = [
            StandInSigmoid.AMOUNT if len(built_with) == 1 else expect.number(layer.scale, "scale")
            for built_with, layer in zip(built, self.model.flows, strict=True)
        ]
        self.x = rng.normal(size=(n, d)) if name == PLAIN else rng.uniform(0.05, 0.95, size=(n, d))
        self.z, self.log_det = oracles.bends(self.x, self.amounts)

    def route_hint(self, direction, x):
        """What is amiss with the layers that a pass visits."""
        visits, backwards = route(self.model, x, **direction.flags), bool(direction.flags)
        seen, expected = (
            [at for at, _ in visits],
            list(range(len(self.amounts)))[:: -1 if backwards else 1],
        )
        if seen != expected:
            return f"It visits the layers of `flows` in the order {seen}; expected {expected}."
        if wrong_way := [at for at, flag in visits if flag != backwards]:
            return f"The layers at {wrong_way} run in the wrong direction. Is the flag passed on?"
        return "The right layers run in the right order. Does each get the last one's output?"

    def expect_values(self, direction, x, expected):
        seen = direction.y(x)
        if not np.allclose(seen, expected, **FLOAT32):
            hints = dict.fromkeys(("otherwise", "offset", "factor"), self.route_hint(direction, x))
            expect.close(seen, expected, f"The output of {direction.name}", **FLOAT32, hints=hints)
        expect_input_kept(direction, x)

    def expect_log_dets(self):
        hints = {
            "offset": "What does `ldj` start from in each call?",
            "otherwise": "Is every layer's term counted once? A layer returns the running total.",
        }
        expect_log_det(self.forward, self.x, self.log_det, hints)
        hints["sign"] = "In reverse, each layer already gives its own term the right sign."
        expect_log_det(self.reverse, self.z, -self.log_det, hints)
        what = "`ldj` from a later call on the same input"
        first, hint = self.forward.ldj(self.x), "Does a total survive from one call to the next?"
        expect.close(self.forward.ldj(self.x), first, what, hints={"otherwise": hint})

    def expect_gradients(self, rng):
        expect_differentiable(self.forward, self.x, {}, rng)
        expect_differentiable(self.reverse, self.z, {}, rng)


def expect_layers(student, name, d, steps, leading):
    model = flow_of_stand_ins(student, name, dimension=d, hidden_dimension=7, num_steps=steps)
    layers = layers_of(model)
    expected = [*leading, *((d, 7, position % 2 == 0) for position in range(steps))]
    assert len(layers) == len(expected), (
        f"With num_steps={steps}, `flows` holds {len(layers)} layers; expected {len(expected)}."
        "\nHint: `num_steps` is the number of coupling blocks."
    )
    for position, (layer, arguments) in enumerate(zip(layers, expected, strict=True)):
        seen, _, registered, frozen = layer
        hint = "The first coupling block has alternate=True, and the others take turns."
        if seen != arguments:
            raise Failure(
                f"`flows[{position}]` is {describe(seen)}; expected {describe(arguments)}.",
                hint if seen and len(seen) == 3 and seen[:2] == arguments[:2] else "",
            )
        assert registered, (
            f"The parameters of `flows[{position}]` are not among the model's, so would not be "
            "trained.\nHint: PyTorch does not look inside a Python list. See `nn.ModuleList`."
        )
        assert not frozen, (
            f"`flows[{position}]` has parameters that would not be trained."
            "\nHint: Does something turn off `requires_grad`?"
        )
    assert len({identity for _, identity, *_ in layers}) == len(layers), (
        "One block appears in `flows` several times.\nHint: Each needs weights of its own."
    )


def describe(arguments):
    if arguments is None:
        return "not one of the layers of the earlier exercises"
    name = "InvertibleReverseSigmoid" if len(arguments) == 1 else "AffineCouplingBlock"
    return f"{name}({', '.join(map(str, arguments))})"


@pytest.mark.parametrize(("d", "steps"), [(4, 5), (2, 2), (6, 1)])
def test_flow_blocks(student, d, steps):
    """`flows` holds `num_steps` trainable blocks that alternate."""
    expect_layers(student, PLAIN, d, steps, [])


@SIZES
def test_flow_forward(student, rng, n, d, steps):
    """The flow applies its blocks from first to last."""
    trial = Trial(student, rng, PLAIN, n, d, steps)
    trial.expect_values(trial.forward, trial.x, trial.z)


@SIZES
def test_flow_reverse(student, rng, n, d, steps):
    """In reverse, the flow takes latents back to the data."""
    trial = Trial(student, rng, PLAIN, n, d, steps)
    trial.expect_values(trial.reverse, trial.z, trial.x)
    trial.expect_values(trial.reverse, trial.z, trial.x)  # `flows` was not reversed in place


@SIZES
def test_flow_log_det(student, rng, n, d, steps):
    """The flow's log-determinant matches its Jacobian in both directions."""
    Trial(student, rng, PLAIN, n, d, steps).expect_log_dets()


def test_flow_gradients(student, rng):
    """The flow is differentiable in both directions."""
    Trial(student, rng, PLAIN, 5, 2, 3).expect_gradients(rng)


@pytest.mark.parametrize(("d", "steps"), [(4, 5), (2, 2), (6, 1)])
def test_flow_sigmoid_layers(student, d, steps):
    """`flows` holds the sigmoid layer, then `num_steps` trainable blocks that alternate."""
    expect_layers(student, WITH_SIGMOID, d, steps, [(d,)])


@SIZES
def test_flow_sigmoid_values(student, rng, n, d, steps):
    """The flow with a sigmoid applies its layers in order, and undoes them in reverse."""
    trial = Trial(student, rng, WITH_SIGMOID, n, d, steps)
    trial.expect_values(trial.forward, trial.x, trial.z)
    trial.expect_values(trial.reverse, trial.z, trial.x)
    trial.expect_values(trial.forward, trial.x, trial.z)  # `flows` was not reversed in place


@SIZES
def test_flow_sigmoid_log_det(student, rng, n, d, steps):
    """With the sigmoid layer too, the log-determinant matches the Jacobian in both directions."""
    Trial(student, rng, WITH_SIGMOID, n, d, steps).expect_log_dets()


def test_flow_sigmoid_gradients(student, rng):
    """The flow with a sigmoid is differentiable in both directions."""
    Trial(student, rng, WITH_SIGMOID, 5, 2, 2).expect_gradients(rng)
