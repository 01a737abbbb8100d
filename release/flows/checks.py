"""Visible checks of the flows assignment, and the helpers that hidden checks share with them."""

import inspect
from operator import attrgetter

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

from course_utils.checks import Failure, expect, probe
from course_utils.lab.flow_training import best_device

LAYERS = ("in_layer", "mid_layer1", "mid_layer2", "out_layer")
FLOAT32 = {"rtol": 1e-3, "atol": 1e-3}

# Stand-ins take the place of your earlier answers, so that one mistake costs once. They
# ignore any optional keywords that you have added to those answers.


class StandInNet(nn.Module):
    """Has the attributes of an `NN`, and computes some smooth function."""

    def __init__(self, input_dimension, hidden_dimension, output_dimension, **_):
        super().__init__()
        self.built_with = (input_dimension, hidden_dimension, output_dimension)
        self.last_input = None
        self.register_buffer("height", torch.tensor(1.5))
        for name in LAYERS:
            self.add_module(name, nn.Linear(input_dimension, output_dimension))

    def forward(self, x):
        self.last_input = x.detach().clone()
        return self.height * self.out_layer(x).sin()


class Bend(nn.Module):
    """Some invertible layer, which notes each visit: y = sinh(asinh(x) + amount) + 0.5."""

    visits = []

    def bend(self, x, ldj, amount, backwards):
        Bend.visits.append((self, bool(backwards)))
        before = (x - 0.5 if backwards else x).asinh()
        after = before - amount if backwards else before + amount
        change = (after.cosh() / before.cosh()).log().sum(-1)[:, None]
        return after.sinh() + (0 if backwards else 0.5), change + ldj


class StandInBlock(Bend):
    def __init__(self, input_dimension, hidden_dimension, alternate, **_):
        super().__init__()
        self.built_with = (input_dimension, hidden_dimension, bool(alternate))
        self.alternate = alternate
        self.st = StandInNet(1, 1, 1)
        self.scale = nn.Parameter(torch.full((1,), 0.1))

    def forward(self, x, ldj, reverse=False):
        return self.bend(x, ldj, self.scale, reverse)


class StandInSigmoid(Bend):
    AMOUNT = -0.7

    def __init__(self, dim, **_):
        super().__init__()
        self.built_with = (dim,)

    def forward(self, x, ldj, inverse=False):
        return self.bend(x, ldj, self.AMOUNT, inverse)


