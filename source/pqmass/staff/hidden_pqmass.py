"""Exercises 1 to 4: the test itself."""

from collections import Counter
from math import comb

import numpy as np
import pytest
from scipy import stats

from course_utils.checks import Failure, StudentError, expect
from course_utils.lab.sequences import edit_distance

from ..checks import (
    POINTS_P,
    POINTS_Q,
    ToySteps,
    counts,
    first_coordinate_gap,
    items,
    length_gap,
    pearson,
    repeat,
    split,
    verdict,
    with_toy_steps,
)
from . import oracles


def distinct_points(rng, n_p, n_q, dimension):
    values = rng.permutation((n_p + n_q) * dimension).reshape(-1, dimension) + 0.5
    return values[:n_p], values[n_p:]


def words(rng, n, letters="ACGT"):
    return np.array(["".join(rng.choice(list(letters), rng.integers(2, 9))) for _ in range(n)])


@pytest.mark.parametrize(
    "n_p, n_q, n_reference, dimension",
    [(30, 30, 6, 3), (15, 60, 10, 1), (40, 12, 7, 2), (4, 5, 3, 5)],
)
def test_split_shares(student, rng, n_p, n_q, n_reference, dimension):
    """n_reference // 2 references come from p, and the others from q."""
    p, q = distinct_points(rng, n_p, n_q, dimension)
    references, _, _ = split(student, p, q, n_reference, rng)
    seen = [sum(row in items(source, "") for row in references) for source in (p, q)]
    expected = [n_reference // 2, n_reference - n_reference // 2]
    if sum(seen) != len(references):
        raise Failure(
            f"{len(references) - sum(seen)} of the references are in neither sample.",
            "References are whole samples, unchanged.",
        )
    clue = "Each sample gives its own half, whatever its size."
    if n_reference % 2:
        clue = "When n_reference is odd, q gives the extra one."
    if seen != expected:
        raise Failure(
            f"With n_reference = {n_reference} and samples of {n_p} and {n_q}, p gave {seen[0]} "
            f"references and q {seen[1]}; expected {expected[0]} and {expected[1]}.",
            clue,
        )


def assert_partition(student, p, q, n_reference, rng, clue=""):
    references, *rests = map(Counter, split(student, p, q, n_reference, rng))
    sources = [Counter(items(source, "")) for source in (p, q)]
    whole = sources[0] + sources[1]
    assert references.total() > 0, "There are no references."
    if not set(references) <= set(whole):
        raise Failure(
            "Some references are in neither sample.", "References are whole samples, unchanged."
        )
    if not references <= whole:
        raise Failure(
            "Some references occur more often than they do in the samples.",
            "Draw without replacement.",
        )
    for name, rest, source in zip(["p", "q"], rests, sources, strict=True):
        if not rest <= source:
            raise Failure(
                f"rest_{name} holds points that samples_{name} does not.",
                "Each rest keeps to its own sample, and the order is (references, rest_p, rest_q).",
            )
    together = references + rests[0] + rests[1]
    twice, lost = (together - whole).total(), (whole - together).total()
    if together != whole:
        raise Failure(
            f"Of {whole.total()} samples, {twice} are both a reference and in a rest, and {lost} "
            "are in neither.",
            clue or "Remove exactly the samples that became references.",
        )


@pytest.mark.parametrize("n_p, n_q, n_reference, dimension", [(30, 25, 41, 3), (25, 40, 40, 1)])
def test_split_partitions(student, rng, n_p, n_q, n_reference, dimension):
    """Every sample ends up once: as a reference, or in its own rest."""
    assert_partition(student, *distinct_points(rng, n_p, n_q, dimension), n_reference, rng)


def test_split_with_duplicates(student, rng):
    """Equal samples count separately, and samples may be strings."""
    assert_partition(student, *distinct_points(rng, 20, 20, 2), 30, rng)
    clue = (
        "Distinct samples are split correctly, equal ones are not. Remove by position, not value."
    )
    p, q = rng.integers(0, 3, (2, 40, 2)).astype(float)
    assert_partition(student, p, q + 5, 12, rng, clue)
    try:
        assert_partition(student, words(rng, 30, "AC"), words(rng, 20, "GT"), 9, rng)
    except AssertionError as error:
        clue = "Rows of numbers work. Strings come as a 1-D array: use the first axis only."
        first_line = str(error).partition("\n")[0]
        raise Failure(f"With strings: {first_line}", clue) from None
    short, long = np.array(list("ACGT" * 3)), words(rng, 12)
    for p, q in [(short, long), (long, short)]:
        references = split(student, p, q, 6, rng)[0]
        if sum(len(word) > 1 for word in references) != 3:
            raise Failure(
                f"From single letters and longer words, got {references}, expected 3 of each.",
                "A string array's dtype has a fixed width, and cuts longer strings short.",
            )


def test_split_is_uniform(student, rng):
    """Every choice of references is equally likely."""
    p, q = distinct_points(rng, 4, 5, 1)
    n_draws = 240
    results = repeat(
        student.split_references, [(p.copy(), q.copy(), 4, rng) for _ in range(n_draws)]
    )
    drawn = [items(expect.parts(r, 3, "split_references")[0], "references") for r in results]
    for name, source in [("p", set(items(p, ""))), ("q", set(items(q, "")))]:
        pairs = Counter(frozenset(source.intersection(references)) for references in drawn)
        possible = comb(len(source), 2)
        assert {len(pair) for pair in pairs} == {2}, (
            f"Of 4 references, 2 distinct ones should come from {name}, but a draw gave "
            f"{next(len(pair) for pair in pairs if len(pair) != 2)}."
        )
        even = len(pairs) == possible and stats.chisquare(list(pairs.values())).pvalue > 1e-7
        if not even:
            raise Failure(
                f"In {n_draws} draws of 2 from the {len(source)} samples of {name}, {len(pairs)} "
                f"of the {possible} pairs came up, the commonest {max(pairs.values())} times.",
                "Samples may arrive sorted, so any subset of all the rows must be as likely.",
            )
    choices = list(Counter(map(frozenset, drawn)).values())
    possible = comb(len(p), 2) * comb(len(q), 2)
    if not stats.chisquare(choices + [0] * (possible - len(choices))).pvalue > 1e-9:
        raise Failure(
            f"In {n_draws} draws, {len(choices)} of the {possible} choices of 4 references came "
            f"up, the commonest {max(choices)} times.",
            "Each set alone looks uniform. Are the two draws independent of each other?",
        )


def assert_counts(seen, samples, references, order):
    """Compare with the nearest cells, and say so if another geometry explains the counts."""
    table = oracles.distances(samples, references, order)
    rivals = {
        "the farthest reference": -table,
        "Euclidean distance": oracles.distances(samples, references, 2),
        "Manhattan distance": oracles.distances(samples, references, 1),
        "the largest gap in any one coordinate": oracles.distances(samples, references, np.inf),
        "a sum of gaps whose signs cancel": np.abs((samples[:, None] - references).sum(axis=2)),
    }
    fits = [name for name, rival in rivals.items() if (oracles.tally(rival) == seen).all()]
    clue = f"Yours are the counts by {fits[0]}." if fits else ""
    what = f"The counts of {len(samples)} samples in {samples.shape[1]} dimensions"
    expect.close(seen, oracles.tally(table), what, hints={"otherwise": clue})


def scattered(rng, n, n_reference, dimension, order):
    references = rng.normal(1, 2, (n_reference, dimension))
    references[[2, -1]] += [[60], [-70]]  # two empty cells
    return oracles.clear_of_borders(rng.normal(1, 2, (n, dimension)), references, order), references


@pytest.mark.parametrize("n, n_reference, dimension", [(150, 9, 3), (1150, 5, 2), (30, 300, 12)])
def test_euclidean_counts(student, rng, n, n_reference, dimension):
    """The counts follow Euclidean distance, by default and by name."""
    samples, references = scattered(rng, n, n_reference, dimension, 2)
    assert_counts(counts(student, samples, references), samples, references, 2)
    assert_counts(counts(student, samples, references, "euclidean"), samples, references, 2)


@pytest.mark.parametrize("n, n_reference, dimension", [(200, 12, 4), (40, 6, 2)])
def test_manhattan_counts(student, rng, n, n_reference, dimension):
    """With metric="manhattan", the counts follow the sum of absolute differences."""
    samples, references = scattered(rng, n, n_reference, dimension, 1)
    assert_counts(counts(student, samples, references, metric="manhattan"), samples, references, 1)


def untied(samples, references, metric):
    table = np.array([[metric(a, b) for b in references] for a in samples], dtype=float)
    keep = (table <= table.min(axis=1, keepdims=True) + 1e-4).sum(axis=1) == 1
    return samples[keep], table[keep]


def test_callable_counts(student, rng):
    """A callable metric works on strings, and on rows of numbers."""
    for samples, references, metric in [
        (words(rng, 80), words(rng, 6), edit_distance),
        (rng.random((60, 3)), rng.random((5, 3)), first_coordinate_gap),
    ]:
        samples, table = untied(samples, references, metric)
        seen = counts(student, samples, references, metric=metric)
        what = f"The counts under {metric.__name__}"
        clue = ""
        if (seen == oracles.tally(np.floor(table))).all():
            clue = "Yours are the counts for distances cut down to whole numbers."
        elif (seen == oracles.tally(-table)).all():
            clue = "Yours are the counts by the farthest reference."
        expect.close(seen, oracles.tally(table), what, hints={"otherwise": clue})


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", length_gap])
def test_ties(student, rng, metric):
    """A sample that is equally near to several references goes to the first of them."""
    if callable(metric):
        samples = np.array(["A" * n for n in rng.integers(1, 9, 40)])
        references = np.array(["CCCCCC", "CC", "CCCC", "GG", "CCCCCCCC"])
        table = np.array([[metric(a, b) for b in references] for a in samples])
    else:
        # Whole numbers with mean 0, so that centring in any way leaves the ties exact.
        # There are more references than fit in one leaf of a k-d tree, which searches it in order.
        lattice = np.mgrid[-4:5, -4:5].reshape(2, -1).T.astype(float)
        samples = np.vstack([lattice, [[1, 0], [-1, 0]]])
        references = rng.permutation(2 * samples)
        order = 1 if metric == "manhattan" else 2
        table = oracles.distances(samples, references, order)
        untied_case = scattered(rng, 150, 9, 4, order)  # so that no other fault is blamed on ties
        assert_counts(counts(student, *untied_case, metric), *untied_case, order)
    seen, expected = counts(student, samples, references, metric), oracles.tally(table)
    lowest = table == table.min(axis=1, keepdims=True)
    sure = lowest[lowest.sum(axis=1) == 1].sum(axis=0)
    only_ties = (sure <= seen).all() and (seen <= lowest.sum(axis=0)).all()
    cell = (seen != expected).argmax()
    if not (seen == expected).all():
        raise Failure(
            f"With ties under {getattr(metric, '__name__', metric)}, {(seen != expected).sum()} of "
            f"{len(expected)} counts differ: cell {cell} got {seen[cell]:g}, "
            f"expected {expected[cell]}.",
            "Only tied samples seem to be misplaced: the lowest index wins." if only_ties else "",
        )


def test_far_from_the_origin(student, rng):
    """The counts stay right for float32 data near 100,000."""
    references, samples = np.split(rng.normal(0, 2, (308, 4)).astype(np.float32) + 100_000, [8])
    samples = oracles.clear_of_borders(samples, references)
    expected = oracles.tally(oracles.distances(samples, references))
    near = samples - 100_000, references - 100_000
    assert_counts(counts(student, *near), *near, 2)
    seen = counts(student, samples, references)
    if not (seen == expected).all():
        raise Failure(
            f"The counts are right near 0. With 100,000 added to every coordinate they are "
            f"{seen.astype(int).tolist()}; expected {expected.tolist()}.",
            "Squares of such numbers lose the small differences. Move the origin to the data.",
        )


def table(rng, n_cells, total_p, total_q, unevenness=0.25):
    shares = rng.dirichlet(np.full(n_cells, 8))
    tilted = shares * np.exp(unevenness * rng.permutation(np.linspace(-1, 1, n_cells)))
    return (
        1 + rng.multinomial(total_p - n_cells, shares),
        1 + rng.multinomial(total_q - n_cells, tilted / tilted.sum()),
    )


def results(student, tables):
    """What the student and SciPy return, each as three rows: chi2s, p-values and dofs."""
    seen = np.array([pearson(student, p, q) for p, q in tables])
    return seen.T, np.array([oracles.contingency(p, q) for p, q in tables]).T


def test_chi2_values(student, rng):
    """χ² is Pearson's statistic, for equal and unequal totals."""
    seen, expected = results(student, [table(rng, n, 400, 400) for n in (3, 5, 9, 30)])
    hints = {"factor": "Is there a term for each cell of both samples, over its expected count?"}
    expect.close(
        seen[0], expected[0], "χ² of four tables with equal totals", rtol=1e-4, hints=hints
    )
    seen, expected = results(student, [table(rng, 4, 90, 700), table(rng, 12, 5000, 300)])
    hints = {"otherwise": "Equal totals are right. Does each sample's total enter its expectation?"}
    expect.close(
        seen[0], expected[0], "χ² of two tables with unequal totals", rtol=1e-4, hints=hints
    )
    seen, expected = results(student, [table(rng, 2, 40, 70, 0.8), table(rng, 2, 300, 200, 0.5)])
    hints = {"otherwise": "Larger tables are right. Is a continuity correction applied to 2 cells?"}
    expect.close(seen[0], expected[0], "χ² of two tables with 2 cells", rtol=1e-4, hints=hints)


def test_degrees_of_freedom(student, rng):
    """Only cells that are empty in both samples are dropped, and dof is the others less one."""
    tables = [table(rng, n, 300, 400) for n in (3, 6, 11)]
    full, full_expected = results(student, tables)
    hints = {"offset": "The totals are fixed, which costs exactly one degree of freedom."}
    expect.close(full[2], full_expected[2], "dof for 3, 6 and 11 cells", hints=hints)
    for extra_p, extra_q, kind, clue in [
        ([0, 0], [0, 0], "empty in both samples", "Drop these before computing anything."),
        ([0, 1, 7], [9, 0, 0], "empty in one sample only", "Such a cell is evidence: keep it."),
    ]:
        padded = [(np.r_[extra_p, p, extra_p], np.r_[extra_q, q, extra_q]) for p, q in tables]
        seen, expected = results(student, padded)
        hints = dict.fromkeys(["offset", "nan", "inf", "otherwise"], clue)
        expect.close(seen[2], expected[2], f"dof with cells that are {kind}", hints=hints)
        if np.allclose(full, full_expected, rtol=1e-3):  # or else another cell has charged for it
            for row, name in enumerate(["χ²", "The p-value"]):
                what = f"{name} with cells that are {kind}"
                expect.close(seen[row], expected[row], what, rtol=1e-3, hints=hints)


UPSTREAM = "Your χ² or dof is off for these tables too, so start there."


def test_p_values(student, rng):
    """The p-value is the upper tail of the χ² distribution."""
    seen, expected = results(student, [table(rng, n, 150, 220, 0.15) for n in (2, 4, 8, 25)])
    chi2s, p_values, dofs = seen
    hints = {"complement": "That is the lower tail.", "factor": "The test has one tail."}
    if not np.allclose(seen[::2], expected[::2], rtol=1e-3):
        hints = {"otherwise": UPSTREAM}
    for name, rival in {
        "the tail for one dof more than you return": stats.chi2.sf(chi2s, dofs + 1),
        "the tail for one dof less than you return": stats.chi2.sf(chi2s, dofs - 1),
        "the density at χ², not the area beyond it": stats.chi2.pdf(chi2s, dofs),
    }.items():
        if np.allclose(p_values, rival, rtol=1e-4, atol=0, equal_nan=True):
            hints = {"otherwise": f"Yours is {name}."}
    expect.close(p_values, expected[1], "The p-values of four tables", rtol=1e-3, hints=hints)


@pytest.mark.parametrize("size", [60, 130, 330])
def test_tiny_p_values(student, rng, size):
    """The p-value stays accurate far below 1e-16."""
    extra = rng.integers(0, 4, 4)
    rows = extra + [3, 40, size, 9], extra + [size, 50, 5, 12]
    (chi2, p_value, dof), expected = pearson(student, *rows), oracles.contingency(*rows)
    clue = ""
    if not np.allclose([chi2, dof], expected[::2], rtol=1e-3):
        clue = UPSTREAM
    elif abs(p_value) < 1e-15 and not 0.1 < p_value / expected[1] < 10:
        clue = "1 - cdf, a floor or float32 cannot reach so low. Compute the upper tail directly."
    if not np.isclose(p_value, expected[1], rtol=1e-3, atol=0):
        raise Failure(
            f"For χ² = {expected[0]:.1f} with 3 dof: got p = {p_value:.4g}, "
            f"expected {expected[1]:.4g}.",
            clue,
        )


def whole_points(rng, n_p, n_q):
    return np.split(rng.integers(0, 50, (n_p + n_q, 2)).astype(float), [n_p])


def only_split(toy):
    splits = toy.splits
    assert len(splits) == 1, f"split_references was called {len(splits)} times; expected one call."
    return splits[0]


@pytest.mark.parametrize("n_p, n_q, n_reference", [(40, 70, 7), (90, 30, 12)])
def test_steps_are_chained(student, rng, n_p, n_q, n_reference):
    """The two rests are counted in the same cells, and the comparison is returned as it is."""
    toy, (p, q) = with_toy_steps(student), whole_points(rng, n_p, n_q)
    seen = verdict(student.pqmass_test(p, q, n_reference, "euclidean", rng), "pqmass_test")
    call = only_split(toy)
    references, rest_p, rest_q = call["parts"]
    sizes = [len(rest_p) + len(references) - 1, len(rest_q) + 1]
    if sizes != [n_p, n_q]:
        raise Failure(
            f"For samples of {n_p} and {n_q}, split_references got {sizes[0]} and {sizes[1]}.",
            "Pass on both samples whole, p first.",
        )
    gaps = np.ptp(np.vstack([p, q]), axis=0), np.ptp(np.vstack(call["parts"]), axis=0)
    if not np.allclose(gaps[1], gaps[0], rtol=1e-4):
        raise Failure(
            "The samples were rescaled.", "That changes the metric. Pass them on as they are."
        )
    if not toy.tables:
        raise Failure("chi2_from_counts was not called.", "Call it by that name.")
    twin = ToySteps()
    expected_counts = [twin.count(rest, references) for rest in (rest_p, rest_q)]
    totals = sorted(expect.array(row, None, "counts").sum() for row in toy.tables[-1])
    if not np.allclose(totals, sorted([len(rest_p), len(rest_q)])):
        raise Failure(
            f"chi2_from_counts got counts that add up to {totals[0]:g} and {totals[1]:g}, but the "
            f"rests hold {len(rest_p)} and {len(rest_q)} samples.",
            "Count rest_p and rest_q, without the references, and pass the counts on unchanged.",
        )
    expected = twin.compare(*expected_counts)
    for name, value, wanted in zip(["chi2", "p_value", "dof"], seen, expected, strict=True):
        if not np.isclose(value, wanted, rtol=1e-5, atol=0):
            raise Failure(
                f"With stand-ins for the three steps, your {name} is {value:.5g}; "
                f"expected {wanted:.5g}.",
                "Return what chi2_from_counts gives for the two rests, unchanged and in order.",
            )


@pytest.mark.parametrize("metric", [None, "manhattan", length_gap])
def test_options_are_passed_on(student, rng, metric):
    """n_reference and metric reach the steps; they default to 100 and "euclidean"."""
    toy = with_toy_steps(student)
    p, q = (words(rng, 20), words(rng, 8)) if callable(metric) else whole_points(rng, 230, 210)
    options = {"n_reference": 9, "metric": metric} if metric else {}
    verdict(student.pqmass_test(p, q, rng=rng, **options), "pqmass_test")
    assert toy.splits and toy.metrics, "split_references or voronoi_counts was not called."
    clue = (
        "Pass the argument on unchanged, in every call." if metric else "Check the default value."
    )
    seen, expected = toy.splits[0]["n_reference"], options.get("n_reference", 100)
    if seen != expected:
        raise Failure(f"split_references got n_reference = {seen}, expected {expected}.", clue)
    expected = "the callable" if callable(metric) else metric or "euclidean"
    if set(toy.metrics) != {expected}:
        raise Failure(f"voronoi_counts got {toy.metrics}, expected {expected}.", clue)


def test_generator_is_passed_on(student):
    """The references follow `rng`, or a fresh generator if it is None."""
    try:
        own_split = student.split_references
    except StudentError:
        own_split = None
    toy = with_toy_steps(student)

    def turn(**options):
        verdict(student.pqmass_test(POINTS_P, POINTS_Q, 4, **options), "pqmass_test")
        assert toy.splits, "split_references was not called."
        return toy.splits[-1]["turn"]

    first, again, other = (turn(rng=np.random.default_rng(seed)) for seed in (1, 1, 2))
    if not first == again != other:
        raise Failure(
            "The references do not follow the seed of `rng`.",
            "Hand the generator that you were given to split_references.",
        )
    if turn() == turn(rng=None):
        raise Failure(
            "Two calls without a generator drew alike.",
            "rng=None asks for a fresh generator, not for a fixed seed.",
        )
    if toy.lacked_rng:  # fine, if the student's own split_references sees to None
        try:
            student.call(own_split, POINTS_P, POINTS_Q, 4, None)
        except StudentError:
            raise Failure(
                "Without a generator, split_references was handed None, which it cannot use.",
                "Make a fresh generator when rng is None.",
            ) from None
