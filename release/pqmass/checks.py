"""Visible checks of the PQMass assignment, and the recorders that checks put beside your code."""

from collections import Counter

import numpy as np
from scipy import special

from course_utils.checks import Failure, StudentError, expect, probe

# Reading results. Arguments are copied on their way to your code.


def items(value, what):
    """A set of samples as a list of strings, or of rows as tuples."""
    listed = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(listed, list | tuple) and all(isinstance(item, str) for item in listed):
        return list(listed)
    rows = expect.array(value, None, what)
    assert rows.ndim == 2, (
        f"{what}: got shape {rows.shape}, expected one sample a row, as in the input."
        "\nHint: Join and remove along the first axis only, and return samples, not indices."
    )
    return [tuple(row) for row in rows.tolist()]


def split(student, samples_p, samples_q, n_reference, rng):
    result = student.split_references(samples_p, samples_q, n_reference, rng)
    return tuple(
        map(items, expect.parts(result, 3, "split_references"), ["references", "rest_p", "rest_q"])
    )


def counts(student, samples, references, *args, **kwargs):
    result = expect.array(
        student.voronoi_counts(samples, references, *args, **kwargs), None, "voronoi_counts"
    )
    if result.ndim == 1 and len(result) != len(references):
        hint = "Does a cell that no sample falls in still get its count of 0?"
        if len(result) == len(samples):
            hint = "That is one entry for each sample. How many samples fall in each cell?"
        sizes = f"{len(references)} references and {len(samples)} samples"
        raise Failure(f"Got {len(result)} counts for {sizes}.", hint)
    result = expect.array(result, (len(references),), "voronoi_counts")
    if not np.isclose(result.sum(), len(samples)):
        hint = "Every sample belongs to exactly one cell, even if several share it or it is tied."
        if np.isclose(result.sum(), 1):
            hint = "These are shares. Return whole counts."
        raise Failure(f"The counts add up to {result.sum():g} for {len(samples)} samples.", hint)
    return result


def verdict(result, what):
    """The three numbers (chi2, p_value, dof)."""
    names = [f"{what}: {name}" for name in ("chi2", "p_value", "dof")]
    chi2, p_value, dof = map(expect.number, expect.parts(result, 3, what), names)
    assert not (p_value > 1.001 and (0 <= chi2 <= 1 or 0 <= dof <= 1)), (
        f"{what} returned ({chi2:.4g}, {p_value:.4g}, {dof:.4g}), whose second entry cannot be a "
        "probability.\nHint: The order is (chi2, p_value, dof)."
    )
    return chi2, p_value, dof


def pearson(student, counts_p, counts_q):
    result = student.chi2_from_counts(np.array(counts_p), np.array(counts_q))
    return verdict(result, "chi2_from_counts")


def mmd2(student, x, y, gamma):
    return expect.number(student.mmd2_rbf(x, y, gamma), "mmd2_rbf")


def sliced(student, x, y, directions, *args, **kwargs):
    result = student.sliced_wasserstein(x, y, directions, *args, **kwargs)
    return expect.number(result, "sliced_wasserstein")


def summary(result):
    """The three numbers (mean, spread, p_value)."""
    names = ["mean", "spread", "p_value"]
    return tuple(map(expect.number, expect.parts(result, 3, "pqmass_repeated"), names))


def columns(result, length, what):
    """The two arrays (chi2s, p_values), which may be the rows of one."""
    stacked = isinstance(result, np.ndarray) and result.shape == (2, length)
    chi2s, p_values = expect.parts(list(result) if stacked else result, 2, what)
    return (
        expect.array(chi2s, (length,), f"{what}: chi2s"),
        expect.array(p_values, (length,), f"{what}: p_values"),
    )


def holds(seen, expected, what, hint="", atol=1e-5):
    """Assert a property of the answer. The hint is about the property, whatever the numbers."""
    if not np.isclose(seen, expected, rtol=1e-4, atol=atol):
        raise Failure(
            f"{what}: got {seen:.5g}, expected {expected:.5g}.", hint if np.isfinite(seen) else ""
        )


# Stand-ins, recorders and probes. They run beside your code.


