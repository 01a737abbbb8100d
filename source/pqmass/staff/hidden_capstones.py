"""Exercises 5, 6, 9 and 10. Each random bound fails right work with a chance below 1e-5."""

from functools import partial

import numpy as np
from scipy import stats

from course_utils.checks import Failure, StudentError, expect
from course_utils.lab.diffusion import Diffusion, spiral

from ..checks import (
    Ledger,
    Odometer,
    columns,
    first_coordinate_gap,
    length_gap,
    no_difference,
    repeat,
    summary,
    uniform_square,
    verdict,
    with_spy,
)
from . import oracles

RARE = 1e-6


def within(seen, bounds, what, low_hint="", high_hint=""):
    low, high = bounds
    clue = low_hint if seen < low else high_hint if seen > high else ""
    if not low <= seen <= high:
        raise Failure(f"{what} is {seen:.4g}; expected {low:.4g} to {high:.4g}.", clue)


def distant_means(rng, n_modes, dimension):
    means = rng.normal(0, 5, (n_modes, dimension))
    means[:, 0] = 40 * rng.permutation(n_modes)
    return means


def modes_of(points, means):
    return oracles.distances(points, means).argmin(axis=1)


def assert_all_differ(sets, what):
    distinct = len({np.sort(points, axis=None).tobytes() for points in sets})
    assert distinct == len(sets), (
        f"Of the {len(sets)} sets that {what} got, only {distinct} are distinct."
        "\nHint: Draw both sets anew for every trial."
    )


def assert_seeded(run, what):
    """`run` hands the student a copy of one generator each time."""
    assert np.allclose(run(), run(), equal_nan=True), (
        f"With two generators in the same state, {what} gave different results."
        "\nHint: Does every random choice come from `rng`, also in the functions that you call?"
    )


def assert_reports(spy, chi2s, p_values, n_reference):
    """The results are those of the calls that the spy saw; return the samples of each call."""
    calls = spy.calls
    assert len(calls) == len(chi2s), (
        f"pqmass_test was called {len(calls)} times for {len(chi2s)} results."
        "\nHint: Each result comes from one call of pqmass_test, by that name."
    )
    used = {call["n_reference"] for call in calls}
    assert used == {n_reference}, (
        f"pqmass_test got n_reference = {used.pop()}, expected {n_reference}."
        "\nHint: Pass the argument on."
    )
    expected = np.array([verdict(call["result"], "pqmass_test") for call in calls])
    hints = {
        "otherwise": "Return the χ² values first, and then the p-values, as the test gave them."
    }
    expect.close(chi2s, expected[:, 0], "chi2s", rtol=1e-4, hints=hints)
    expect.close(p_values, expected[:, 1], "p_values", rtol=1e-4, hints=hints)
    return [call["samples"] for call in calls]


def test_mixture_is_independent(student, rng):
    """Each point picks its own component, and adds standard normal noise."""
    means, n, n_sets = distant_means(rng, 4, 3), 48, 120
    sets = repeat(student.sample_mixture, [(means, n, rng)] * n_sets)
    sets = np.array([expect.array(points, (n, 3), "sample_mixture") for points in sets])
    points = sets.reshape(-1, 3)
    modes = modes_of(points, means)
    noise = points - means[modes]
    what = "The distance of the noise's distribution from N(0, 1), by Kolmogorov and Smirnov,"
    clue = "Add standard normal noise to the given means."
    within(stats.kstest(noise.ravel(), "norm").statistic, (0, 0.025), what, high_hint=clue)
    correlation = np.abs(np.corrcoef(noise.T) - np.eye(3)).max()
    clue = "Every coordinate needs noise of its own."
    within(correlation, (0, 0.08), "The correlation between coordinates", high_hint=clue)
    sizes = (modes.reshape(n_sets, n, 1) == np.arange(4)).sum(axis=1)
    within(
        stats.chisquare(sizes, axis=1).statistic.mean(),
        np.divide(stats.chi2.interval(1 - RARE, 3 * n_sets), n_sets),
        "The mean χ² of the components' sizes against equal shares",
        "The sizes are too even for chance. Let each point pick its component at random.",
        "Does each point pick among all the components, with equal chances?",
    )
    assert_seeded(lambda: student.sample_mixture(means, n, rng), "sample_mixture")


def test_trials_are_fresh(student, rng):
    """Every trial tests two fresh sets from `draw`."""
    spy = with_spy(student)
    result = columns(student.null_trials(uniform_square, 7, 9, rng), 7, "null_trials")
    sets = [points for pair in assert_reports(spy, *result, 9) for points in pair]
    for points in sets:
        expect.array(points, (60, 2), "A set that pqmass_test got from a draw of 60 points")
    assert_all_differ(sets, "pqmass_test")
    assert_seeded(lambda: student.null_trials(uniform_square, 3, 9, rng), "null_trials")


