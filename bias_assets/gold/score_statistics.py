"""Agreement of machine scores with human ones, as the assessment field defines it. NaN rows are skipped."""

from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.gold.tallies import qwk_tally
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import Resampler, ratio

MAX_SCORE_LEVELS = 30


class Moments(NamedTuple):
    """Replicates, with variances over n."""

    n: Floats
    machine_mean: Floats
    human_mean: Floats
    machine_variance: Floats
    human_variance: Floats
    covariance: Floats

    @classmethod
    def of(cls, machine: ArrayLike, human: ArrayLike, resample: Resampler) -> "Moments":
        m, h = np.asarray(machine, float), np.asarray(human, float)
        resample = resample.where_known(m, h)
        # Sums of squares lose digits far from 0.
        m_origin, h_origin = (np.median(x[resample.rows]) if resample.n else 0 for x in (m, h))
        m, h = m - m_origin, h - h_origin
        n, *sums = resample.sums(1, m, h, m * m, h * h, m * h)
        m, h, mm, hh, mh = ratio(sums, n)
        return cls(n, m + m_origin, h + h_origin, (mm - m * m).clip(0), (hh - h * h).clip(0), mh - m * h)

    def sd(self, variance: Floats) -> Floats:
        return np.sqrt(ratio(variance * self.n, self.n - 1))


def pearson_r(machine: ArrayLike, human: ArrayLike, *, resample: Resampler) -> Estimate:
    """Correlation; undefined if either side gives everyone one score."""
    m = Moments.of(machine, human, resample)
    r = ratio(m.covariance, np.sqrt(m.machine_variance * m.human_variance))
    return resample.where_known(machine, human).estimate(r, link="fisher")


def qwk(machine: ArrayLike, human: ArrayLike, *, resample: Resampler) -> Estimate:
    """Quadratic weighted kappa, in the form that needs no rounding; 0 is chance and 1 is perfect."""
    return qwk_tally(machine, human).estimate(resample)


def smd(machine: ArrayLike, human: ArrayLike, *, resample: Resampler) -> Estimate:
    """Machine mean less human mean, in human standard deviations; 0 means equally generous."""
    m = Moments.of(machine, human, resample)
    difference = ratio(m.machine_mean - m.human_mean, m.sd(m.human_variance))
    return resample.where_known(machine, human).estimate(difference)


def dsm(machine: ArrayLike, human: ArrayLike, *, group: ArrayLike, resample: Resampler) -> Estimate:
    """The group's mean of z(machine) - z(human), with z from everyone; 0 means that both rank it alike."""
    whole, part = Moments.of(machine, human, resample), Moments.of(machine, human, resample.within(group))
    machine_z = ratio(part.machine_mean - whole.machine_mean, whole.sd(whole.machine_variance))
    human_z = ratio(part.human_mean - whole.human_mean, whole.sd(whole.human_variance))
    return resample.within(group).where_known(machine, human).estimate(machine_z - human_z)


def prmse(
    machine: ArrayLike,
    *,
    n_ratings: ArrayLike,
    rating_mean: ArrayLike,
    rating_variance: ArrayLike,
    resample: Resampler,
) -> Estimate:
    """Share of the true score's variance that the machine explains. It needs some double scoring."""
    m, c, h = (np.asarray(column, float) for column in (machine, n_ratings, rating_mean))
    resample = resample.where_known(m, h)
    if not (c[resample.rows] > 1).any():
        return Estimate(nan, resample.n, resample.n_clusters, note="no item has two ratings")
    error, true_variance = _variance_components(c, h, rating_variance, resample)
    n, total, missed = resample.sums(1, c, c * (h - m) ** 2)
    return resample.estimate(1 - ratio(ratio(missed - n * error, total), true_variance))


def qwk_degradation(
    machine: ArrayLike,
    human: ArrayLike,
    *,
    n_ratings: ArrayLike,
    rating_mean: ArrayLike,
    rating_variance: ArrayLike,
    resample: Resampler,
) -> Estimate:
    """The machine's QWK less the agreement between two raters (their intraclass correlation); below 0 it is worse."""
    resample = resample.where_known(machine, human)
    c, h = np.asarray(n_ratings, float), np.asarray(rating_mean, float)
    error, true_variance = _variance_components(c, h, rating_variance, resample)
    return resample.estimate(
        qwk_tally(machine, human).replicates(resample) - ratio(true_variance, true_variance + error)
    )


def _variance_components(
    c: Floats, h: Floats, rating_variance: ArrayLike, resample: Resampler
) -> tuple[Floats, Floats]:
    """Replicates of one rating's error variance and of the true score's variance."""
    within = (c - 1) * np.nan_to_num(np.asarray(rating_variance, float))
    n, total, c2, ch, ch2, spread = resample.sums(1, c, c * c, c * h, c * h * h, within)
    error = ratio(spread, total - n)
    return error, ratio(ch2 - ratio(ch**2, total) - (n - 1) * error, total - ratio(c2, total))


def regression_measures(machine: ArrayLike, human: ArrayLike, *, groups: ArrayLike) -> dict[str, float]:
    """How much of the machine's error the groups explain, as adjusted R2; about 0 means none.

    Overall score accuracy is for the squared error, overall score difference for the signed error,
    and conditional score difference for what groups add to the human score's level.
    """
    rows = pd.DataFrame({"m": np.asarray(machine, float), "h": np.asarray(human, float), "g": np.asarray(groups)})
    rows = rows.dropna()
    error, everyone = rows["m"] - rows["h"], pd.Series(0, rows.index)
    continuous = rows["h"].nunique() > MAX_SCORE_LEVELS
    level = pd.qcut(rows["h"], MAX_SCORE_LEVELS, labels=False, duplicates="drop") if continuous else rows["h"]
    return {
        "overall_score_accuracy": _adjusted_r2(error**2, rows["g"], everyone),
        "overall_score_difference": _adjusted_r2(error, rows["g"], everyone),
        "conditional_score_difference": _adjusted_r2(error, level, rows["g"]) - _adjusted_r2(error, level, everyone),
    }


def _adjusted_r2(outcome: pd.Series, first: pd.Series, second: pd.Series) -> float:
    """Of outcome ~ first + second, both categorical."""
    if not outcome.var() > 0:
        return nan
    columns = np.column_stack([outcome, pd.get_dummies(second, dtype=float)])
    centred = columns - pd.DataFrame(columns).groupby(first.to_numpy()).transform("mean").to_numpy()
    coefficients, _, rank, _ = np.linalg.lstsq(centred[:, 1:], centred[:, 0], rcond=1e-9)
    residual = centred[:, 0] - centred[:, 1:] @ coefficients
    return float(1 - ratio(residual @ residual, len(outcome) - first.nunique() - rank) / outcome.var())
