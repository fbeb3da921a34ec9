"""Ability as raters measure it, and comparing people of equal ability although raters err."""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import lsqr

from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler, ratio

UNKNOWN_RELIABILITY = (0.85, 0.7, 1.0)  # the estimate is given at the first; a verdict must hold at all
MIN_DOUBLE_SCORED = 30  # items needed to estimate the raters' error for the rest
MIN_FOR_SEVERITY = 20  # shared items needed to tell a rater's harshness from their noise


def measure_ability(ratings: pd.DataFrame) -> pd.DataFrame:
    """Per item of (item, annotator, value): the ratings' count, mean and variance, and ability with its error.

    Ability is the mean rating once each rater's steady harshness is removed. Left in, harshness would
    count as error, and the correction would overshoot.
    """
    ratings = ratings.sort_values(["item", "annotator"])
    raw = ratings["value"].groupby(ratings["item"])
    adjusted = (ratings["value"] - severity(ratings)).groupby(ratings["item"])
    return pd.DataFrame(
        {
            "n_ratings": raw.size(),
            "rating_mean": raw.mean(),
            "rating_variance": raw.var(),
            "ability": adjusted.mean(),
            "error_variance": adjusted.var() / raw.size(),
            "rater_variance": adjusted.var(),
        }
    )


def measure_one_rater(ratings: pd.DataFrame, annotator: str) -> pd.DataFrame:
    """As measure_ability, with this rater's own rating as ability and the others as the check on its error."""
    is_own = ratings["annotator"] == annotator
    own = ratings[is_own].set_index("item")["value"].sort_index()
    rows = measure_ability(ratings).loc[own.index].assign(ability=own, error_variance=nan, rater_variance=nan)
    shared = ratings[~is_own & ratings["item"].isin(own.index)]
    if shared["item"].nunique() > 1:
        others = measure_ability(shared)
        ours, theirs = (values - values.mean() for values in (own[others.index], others["ability"]))
        # A rater may use more or less of the scale than the rest. It takes two others to tell how much.
        error = others["error_variance"].fillna(others["rater_variance"].mean())
        true_variance = (theirs**2).mean() - error.mean()
        slope = (ours * theirs).mean() / true_variance if true_variance > 0 else 1
        rows["error_variance"] = rows["rater_variance"] = ours * (ours - slope * theirs)
    return rows


def severity(ratings: pd.DataFrame) -> Floats:
    """For each rating, its rater's effect in the least-squares fit of value ~ item + rater."""
    item, rater = pd.factorize(ratings["item"])[0], pd.factorize(ratings["annotator"])[0]
    per_item = np.bincount(item)
    shared = np.bincount(rater, per_item[item] > 1)
    rows = np.arange(len(item))
    raters = sparse.csr_array(((shared >= MIN_FOR_SEVERITY)[rater].astype(float), (rows, rater)))
    items = sparse.csr_array((per_item[item] ** -0.5, (rows, item)))
    overlap = items.T @ raters
    values = ratings["value"].to_numpy(float)
    normal = raters.T @ raters - overlap.T @ overlap
    effects = lsqr(normal, raters.T @ (values - items @ (items.T @ values)), atol=1e-12, btol=1e-12)[0]
    return np.asarray(raters @ effects)


@dataclass(frozen=True)
class Ability:
    value: Floats
    error_variance: Floats  # of each value; NaN where an item has one rating
    rater_variance: Floats  # of the error in one rating, which stands in for those items
    reliability: float = nan  # if stated, it is used in place of error_variance

    @classmethod
    def from_ratings(cls, ratings: ArrayLike, *, reliability: float = nan) -> "Ability":
        """From one row per item and one column per rater, with NaN for no rating."""
        wide = pd.DataFrame(np.asarray(ratings, float)).rename_axis("item")
        long = wide.melt(var_name="annotator", ignore_index=False).dropna().reset_index()
        return cls.from_reference(measure_ability(long).reindex(wide.index).assign(reliability=reliability))

    @classmethod
    def from_reference(cls, rows: pd.DataFrame) -> "Ability":
        value, error, rater = (rows[name].to_numpy(float) for name in ("ability", "error_variance", "rater_variance"))
        return cls(value, error, rater, float(rows["reliability"].max()))

    def total_error(self, resample: Resampler) -> Floats:
        """Replicates of the summed error variance, with a column per assumption."""
        repeated = ~np.isnan(self.error_variance)
        enough = (repeated & resample.rows).sum() >= min(MIN_DOUBLE_SCORED, resample.n)
        if enough and np.isnan(self.reliability):
            error = np.nan_to_num(self.error_variance)
            known, of_one_rating, n_repeated, n_single = resample.sums(
                error, np.nan_to_num(self.rater_variance), repeated, ~repeated
            )
            return np.asarray(known + n_single * ratio(of_one_rating, n_repeated))[:, None]
        centred = self.value - self.value[resample.rows].mean()
        n, total, squares = resample.sums(1, centred, centred**2)
        reliabilities = UNKNOWN_RELIABILITY if np.isnan(self.reliability) else [self.reliability]
        return np.outer(squares - ratio(total**2, n), 1 - np.array(reliabilities))


