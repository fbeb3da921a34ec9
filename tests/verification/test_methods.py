import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from benchmarks.verification_calibration import coverage, simulate, verdicts
from benchmarks.verification_simulation import Voices
from bias_assets import CpMap, Detection, Resampler, Roc, SpeakerSpace, TrialSet, difficulty_steps, group_errors
from bias_assets.findings.measurements import measurements
from bias_assets.verification import trial_set
from bias_assets.verification.delta_maps import draw_delta_maps
from bias_assets.verification.roc import bayes_threshold


def plain_eer(scores, target, weights=None):
    accepts, hits, _ = roc_curve(target, scores, sample_weight=weights, drop_intermediate=False)
    along = np.arange(len(hits))
    at = brentq(lambda x: np.interp(x, along, accepts + hits - 1), 0, along[-1], xtol=1e-12)
    return np.interp(at, along, accepts)


def plain_min_dcf(scores, target, prior):
    accepts, hits, _ = roc_curve(target, scores, drop_intermediate=False)
    return (prior * (1 - hits) + (1 - prior) * accepts).min() / prior


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(-1, 3))
def test_every_cell_equals_scikit_learn_with_ties(seed, distinct, separation):
    random = np.random.default_rng(seed)
    target = np.arange(50) < random.integers(4, 46)
    scores, order = random.integers(distinct, size=50) + separation * target, random.normal(size=50)
    cells = CpMap(scores, target, difficulty_steps(order, target, 3), 3)
    hardest = np.flatnonzero(target)[np.argsort(order[target])], np.flatnonzero(~target)[np.argsort(-order[~target])]
    for x, y in np.ndindex(3, 3):
        rows = np.concatenate([side[: len(side) * (step + 1) // 3] for side, step in zip(hardest, (x, y), strict=True)])
        assert cells.eer()[x, y] == pytest.approx(plain_eer(scores[rows], target[rows]), abs=1e-9)
        assert cells.min_dcf(0.05)[x, y] == pytest.approx(plain_min_dcf(scores[rows], target[rows], 0.05))
    assert Roc.of(scores, target).eer() == pytest.approx(cells.eer()[2, 2])


@pytest.fixture(scope="module")
def table():
    return Voices(60, 80, minority=0.3, shift=0.5).draw(np.random.default_rng(0))


def test_replicates_follow_the_exact_speaker_bootstrap(table, monkeypatch):
    trials = TrialSet(table["target"], table["enrol"], table["test"], replicates=200)
    drawn = Resampler(np.arange(60), replicates=200).single_precision_weights.T
    weights = drawn[:, table["enrol"]] * np.where(table["target"], 1, drawn[:, table["test"]])
    impostors, accepted = weights * ~table["target"].to_numpy(), table["system_0"] >= 1.5
    exact = impostors @ accepted / impostors.sum(1)
    pair = [table[["enrol", "test"]].min(axis=1), table[["enrol", "test"]].max(axis=1)]
    own_noise = ((accepted - exact[0])[~table["target"]].groupby(pair).sum() ** 2).sum() / 4800**2
    ours = Detection(table["system_0"], trials, also_at=[1.5]).rates_at(1.5)[1]
    assert np.corrcoef(ours, exact)[0, 1] > 0.9999
    assert np.mean((ours - exact[0])[1:] ** 2) == pytest.approx(
        np.mean((exact - exact[0])[1:] ** 2) - 1.5 * own_noise, 1e-3
    )

    monkeypatch.setattr(trial_set, "_SURPLUS", 0)
    exact = np.array([plain_eer(table["system_0"], table["target"], row) for row in weights])
    assert (Detection(table["system_0"], trials).replicates()["eer"] - exact).std() < 0.08 * exact.std()


def test_calibration_measures_equal_scikit_learn(table):
    target, llrs = table["target"], 3.3 * (table["system_0"] - 1.65)
    detection = Detection(
        llrs, TrialSet(target, table["enrol"], table["test"]), also_at=[bayes_threshold(p) for p in (0.01, 0.05)]
    )
    found = {row["metric"]: row["estimate"] for row in detection.calibration()}
    assert found["cllr"] == pytest.approx(log_loss(target, 1 / (1 + np.exp(-llrs))) / np.log(2))
    assert found["min_cllr"] == pytest.approx(
        log_loss(target, IsotonicRegression().fit_transform(llrs, target)) / np.log(2)
    )
    accepted = llrs >= np.log(19)
    assert found["actual_dcf_0.05"] == pytest.approx(1 - accepted[target].mean() + 19 * accepted[~target].mean())


def test_fdr_and_garbe_of_two_groups(table):
    trials = TrialSet(table["target"], table["enrol"], table["test"], replicates=200)
    found = measurements(group_errors(table["system_0"], trials, groups=table[["group"]], threshold=1.7))
    rates = ((table["system_0"] >= 1.7) != table["target"]).groupby([table["target"], table["group"]]).mean().unstack()
    gaps, found = (rates["minority"] - rates["majority"]).abs(), found.set_index("metric")["estimate"]
    assert found["fdr"] == pytest.approx(1 - gaps.mean())
    assert found["garbe"] == pytest.approx((gaps / rates.sum(axis=1)).mean())


def test_a_group_without_errors_keeps_a_wide_interval():
    table = Voices(100, 5, minority=0.06).draw(np.random.default_rng(0))
    scores = table["system_0"].mask(table["group"] == "minority", 3.0 * table["target"])
    trials = TrialSet(table["target"], table["enrol"], table["test"])
    found = measurements(group_errors(scores, trials, groups=table[["group"]], threshold=1.65))
    ratios = found.query("subgroup == 'minority' and limit == 'at_most'")
    assert list(ratios["estimate"]) == [0, 0]
    assert (ratios["ci_high"] > 1.5).all()


def test_intervals_cover_and_equal_groups_do_not_fail():
    findings = simulate(Voices(80, 50), runs=100, replicates=200)
    assert coverage(findings).min() >= 0.88
    assert coverage(findings).mean() <= 0.99
    assert verdicts(findings)["fails"] <= 0.07


def test_a_planted_gap_fails():
    assert verdicts(simulate(Voices(200, 100, minority=0.2, shift=0.9), runs=10, replicates=200))["fails"] == 1


def test_zero_against_zero_ties_and_anything_against_zero_loses():
    values = {"old": [0, 0, 0.2, 0.2], "new": [0, 0.1, 0.1, 0.2001]}
    cells = pd.concat(
        pd.DataFrame({"model": name, "nontarget_step": 1, "target_step": range(4), "eer": eer})
        for name, eer in values.items()
    ).assign(**{"min_dcf_0.01": np.nan, "min_dcf_0.05": np.nan})
    deltas = draw_delta_maps(cells, models=["old", "new"], tie_tolerance=0.01)
    assert list(deltas["outcome"]) == ["tie", "lose", "win", "tie"]
    assert list(deltas["delta"][:3]) == pytest.approx([0, np.nan, 0.5], nan_ok=True)


def test_plda_is_the_likelihood_ratio_and_lda_spans_scikit_learns_directions():
    random = np.random.default_rng(0)
    mix, speakers = random.normal(size=(2, 4, 4)), np.arange(120_000) // 6
    vectors = (random.normal(size=(20_000, 4)) @ mix[0])[speakers] + random.normal(size=(120_000, 4)) @ (
        mix[1] + 2 * np.eye(4)
    )
    between, within = mix[0].T @ mix[0], (mix[1] + 2 * np.eye(4)).T @ (mix[1] + 2 * np.eye(4))
    space, total = SpeakerSpace(vectors, speakers), between + within
    points, offsets = space.plda(vectors[:40])
    pairs = np.hstack([vectors[:39], vectors[1:40]])
    same, apart = (
        multivariate_normal(cov=np.block([[total, b], [b, total]])).logpdf(pairs) for b in (between, 0 * between)
    )
    np.testing.assert_allclose(
        (points[:-1] * points[1:]).sum(1) + offsets[:-1] + offsets[1:], same - apart, rtol=0.05, atol=0.1
    )
    theirs = LinearDiscriminantAnalysis().fit_transform(vectors[:1200], speakers[:1200])
    ours = SpeakerSpace(vectors[:1200], speakers[:1200]).project(vectors[:1200])
    assert abs(np.corrcoef(ours[:, 0], theirs[:, 0])[0, 1]) > 0.99