class StandInModel(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.gain = nn.Parameter(tensor(gain))

    def forward(self, x, reverse=False):
        x = x.to(self.gain.device)
        return x * self.gain * (-1 if reverse else 1), (x + self.gain)[:, :1]


def stand_in_loss(z, logdetjac, **_):
    return z.sin().mean() + logdetjac.cos().mean() / 4


class Ripple:
    """The map x -> (x + sin(x A) / 2) B."""

    def __init__(self, a, b):
        self.a, self.b = a, b

    def __call__(self, x):
        return (x + (x @ x.new_tensor(self.a)).sin() / 2) @ x.new_tensor(self.b)


# Probes run beside your code and bring back data. Checks use float32, and a GPU if there is one.


def tensor(values, module=None):
    parameter = None if module is None else next(module.parameters(), None)
    device = best_device() if parameter is None else parameter.device
    return torch.tensor(values, dtype=torch.float32, device=device)


def stand_ins_for_defaults(function):
    """A default such as `net=NN` escapes a swap of names, so its stand-in is passed by keyword."""
    stand_ins = {
        "NN": StandInNet,
        "AffineCouplingBlock": StandInBlock,
        "InvertibleReverseSigmoid": StandInSigmoid,
        "loss_function": stand_in_loss,
    }
    return {
        name: stand_ins[parameter.default.__name__]
        for name, parameter in inspect.signature(function).parameters.items()
        if getattr(parameter.default, "__name__", "") in stand_ins
    }


@probe
def build(kind, *args, **kwargs):
    return kind(*args, **kwargs, **stand_ins_for_defaults(kind)).to(best_device())


@probe
def call(function, *args, **flags):
    """The result of a call with tensors in place of arrays, and the arguments after it."""
    module = function if isinstance(function, nn.Module) else None
    args = [tensor(arg, module) if isinstance(arg, np.ndarray) else arg for arg in args]
    return function(*args, **flags), args


@probe
def is_trainable(module, name):
    value = attrgetter(name)(module)
    return any(value is known and known.requires_grad for known in module.parameters())


@probe
def read(module, names):
    return [attrgetter(name)(module) for name in names]


@probe
def overwrite(module, values):
    with torch.no_grad():
        for name, value in values.items():
            target = attrgetter(name)(module)
            target.copy_(torch.as_tensor(value).reshape(target.shape))


@probe
def gradients(function, arrays, names, weights, **flags):
    """For each output, the gradient of its weighted sum by `arrays` and by named parameters."""
    module = function if isinstance(function, nn.Module) else None
    leaves = [tensor(array, module).requires_grad_() for array in arrays]
    outputs = function(*(leaf.clone() for leaf in leaves), **flags)
    leaves += read(function, names)
    found = []
    for output, weight in zip(outputs if len(weights) > 1 else [outputs], weights, strict=True):
        for leaf in leaves:
            leaf.grad = None
        if getattr(output, "requires_grad", False):
            (output * output.new_tensor(weight)).sum().backward(retain_graph=True)
        found.append([0 * leaf if leaf.grad is None else leaf.grad for leaf in leaves])
    return found


@probe
def layers_of(model):
    """How each layer of `flows` was built, its identity, and whether it is registered or frozen."""
    known = {id(parameter) for parameter in model.parameters()}
    return [
        (
            getattr(layer, "built_with", None),
            id(layer),
            all(id(parameter) in known for parameter in layer.parameters()),
            any(not parameter.requires_grad for parameter in layer.parameters()),
        )
        for layer in model.flows
    ]


@probe
def assign_amounts(model, amounts):
    """Make the stand-in blocks differ, so that their order matters."""
    blocks = [layer for layer in model.flows if isinstance(layer, StandInBlock)]
    for block, amount in zip(blocks, amounts, strict=False):
        overwrite(block, {"scale": amount})


@probe
def route(model, x, **flags):
    """The position and the direction of each stand-in that a pass through `model` visits."""
    Bend.visits.clear()
    call(model, x, **flags)
    positions = {id(layer): position for position, layer in enumerate(model.flows)}
    return [(positions.get(id(layer)), backwards) for layer, backwards in Bend.visits]


@probe
def run_training(train, gain, data, batch_size, n_epochs, **settings):
    """What `train` returns, each step's gradient and new parameters, and the batches it drew."""
    model = StandInModel(gain)
    optimizer = torch.optim.SGD(model.parameters(), **settings)
    steps, drawn = [], []

    def note_step(*_):
        gradient = 0 * model.gain if model.gain.grad is None else model.gain.grad
        steps.append((gradient.clone(), model.gain.detach().clone()))

    def draw(rows):
        drawn.append(torch.stack(rows))
        return drawn[-1]

    optimizer.register_step_post_hook(note_step)
    loader = DataLoader(tensor(data), batch_size, collate_fn=draw)
    losses = train(model, optimizer, loader, n_epochs, **stand_ins_for_defaults(train))
    return losses, steps, len(drawn)


def assign(module, values):
    """Give a module's parameters these values."""
    for (name, value), old in zip(values.items(), read(module, list(values)), strict=True):
        if expect.array(old, None, f"`{name}`").size != value.size:
            expect.array(old, value.shape, f"`{name}`")
    overwrite(module, values)


class Pass:
    """One direction of a layer, or of a whole flow, as functions of NumPy arrays."""

    def __init__(self, module, takes_ldj=True, **flags):
        self.module, self.takes_ldj, self.flags = module, takes_ldj, flags
        self.name = f"the {next(iter(flags), 'forward')} pass"

    def arguments(self, x, ldj=None):
        return [x, np.zeros((len(x), 1)) if ldj is None else ldj][: 1 + self.takes_ldj]

    def both(self, x, ldj=None):
        result, _ = call(self.module, *self.arguments(x, ldj), **self.flags)
        return expect.parts(result, 2, f"The result of {self.name}")

    def y(self, x):
        return expect.array(self.both(x)[0], x.shape, f"The output of {self.name}")

    def ldj(self, x, start=None):
        return expect.array(self.both(x, start)[1], (len(x), 1), f"`ldj` from {self.name}")


def expect_round_trip(forward, reverse, x, hint=""):
    y = forward.y(x)
    assert not np.allclose(y, x), "The forward pass returns its input: there is nothing to undo."
    what = "x after a pass forward and a pass back"
    expect.close(reverse.y(y), x, what, rtol=2e-3, atol=2e-3, hints={"otherwise": hint})


def example_linear(student):
    layer = build(student.InvertibleLinear, 2)
    assign(layer, {"weight": np.array([[1.0, 2.0], [4.0, 1.0]]), "bias": np.array([10.0, 20.0])})
    return layer


def example_coupling(student, alternate=False):
    """A block with scale = (1, 2), whose `st` returns (0.3, 0.6, 0.9, 1.2) for any input."""
    student.swap(NN=StandInNet)
    block = build(student.AffineCouplingBlock, 4, 8, alternate)
    bias = np.arcsin([0.2, 0.4, 0.6, 0.8])
    values = {"st.out_layer.weight": np.zeros((4, 2)), "st.out_layer.bias": bias}
    assign(block, {**values, "scale": np.array([1.0, 2.0])})
    return block


def flow_of_stand_ins(student, name, *args, **kwargs):
    student.swap(AffineCouplingBlock=StandInBlock, InvertibleReverseSigmoid=StandInSigmoid)
    return build(getattr(student, name), *args, **kwargs)


def model_2d(student, size):
    models = student.flows_2d
    assert isinstance(models, dict) and size in models, f"`flows_2d[{size}]` is missing."
    return models[size]


def test_jacobian_example(student):
    """A map that stretches areas sevenfold has log-determinant log 7."""
    stretch = Ripple(np.zeros((2, 2)), np.array([[3.0, 1.0], [2.0, 3.0]]))
    seen, _ = call(student.log_det_jacobian, stretch, np.arange(6.0).reshape(3, 2))
    expect.close(seen, np.full((3, 1), np.log(7)), "log_det_jacobian(f, x)", atol=0.01)


def test_linear_example(student):
    """The linear layer gets a small example right."""
    seen = Pass(example_linear(student)).y(np.array([[1.0, 0.0], [0.0, 1.0], [1.0, -2.0]]))
    what = "y for W = [[1, 2], [4, 1]], b = [10, 20] and x = [[1, 0], [0, 1], [1, -2]]"
    expect.close(seen, [[11, 24], [12, 21], [7, 22]], what, **FLOAT32)


def test_linear_round_trip(student, rng):
    """The linear layer's reverse pass brings an example back."""
    layer = example_linear(student)
    expect_round_trip(Pass(layer), Pass(layer, reverse=True), rng.normal(size=(3, 2)))


def test_net_shape(student):
    """The network maps each row of inputs to a row of outputs."""
    output, _ = call(build(student.NN, 3, 8, 5), np.ones((7, 3)))
    expect.array(output, (7, 5), "NN(3, 8, 5) on 7 rows")


def test_coupling_keeps_half(student, rng):
    """The block hands on x_B unchanged, and in its place."""
    x = rng.normal(size=(3, 4))
    for alternate, kept, half in ((False, slice(2, 4), "second"), (True, slice(0, 2), "first")):
        y = Pass(example_coupling(student, alternate)).y(x)
        what = f"With alternate={alternate}, the {half} half of y"
        hint = "Which half is x_B here, and does it go back where it came from?"
        expect.close(y[:, kept], x[:, kept], what, **FLOAT32, hints={"otherwise": hint})


def test_coupling_round_trip(student, rng):
    """The block's reverse pass brings an example back."""
    block = example_coupling(student)
    expect_round_trip(Pass(block), Pass(block, reverse=True), rng.normal(size=(3, 4)))


def test_coupling_example(student):
    """The block gets a small example right."""
    y = Pass(example_coupling(student)).y(np.array([[1.0, -1.0, 0.0, 0.0]]))
    what = "y for x = (1, -1, 0, 0), scale = (1, 2) and st(x_B) = (0.3, 0.6, 0.9, 1.2)"
    expect.close(y[0], [1.9382, -2.9895, 0, 0], what, **FLOAT32)


def test_flow_round_trip(student, rng):
    """A flow of three blocks brings an example back."""
    model = flow_of_stand_ins(student, "NormalizingFlow", 2, 8, 3)
    assign_amounts(model, [0.3, -0.5, 0.2])
    x = rng.normal(size=(3, 2))
    expect_round_trip(Pass(model, False), Pass(model, False, reverse=True), x)


def test_nll_example(student):
    """The loss is right at the peak of a two-dimensional normal density."""
    loss, _ = call(student.loss_function, np.zeros((1, 2)), np.zeros((1, 1)))
    expect.close(loss, 1.83788, "The loss for z = [[0, 0]] and logdetjac = [[0]]", **FLOAT32)


def test_train_descends(student, rng):
    """Training lowers the loss from one epoch to the next."""
    student.swap(loss_function=stand_in_loss)
    losses, *_ = run_training(student.train, np.ones(2), rng.random((8, 2)), 4, 3, lr=0.2)
    losses = expect.array(losses, (3,), "The result of three epochs")
    assert (np.diff(losses) < 0).all(), f"The losses {losses.round(4)} do not fall."


def test_small_flow_is_there(student):
    """`flows_2d[2, 10]` is a flow of the plane."""
    Pass(model_2d(student, (2, 10)), False).y(np.zeros((3, 2)))


def test_sigmoid_example(student):
    """The layer sends 0.5 to 0, and 0.1 and 0.9 to ∓log 9."""
    y = Pass(build(student.InvertibleReverseSigmoid, 3)).y(np.array([[0.1, 0.5, 0.9]]))
    expect.close(y[0], [-2.1972, 0, 2.1972], "y for x = (0.1, 0.5, 0.9)", **FLOAT32)


def test_sigmoid_stays_finite(student):
    """The inverse's log-determinant is finite at ±30."""
    inverse = Pass(build(student.InvertibleReverseSigmoid, 1), inverse=True)
    ldj = inverse.ldj(np.array([[-30.0], [30.0]]))[:, 0]
    hint = "What is 1 - sigmoid(30) in float32?" if np.isinf(ldj[1]) else ""
    if not np.isfinite(ldj).all():
        raise Failure(f"`ldj` for the inputs -30 and 30 is {ldj}.", hint)


def test_flow_sigmoid_round_trip(student, rng):
    """The flow with a sigmoid brings an example back."""
    model = flow_of_stand_ins(student, "NormalizingFlowWithSigmoid", 2, 8, 2)
    x = rng.uniform(0.1, 0.9, size=(3, 2))
    expect_round_trip(Pass(model, False), Pass(model, False, reverse=True), x)


def test_digit_samples_in_range(student, rng):
    """Samples from `flow_logit` have all their pixels in [0, 1]."""
    samples = Pass(student.flow_logit, False, reverse=True).y(rng.normal(size=(20, 144)))
    assert ((samples >= 0) & (samples <= 1)).all(), (
        f"The pixels range from {samples.min():.3g} to {samples.max():.3g}."
        "\nHint: Is the last thing that happens to a sample a sigmoid?"
    )
