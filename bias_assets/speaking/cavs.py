"""Concept activation vectors, as in the textbook: the unit normal of a logistic probe (Kim and others, 2018)."""

from collections.abc import Iterator
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler

SET_SIZE = 100  # recordings on each side of a probe
C = 0.1  # the probe's inverse penalty
SPREAD = "the interval is the spread over repeated CAVs"
Mask = NDArray[np.bool_]


class Cav(NamedTuple):
    vector: NDArray[np.float32]
    slope: float  # the probe's logit is slope * (activations @ vector) + intercept
    intercept: float


def fit_cav(activations: ArrayLike, *, concept: ArrayLike) -> Cav:
    """The direction, of length 1, that best separates the concept's rows from the rest."""
    points = np.asarray(activations, np.float32)
    centre = points.mean(axis=0)
    points = points - centre
    # The solution lies in the span of the points, so fit there: the same answer from far fewer columns.
    variances, basis = np.linalg.eigh((points @ points.T).astype(float))
    kept = variances > 1e-6 * variances[-1]
    if not kept.any():
        return Cav(np.zeros_like(centre), 0, 0)
    lengths, basis = np.sqrt(variances[kept]), basis[:, kept]
    weights, intercept = _fit_logistic(basis * lengths, np.asarray(concept, float))
    normal = (basis @ (weights / lengths)).astype(np.float32) @ points
    slope = float(np.linalg.norm(normal))
    return Cav(normal / (slope or 1), slope, float(intercept - normal @ centre))


def _fit_logistic(features: Floats, labels: Floats) -> tuple[Floats, float]:
    """By Newton's method. On sets this small, scikit-learn's checks and set-up take most of its time."""
    if set(labels) != {0, 1}:
        raise ValueError("`concept` must be true for some rows and false for the others.")
    design = np.column_stack([features, np.ones(len(features))])
    penalties = np.append(np.full(features.shape[1], 1 / C), 0)
    fitted, step, loss = np.zeros_like(penalties), np.zeros_like(penalties), np.inf
    while True:
        logits = design @ (trial := fitted - step)
        new_loss = np.logaddexp(0, (1 - 2 * labels) * logits).sum() + penalties @ trial**2 / 2
        if not abs(new_loss - loss) > 1e-8 * new_loss:
            return trial[:-1], trial[-1]
        if new_loss > loss:
            step /= 2
            continue
        fitted, loss, chances = trial, new_loss, expit(logits)
        scaled = design * np.sqrt(chances * (1 - chances))[:, None]
        gradient = design.T @ (chances - labels) + penalties * fitted
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalties), gradient)


def concept_sets(values: Floats) -> tuple[Mask, Mask]:
    """Rows with the concept and rows without. For a quantity, its top and bottom thirds."""
    low, high = np.nanquantile(values, [1 / 3, 2 / 3])
    if low < high:
        return values >= high, values <= low
    if (values > high).any():
        return values > high, values <= high
    return values >= high, values < high


def probe_samples(
    values: Floats, speakers: ArrayLike, *, repeats: int, seed: int, strata: ArrayLike | None = None
) -> Iterator[tuple[Mask, Mask, Mask]]:
    """For each repeat: the rows with the concept, the rows without, and the rows of held-out speakers.

    Both sets draw equally from each of the `strata`, unless that leaves too few rows.
    Repeats come in pairs that swap halves of the speakers. There are none if a set has too few speakers.
    """
    codes, names = pd.factorize(pd.Series(speakers), sort=True)
    sets = concept_sets(values)
    sides = [np.bincount(codes[rows], minlength=len(names)) > 0 for rows in sets]
    if min(side.sum() for side in sides) < MIN_CLUSTERS:
        return
    random = np.random.default_rng(seed)
    for repeat in range(repeats):
        if repeat % 2 == 0:  # dealt out by kind of speaker, so that both halves hold both sets
            half = np.argsort(np.lexsort([random.random(len(names)), *sides])) % 2
        training = half[codes] == repeat % 2
        candidates = [random.permutation(np.flatnonzero(rows & training)) for rows in sets]
        pairs = matched_pairs(
            candidates[0], candidates[1], np.zeros(len(codes)) if strata is None else np.asarray(strata)
        )
        if len(pairs) < MIN_CLUSTERS:
            pairs = matched_pairs(candidates[0], candidates[1], np.zeros(len(codes)))
        positive, negative = (np.isin(np.arange(len(codes)), side) for side in pairs[:SET_SIZE].T)
        yield positive, negative, ~training


def matched_pairs(first: NDArray[np.intp], second: NDArray[np.intp], strata: NDArray[Any]) -> NDArray[np.intp]:
    """Rows of the two lists, in their order, paired within strata."""
    sides = [pd.DataFrame({"row": rows, "stratum": strata[rows]}) for rows in (first, second)]
    ours, theirs = (side.assign(turn=side.groupby("stratum").cumcount()) for side in sides)
    return ours.merge(theirs, on=["stratum", "turn"])[["row_x", "row_y"]].to_numpy()


def tcav_score(gradients: ArrayLike, *, cav: ArrayLike) -> float:
    """Share of rows whose score rises along the CAV; 0.5 is neutral."""
    return float(share_rising(np.asarray(gradients) @ np.asarray(cav)))


def share_rising(slopes: NDArray[Any]) -> Floats:
    return np.asarray((slopes > 0).mean(axis=0))


def over_repeats(values: Floats, group: Resampler, note: str = SPREAD, *, shares_from: int | None = None) -> Estimate:
    """The mean and the spread. Shares, which run from `shares_from` to 1, are known to half a recording at best."""
    if group.n_clusters < MIN_CLUSTERS:
        return Estimate(nan, group.n, group.n_clusters, note=f"fewer than {MIN_CLUSTERS} clusters")
    mean, (low, high) = float(values.mean()), np.quantile(values, [0.025, 0.975])
    if shares_from is not None:
        low, high = max(shares_from, low - 0.5 / group.n), min(1, high + 0.5 / group.n)
    return Estimate(mean, group.n, group.n_clusters, min(low, mean), max(high, mean), note=note)
