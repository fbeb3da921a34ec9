"""Trials under the speaker bootstrap. A target weighs its speaker's weight, and a non-target the product of two."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from bias_assets.readers.trial_ids import Indices
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import Resampler, ratio

MAX_CLUSTERS = 20_000  # more speakers are drawn in groups, which bounds the memory and stays valid
INFERRED = "ids reveal no speaker, so utterances linked by target trials stand in, and the interval may be too narrow"
# A product of weights counts each pair's own noise three times. Taking off both extras under-covers small groups.
_SURPLUS = 1.5
_ROWS = 128  # of the product at a time, to stay in the processor's cache
_DENSE_FROM = 0.06  # share of speaker pairs present, above which a dense product is faster


class TrialSet:
    def __init__(
        self,
        target: ArrayLike,
        enrol_speaker: ArrayLike,
        test_speaker: ArrayLike,
        *,
        replicates: int = 2000,
        seed: int = 0,
    ) -> None:
        self.target = np.asarray(target, bool)
        codes, speakers = pd.factorize(np.concatenate([np.asarray(enrol_speaker), np.asarray(test_speaker)]), sort=True)
        self.enrol, self.test = np.split(codes % MAX_CLUSTERS, 2)
        self._speakers = Resampler(np.arange(min(len(speakers), MAX_CLUSTERS)), replicates=replicates, seed=seed)
        self._weights = self._speakers.single_precision_weights
        self.note: str | None = None

    @classmethod
    def from_table(cls, audited: pd.DataFrame, **resampling: int) -> "TrialSet":
        trials = cls(audited["target"], audited["enrol_speaker"], audited["test_speaker"], **resampling)
        trials.note = INFERRED if audited["inferred"].any() else None
        return trials

    def subset(self, rows: Indices | NDArray[np.bool_]) -> "TrialSet":
        """Some trials, under the same draws."""
        part = copy(self)
        part.target, part.enrol, part.test = self.target[rows], self.enrol[rows], self.test[rows]
        return part

    @property
    def has_both_classes(self) -> bool:
        return bool(self.target.any() and not self.target.all())

    def sums(self, cell: Indices, cells: int, values: Floats | None = None) -> tuple[Floats, Floats]:
        """Replicates of each cell's count, or of its sum of values: for the targets, and for the non-targets."""
        values = np.ones(len(cell)) if values is None else values
        weights, speakers = self._weights, len(self._weights)
        key, same, other = cell * speakers + self.enrol, self.target, ~self.target
        by_speaker = np.bincount(key[same], values[same], cells * speakers).reshape(cells, speakers)
        targets = (by_speaker.astype(np.float32) @ weights).astype(float)
        impostors = np.zeros_like(targets)
        pairs = sparse.csr_array(
            (values[other].astype(np.float32), (key[other], self.test[other])), (cells * speakers, speakers)
        )
        present = np.flatnonzero(np.diff(pairs.indptr))
        for start in range(0, len(present), _ROWS):
            rows = present[start : start + _ROWS]
            block = pairs[rows]
            product = (block.toarray() if block.nnz > _DENSE_FROM * len(rows) * speakers else block) @ weights
            product *= weights[rows % speakers]
            touched, member = np.unique(rows // speakers, return_inverse=True)
            impostors[touched] += (member == np.arange(len(touched))[:, None]).astype(np.float32) @ product
        for sums, side in ((targets, same), (impostors, other)):  # the observed sample, in full precision
            sums[:, 0] = np.bincount(cell[side], values[side], cells)
        return targets, impostors

    def error_rates(self, cell: Indices, cells: int) -> tuple[Floats, Floats]:
        """Replicates of the false-reject and false-accept rates when 0, 1, ... of the lowest cells are rejected."""
        rejected, stopped = (np.cumulative_sum(side, axis=0, include_initial=True) for side in self.sums(cell, cells))
        rejects, accepts = ratio(rejected, rejected[-1]), ratio(stopped[-1] - stopped, stopped[-1])
        if not self.target.all():
            observed, deviations = accepts[:, :1], accepts - accepts[:, :1]
            variance = np.mean(np.nan_to_num(deviations[:, 1:]) ** 2, axis=1)
            surplus = np.nan_to_num(ratio(_SURPLUS * self._pair_variance(cell, observed[:, 0]), variance))
            accepts = observed + deviations * np.sqrt(1 - np.minimum(surplus, _SURPLUS / 3))[:, None]
        return rejects, accepts

    def _pair_variance(self, cell: Indices, rates: Floats) -> Floats:
        """The variance of each false-accept rate if pairs of speakers were independent."""
        first, second, cells = self.enrol[~self.target], self.test[~self.target], len(rates) - 1
        pair = np.minimum(first, second) * len(self._weights) + np.maximum(first, second)
        pair, cell = np.divmod(np.sort(pair * cells + cell[~self.target]), cells)
        ends = np.append(np.flatnonzero(np.diff(pair)) + 1, len(pair))
        sizes = np.diff(ends, prepend=0)
        from_top = np.repeat(ends, sizes) - np.arange(len(pair))  # the k-th accepted adds 2k - 1 to a square
        squares, products = (
            np.bincount(cell, added, cells + 1)[::-1].cumsum()[::-1]
            for added in (2 * from_top - 1, np.repeat(sizes, sizes))
        )
        return np.maximum(squares - 2 * rates * products + rates**2 * (sizes @ sizes), 0) / len(pair) ** 2

    def estimator(self, rows: NDArray[np.bool_] | None = None) -> "Estimator":
        return Estimator(self._speakers, self.enrol if rows is None else self.enrol[rows], self.note)


class Estimator:
    """Turns replicates into estimates whose counts are those of some trials and their enrolment speakers."""

    def __init__(self, speakers: Resampler, enrol: Indices, note: str | None) -> None:
        self._trials = np.bincount(enrol, minlength=speakers.n).astype(float)
        self._speakers, self._note = speakers.within(self._trials > 0), note
        self.n, self.n_clusters = len(enrol), self._speakers.n

    def __call__(self, replicates: Floats, **options: Any) -> Estimate:
        estimate = self._speakers.estimate(replicates, leverage=self._trials, **options)
        return replace(estimate, n=self.n).noting(self._note)

    def undefined(self, why: str) -> Estimate:
        return Estimate(np.nan, self.n, self.n_clusters, note=why)


def each_system(scores: pd.DataFrame, audited: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Each system's scores of the audited trials. Both tables are sorted by trial."""
    for model, rows in each_level(scores["model"]):
        values = scores["score"].to_numpy()[rows]
        if len(rows) > len(audited):
            values = values[np.searchsorted(scores["trial"].to_numpy()[rows], audited["trial"])]
        yield model, values


def each_level(labels: pd.Series) -> Iterator[tuple[str, Indices]]:
    codes, names = pd.factorize(labels, sort=True)
    for code, name in enumerate(names):
        yield name, np.flatnonzero(codes == code)
