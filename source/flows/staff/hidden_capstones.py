"""Hidden checks of the trained flows.

The likelihood is recomputed here from a model's weights, so no log-determinant is taken on trust
and no held-out point reaches the student's process.
"""

from pathlib import Path

import numpy as np

from course_utils.checks import expect
from course_utils.lab import flow_data

from ..checks import LAYERS, Pass, model_2d, read
from . import oracles

HELD_OUT = Path(__file__).with_name("held_out_digits.npz")
PARAMETERS = ["scale", *(f"st.{layer}.{part}" for layer in LAYERS for part in ("weight", "bias"))]
KEEP_TRAINING = "Did the loss fall, and level off? Compare your settings with those suggested."


def weights_of(model, name, d, logit_first=False):
    """Each block's scale and its network's (weight, bias) pairs."""
    assert hasattr(model, "flows"), (
        f"{name} has no `flows`, so is not one of this notebook's flows."
    )
    layers = list(model.flows)
    kinds = [hasattr(layer, "st") for layer in layers]
    assert kinds[logit_first:] and kinds == [False] * logit_first + [True] * (
        len(kinds) - logit_first
    ), f"{name} should hold {'the sigmoid layer and then ' * logit_first}coupling blocks only."
    blocks = []
    for layer in layers[logit_first:]:
        scale, *rest = (
            expect.array(a, None, f"A parameter of {name}") for a in read(layer, PARAMETERS)
        )
        assert all(np.isfinite(values).all() for values in (scale, *rest)), (
            f"{name} has NaN or infinite weights.\nHint: Training diverged. Is the rate too high?"
        )
        width = rest[1].size
        shapes = [(width, d // 2), (width,), *[(width, width), (width,)] * 2, (d, width), (d,)]
        for values, shape, part in zip(rest, shapes, PARAMETERS[1:], strict=True):
            expect.array(values, shape, f"`{part}` in {name}")
        scale = expect.array(scale.ravel(), (d // 2,), f"`scale` in {name}")
        blocks.append((scale, list(zip(rest[::2], rest[1::2], strict=True))))
    return blocks


def expect_true_to_weights(model, name, x, z, log_det):
    hint = "The model does not compute what its weights imply. Do the earlier exercises pass?"
    close = {
        "rtol": 0.01,
        "atol": 0.05,
        "hints": dict.fromkeys(("otherwise", "zero", "sign", "offset", "factor"), hint),
    }
    forward, reverse = Pass(model, False), Pass(model, False, reverse=True)
    expect.close(forward.y(x), z, f"The latents from {name}", **close)
    expect.close(forward.ldj(x), log_det, f"`ldj` from {name}", **close)
    expect.close(reverse.y(z), x, f"The data that {name} makes of its own latents", **close)


def expect_gap(student, rng, size, limit):
    model, name = model_2d(student, size), f"`flows_2d[{size}]`"
    blocks = weights_of(model, name, 2)
    widths = {len(layers[0][1]) for _, layers in blocks}
    assert (len(blocks), *widths) == size, (
        f"{name} has {len(blocks)} blocks of width {max(widths)}."
        "\nHint: The key is (blocks, width), and the class takes the width first."
    )
    x = flow_data.sample_mixture(6000, rng).numpy().astype(float)
    with np.errstate(all="ignore"):
        z, log_det = oracles.coupling_flow(x, blocks)
        gap = np.mean(oracles.nlls(z, log_det) - oracles.mixture_nlls(x))
    assert gap <= limit, (
        f"On held-out points the NLL of {name} is {gap:.3f} above the true density's; "
        f"expected at most {limit}.\nHint: {KEEP_TRAINING}"
    )
    expect_true_to_weights(model, name, x[:20], z[:20], log_det[:20])


def test_small_flow(student, rng):
    """The 2×10 flow comes within 0.25 of the true density."""
    expect_gap(student, rng, (2, 10), 0.25)


def test_deep_flow(student, rng):
    """The 10×10 flow comes within 0.08 of the true density."""
    expect_gap(student, rng, (10, 10), 0.08)


def test_wide_flow(student, rng):
    """The 10×100 flow comes within 0.04 of the true density."""
    expect_gap(student, rng, (10, 100), 0.04)


def dequantise(pixels, rng):
    return flow_data.MARGIN + flow_data.LEVEL_WIDTH * (pixels + rng.random(pixels.shape))


def expect_bits(model, name, rng, limit, logit_first):
    blocks = weights_of(model, name, 144, logit_first)
    with np.load(HELD_OUT) as file, np.errstate(all="ignore"):
        held_out = dequantise(file["pixels"], rng)
        bits = flow_data.bits_per_pixel(
            oracles.nlls(*oracles.coupling_flow(held_out, blocks, logit_first))
        )
    assert bits <= limit, (
        f"On held-out digits {name} needs {bits:.2f} bits per pixel; expected at most {limit}."
        "\nHint: Too little training, or too much? See the test curve. Are the batches dequantised?"
    )
    x = dequantise(flow_data.load_digits()[0][:10].numpy(), rng)
    expect_true_to_weights(model, name, x, *oracles.coupling_flow(x, blocks, logit_first))


def test_plain_digits(student, rng):
    """`flow_plain` needs at most 6.0 bits per pixel on held-out digits."""
    expect_bits(student.flow_plain, "`flow_plain`", rng, 6.0, logit_first=False)


def test_logit_digits(student, rng):
    """`flow_logit` needs at most 4.5 bits per pixel on held-out digits."""
    expect_bits(student.flow_logit, "`flow_logit`", rng, 4.5, logit_first=True)
