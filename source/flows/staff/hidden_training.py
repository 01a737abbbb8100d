"""Hidden checks of nll and train."""

import numpy as np
import pytest

from course_utils.checks import expect

from ..checks import call, gradients, run_training, stand_in_loss
from . import oracles
from .properties import NOT_ONLY_EXTREMES

BATCHES = pytest.mark.parametrize(("n", "d"), [(7, 5), (4, 4), (1, 2), (3, 1)])
TIGHT = {"rtol": 1e-4, "atol": 1e-4}
START = np.array([0.75, -0.5, 0.25])  # exact in float32


def loss_at(student, z, log_det):
    return expect.number(call(student.loss_function, z, log_det)[0], "The loss")


def reductions(n, d):
    """What a factor would mean, for a batch whose sizes tell the causes apart."""
    if (n, d) != (7, 5):
        return {}
    return {
        n: "That is the number of rows: is there a sum over the batch instead of a mean?",
        1 / d: "That is 1 / D: is there a mean over the coordinates instead of a sum?",
        1 / np.log(2): "That is 1 / log 2: the loss is in nats.",
    }


@BATCHES
def test_nll_values(student, rng, n, d):
    """The loss is the mean negative log-likelihood."""
    z, log_det = rng.normal(size=(n, d)), rng.uniform(1, 3, size=(n, 1))
    base, factors = loss_at(student, 0 * z, 0 * log_det), reductions(n, d)
    hints = {"sign": "The loss is minus the log-likelihood.", "zero": "Is the constant included?"}
    hints["otherwise"] = (
        "Here only the normal density's constant is left. What is it in D dimensions?"
    )
    per_coordinate = (
        {1 / d: "Each of the D coordinates brings its own constant: do they add up?"}
        if factors
        else {}
    )
    what = f"The loss at z = 0 and logdetjac = 0, for {n} rows of {d}"
    expect.close(
        base,
        d / 2 * np.log(2 * np.pi),
        what,
        **TIGHT,
        hints=hints,
        factors=factors | per_coordinate,
    )

    hints = {"otherwise": "The log-density falls with half the squared length of each row of z."}
    hints["factor"] = hints["otherwise"]
    seen, expected = loss_at(student, z, 0 * log_det) - base, np.sum(z**2) / (2 * n)
    expect.close(seen, expected, "What z adds to the loss", **TIGHT, hints=hints, factors=factors)

    hints = {
        "sign": "A map that stretches space makes the data more likely, so lowers the loss.",
        "zero": "Is `logdetjac` used?",
        "otherwise": "It should lower the loss by its mean, even if the loss then turns negative.",
    }
    seen, expected = loss_at(student, 0 * z, log_det) - base, -log_det.mean()
    expect.close(
        seen, expected, "What `logdetjac` adds to the loss", **TIGHT, hints=hints, factors=factors
    )
    log_det[::2] -= 9
    expect.close(loss_at(student, z, log_det), oracles.nlls(z, log_det).mean(), "The loss", **TIGHT)


@pytest.mark.parametrize(("d", "size"), [(300, 1), (2, 200)])
def test_nll_extremes(student, rng, d, size):
    """The loss stays accurate in many dimensions, and far from the origin."""
    hint = "The density is too small for float32 here. Can you get its logarithm without it?"
    for z, log_det, question in (
        (rng.normal(size=(4, 3)), np.ones((4, 1)), NOT_ONLY_EXTREMES),
        (size * rng.normal(size=(4, d)), size * rng.normal(size=(4, 1)), hint),
    ):
        what = f"The loss for D = {z.shape[1]} and |z| up to {np.abs(z).max():.0f}"
        hints = dict.fromkeys(("inf", "nan", "otherwise"), question)
        expected = oracles.nlls(z, log_det).mean()
        expect.close(loss_at(student, z, log_det), expected, what, **TIGHT, hints=hints)


@BATCHES
def test_nll_gradients(student, rng, n, d):
    """The loss has the right gradient by z and by `logdetjac`."""
    z, log_det = rng.normal(size=(n, d)), rng.normal(size=(n, 1))
    base = loss_at(student, z, log_det)
    (found,) = gradients(student.loss_function, [z, log_det], [], [1.0])
    for name, seen, expected, moved in zip(
        ("z", "logdetjac"),
        found,
        (z / n, np.full((n, 1), -1 / n)),
        ((z + 1, log_det), (z, log_det + 1)),
        strict=True,
    ):
        used = loss_at(student, *moved) != base
        cut = "Something cuts the graph: look for `.item()`, `.detach()`, `float` or NumPy."
        hints = {"zero": cut if used else f"Is `{name}` used?"}
        expect.close(
            seen,
            expected,
            f"The gradient by `{name}`",
            **TIGHT,
            hints=hints,
            factors=reductions(n, d),
        )