class ToySteps:
    """Meaningless stand-ins for exercises 1 to 3, so that a mistake there costs nothing in 4."""

    def __init__(self):
        self.splits, self.metrics, self.tables, self.lacked_rng = [], [], [], False

    def split(self, samples_p, samples_q, n_reference, rng):
        self.lacked_rng |= rng is None
        turn = int(1e9 * (rng or np.random).random())
        p, q = np.roll(samples_p, turn, axis=0), np.roll(samples_q, turn, axis=0)
        pieces = np.array([*p[: n_reference - 1], q[0]]), p[n_reference - 1 :], q[1:]
        self.splits.append({"n_reference": n_reference, "turn": turn, "parts": pieces})
        return tuple(piece.copy() for piece in pieces)

    def count(self, samples, references, metric="euclidean"):
        self.metrics.append("the callable" if callable(metric) else metric)
        size = len if isinstance(references[0], str) else np.sum
        sizes = np.array([size(sample) for sample in samples]) - size(references[0])
        tally = Counter((np.rint(sizes) % len(references)).tolist())
        return np.array([tally[cell] for cell in range(len(references))])

    def compare(self, counts_p, counts_q):
        self.tables.append((np.array(counts_p), np.array(counts_q)))
        score = 200.5 + np.sqrt(np.dot(counts_p, counts_q) + np.sum(counts_p) + np.sum(counts_q))
        return score, special.chdtrc(2, score), 2


def with_toy_steps(student):
    toy = student.call(ToySteps)
    student.swap(split_references=toy.split, voronoi_counts=toy.count, chi2_from_counts=toy.compare)
    return toy


class Spy:
    """Passes calls on to your `pqmass_test`, and notes them down."""

    def __init__(self, test):
        self.test, self.calls = test, []

    def __call__(self, samples_p, samples_q, n_reference=100, metric="euclidean", rng=None):
        call = {"samples": (np.array(samples_p), np.array(samples_q)), "n_reference": n_reference}
        call["result"] = self.test(samples_p, samples_q, n_reference, metric, rng)
        self.calls.append(call)
        return call["result"]


def with_spy(student):
    spy = student.call(Spy, student.pqmass_test)
    student.swap(pqmass_test=spy)
    return spy


class Ledger:
    """A `statistic` that keeps its arguments, and returns the number of the call."""

    def __init__(self):
        self.calls = []

    def __call__(self, x, y):
        self.calls.append((np.array(x), np.array(y)))
        return float(len(self.calls))


class Odometer:
    """A `model` whose samples show, in their first column, how many steps it has trained."""

    def __init__(self, rng):
        self.steps, self.rng = 0, rng

    def train(self, n_steps):
        self.steps += n_steps

    def sample(self, n):
        return np.column_stack([np.full(n, self.steps), 100 * self.rng.random(n)])


@probe
def repeat(function, argument_lists):
    """Many calls in one trip. A generator that they share moves on from call to call."""
    return [function(*arguments) for arguments in argument_lists]


def uniform_square(rng):
    return rng.random((60, 2))


def no_difference(counts_p, counts_q):
    return 0.0, 1.0, len(counts_p) - 1


def length_gap(a, b):
    return abs(len(a) - len(b))


def first_coordinate_gap(a, b):
    return abs(a[0] - b[0])


# Exercise 1

POINTS_P, POINTS_Q = np.arange(24.0).reshape(12, 2), -np.arange(1.0, 19.0).reshape(9, 2)


def test_split_example(student, rng):
    """Four references from 12 and 9 points leave 10 and 7."""
    sizes = [len(part) for part in split(student, POINTS_P, POINTS_Q, 4, rng)]
    clues = {
        (4, 12, 9): "Nothing was removed. `np.delete` returns a new array.",
        (4, 7, 10): "The order is (references, rest_p, rest_q).",
    }
    if sizes != [4, 10, 7]:
        raise Failure(
            f"references, rest_p and rest_q have {sizes} rows; expected [4, 10, 7].",
            clues.get(tuple(sizes), ""),
        )


def test_split_is_seeded(student):
    """The same generator gives the same references, and another gives others."""
    points = np.arange(400.0).reshape(2, 100, 2)
    first, again, other = (
        sorted(split(student, *points, 20, np.random.default_rng(seed))[0]) for seed in (1, 1, 2)
    )
    assert first == again, (
        "Two generators with the same seed gave different references."
        "\nHint: Does every random choice come from the argument `rng`?"
    )
    assert first != other, (
        "Generators with different seeds gave the same references."
        "\nHint: Choose the references at random, with the argument `rng`."
    )