def test_false_positives(student, rng):
    """On your mixture, your test has the mean χ² and the false positives that theory predicts."""
    n_trials, dof = 300, 7
    draw = partial(student.sample_mixture, rng.normal(0, 6, (8, 2)), 150)
    result = student.null_trials(draw, n_trials, dof + 1, rng)
    chi2s, p_values = columns(result, n_trials, "null_trials")
    bounds = np.divide(stats.chi2.interval(1 - RARE / 10, dof * n_trials), n_trials)
    within(chi2s.mean(), bounds, f"The mean χ² with {dof + 1} references")
    bounds = stats.binom.interval(1 - RARE, n_trials, 0.05)
    within((p_values <= 0.05).sum(), bounds, f"The number of {n_trials} true nulls rejected at 5%")


def test_mean_and_spread(student, rng):
    """The mean and the standard deviation are those of χ² over fresh tessellations."""
    x, y = rng.normal(size=(2, 200, 3)) + [[[0, 0, 0]], [[1.2, 0, 0]]]
    expected = [oracles.tessellated_chi2(x, y, 8, rng) for _ in range(300)]
    mean, spread, _ = summary(student.pqmass_repeated(x, y, 8, 150, 1, "euclidean", rng))
    margin = 0.65 * np.std(expected)  # 6.5 standard errors of the difference
    within(
        mean, np.mean(expected) + np.array([-margin, margin]), "The mean χ² of 150 tessellations"
    )
    within(
        spread,
        np.std(expected) * np.array([0.5, 2]),
        "The standard deviation of χ² over 150 tessellations",
        "Draw new references each time, and give the spread of single values, not of their mean.",
        "Is that a variance?",
    )


def test_repeated_options(student, rng):
    """The metric and the generator are the ones given."""
    x, y = rng.normal(size=(2, 60, 2)) + [[[0, 0]], [[0, 50]]]

    def run():
        return summary(student.pqmass_repeated(x, y, 4, 3, 4, first_coordinate_gap, rng))

    what = "Under a metric that cannot see how the sets differ, the mean χ² of 4 cells"
    within(run()[0], (0, 45), what, high_hint="Do all distances use `metric`?")
    assert_seeded(run, "pqmass_repeated")


def test_separate_sets(student, rng):
    """If no cell holds both sets, χ² is the number of samples counted, under any metric."""

    def assert_mean(x, y, metric, clue, **options):
        mean = summary(student.pqmass_repeated(x, y, 30, 2, 2, metric, **options))[0]
        if np.isclose(mean, 90):
            clue = "That is all 90 samples. A tessellation's references must not be counted."
        if not np.isclose(mean, 60, rtol=1e-4):
            metric_name = getattr(metric, "__name__", metric)
            raise Failure(
                f"For sets of 44 and 46 that are far apart under {metric_name}, and 30 "
                f"references, the mean χ² is {mean:.4g}; expected 60.",
                clue,
            )

    x, y = rng.normal(size=(44, 2)), rng.normal(50, 1, (46, 2))
    assert_mean(x, y, "euclidean", "")  # and with no generator
    # 400 small gaps add up to 100 in Manhattan distance, but only to 5 in Euclidean.
    x, y = np.zeros((44, 401)), np.full((46, 401), 0.25)
    x[:, 0], y[:, 0] = rng.uniform(0, 99, 44), rng.uniform(0, 99, 46)
    assert_mean(x, y, "manhattan", 'Euclidean distance works. Is "manhattan" honoured?', rng=rng)
    x, y = (np.array(["A" * n for n in rng.integers(m, m + 6, m)]) for m in (44, 46))
    try:
        assert_mean(x, np.char.add(y, "C" * 20), length_gap, "", rng=rng)
    except StudentError as error:
        raise Failure(
            f"With strings, your code raised {error}",
            "Rows of numbers work. Strings come as a 1-D array: use the first axis only.",
        ) from None


def test_tied_means(student, rng):
    """A shuffled mean that equals the real one counts against it."""
    student.swap(chi2_from_counts=no_difference)
    x, y = rng.normal(size=(2, 60, 2))
    mean, _, p_value = summary(student.pqmass_repeated(x, y, 8, 3, 9, "euclidean", rng))
    if mean == 0:  # or else the answer computes χ² itself, as it may
        assert np.isclose(p_value, 1), (
            f"With a stand-in that makes every χ² 0, the p-value is {p_value:.3g}; expected 1."
            "\nHint: Count the real labelling, and every shuffled mean that is larger or equal."
        )


def test_permutation_p_values(student, rng):
    """The permutation p-value is uniform under the null, and small for a shift."""

    def p_values(n_problems, shift):
        pairs = [
            (rng.normal(size=(30, 1)), rng.normal(shift, 1, (45, 1))) for _ in range(n_problems)
        ]
        results = repeat(student.pqmass_repeated, [(*s, 6, 8, 9, "euclidean", rng) for s in pairs])
        return np.array([summary(result)[2] for result in results])

    shifted = p_values(12, 2.5)
    assert np.allclose(shifted, 0.1), (
        f"For a shift of 2.5 standard deviations, 9 permutations gave p = {shifted.max():.3g}; "
        "expected 0.1.\nHint: The observed mean should beat every shuffled one, and counts itself."
    )
    ranks = 10 * p_values(n_problems := 200, 0)
    assert np.allclose(ranks, np.clip(np.rint(ranks), 1, 10), atol=1e-4), (
        f"9 permutations gave p-values such as {ranks[:3] / 10}; expected one of 0.1, 0.2, ..., 1."
    )
    bounds = stats.binom.interval(1 - RARE, n_problems, 0.5)
    within((ranks < 5.5).sum(), bounds, f"The number of {n_problems} null p-values up to 0.5")
    within(
        ((ranks < 1.5) | (ranks > 9.5)).sum(),
        stats.binom.interval(1 - RARE, n_problems, 0.2),
        f"The number of {n_problems} null p-values that are 0.1 or 1",
        "The shuffled statistics vary too much. Is each a mean over all the tessellations?",
        "The shuffled means vary too little. Does one shuffle serve all the tessellations?",
    )


