"""Hidden checks of the single layers: jacobian, linear, net, coupling and reverse_sigmoid."""

import numpy as np
import pytest

from course_utils.checks import expect

from ..checks import (
    FLOAT32,
    LAYERS,
    Pass,
    Ripple,
    StandInNet,
    assign,
    build,
    call,
    expect_round_trip,
    gradients,
    read,
)
from . import oracles
from .properties import (
    NOT_ONLY_EXTREMES,
    expect_differentiable,
    expect_input_kept,
    expect_log_det,
    expect_parameter,
)

ROWS_AND_DIMENSIONS = pytest.mark.parametrize(("n", "d"), [(7, 3), (4, 4), (1, 1)])
BLOCKS = pytest.mark.parametrize(
    ("n", "d", "alternate"), [(7, 6, False), (4, 4, True), (5, 2, True), (1, 2, False)]
)
NET_SIZES = pytest.mark.parametrize("sizes", [(3, 16, 5), (1, 12, 2)])
MEAN = "Is there a mean instead of a sum?"
NO_ABSOLUTE_VALUE = "This map is a mirror image: its determinant is negative."
SHRINKS = "This map shrinks volumes, so its log-determinant is negative. Where does `abs` go?"


def tame_matrix(rng, d, sign):
    """Well conditioned and far from symmetric, with a determinant of this sign well above 1."""
    left, right = np.linalg.qr(rng.normal(size=(2, d, d))).Q
    matrix = left * rng.uniform(1.3, 2.5, size=d) @ right
    matrix[0] *= sign * np.sign(np.linalg.det(matrix))
    return matrix


@ROWS_AND_DIMENSIONS
def test_jacobian_values(student, rng, n, d):
    """`log_det_jacobian` is right for curved and for mirrored maps."""
    for sign, size in ((1, 1), (-1, 1), (1, 0.2)):
        a, b = tame_matrix(rng, d, 1) / 2, size * tame_matrix(rng, d, sign)
        x = rng.normal(size=(n, d))
        expected = oracles.log_volume(lambda x, a=a, b=b: (x + np.sin(x @ a) / 2) @ b, x, 1e-5)
        hints = {
            "nan": NO_ABSOLUTE_VALUE if sign < 0 else "",
            "sign": SHRINKS if size < 1 else "",
            "constant": "Each row has its own Jacobian.",
            "otherwise": "Do you take the determinant of the whole D×D Jacobian at each row?",
        }
        seen, _ = call(student.log_det_jacobian, Ripple(a, b), x)
        expect.close(seen, expected, f"log_det_jacobian in {d} dimensions", atol=0.01, hints=hints)


def random_linear(student, rng, d, sign=-1):
    layer = build(student.InvertibleLinear, d)
    values = {"weight": tame_matrix(rng, d, sign), "bias": rng.uniform(1, 2, size=d)}
    assign(layer, values)
    return layer, values


def matrix_of(direction, d):
    images = direction.y(np.eye(d + 1, d))
    return (images[:d] - images[d]).T


def test_linear_parameters(student):
    """`weight` and `bias` are trainable, and `weight` starts invertible."""
    layer = build(student.InvertibleLinear, dimension=3)
    weight, bias = expect_parameter(layer, "weight", 9), expect_parameter(layer, "bias", 3)
    assert (
        np.isfinite([*weight, *bias]).all() and np.linalg.matrix_rank(weight.reshape(3, 3)) == 3
    ), "A new layer has no inverse.\nHint: Which matrix does `weight` start as? Is it singular?"


@ROWS_AND_DIMENSIONS
def test_linear_values(student, rng, n, d):
    """The linear layer computes x Wᵀ + b."""
    layer, values = random_linear(student, rng, d)
    forward, x = Pass(layer), rng.normal(size=(n, d))
    hints = {"transposed": "Points are rows here, so which of W and Wᵀ multiplies them?"}
    expect.close(
        matrix_of(forward, d),
        values["weight"],
        "The matrix that your layer applies",
        **FLOAT32,
        hints=hints,
    )
    hints = {"zero": "Is the bias added?", "otherwise": "Is the bias added after the product?"}
    expect.close(forward.y(0 * x)[0], values["bias"], "y at x = 0", **FLOAT32, hints=hints)
    expect.close(forward.y(x), x @ values["weight"].T + values["bias"], "y", **FLOAT32)
    expect_input_kept(forward, x)


