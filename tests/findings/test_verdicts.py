from math import nan

import pytest
from scipy import stats

from bias_assets import Estimate
from bias_assets.findings.measurements import measured, measurements
from bias_assets.findings.verdicts import judge


def row(value, error, *, span=0.0, limit="within", metric="gap", **options):
    estimate = Estimate(
        value, 400, 100, standard_error=error, degrees_of_freedom=99, lowest=value - span, highest=value + span
    )
    return measured(metric, estimate, "points", neutral=0, limit=limit, **options)


def judged(*rows, **options):
    return judge(measurements(rows), tolerances={"gap": 0.1, "qwk": 0.7}, **options)


@pytest.mark.parametrize(
    ("measurement", "verdict"),
    [
        (row(0.0, 0.060), "pass"),  # t(99) is 1.660 at a one-sided 5%
        (row(0.0, 0.061), "inconclusive"),
        (row(0.2, 0.060), "fail"),
        (row(-0.2, 0.060), "fail"),
        (row(0.2, 0.061), "inconclusive"),
        (row(0.2, 0.01, gold_sd=3), "pass"),
        (row(0.2, 0.01, span=0.15), "inconclusive"),
        (row(0.0, 0.01, span=0.15), "inconclusive"),
        (row(nan, nan), "inconclusive"),
        (row(0.0, nan), "inconclusive"),
        (row(5.0, 0.01, limit=None), "info"),
        (row(0.8, 0.02, metric="qwk", limit="at_least"), "pass"),
        (row(0.72, 0.02, metric="qwk", limit="at_least"), "inconclusive"),
        (row(0.0, 0.0, metric="qwk", limit="at_least"), "fail"),
    ],
)
def test_the_rule(measurement, verdict):
    assert judged(measurement)["verdict"].item() == verdict


def test_holm_counts_gated_rows_only():
    borderline = row(0.2, 0.055)
    assert judged(borderline, *[row(0, 0.01, limit=None)] * 5)["verdict"][0] == "fail"
    assert judged(borderline, *[row(0, 0.01)] * 5)["verdict"][0] == "inconclusive"


def test_p_values_are_two_sided_and_adjusted_within_the_metric():
    findings = judged(row(0.1, 0.04), row(0, 0.04), row(-0.1, 0.04, metric="other", limit=None), row(nan, nan))
    p = 2 * stats.t.sf(2.5, 99)
    assert list(findings["p_value"]) == pytest.approx([p, 1, p, nan], nan_ok=True)
    assert list(findings["p_adjusted"]) == pytest.approx([2 * p, 1, p, nan], nan_ok=True)


def test_an_inconclusive_row_says_what_is_known_and_what_would_settle_it():
    [finding] = judged(row(0.04, 0.18, gold_sd=2)).itertuples()
    assert "no effect above 0.17 SD" in finding.note
    assert finding.clusters_needed == 790  # 100 * (2.487 * 0.18 / 0.16) ** 2, rounded up


def test_an_information_only_concept_is_not_gated_at_any_level():
    findings = judged(row(1, 0.01, concept="L1=urdu"), row(1, 0.01, concept="age"), information_only=["l1"])
    assert list(findings["verdict"]) == ["info", "fail"]