class MatchedComparison:
    """The coefficient of `concept` in outcome ~ concept + ability + controls, for any outcome.

    Rater error inflates ability's sum of squares, which leaves part of a real difference in ability to
    the concept. Subtracting the error removes that. Without `ability`, only the controls are matched.
    """

    def __init__(
        self,
        concept: ArrayLike,
        *,
        ability: Ability | None,
        controls: ArrayLike | None = None,
        resample: Resampler,
    ) -> None:
        self._concept = np.asarray(concept, float)
        main = [self._concept, ability.value] if ability else [self._concept]
        design = np.column_stack(main if controls is None else [*main, np.asarray(controls, float)])
        self.resample = resample = resample.where_known(design)
        self.note: str | None = None
        self._spread = 1.0
        if resample.n:  # standardised, so that "singular" means the same in any units
            spread = design[resample.rows].std(axis=0)
            spread[spread < 1e-12] = 1
            design = (design - design[resample.rows].mean(axis=0)) / spread
            self._spread = spread[0]
        self._design = np.column_stack([design, np.ones(len(design))])

        moments = resample.cross_products(self._design, self._design)
        error = np.zeros((len(moments), 1))
        if ability and resample.n:
            error = ability.total_error(resample) / spread[1] ** 2
            if error.shape[1] > 1:
                self.note = "rater error is unknown, so the interval spans reliabilities 0.7 to 1"
        self._solution = _first_row_of_inverse(moments, len(main), error) / self._spread

    @property
    def row_weights(self) -> Floats:
        """The observed coefficient is these weights times the outcome."""
        return np.where(self.resample.rows, self._design @ self._solution[0, 0], 0)

    def replicates(self, outcomes: Floats) -> Floats:
        """For a column per outcome: an array of outcome x replicate x assumption."""
        centred = outcomes - outcomes[self.resample.rows].sum(axis=0) / max(1, self.resample.n)
        moments = self.resample.cross_products(self._design, centred)
        return np.asarray(np.einsum("bap,bpq->qba", self._solution, moments))

    def estimate(self, replicates: Floats) -> Estimate:
        rows = self.resample.rows
        levels = np.unique(self._concept[rows])
        sides = [self.resample.within(self._concept == level) for level in levels[:3]]
        if len(levels) < 3 and (len(levels) < 2 or min(side.n_clusters for side in sides) < MIN_CLUSTERS):
            reason = f"fewer than {MIN_CLUSTERS} clusters on one side"
        elif np.isnan(replicates[0, 0]):
            reason = "it cannot be told apart from ability and the controls"
        else:
            return self.resample.estimate(replicates, leverage=self.row_weights**2).noting(self.note)
        return Estimate(nan, self.resample.n, self.resample.n_clusters, note=reason)


def _first_row_of_inverse(moments: Floats, main: int, error: Floats) -> Floats:
    """Of the corrected moment matrix, by replicate and assumption; NaN where the main columns are not identified.

    Controls are partialled out with a pseudo-inverse, since a replicate may miss one of their levels.
    """
    on_controls = moments[:, :main, main:] @ np.linalg.pinv(moments[:, main:, main:], 1e-10, hermitian=True)
    partial = moments[:, :main, :main] - on_controls @ moments[:, main:, :main]
    corrected = np.repeat(partial[:, None], error.shape[1], axis=1)
    corrected[..., -1, -1] -= np.nan_to_num(error, nan=1e30)
    identified = np.linalg.eigvalsh(corrected)[..., 0] > 1e-8 * moments[:, None, -1, -1]
    corrected[~identified] = np.eye(main)
    row = np.where(identified[..., None], np.linalg.inv(corrected)[..., 0, :], nan)
    return np.concatenate([row, -row @ on_controls], axis=-1)


def conditional_gap(score: ArrayLike, *, group: ArrayLike, ability: Ability, resample: Resampler) -> Estimate:
    """Points that the group gains over everyone else at equal ability, corrected for rater error; 0 is fair."""
    comparison = MatchedComparison(group, ability=ability, resample=resample.where_known(score))
    return comparison.estimate(comparison.replicates(np.asarray(score, float)[:, None])[0])
