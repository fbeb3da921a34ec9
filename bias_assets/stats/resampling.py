"""The cluster bootstrap behind every interval.

Weights are drawn once per set of clusters, so every system and reference is resampled alike and all
comparisons are paired. Arrays of replicates have the observed sample at index 0 of their first axis.
"""

import hashlib
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from math import nan

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import ndtr, stdtrit

from bias_assets.stats.estimate import Estimate, Floats, Link, to_link

MIN_CLUSTERS = 5  # fewer give no usable interval, and could identify a person
_CHUNK = 128  # clusters whose weights are turned into floats at a time, within the processor's cache
_REMEMBERED_BYTES = 2**26


class Resampler:
    """`clusters` names each row's independent unit: a speaker, a document. `strata` are drawn apart."""

    def __init__(
        self, clusters: ArrayLike, *, strata: ArrayLike | None = None, replicates: int = 2000, seed: int = 0
    ) -> None:
        # Sorted, so that the draws do not depend on row order.
        self.codes, names = pd.factorize(pd.Series(clusters), sort=True)
        if (self.codes < 0).any():
            raise ValueError("Every row needs a cluster.")
        self.rows: NDArray[np.bool_] = np.ones(len(self.codes), bool)
        self._weights = _draw(_cluster_strata(self.codes, len(names), strata), replicates, seed)
        self._remembered: dict[bytes, Floats] = {}  # shared with subsets; comparisons ask for the same sums often

    def within(self, rows: ArrayLike) -> "Resampler":
        """The same draws, counting only some rows. Arrays that you pass keep their full length."""
        subset = copy(self)
        subset.rows = self.rows & np.asarray(rows, bool)
        return subset

    def joined(self, other: "Resampler") -> "Resampler":
        both = copy(self)
        both.rows = self.rows | other.rows
        return both

    def where_known(self, *columns: ArrayLike) -> "Resampler":
        return self.within(~np.isnan(np.column_stack([np.asarray(c, float) for c in columns])).any(axis=1))

    @property
    def n(self) -> int:
        return int(self.rows.sum())

    @property
    def n_clusters(self) -> int:
        return int(np.count_nonzero(np.bincount(self.codes[self.rows])))

    def sums(self, *columns: ArrayLike) -> Floats:
        """Replicates of each column's sum, with one row per column: `n, total = resample.sums(1, x)`."""
        values = np.column_stack([np.broadcast_to(c, self.rows.shape)[self.rows] for c in columns])
        return self._resample([values]).T

    def column_sums(self, table: Floats | sparse.csr_array) -> Floats:
        """As `sums`, for the columns of a dense or sparse matrix."""
        return self._resample([table[self.rows]]).T

    def cross_products(self, left: Floats, right: Floats) -> Floats:
        """Replicates of left.T @ right."""
        left, right = left[self.rows], right[self.rows]
        products = self._resample(right * column[:, None] for column in left.T)
        return products.reshape(len(products), left.shape[1], right.shape[1])

    def mean(self, values: ArrayLike) -> Floats:
        count, total = self.sums(1, values)
        return ratio(total, count)

    def row_weights(self, rows: NDArray[np.intp]) -> Iterable[Floats]:
        """The weights of these rows, a block of replicates at a time, for statistics of ranks."""
        step = max(1, 2_000_000 // max(1, len(rows)))
        for start in range(0, self._weights.shape[1], step):
            yield self._weights[self.codes[rows], start : start + step].astype(float)

    @cached_property
    def single_precision_weights(self) -> NDArray[np.float32]:
        """A row per cluster, in the order of their names, and a column per replicate."""
        return self._weights.astype(np.float32)

    def estimate(
        self,
        replicates: Floats,
        *,
        link: Link = "identity",
        leverage: Floats | None = None,
        min_error: float = 0,
        skewed: bool = False,
    ) -> Estimate:
        """The observed value, with a t interval from the replicates' spread.

        A second axis of `replicates` holds the statistic under several assumptions, the central one first.
        `leverage` says how much each row counts, where rows count unequally. `skewed` asks for a percentile
        interval, where there are clusters enough.
        """
        replicates = replicates.reshape(len(replicates), -1)
        observed, drawn = replicates[0], to_link(replicates[1:], link)
        estimate = Estimate(nan, self.n, self.n_clusters)
        if estimate.n_clusters < MIN_CLUSTERS:
            return estimate.noting(f"fewer than {MIN_CLUSTERS} clusters")
        if not np.isfinite(observed[0]):
            return estimate.noting("undefined on these data")
        estimate = replace(estimate, value=float(observed[0]))
        defined = np.isfinite(drawn).all(axis=1)
        clusters = self._effective_clusters(leverage)
        if not np.isfinite(observed).all() or defined.mean() < 0.9 or clusters < 2:
            return estimate.noting("too unstable for an interval")
        # The bootstrap's variance is too small by (k - 1) / k with k clusters.
        error = drawn[defined].std(axis=0, ddof=1).max() * np.sqrt(clusters / (clusters - 1))
        if "arcsine" in link and error < 1e-6:
            error = _error_without_events(observed[0], clusters, link)
        error = max(error, min_error)
        estimate = replace(
            estimate,
            standard_error=float(error),
            degrees_of_freedom=clusters - 1,
            link=link,
            lowest=float(observed.min()),
            highest=float(observed.max()),
            replicates=replicates[:, 0],
        )
        low, high = estimate.bounds(0.95)
        if skewed and clusters >= 50:
            tail = ndtr(stdtrit(clusters - 1, 0.025) * np.sqrt(clusters / (clusters - 1)))  # as wide as t's
            low, high = map(float, np.quantile(replicates[1:][defined], [tail, 1 - tail]))
        return replace(estimate, ci_low=low, ci_high=high)

    def _effective_clusters(self, leverage: Floats | None) -> float:
        """Kish's count: a few clusters that carry a statistic are few, however many others there are."""
        shares = np.bincount(self.codes[self.rows], None if leverage is None else leverage[self.rows])
        return float(shares.sum() ** 2 / (shares**2.0).sum()) if shares.any() else 0.0

    def _resample(self, blocks: Iterable[Floats]) -> Floats:
        present, position = np.unique(self.codes[self.rows], return_inverse=True)
        membership = sparse.csr_array(
            (np.ones(len(position)), (position, np.arange(len(position)))), (len(present), len(position))
        )
        products = (membership @ block for block in blocks)
        totals = np.hstack([part.toarray() if sparse.issparse(part) else part for part in products])
        key = hashlib.sha256(present.tobytes() + totals.tobytes()).digest()
        if key in self._remembered and len(present):
            return self._remembered[key].copy()
        sums = np.zeros((self._weights.shape[1], totals.shape[1]))
        for start in range(0, len(present), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            sums += self._weights[present[chunk]].astype(float).T @ totals[chunk]
        if sums.nbytes + sum(known.nbytes for known in self._remembered.values()) < _REMEMBERED_BYTES:
            self._remembered[key] = sums.copy()
        return sums


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """NaN unless the denominator is above rounding error."""
    denominator = np.asarray(denominator, float)
    return np.asarray(numerator, float) / np.where(denominator > 1e-12, denominator, nan)


def _error_without_events(value: float, clusters: float, link: Link) -> float:
    """When all replicates are the same: the error that reaches Wilson's bound on the share not yet seen."""
    unseen = 3.84 / (clusters + 3.84)
    far_end = 1 if value < 0.5 else 0 if link == "arcsine" else -1
    return float(abs(to_link(value + unseen * (far_end - value), link) - to_link(value, link))) / 1.96


def _cluster_strata(codes: NDArray[np.intp], count: int, strata: ArrayLike | None) -> NDArray[np.intp]:
    """A cluster that spans strata, such as a document in two languages, is drawn in the first."""
    if strata is None:
        return np.zeros(count, np.intp)
    row_strata = pd.factorize(pd.Series(strata), sort=True)[0]
    return np.asarray(pd.Series(row_strata).groupby(codes).min())


def _draw(strata: NDArray[np.intp], replicates: int, seed: int) -> NDArray[np.uint8]:
    random = np.random.default_rng(seed)
    weights = np.ones((len(strata), replicates + 1), np.uint8)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        size = len(members)
        counts = np.ones((replicates + 1, size), np.uint8)
        step = max(1, 50_000 // size)  # small enough to count in the processor's cache
        for start in range(1, replicates + 1, step):
            block = counts[start : start + step]
            drawn = random.integers(size, size=block.shape) + size * np.arange(len(block))[:, None]
            block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(block.shape)
        weights[members] = counts.T
    return weights
