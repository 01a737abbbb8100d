"""The PQMass notebook's own solutions, against `pqm`, SciPy, scikit-learn and theory."""

import numpy as np
import pqm
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from course_utils.lab import diffusion, sequences


@pytest.fixture(scope="module")
def ours(solution):
    return solution("pqmass")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("metric, kernel", [("euclidean", "euclidean"), ("manhattan", "cityblock")])
@pytest.mark.parametrize("n_reference, shift", [(20, 0.0), (51, 0.3), (250, 0.1)])
def test_same_p_value_as_pqm_in_the_same_cells(
    ours, rng, monkeypatch, metric, kernel, n_reference, shift
):
    x, y = rng.normal(size=(700, 8)), rng.normal(shift, 1, (450, 8))
    references, rest_x, rest_y = ours.split_references(x, y, n_reference, np.random.default_rng(1))
    monkeypatch.setattr(
        pqm.pqm, "_sample_reference_indices_numpy", lambda *_: (references, rest_x, rest_y)
    )
    chi2, p_value, dof = ours.pqmass_test(x, y, n_reference, metric, np.random.default_rng(1))
    assert p_value == pytest.approx(pqm.pqm_pvalue(x, y, n_reference, kernel=kernel), 1e-9, 0)
    if dof == n_reference - 1:  # otherwise pqm rescales χ²
        assert chi2 == pytest.approx(pqm.pqm_chi2(x, y, n_reference, kernel=kernel))


def test_same_mean_chi2_as_pqm_in_its_own_cells(ours, rng):
    x, y = rng.normal(size=(600, 5)), rng.normal(0.2, 1, (600, 5))
    np.random.seed(0)
    theirs = [pqm.pqm_chi2(x, y, 30) for _ in range(200)]
    mine = [ours.pqmass_test(x, y, 30, rng=rng)[0] for _ in range(200)]
    assert stats.ttest_ind(mine, theirs).pvalue > 1e-3


@pytest.mark.parametrize(
    "table",
    [[[12, 30], [25, 9]], [[5, 0, 0, 40, 9], [50, 0, 3, 300, 0]], [[400, 10, 5], [20, 10, 300]]],
)
def test_pearson_matches_scipy(ours, table):
    table = np.array(table)
    expected = stats.chi2_contingency(table[:, table.any(axis=0)], correction=False)
    np.testing.assert_allclose(ours.chi2_from_counts(*table), expected[:3], rtol=1e-9)


@pytest.mark.parametrize("dtype, offset", [(np.float64, 1e9), (np.float32, 1e5), (np.uint8, 0)])
def test_counts_match_scipy_with_ties_and_offsets(ours, rng, dtype, offset):
    samples, references = np.split((rng.integers(0, 6, (1337, 3)) + offset).astype(dtype), [1300])
    expected = np.bincount(cdist(samples, references).argmin(axis=1), minlength=len(references))
    np.testing.assert_array_equal(ours.voronoi_counts(samples, references), expected)


def test_unknown_metric_is_refused(ours):
    with pytest.raises(ValueError, match="cosine"):
        ours.voronoi_counts(np.eye(3), np.eye(3), "cosine")


def test_five_percent_false_positives_over_2000_true_nulls(ours, rng):
    means = rng.normal(0, 2, (10, 10))

    def draw(n):
        return rng.normal(rng.choice(means, n))

    trials = [ours.pqmass_test(draw(1500), draw(1000), 30, rng=rng) for _ in range(2000)]
    chi2s, p_values, dofs = np.transpose(trials)
    low, high = stats.binom.interval(0.99, 2000, 0.05)
    assert low <= (p_values <= 0.05).sum() <= high
    assert abs(np.mean(chi2s - dofs)) < 3 * stats.sem(chi2s)
    assert stats.kstest(p_values, "uniform").pvalue > 1e-3


def test_mmd_matches_scikit_learn_kernels(ours, rng):
    x, y = rng.normal(size=(30, 4)), rng.normal(0.5, 1, (45, 4))
    within = [rbf_kernel(s, gamma=0.3)[np.triu_indices(len(s), 1)].mean() for s in (x, y)]
    expected = sum(within) - 2 * rbf_kernel(x, y, gamma=0.3).mean()
    assert ours.mmd2_rbf(x, y, 0.3) == pytest.approx(expected)


def test_sliced_wasserstein_matches_scipy(ours, rng):
    x, y = rng.normal(size=(2, 50, 3))
    directions = stats.uniform_direction(3).rvs(7, random_state=rng)
    expected = np.mean([stats.wasserstein_distance(x @ theta, y @ theta) for theta in directions])
    assert ours.sliced_wasserstein(x, y, directions, p=1) == pytest.approx(expected)


def test_only_edit_distance_exposes_scrambled_strands(ours, rng):
    real, fake = sequences.descendants(200, rng), sequences.scrambled(200, rng)
    assert ours.pqmass_test(real, fake, 10, sequences.edit_distance, rng)[1] < 1e-10
    assert ours.pqmass_test(real, fake, 10, sequences.letter_distance, rng)[1] > 1e-3


def test_pqm_sees_the_diffusion_model_learn(rng):
    model = diffusion.Diffusion(diffusion.spiral(5000, rng), rng)
    held_out = diffusion.spiral(500, rng)
    np.random.seed(0)
    before = pqm.pqm_pvalue(held_out, model.sample(500), 30)
    model.train(2500)
    assert before < 1e-20 and pqm.pqm_pvalue(held_out, model.sample(500), 30) > 1e-3
