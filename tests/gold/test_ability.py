import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.sandbox.regression.gmm import IV2SLS

from bias_assets import Ability, Resampler, conditional_gap
from bias_assets.gold.ability import MatchedComparison

N = 4000


@pytest.fixture
def exam():
    """A fair scorer, a group that is 1 SD weaker, and three noisy raters."""
    random = np.random.default_rng(1)
    group = random.random(N) < 0.4
    truth = random.normal(size=N) - group
    return group, truth + random.normal(0, 0.3, N), truth[:, None] + random.normal(0, 0.8, (N, 3))


def gap(score, group, ability):
    return conditional_gap(score, group=group, ability=ability, resample=Resampler(range(N), replicates=400))


def test_without_error_it_is_least_squares_with_clustered_errors(exam):
    group, score, ratings = exam
    clusters, control = np.arange(N) // 10, np.random.default_rng(2).normal(size=N) + group
    score = score + np.random.default_rng(3).normal(size=N // 10)[clusters]
    ability = Ability.from_ratings(ratings, reliability=1)
    comparison = MatchedComparison(group, ability=ability, controls=control, resample=Resampler(clusters))
    estimate = comparison.estimate(comparison.replicates(score[:, None])[0])
    design = sm.add_constant(np.column_stack([group, ratings.mean(axis=1), control]))
    fit = sm.OLS(score, design).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert estimate.value == pytest.approx(fit.params[1])
    assert comparison.row_weights @ score == pytest.approx(fit.params[1])
    assert estimate.standard_error == pytest.approx(fit.bse[1], rel=0.06)


def test_the_correction_is_each_rater_instrumenting_the_other(exam):
    group, score, ratings = exam
    ratings = ratings[:, :2] - ratings[:, :2].mean(axis=0)
    both_ways = [np.column_stack([np.ones(2 * N), np.tile(group, 2), r.T.ravel()]) for r in (ratings, ratings[:, ::-1])]
    expected = IV2SLS(np.tile(score, 2), *both_ways).fit().params[1]
    assert gap(score, group, Ability.from_ratings(ratings)).value == pytest.approx(expected, abs=2e-4)


def test_rater_error_makes_a_fair_scorer_look_biased_unless_corrected(exam):
    group, score, ratings = exam
    assert gap(score, group, Ability.from_ratings(ratings, reliability=1)).ci_high < -0.1
    corrected = gap(score, group, Ability.from_ratings(ratings))
    assert corrected.ci_low < 0 < corrected.ci_high
    planted = gap(score - 0.3 * group, group, Ability.from_ratings(ratings))
    assert planted.value == pytest.approx(corrected.value - 0.3, abs=1e-3)


def test_a_harsh_rater_and_the_raters_order_change_nothing(exam):
    group, score, ratings = exam
    ratings[np.arange(N), np.random.default_rng(0).integers(3, size=N)] = np.nan
    harsh = Ability.from_ratings((ratings + np.array([0, -2, 1]))[:, ::-1])
    assert gap(score, group, harsh).value == pytest.approx(gap(score, group, Ability.from_ratings(ratings)).value)


def test_a_double_scored_subset_gives_the_error_for_all(exam):
    group, score, ratings = exam
    whole = gap(score, group, Ability.from_ratings(ratings))
    ratings[800:, 1:] = np.nan
    estimate = gap(score, group, Ability.from_ratings(ratings))
    assert estimate.ci_low < 0 < estimate.ci_high
    assert estimate.standard_error > whole.standard_error


def test_one_rating_spans_the_reliabilities_unless_one_is_stated(exam):
    group, score, ratings = exam
    unknown = gap(score, group, Ability.from_ratings(ratings[:, :1]))
    stated = [gap(score, group, Ability.from_ratings(ratings[:, :1], reliability=r)).value for r in (1, 0.7)]
    assert [unknown.lowest, unknown.highest] == pytest.approx(stated)
    assert unknown.ci_low < stated[0] < stated[1] < unknown.ci_high
    assert "0.7 to 1" in unknown.note


def test_a_concept_that_equals_a_control_is_undefined(exam):
    group, score, ratings = exam
    comparison = MatchedComparison(
        group, ability=Ability.from_ratings(ratings), controls=pd.get_dummies(group), resample=Resampler(range(N))
    )
    estimate = comparison.estimate(comparison.replicates(score[:, None])[0])
    assert np.isnan(estimate.value)
    assert "cannot be told apart" in estimate.note


def test_a_group_of_four_gets_no_number(exam):
    _, score, ratings = exam
    assert np.isnan(gap(score, np.arange(N) < 4, Ability.from_ratings(ratings)).value)
