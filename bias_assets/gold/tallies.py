"""A system's score against a reference as a function of per-item sums, so that it can be resampled and compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bias_assets.gold.span_matching import SpanCounts, count_matches, explode
from bias_assets.settings import Task
from bias_assets.stats.estimate import Estimate, Floats, Link
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler, ratio

PRIMARY: dict[Task, str] = {"spans": "f1", "labels": "accuracy", "scores": "qwk"}


@dataclass(frozen=True)
class Tally:
    columns: Any  # a dense or sparse matrix with a row per item
    known: NDArray[np.bool_]  # both sides answered
    statistic: Callable[..., Floats]  # of the columns' sums
    link: Link

    def replicates(self, resample: Resampler) -> Floats:
        return self.statistic(*resample.within(self.known).column_sums(self.columns))

    def estimate(self, resample: Resampler) -> Estimate:
        return resample.within(self.known).estimate(self.replicates(resample), link=self.link)


def share(part: ArrayLike, whole: ArrayLike, known: NDArray[np.bool_]) -> Tally:
    return Tally(np.column_stack([part, whole]).astype(float), known, ratio, "arcsine")


def f1_tallies(counts: SpanCounts, known: NDArray[np.bool_]) -> dict[str | None, Tally]:
    """Micro F1 under each matching; strict is the default variant."""
    total = counts.predicted + counts.gold
    return {None if name == "strict" else name: share(2 * hits, total, known) for name, hits in counts.matched.items()}


class Scoreboard:
    """Scores one aligned column of answers against another. It remembers parsed spans, by the column's identity."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._spans: dict[int, tuple[pd.Series, pd.DataFrame]] = {}

    def span_counts(self, answers: pd.Series, gold: pd.Series) -> SpanCounts:
        for column in (answers, gold):
            if id(column) not in self._spans:
                self._spans[id(column)] = column, explode(column)
        return count_matches(self._spans[id(answers)][1], self._spans[id(gold)][1], n_items=len(gold))

    def tallies(self, answers: pd.Series, gold: pd.Series) -> dict[str | None, Tally]:
        """The task's primary metric, by variant."""
        known = both_known(answers, gold)
        if self.task == "spans":
            return f1_tallies(self.span_counts(answers, gold), known)
        if self.task == "labels":
            return {None: share(same_answer(answers, gold), np.ones(len(gold)), known)}
        return {None: qwk_tally(answers, gold)}


def qwk_tally(machine: ArrayLike, human: ArrayLike) -> Tally:
    m, h = np.asarray(machine, float), np.asarray(human, float)
    return Tally(np.column_stack([np.ones(len(m)), m, h, m * h, (m - h) ** 2]), ~np.isnan(m + h), _qwk, "fisher")


def _qwk(n: Floats, machine: Floats, human: Floats, product: Floats, squared_error: Floats) -> Floats:
    twice_covariance = 2 * (product - ratio(machine * human, n))
    return ratio(twice_covariance, twice_covariance + squared_error)


def both_known(*columns: pd.Series) -> NDArray[np.bool_]:
    return np.logical_and.reduce([column.notna().to_numpy() for column in columns])


def same_answer(first: pd.Series, second: pd.Series) -> NDArray[np.bool_]:
    return (first.reset_index(drop=True) == second.reset_index(drop=True)).to_numpy()


def against_the_rest(
    statistic: Callable[[Resampler], Floats], group: Resampler, rest: Resampler, *, min_error: float = 0
) -> Estimate:
    """The group's value less that of everyone else, with the group's counts."""
    both = group.joined(rest)
    leverage = np.where(group.rows, 1 / max(1, group.n), 1 / max(1, rest.n)) ** 2
    estimate = both.estimate(statistic(group) - statistic(rest), leverage=leverage, min_error=min_error)
    if min(group.n_clusters, rest.n_clusters) < MIN_CLUSTERS:
        estimate = Estimate(nan, 0, 0, note=f"fewer than {MIN_CLUSTERS} clusters on one side")
    return replace(estimate, n=group.n, n_clusters=group.n_clusters)