def train_stand_in(student, rng, rows, n_epochs, **settings):
    """The batches of an epoch, what `train` returned, its steps, and the batches it drew."""
    student.swap(loss_function=stand_in_loss)
    data = rng.uniform(-0.5, 1.5, size=(rows, 3))  # gradients too small for any clipping to act
    results = run_training(student.train, START, data, 4, n_epochs, **settings)
    return np.split(data, range(4, rows, 4)), *results


@pytest.mark.parametrize(("rows", "n_epochs"), [(10, 4), (3, 1)])
def test_train_updates(student, rng, rows, n_epochs):
    """Each batch gives one step of the optimiser, along that batch's own gradient."""
    batches, _, steps, drawn = train_stand_in(student, rng, rows, n_epochs, lr=0.3, momentum=0.5)
    assert len(steps) == n_epochs * len(batches), (
        f"In {n_epochs} epochs of {len(batches)} batches, `optimizer` took {len(steps)} steps."
        "\nHint: Is `step()` called on the optimiser that you are given, once for every batch "
        "of every epoch?"
    )
    gain, velocity = START, 0
    for number, (batch, (_, seen)) in enumerate(zip(batches * n_epochs, steps, strict=True), 1):
        slope = oracles.stand_in_training(gain, batch)[1]
        hints = {
            "zero": "Is there a gradient when `step()` runs? Look at `backward` and `zero_grad`."
        }
        if number == 1:
            hints["otherwise"] = (
                "Is the loss `loss_function(z, ldj)`, from the model's forward pass?"
            )
        elif not np.allclose(steps[number - 1][0], slope, **TIGHT):
            hints["otherwise"] = (
                "The first step was right. Is the old gradient cleared for each batch?"
            )
        else:
            hints["factor"] = hints["otherwise"] = (
                "The gradient is right. Was the learning rate changed?"
            )
        velocity = 0.5 * velocity + slope
        what = f"The change in the parameters at step {number}"
        expect.close(seen - gain, -0.3 * velocity, what, rtol=1e-3, atol=1e-5, hints=hints)
        gain = seen
    assert drawn >= len(steps), (
        f"`train` drew {drawn} batches from `loader` for {len(steps)} steps.\nHint: Go through "
        "`loader` itself in every epoch: it may shuffle, or add new noise, each time."
    )
    _, _, steps, _ = train_stand_in(student, rng, 3, 12, lr=0.1, maximize=True)
    assert len(steps) == 12, (
        f"In 12 epochs of one batch, with a rising loss, `optimizer` took {len(steps)} steps."
        "\nHint: Does training stop early? Run all `n_epochs`, whatever the loss does."
    )


@pytest.mark.parametrize(("rows", "n_epochs", "lr"), [(10, 4, 0), (10, 4, 0.3), (3, 1, 0.3)])
def test_train_history(student, rng, rows, n_epochs, lr):
    """`train` returns the mean of each epoch's batch losses, as floats."""
    batches, losses, steps, _ = train_stand_in(student, rng, rows, n_epochs, lr=lr)
    seen = expect.array(losses, None, "The result of `train`")
    assert seen.shape == (n_epochs,), (
        f"{n_epochs} epochs of {len(batches)} batches gave a result of shape {seen.shape}."
        "\nHint: Return a list with one number for each epoch."
    )
    assert not any(isinstance(loss, np.ndarray) for loss in losses), (
        "The list holds tensors; expected floats.\nHint: `.item()` gives a float without a graph."
    )
    if lr and len(steps) != n_epochs * len(batches):
        return  # the check of the updates reports this
    gains = [START, *(gain for _, gain in steps)] if lr else [START] * n_epochs * len(batches)
    each = [
        oracles.stand_in_training(*pair)[0] for pair in zip(gains, batches * n_epochs, strict=False)
    ]
    expected = np.reshape(each, (n_epochs, -1)).mean(axis=1)
    if not steps or not np.allclose(
        steps[0][0], oracles.stand_in_training(START, batches[0])[1], **TIGHT
    ):
        hint = "The first update is not right either: start with that."
    elif np.isclose(seen[0], expected[0], **TIGHT):
        hint = "The first epoch is right. Does each epoch start its total afresh?"
    elif lr:
        hint = "Record the loss that each step descends on, from before that step."
    else:
        hint = "Is it the plain mean of `loss_function` over all the batches, whatever their sizes?"
    factors = {
        len(batches): "That is the number of batches: a sum instead of a mean?",
        len(batches) / rows: "Was the total divided by the number of rows, not of batches?",
    }
    expect.close(
        seen, expected, "The epochs' losses", **TIGHT, hints={"otherwise": hint}, factors=factors
    )