def test_modes_are_dropped(student, rng):
    """Row k compares fresh data from all the modes with a fresh model that lacks k of them."""
    means, n, n_trials, ledger = distant_means(rng, 7, 2), 160, 3, student.call(Ledger)
    result = student.drop_modes(ledger, means, n, n_trials, rng)
    table, calls = expect.array(result, (4, n_trials), "drop_modes"), ledger.calls
    assert len(set(table.flat) & set(range(1, len(calls) + 1))) == table.size, (
        f"The {table.size} entries are not the results of {table.size} calls of `statistic`."
        "\nHint: Call it once for each entry."
    )
    for dropped, row in enumerate(table.astype(int)):
        for number in row:
            pair = [
                expect.array(s, (n, 2), "A set given to `statistic`") for s in calls[number - 1]
            ]
            seen = [len(set(modes_of(points, means))) for points in pair]
            clue = "Only the model loses modes: k of them in row k."
            if seen == [7 - dropped, 7]:
                clue = "The order is statistic(data, model)."
            assert seen == [7, 7 - dropped], (
                f"In row {dropped}, the two sets cover {seen[0]} and {seen[1]} of 7 modes; "
                f"expected 7 and {7 - dropped}.\nHint: {clue}"
            )
    assert_all_differ([points for pair in calls for points in pair], "`statistic`")


def test_power_values(student, rng):
    """Power is the share of each row above the first row's upper quantile."""
    shifts, scales = np.array([[0], [0.7], [1.5], [3]]), np.array([[1], [1], [2], [1]])
    table = shifts + scales * stats.norm.ppf(rng.permutation(np.linspace(0, 1, 2002)[1:-1]))
    for level, options in [(0.05, {}), (0.2, {"level": 0.2})]:
        expected = stats.norm.sf(stats.norm.isf(level), shifts, scales).ravel()
        seen = expect.array(student.power(table, **options), (4,), "power")
        hints = {"otherwise": "One threshold serves every row: the 1 - level quantile of row 0."}
        expect.close(seen, expected, f"The power at level {level}", atol=0.005, hints=hints)
    tied = np.repeat([[0.0, 1], [1, 2], [1, 1]], 100, axis=1)
    hints = {"otherwise": "Distinct values are right. An entry at the threshold is not above it."}
    expect.close(student.power(tied), [0, 0.5, 0], "The power of rows with ties", hints=hints)


def test_checkpoints(student, rng):
    """At each checkpoint, fresh samples of the model are tested against the held-out data."""
    spy, held_out, checkpoints = with_spy(student), 100 * uniform_square(rng), [5, 20, 21, 70]
    result = student.track_training(student.call(Odometer, rng), held_out, checkpoints, 7, rng)
    pairs = assert_reports(spy, *columns(result, 4, "track_training"), 7)
    for pair, step in zip(pairs, checkpoints, strict=True):
        sets = [expect.array(s, held_out.shape, "A set given to pqmass_test") for s in pair]
        samples, data = sorted(sets, key=lambda points: np.ptp(points[:, 0]))
        assert np.allclose(np.sort(data, axis=0), np.sort(held_out, axis=0)), (
            "Neither set given to pqmass_test is the held-out data."
        )
        assert (samples[:, 0] == step).all(), (
            f"The samples for checkpoint {step} were drawn after {samples[0, 0]:g} steps."
            "\nHint: Train up to the checkpoint's total first, and sample afterwards."
        )
    assert_seeded(
        lambda: student.track_training(student.call(Odometer, rng), held_out, [1, 2], 7, rng),
        "track_training",
    )


def test_training_lowers_chi2(student, rng):
    """On the real diffusion model, 400 steps at least halve χ²."""
    model, spy = student.call(Diffusion, spiral(4000, rng), rng), with_spy(student)
    result = student.track_training(model, spiral(1000, rng), [0, 400], 60, rng)
    chi2s, p_values = columns(result, 2, "track_training")
    pairs = assert_reports(spy, chi2s, p_values, 60)
    before, after = (oracles.tessellated_chi2(*pair, 60, rng) for pair in pairs)
    for whose, ratio in [("the checker's", after / before), ("your", chi2s[1] / chi2s[0])]:
        within(ratio, (0, 0.5), f"After 400 steps, {whose} χ² as a share of its first value")
