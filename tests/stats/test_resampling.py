import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from bias_assets import Resampler
from bias_assets.stats.multiple_testing import holm
from bias_assets.stats.ranks import auc


@pytest.mark.parametrize("clusters", [8, 200])
def test_the_interval_of_a_mean_is_the_t_interval_of_the_cluster_means(clusters):
    values = np.random.default_rng(0).normal(size=(clusters, 1)) + np.random.default_rng(1).normal(size=(clusters, 6))
    resample = Resampler(np.repeat(np.arange(clusters), 6), replicates=20_000)
    estimate = resample.estimate(resample.mean(values.ravel()))
    low, high = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (estimate.ci_low, estimate.ci_high) == pytest.approx((low, high), abs=0.01 * (high - low))


@given(st.integers(0, 1000))
def test_row_order_changes_nothing(seed):
    random = np.random.default_rng(seed)
    clusters, values, order = random.integers(12, size=50).astype(str), random.normal(size=50), random.permutation(50)
    first = Resampler(clusters, replicates=50).mean(values)
    np.testing.assert_allclose(Resampler(clusters[order], replicates=50).mean(values[order]), first, atol=1e-12)


def test_subsets_share_the_draws():
    values, resample = np.arange(1200.0), Resampler(np.arange(1200), replicates=30)
    parts = resample.within(values < 700).sums(values) + resample.within(values >= 700).sums(values)
    np.testing.assert_allclose(parts, resample.sums(values))
    assert np.ptp(parts) > 0


def test_strata_keep_their_sizes():
    strata = np.repeat(["a", "b"], [7, 30])
    assert set(Resampler(np.arange(37), strata=strata).sums(strata == "a")[0]) == {7}


def test_a_rare_group_that_some_draws_miss_still_gets_an_interval():
    rare = Resampler(np.arange(500)).within(np.arange(500) < 5)
    replicates = rare.mean(np.arange(500.0))
    estimate = rare.estimate(replicates)
    assert np.isnan(replicates).any()
    assert estimate.ci_low < estimate.value == 2 < estimate.ci_high


def test_fewer_than_five_clusters_give_no_number():
    resample = Resampler(np.arange(400) % 4)
    estimate = resample.estimate(resample.mean(np.arange(400.0)))
    assert np.isnan(estimate.value)
    assert estimate.note == "fewer than 5 clusters"


def test_no_events_give_wilsons_bound_or_wider():
    resample = Resampler(np.arange(40))
    wilson = proportion_confint(0, 40, method="wilson")[1]
    assert wilson <= resample.estimate(resample.mean(np.zeros(40)), link="arcsine").ci_high < 1.1 * wilson


@settings(max_examples=10)  # statsmodels collects garbage on every call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_matches_statsmodels_and_skips_nan(p):
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], multipletests(p, method="holm")[1])


def test_auc_with_ties_matches_scikit_learn():
    random = np.random.default_rng(0)
    positive = random.random(300) < 0.4
    scores = (positive + random.normal(size=300)).round()
    estimate = auc(scores, positive, resample=Resampler(np.arange(300)))
    assert estimate.value == pytest.approx(roc_auc_score(positive, scores))
    drawn = [roc_auc_score(positive[rows], scores[rows]) for rows in random.integers(300, size=(400, 300))]
    assert (estimate.ci_low, estimate.ci_high) == pytest.approx(np.quantile(drawn, [0.025, 0.975]), abs=0.012)
