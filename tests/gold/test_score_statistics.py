import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import cohen_kappa_score

from bias_assets import Resampler, dsm, pearson_r, prmse, qwk, regression_measures, smd

EXPERIMENTS = {
    "lr_eval_with_h2": "predictions_scaled_with_subgroups.csv",
    "lr_eval_with_subset_double_scored": "predictions_scaled_with_subgroups_subset_double_scored.csv",
}


def six_places(value):
    return pytest.approx(value, abs=5e-7)


def prmse_of(machine, ratings):
    summary = {"n_ratings": ratings.count(axis=1), "rating_mean": ratings.mean(axis=1)}
    resample = Resampler(ratings.index, replicates=20)
    return prmse(machine, **summary, rating_variance=ratings.var(axis=1), resample=resample)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize("attribute", ["L1", "QUESTION"])
def test_rsmtool_outputs(shared, experiment, attribute):
    folder = shared / "annotations" / "rsmtool"
    data = pd.read_csv(folder / EXPERIMENTS[experiment])

    def expected(name):
        return pd.read_csv(folder / "expected" / f"{experiment}_{name}.csv", index_col=0)

    m, h, resample = data["score"].clip(0.5002, 6.4998), data["h1"], Resampler(data["id"], replicates=20)
    overall = expected("eval").loc["scale_trim"]
    assert pearson_r(m, h, resample=resample).value == six_places(overall["corr"])
    assert qwk(m, h, resample=resample).value == six_places(overall["wtkappa"])
    assert smd(m, h, resample=resample).value == six_places(overall["SMD"])
    true_score = expected("true_score_eval").loc["scale_trim", "PRMSE true"]
    assert prmse_of(m, data[["h1", "h2"]].replace(0, np.nan)).value == six_places(true_score)
    for name, row in expected(f"eval_by_{attribute}").drop("All data").iterrows():
        group = data[attribute] == name
        assert dsm(m, h, group=group, resample=resample).value == six_places(row["DSM.scale_trim"])
        assert pearson_r(m, h, resample=resample.within(group)).value == six_places(row["corr.scale_trim"])
        assert qwk(m, h, resample=resample.within(group)).value == six_places(row["wtkappa.scale_trim"])
    fairness = expected(f"fairness_metrics_by_{attribute}").loc["R2"]
    for name, value in regression_measures(m, h, groups=data[attribute]).items():
        assert value == six_places(float(fairness[name.replace("_", " ").capitalize()]))


@pytest.mark.parametrize(("file", "value"), [("prmse_data.csv", 0.5409673), ("prmse_data_sparse_matrix.csv", 0.538748)])
def test_prmse_matches_the_r_implementation(shared, file, value):
    data = pd.read_csv(shared / "annotations" / "rsmtool" / file)
    assert prmse_of(data.pop("system"), data).value == six_places(value)


def test_qwk_matches_scikit_learn_when_a_score_is_never_given():
    a, b = [1, 2, 4, 4, 1, 2], [2, 2, 4, 2, 1, 4]
    kappa = qwk(a, b, resample=Resampler(range(6))).value
    assert kappa == pytest.approx(cohen_kappa_score(a, b, labels=[1, 2, 3, 4], weights="quadratic"))
    assert round(kappa, 4) == 0.4706


def test_regression_measures_match_statsmodels():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"h": random.integers(1, 6, 200), "g": random.choice(list("abc"), 200)})
    data["d"] = random.normal(size=200) + 0.5 * (data["g"] == "a") - 0.2 * data["h"]

    def r2(formula):
        return smf.ols(formula, data).fit().rsquared_adj

    measures = regression_measures(data["h"] + data["d"], data["h"], groups=data["g"])
    assert list(measures.values()) == pytest.approx(
        [r2("I(d**2) ~ g"), r2("d ~ g"), r2("d ~ g + C(h)") - r2("d ~ C(h)")]
    )


def test_one_score_for_everyone_has_no_correlation_and_no_agreement():
    human, resample = np.arange(50) % 5, Resampler(range(50))
    assert np.isnan(pearson_r(np.full(50, 3.536), human, resample=resample).value)
    assert qwk(np.full(50, 3.536), human, resample=resample).ci_high == pytest.approx(0)


def test_prmse_is_undefined_without_double_scoring():
    estimate = prmse_of(np.arange(20.0), pd.DataFrame({"h": np.arange(20.0)}))
    assert np.isnan(estimate.value)
    assert estimate.note == "no item has two ratings"