# Exercise 2


def test_counts_on_a_line(student):
    """Points on a line go to the nearest of four references."""
    samples = np.array([[-2.0], [0.9], [1.2], [2.1], [2.9], [4.0]])
    seen = counts(student, samples, np.array([[2.0], [0.0], [5.0], [50.0]]))
    expect.close(seen, [3, 2, 1, 0], "The counts for references at 2, 0, 5 and 50")


def test_counts_of_words(student):
    """Words are counted under a callable metric, here the difference of their lengths."""
    words, references = np.array(["a", "of", "the", "sample", "measure"]), ["to", "example"]
    try:
        seen = counts(student, words, np.array(references), length_gap)
    except StudentError as error:
        if not {"TypeError", "ValueError", "IndexError"} & set(error.kinds):
            raise
        raise Failure(
            f"Your code raised {error}",
            "Here the samples are a 1-D array of strings, which only `metric` can compare: "
            "no arithmetic, and no `cdist`.",
        ) from None
    expect.close(seen, [3, 2], f"The counts of {words.tolist()} for {references}")


# Exercise 3


def test_chi2_symmetries(student):
    """χ² is symmetric, is 0 for proportional counts, and doubles when all counts double."""
    p, q = [30, 10, 20], [12, 25, 23]
    forward, backward = pearson(student, p, q)[0], pearson(student, q, p)[0]
    hint = "Both samples are random. Does each get its own expected counts, and its own terms?"
    holds(backward, forward, f"χ² of {p} and {q} with the samples exchanged", hint)
    hint = "Use raw counts, divide by the expected count, and apply no continuity correction."
    for p, q in [([30, 10, 20], [12, 25, 23]), ([30, 10], [15, 25])]:
        once = pearson(student, p, q)[0]
        twice = pearson(student, 2 * np.array(p), 2 * np.array(q))[0]
        holds(twice, 2 * once, f"χ² should double when {p} and {q} do", hint)
    hint = "The totals differ. A sample's expected counts are in proportion to its own total."
    holds(pearson(student, [5, 10, 20], [15, 30, 60])[0], 0, "χ² of proportional counts", hint)


def test_chi2_ignores_an_empty_cell(student):
    """A cell that is empty in both samples changes nothing."""
    expected = pearson(student, [30, 10, 20], [12, 25, 23])
    seen = pearson(student, [30, 0, 10, 20], [12, 0, 25, 23])
    for name, value, before in zip(["chi2", "dof"], seen[::2], expected[::2], strict=True):
        assert np.isclose(value, before, rtol=1e-4), (
            f"An empty cell changed {name} from {before:.5g} to {value:.5g}."
            "\nHint: Drop the cells that are empty in both samples before anything else."
        )


def test_p_value_falls(student):
    """Counts that differ more get a smaller p-value."""
    near, far = (pearson(student, [50, 50, 50], [50 + gap, 50, 50 - gap])[1] for gap in (9, 25))
    assert 0 < far < near <= 1, (
        f"Similar counts got p = {near:.3g}, and very different ones {far:.3g}."
        "\nHint: The p-value is the chance of a χ² at least this large: the upper tail."
    )


# Exercise 4


def test_steps_are_called(student, rng):
    """pqmass_test splits once, counts both samples, and compares the counts."""
    toy = with_toy_steps(student)
    verdict(student.pqmass_test(POINTS_P, POINTS_Q, 4, "euclidean", rng), "pqmass_test")
    calls = [len(toy.splits), len(toy.metrics), len(toy.tables)]
    assert all(calls), (
        f"split_references, voronoi_counts and chi2_from_counts were called {calls} times."
        "\nHint: Call each of the three by its name."
    )
    assert calls[0] == 1, (
        f"split_references was called {calls[0]} times."
        "\nHint: Both samples must be counted in the same cells, so split once."
    )


# Exercise 5


def test_mixture_shape(student, rng):
    """sample_mixture returns one point a row."""
    expect.array(student.sample_mixture(np.eye(4, 3), 7, rng), (7, 3), "7 points in 3 dimensions")