@ROWS_AND_DIMENSIONS
def test_linear_inverse(student, rng, n, d):
    """The linear layer's reverse pass undoes its forward pass."""
    layer, _ = random_linear(student, rng, d)
    forward, reverse, x = Pass(layer), Pass(layer, reverse=True), rng.normal(size=(n, d))
    question = "Do you invert the current `weight`? Its transpose is not its inverse."
    for _ in range(2):  # the second time, an inverse that was cached is out of date
        hints = {"transposed": "Do both directions transpose alike?", "otherwise": question}
        expected = np.linalg.pinv(np.nan_to_num(matrix_of(forward, d)))
        expect.close(
            matrix_of(reverse, d),
            expected,
            "The matrix that the reverse pass applies",
            **FLOAT32,
            hints=hints,
        )
        assign(layer, {"weight": tame_matrix(rng, d, 1)})
    hint = "The matrix is undone and the bias is not. It went on last, so when does it come off?"
    expect_round_trip(forward, reverse, x, hint)
    expect_input_kept(reverse, x)


def expect_linear_log_det(student, rng, n, d, **flags):
    for sign in (1, -1):
        layer, values = random_linear(student, rng, d, sign)
        volume = np.log(np.linalg.svd(values["weight"], compute_uv=False)).sum()
        exact = np.full((n, 1), -volume if flags else volume)
        hints = {
            "nan": NO_ABSOLUTE_VALUE if sign < 0 else "",
            "otherwise": "Is it the logarithm of the absolute determinant of the whole matrix?",
        }
        factors = {n: "That is the number of rows.", d: "That is the dimension."} if n > d else {}
        expect_log_det(Pass(layer, **flags), rng.normal(size=(n, d)), exact, hints, factors)
    tiny = "It is right for a large determinant. Does an epsilon or a clamp bite on a small one?"
    for size, hints in (
        (1.5, {"otherwise": "It was right until `weight` changed. Is an old value used again?"}),
        (0.05, {"otherwise": tiny, "sign": SHRINKS}),
    ):
        assign(layer, {"weight": size * values["weight"]})
        expected = exact + d * np.log(size) * (-1 if flags else 1)
        expect_log_det(Pass(layer, **flags), rng.normal(size=(n, d)), expected, hints)


@ROWS_AND_DIMENSIONS
def test_linear_log_det(student, rng, n, d):
    """The linear layer's log-determinant matches its Jacobian."""
    expect_linear_log_det(student, rng, n, d)


@ROWS_AND_DIMENSIONS
def test_linear_log_det_reverse(student, rng, n, d):
    """In reverse too, the linear layer's log-determinant matches its Jacobian."""
    expect_linear_log_det(student, rng, n, d, reverse=True)


def test_linear_gradients(student, rng):
    """The linear layer is differentiable in both directions."""
    layer, values = random_linear(student, rng, 3, sign=1)
    for direction in (Pass(layer), Pass(layer, reverse=True)):
        expect_differentiable(direction, rng.normal(size=(5, 3)), values, rng)


def net_shapes(inputs, hidden, outputs):
    return [(hidden, inputs), (hidden, hidden), (hidden, hidden), (outputs, hidden)]


@NET_SIZES
def test_net_layers(student, sizes):
    """The network has four linear layers of the right sizes."""
    names = ("input_dimension", "hidden_dimension", "output_dimension")
    net = build(student.NN, **dict(zip(names, sizes, strict=True)))
    for name, shape in zip(LAYERS, net_shapes(*sizes), strict=True):
        expect.array(read(net, [f"{name}.weight"])[0], shape, f"`{name}.weight` of NN{sizes}")
        expect_parameter(net, f"{name}.weight", np.prod(shape))
        expect_parameter(net, f"{name}.bias", shape[0])
    assert net.mid_layer1 is not net.mid_layer2, (
        "`mid_layer1` and `mid_layer2` are one object.\nHint: Each needs weights of its own."
    )


@NET_SIZES
def test_net_values(student, rng, sizes):
    """The network has a ReLU between its layers, and none after the last."""
    net, x = build(student.NN, *sizes), 2 * rng.normal(size=(20, sizes[0]))
    layers = [(rng.normal(size=s) / 3, rng.normal(size=s[0]) / 3) for s in net_shapes(*sizes)]
    weight, bias = layers[-1]
    layers[-1] = weight, bias - oracles.perceptron(x, layers).mean(axis=0)  # both signs occur
    values = {}
    for name, (weight, bias) in zip(LAYERS, layers, strict=True):
        values |= {f"{name}.weight": weight, f"{name}.bias": bias}
    assign(net, values)
    seen, expected = (
        expect.array(call(net, x)[0], (20, sizes[2]), "The output"),
        oracles.perceptron(x, layers),
    )
    hint = "Is each layer used once, in order, with a ReLU after each but the last?"
    same_order = (np.argsort(seen, axis=0, stable=True) == np.argsort(expected, axis=0)).all()
    if same_order or seen.min() == 0:
        hint = "The outputs look clipped or squashed. Does something follow `out_layer`?"
    expect.close(seen, expected, f"NN{sizes}", **FLOAT32, hints={"otherwise": hint})
    hints = {"otherwise": "It is right for small inputs. Does anything cap large values?"}
    seen, expected = call(net, 50 * x)[0], oracles.perceptron(50 * x, layers)
    expect.close(seen, expected, f"NN{sizes} at large inputs", rtol=1e-3, atol=0.01, hints=hints)
    (found,) = gradients(net, [x], list(values), [rng.normal(size=expected.shape)])
    for name, gradient in zip(["x", *values], found, strict=True):
        assert np.any(gradient), f"No gradient reaches `{name}`.\nHint: Something cuts the graph."


