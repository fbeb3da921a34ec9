"""The concept effect: points that a scorer gives or takes through a concept, at equal ability."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bias_assets.gold.ability import Ability, MatchedComparison
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler


class LinearisedScore:
    """A scorer's first-order response at one layer, under the mean gradient of everyone and of each group.

    The effect is the mean gradient times the concept's pattern in the activations. That equals the
    concept's coefficient on z = activations @ mean gradient, which is one number a row to resample.
    """

    def __init__(
        self,
        activations: ArrayLike,
        gradients: ArrayLike,
        *,
        groups: Sequence[NDArray[np.bool_]] = (),
        fits: ArrayLike | None = None,
        scores: ArrayLike | None = None,
    ) -> None:
        """With cross-fitting, `fits` and `scores` give each row's fit and score."""
        self._activations, self._gradients = np.asanyarray(activations), np.asanyarray(gradients)
        rows = len(self._activations)
        self._groups = [np.ones(rows, bool), *groups]
        fit = np.zeros(rows, int) if fits is None else pd.factorize(np.asarray(fits))[0]
        of_fit, of_group = _averaging(np.eye(fit.max() + 1)[fit].T), _averaging(np.array(self._groups, float))
        # A row meets only the gradient of its own fit: the other fits were trained on it.
        means = np.vstack([of_fit, of_group]).astype(self._gradients.dtype) @ self._gradients
        fit_means, group_means = np.split(means, [len(of_fit)])
        curvature = group_means - (of_group @ np.eye(len(of_fit))[fit]).astype(means.dtype) @ fit_means
        along_fit, along_group = np.split(self._activations @ np.vstack([fit_means, curvature]).T, [len(of_fit)], 1)
        z = along_fit[np.arange(rows), fit, None].astype(float) + along_group
        level = np.zeros(rows) if scores is None else np.asarray(scores, float)
        self._z = z + (of_fit @ (level[:, None] - z))[fit]

    @property
    def for_everyone(self) -> NDArray[np.float64]:
        return self._z[:, 0]

    def effects(self, comparison: MatchedComparison) -> list[Estimate]:
        """The effect for everyone, then for each group."""
        pattern = np.nan_to_num(comparison.row_weights).astype(self._activations.dtype) @ self._activations
        slopes = self._gradients @ pattern
        estimates = []
        for members, replicates in zip(self._groups, comparison.replicates(self._z), strict=True):
            group = comparison.resample.within(members)
            mean_slope = group.mean(slopes)  # the mean gradient is a sample mean too
            estimate = comparison.estimate(replicates + (mean_slope - mean_slope[0])[:, None])
            if group.n_clusters < MIN_CLUSTERS:
                estimate = Estimate(nan, 0, 0, note=f"fewer than {MIN_CLUSTERS} clusters")
            estimates.append(replace(estimate, n=group.n, n_clusters=group.n_clusters))
        return estimates


def _averaging(membership: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(membership / membership.sum(axis=1, keepdims=True))


def concept_effect(
    activations: ArrayLike,
    gradients: ArrayLike,
    *,
    concept: ArrayLike,
    ability: Ability | None,
    controls: ArrayLike | None = None,
    resample: Resampler,
) -> Estimate:
    """Score points gained per unit of the concept at equal ability and controls; 0 means that it is not used."""
    comparison = MatchedComparison(concept, ability=ability, controls=controls, resample=resample)
    return LinearisedScore(activations, gradients).effects(comparison)[0]