def test_trials_vary(student, rng):
    """null_trials returns a χ² and a p-value for each trial, and the trials differ."""
    chi2s, _ = columns(student.null_trials(uniform_square, 6, 8, rng), 6, "null_trials")
    assert np.ptp(chi2s) > 0, f"Every trial gave χ² = {chi2s[0]:.4g}.\nHint: Draw anew each time."


# Exercise 6


def test_smallest_p_value(student, rng):
    """Distant samples get the smallest p-value that the permutations allow."""
    x, y = rng.normal(size=(2, 60, 2))
    p_value = summary(student.pqmass_repeated(x, y + 4, 6, 3, 19, "euclidean", rng))[2]
    hint = "Rank the observed mean among the shuffled means, itself included; large is extreme."
    holds(p_value, 1 / 20, "The p-value from 19 permutations", hint)


# Exercise 7

SPREAD_X, SPREAD_Y = np.array([[0.0, 1], [2, 0], [1, 3]]), np.array([[3.0, 3], [0, -1], [4, 1]])


def test_mmd_limits(student):
    """MMD² is 0 for a very narrow kernel and a very wide one, and does not depend on units."""
    x, y = SPREAD_X, SPREAD_Y
    hint = "Here only a point paired with itself has k > 0. Are those pairs left out?"
    holds(mmd2(student, x, y, 500.0), 0, "MMD² for γ = 500", hint)
    hint = "Here every k is 1. Is each sum divided by its number of terms, and weighted 1, 1, -2?"
    holds(mmd2(student, x, y, 1e-9), 0, "MMD² for γ = 1e-9", hint)
    hint = "The exponent is -γ times the squared distance."
    seen, expected = mmd2(student, 2 * x, 2 * y, 0.2), mmd2(student, x, y, 0.8)
    holds(seen, expected, "MMD² with the points doubled and γ quartered", hint)


def test_mmd_linear_shift(student):
    """Shifting every point by (3, -4) gives a linear MMD of 5."""
    expect.close(student.mmd_linear(SPREAD_X, SPREAD_X + [3, -4]), 5, "mmd_linear", rtol=1e-4)


# Exercise 8


def test_sliced_ignores_order(student, rng):
    """A set is at distance 0 from itself in another order."""
    x, angles = rng.normal(size=(9, 2)), rng.uniform(0, np.pi, 5)
    seen = sliced(student, x, x[::-1].copy(), np.column_stack([np.cos(angles), np.sin(angles)]))
    hint = "Within each direction, sort the projections of each set before pairing them."
    holds(seen, 0, "The distance between a set and its reverse", hint)


def test_sliced_shift(student, rng):
    """A shift by 3 along the only direction gives 3."""
    x = rng.normal(size=(7, 2))
    seen = sliced(student, x, x + [3, 1], np.array([[1.0, 0.0]]))
    hints = {"square": "Is the p-th root missing?"}
    factors = {7**0.5: "There are 7 points: a sum instead of a mean?"}
    expect.close(seen, 3, "sliced_wasserstein", rtol=1e-4, hints=hints, factors=factors)


# Exercise 9


def test_drop_modes_shape(student, rng):
    """drop_modes returns a row for each of 0 to 3 dropped modes, and a column for each trial."""
    table = student.drop_modes(student.call(Ledger), np.eye(6), 10, 5, rng)
    expect.array(table, (4, 5), "drop_modes for 5 trials")


def test_power_example(student):
    """A row far above the first has power 1, and one far below it 0."""
    null = np.linspace(0, 1, 200)
    seen = student.power(np.array([null, null + 5, null - 5]))
    expect.close(seen, [0.05, 1, 0], "The power of the three rows", atol=0.011)


# Exercise 10


def test_training_ends_on_time(student, rng):
    """After checkpoints at 0, 10 and 30 steps, the model has trained for 30."""
    model = student.call(Odometer, rng)
    result = student.track_training(model, 100 * uniform_square(rng), [0, 10, 30], 6, rng)
    columns(result, 3, "track_training")
    hint = "Checkpoints count steps from the start; `model.train(n)` takes n more."
    holds(expect.number(model.steps, "steps"), 30, "The number of steps trained", hint)