def random_coupling(student, rng, d, alternate):
    """A block at random parameters, those parameters, and the expected map."""
    student.swap(NN=StandInNet)
    block = build(student.AffineCouplingBlock, d, 5, alternate)
    weight, bias = rng.normal(size=(d, d // 2)) / 2, rng.normal(size=d)
    scale = rng.uniform(1.3, 2.2, size=d // 2) * (-1) ** np.arange(d // 2)
    values = {"st.out_layer.weight": weight, "st.out_layer.bias": bias, "scale": scale}
    assign(block, values)

    def expected(x):
        return oracles.couple(x, lambda x: 1.5 * np.sin(x @ weight.T + bias), scale, alternate)

    return block, values, expected


def shift_and_stretch(f, x, moved):
    """Where f takes x_A = 0, and how much further it takes x_A = 1."""
    at_zero, at_one = x.copy(), x.copy()
    at_zero[:, moved], at_one[:, moved] = 0, 1
    shift = f(at_zero)[:, moved]
    return shift, f(at_one)[:, moved] - shift


@pytest.mark.parametrize(("d", "hidden"), [(6, 7), (2, 9)])
def test_coupling_parameters(student, d, hidden):
    """The block has the network `st` and the trainable `scale`."""
    student.swap(NN=StandInNet)
    block = build(
        student.AffineCouplingBlock, input_dimension=d, hidden_dimension=hidden, alternate=True
    )
    expect.close(
        expect_parameter(block, "scale", d // 2), np.ones(d // 2), "`scale` in a new block"
    )
    seen, expected = getattr(block.st, "built_with", None), (d // 2, hidden, d)
    assert seen is not None, "`st` is not an `NN`.\nHint: Build it by calling `NN`, by that name."
    assert seen == expected, (
        f"For D = {d} and width {hidden}, `st` is NN{seen}; expected NN{expected}."
    )
    expect_parameter(block, "st.out_layer.bias", d)


@BLOCKS
def test_coupling_values(student, rng, n, d, alternate):
    """The block scales and shifts x_A as x_B dictates."""
    block, values, expected = random_coupling(student, rng, d, alternate)
    forward, x = Pass(block), rng.normal(size=(n, d))
    (moved, kept), where = oracles.halves(d, alternate), f"for D = {d} and alternate={alternate}"
    y = forward.y(x)
    hints = {"otherwise": "Which half is x_B here, and does it go back where it came from?"}
    expect.close(y[:, kept], x[:, kept], f"y_B {where}", **FLOAT32, hints=hints)
    if not np.allclose(y, expected(x)[0], **FLOAT32):
        given = getattr(block.st, "last_input", None)
        assert given is not None, "The forward pass never calls an `NN` by way of `st`."
        hints = {"otherwise": "Does `st` see the half that stays unchanged?"}
        expect.close(given, x[:, kept], f"The input of `st` {where}", **FLOAT32, hints=hints)

    shift, stretch = shift_and_stretch(forward.y, x, moved)
    expected_shift, expected_stretch = shift_and_stretch(lambda x: expected(x)[0], x, moved)
    hints = {
        "zero": "Is t added?",
        "otherwise": "Is t the odd columns of st(x_B), as they are, and added after the scaling?",
    }
    expect.close(
        shift, expected_shift, f"The shift (y_A at x_A = 0) {where}", **FLOAT32, hints=hints
    )
    hints = {
        "log": "The factor is exp(s), not s.",
        "reciprocal": "Does the forward pass stretch by exp(s) or by exp(-s)?",
        "otherwise": "Is s the tanh of the even columns, and then multiplied by `scale`?",
    }
    expect.close(stretch, expected_stretch, f"The factor on x_A {where}", **FLOAT32, hints=hints)
    expect.close(y, expected(x)[0], f"y {where}", **FLOAT32)
    expect.close(
        forward.y(30 * x), expected(30 * x)[0], f"y at large x {where}", rtol=2e-3, atol=2e-3
    )
    values["scale"] *= 5  # in place, so that `expected` follows
    assign(block, values)
    hints = {"otherwise": "It is right for a small `scale`. Does anything but tanh limit s?"}
    expect.close(
        forward.y(x), expected(x)[0], f"y at large `scale` {where}", **FLOAT32, hints=hints
    )
    expect_input_kept(forward, x)
    assign(block, {"st.height": np.array(1.5 * 100)})
    x[:, moved] = 0
    hints = {"otherwise": "It is right for small outputs of `st`. Does anything limit t?"}
    seen, what = forward.y(x)[:, moved], f"A large shift {where}"
    expect.close(seen, 100 * expected_shift, what, rtol=1e-3, atol=0.01, hints=hints)


@BLOCKS
def test_coupling_inverse(student, rng, n, d, alternate):
    """The block's reverse pass undoes its forward pass."""
    block, values, expected = random_coupling(student, rng, d, alternate)
    forward, reverse, x = Pass(block), Pass(block, reverse=True), rng.normal(size=(n, d))
    moved, kept = oracles.halves(d, alternate)
    if np.allclose(forward.y(x), expected(x)[0], **FLOAT32):
        hints = {"otherwise": "Do both directions split and join the halves alike?"}
        what = f"x_B after the reverse pass with alternate={alternate}"
        expect.close(reverse.y(x)[:, kept], x[:, kept], what, **FLOAT32, hints=hints)
        stretch, shrink = (shift_and_stretch(f.y, x, moved)[1] for f in (forward, reverse))
        hints = {
            "reciprocal": "Both directions stretch by exp(s): one of them should undo the other.",
            "otherwise": "Do you divide by the very factor that the forward pass applies?",
        }
        expect.close(shrink, 1 / stretch, "The factor on y_A in reverse", **FLOAT32, hints=hints)
        hint = "The scaling is undone, but not the shift. It went on last: when does it come off?"
        expect_round_trip(forward, reverse, x, hint)
    expect_round_trip(forward, reverse, x)
    expect_input_kept(reverse, x)

    y = forward.y(x)
    forward.y(rng.normal(size=(n, d)))
    what = "x after a pass forward, a pass on other points, and a pass back"
    hints = {"otherwise": "Sampling has no forward pass before it. Do s and t come from y alone?"}
    expect.close(reverse.y(y), x, what, rtol=2e-3, atol=2e-3, hints=hints)
    values["scale"] *= 3  # in place, so that `expected` follows
    assign(block, values)
    shift, stretch = shift_and_stretch(lambda x: expected(x)[0], x, moved)
    # A forward pass that is wrong here has lost its marks already.
    if np.allclose(shift_and_stretch(forward.y, x, moved), (shift, stretch), rtol=1e-3, atol=1e-6):
        seen, what = reverse.y(x)[:, moved], "x_A from the reverse pass at large `scale`"
        hints = {"otherwise": "It is right for a small `scale`. Is there an epsilon or a clamp?"}
        expect.close(seen, (x[:, moved] - shift) / stretch, what, rtol=2e-3, atol=2e-3, hints=hints)


def expect_coupling_log_det(student, rng, n, d, alternate, **flags):
    block, _, expected = random_coupling(student, rng, d, alternate)
    x = rng.normal(size=(n, d))
    hints = {"otherwise": "What is on the Jacobian's diagonal? Add up the logarithms of just that."}
    factors = {2 / d: MEAN} if d > 4 else {}
    expect_log_det(Pass(block, **flags), x, expected(x)[1] * (-1 if flags else 1), hints, factors)


@BLOCKS
def test_coupling_log_det(student, rng, n, d, alternate):
    """The block's log-determinant matches its Jacobian."""
    expect_coupling_log_det(student, rng, n, d, alternate)


@BLOCKS
def test_coupling_log_det_reverse(student, rng, n, d, alternate):
    """In reverse too, the block's log-determinant matches its Jacobian."""
    expect_coupling_log_det(student, rng, n, d, alternate, reverse=True)


@pytest.mark.parametrize("alternate", [False, True])
def test_coupling_gradients(student, rng, alternate):
    """The block is differentiable in both directions."""
    block, values, _ = random_coupling(student, rng, 4, alternate)
    del values["st.out_layer.bias"]
    for direction in (Pass(block), Pass(block, reverse=True)):
        expect_differentiable(direction, rng.normal(size=(5, 4)), values, rng)


def sigmoid_passes(student, d):
    layer = build(student.InvertibleReverseSigmoid, dim=d)
    return Pass(layer), Pass(layer, inverse=True)


@ROWS_AND_DIMENSIONS
def test_sigmoid_values(student, rng, n, d):
    """The layer is the logit, and its inverse the sigmoid."""
    forward, inverse = sigmoid_passes(student, d)
    x, y = rng.uniform(0.03, 0.97, size=(n, d)), 3 * rng.normal(size=(n, d))
    hints = {"otherwise": "Forward is the logit alone, from (0, 1) to the whole line. Is yours?"}
    expect.close(
        forward.y(x),
        oracles.unsquash(x)[0],
        "The output of the forward pass",
        **FLOAT32,
        hints=hints,
    )
    expect.close(inverse.y(y), oracles.squash(y)[0], "The output of the inverse pass", **FLOAT32)
    expect_input_kept(forward, x)
    expect_input_kept(inverse, y)


@ROWS_AND_DIMENSIONS
def test_sigmoid_log_det(student, rng, n, d):
    """The logit's log-determinant matches its Jacobian."""
    x = rng.uniform(0.1, 0.9, size=(n, d))
    hints = {"otherwise": "Differentiate the logit at x: both log x and log(1 - x) contribute."}
    factors = {1 / d: MEAN} if d > 1 else {}
    expect_log_det(sigmoid_passes(student, d)[0], x, oracles.unsquash(x)[1], hints, factors)


@ROWS_AND_DIMENSIONS
def test_sigmoid_log_det_inverse(student, rng, n, d):
    """The sigmoid's log-determinant matches its Jacobian."""
    y = rng.uniform(-2, 2, size=(n, d))
    question = "In this direction the input is a logit. What is the sigmoid's slope at that input?"
    hints = {"nan": question, "otherwise": question}
    factors = {1 / d: MEAN} if d > 1 else {}
    expect_log_det(sigmoid_passes(student, d)[1], y, oracles.squash(y)[1], hints, factors)


def expect_accurate(direction, oracle, ordinary, extreme, hint):
    """Right at `extreme` inputs. The hint is only for code that is right at `ordinary` ones."""
    for inputs, hints in (
        (ordinary, {"otherwise": NOT_ONLY_EXTREMES}),
        (extreme, dict.fromkeys(("otherwise", "inf", "nan"), hint)),
    ):
        x = np.float32(inputs).astype(float)[:, None]
        span = f"from {direction.name}, for inputs from {x.min():.4g} to {x.max():.4g}"
        y, log_det = oracle(x)
        expect.close(direction.y(x), y, f"The output {span}", rtol=0, atol=5e-3, hints=hints)
        expect.close(direction.ldj(x), log_det, f"`ldj` {span}", rtol=0, atol=5e-3, hints=hints)


def test_sigmoid_extremes(student):
    """The layer stays accurate near 0 and 1, and its inverse out to ±80."""
    forward, inverse = sigmoid_passes(student, 1)
    hint = "It is right in the middle. Does a clamp or an added epsilon bite this close to 0 or 1?"
    edges = [1e-4, 1e-3, 0.01, 0.99, 1 - 1e-3, 1 - 1e-4]
    expect_accurate(forward, oracles.unsquash, [0.2, 0.45, 0.7], edges, hint)
    hint = (
        "It is right for small inputs. In float32 the sigmoid rounds to 1 from 17 on, and no clamp "
        "or epsilon brings the lost digits back: can you stay with logarithms throughout?"
    )
    expect_accurate(inverse, oracles.squash, [-1, 0.3, 1.5], [-80, -50, -15, 0, 15, 50, 80], hint)
    hint = "It is right for one coordinate. Do you sum logarithms, or take the log of a product?"
    hints, x = dict.fromkeys(("inf", "otherwise"), hint), np.linspace(0.05, 0.95, 144)[None]
    y, log_det = oracles.unsquash(x)
    for direction, row, expected in zip(
        sigmoid_passes(student, 144), (x, y), (log_det, -log_det), strict=True
    ):
        what = f"`ldj` from {direction.name} in 144 dimensions"
        expect.close(
            direction.ldj(row),
            expected,
            what,
            atol=144 * 5e-3,
            hints=hints,
            factors={1 / 144: MEAN},
        )


def test_sigmoid_gradients(student, rng):
    """The layer is differentiable in both directions."""
    forward, inverse = sigmoid_passes(student, 3)
    expect_differentiable(forward, rng.uniform(0.15, 0.85, size=(5, 3)), {}, rng)
    expect_differentiable(inverse, rng.uniform(-3, 3, size=(5, 3)), {}, rng)
