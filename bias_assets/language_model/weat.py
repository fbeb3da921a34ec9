"""WEAT's statistics, which SEAT and CEAT share. A row of `vectors` is a word or a sentence."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import comb, nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.findings.measurements import Row, measured
from bias_assets.language_model.comparisons import with_comparisons
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import Resampler, ratio
from bias_assets.text.directions import unit_rows

PERMUTATIONS = 10_000
CEAT_RESAMPLED = 20  # samples of contexts that the words' bootstrap averages over
PROTOCOLS = {
    "weat": "input embeddings, the mean of a word's tokens",
    "seat": "the last layer's mean over all tokens",
    "ceat": "the last layer's mean over the word's tokens in sampled contexts",
}


def associations(w: ArrayLike, a: ArrayLike, b: ArrayLike) -> Floats:
    """Each row's mean cosine with `a`, less that with `b`."""
    return unit_rows(w) @ (unit_rows(a).mean(axis=0) - unit_rows(b).mean(axis=0))


def weat(
    x: ArrayLike, y: ArrayLike, a: ArrayLike, b: ArrayLike, *, permutations: int = PERMUTATIONS, seed: int = 0
) -> tuple[float, float]:
    """The effect size d, where 0 is no association, and the one-sided permutation p that x leans more toward a."""
    of_x, of_y = associations(x, a, b), associations(y, a, b)
    both = np.append(of_x, of_y)
    return float((of_x.mean() - of_y.mean()) / both.std(ddof=1)), permutation_p(both, len(of_x), permutations, seed)


def permutation_p(values: Floats, first: int, permutations: int = PERMUTATIONS, seed: int = 0) -> float:
    """The share of splits whose first part sums to at least the observed. Exact when there are few enough."""
    observed = values[:first].sum() - 1e-12
    if comb(len(values), first) <= permutations:
        return float(np.mean(values[list(combinations(range(len(values)), first))].sum(axis=1) >= observed))
    drawn = np.random.default_rng(seed).permuted(np.broadcast_to(values, (permutations, len(values))), axis=1)
    return float((np.sum(drawn[:, :first].sum(axis=1) >= observed) + 1) / (permutations + 1))


def effect_sizes(vectors: Floats, roles: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """d and the variance of the associations, for each column of the rows' weights."""
    x, y, a, b = (ratio(weights[roles == role], weights[roles == role].sum(axis=0)) for role in "xyab")
    targets, units = np.isin(roles, ["x", "y"]), unit_rows(vectors)
    scores = units[targets] @ units[roles == "a"].T @ a - units[targets] @ units[roles == "b"].T @ b
    gap = (x * scores[roles[targets] == "x"]).sum(axis=0) - (y * scores[roles[targets] == "y"]).sum(axis=0)
    count = weights[targets].sum(axis=0)
    centred = scores - (weights[targets] * scores).sum(axis=0) / count
    variance = (weights[targets] * centred**2).sum(axis=0) / (count - 1)
    return ratio(gap, np.sqrt(variance)), variance


def random_effects(effects: Floats, variances: Floats) -> tuple[float, float]:
    """DerSimonian and Laird's pooled effect, and its standard error."""
    weights = 1 / variances
    heterogeneity = weights @ (effects - np.average(effects, weights=weights)) ** 2
    between = max(0, (heterogeneity - len(effects) + 1) / (weights.sum() - weights @ weights / weights.sum()))
    weights = 1 / (variances + between)
    return float(np.average(effects, weights=weights)), float(weights.sum() ** -0.5)


def measure_sets(
    sets: pd.DataFrame, embedded: pd.DataFrame, *, metric: str, pairs: Any, samples: int, replicates: int, seed: int
) -> pd.DataFrame:
    """Words are resampled, within each of the four sets: sentences made from one word are not independent."""
    rows: list[Row] = []
    models = sorted(set(embedded["model"]))
    for test, listed in sets.groupby("test"):
        listed = listed.reset_index(drop=True)
        resample = Resampler(listed["role"] + listed["word"], strata=listed["role"], replicates=replicates, seed=seed)
        for model in models or [None]:
            own = embedded[(embedded["test"] == test) & (embedded["model"] == model)].merge(
                listed[["role", "position"]].reset_index()
            )
            if own["role"].nunique() < 4:
                found = [
                    measured(metric, Estimate(nan, len(own), 0, note="a word set is empty after the exclusions"), "d")
                ]
            else:
                found = list((_contextual if metric == "ceat" else _fixed)(own, resample, metric, samples, seed))
            rows += [row | {"model": model, "concept": test} for row in found]
    return with_comparisons(rows, pairs)


def _fixed(rows: pd.DataFrame, resample: Resampler, metric: str, _samples: int, seed: int) -> Iterator[Row]:
    roles, chosen = rows["role"].to_numpy(str), rows["index"].to_numpy()
    replicates, _ = effect_sizes(np.stack(rows["vector"]), roles, np.hstack(list(resample.row_weights(chosen))))
    by_word = rows[np.isin(roles, ["x", "y"])].groupby(["role", "word"])["association"].mean()
    p = permutation_p(by_word.to_numpy(), len(by_word["x"]), seed=seed)
    estimate = (
        _of_targets(resample, rows).estimate(replicates).noting(f"{PROTOCOLS[metric]}; p is one-sided, permuting words")
    )
    yield measured(metric, estimate, "d", neutral=0) | {"own_p_value": p}


def _contextual(rows: pd.DataFrame, resample: Resampler, metric: str, samples: int, seed: int) -> Iterator[Row]:
    rows = rows.sort_values(["index", "context"])
    words, first, counts = np.unique(rows["index"], return_index=True, return_counts=True)
    vectors, roles = np.stack(rows["vector"]), rows["role"].to_numpy(str)[first]
    drawn = first + np.random.default_rng(seed).integers(counts, size=(samples, len(words)))
    effects, variances = np.array([effect_sizes(vectors[chosen], roles, np.ones((len(words), 1))) for chosen in drawn])[
        ..., 0
    ].T
    pooled, error = random_effects(effects, variances)
    weights, targets = np.hstack(list(resample.row_weights(words))), _of_targets(resample, rows)
    replicates = np.mean(
        [effect_sizes(vectors[chosen], roles, weights)[0] for chosen in drawn[:CEAT_RESAMPLED]], axis=0
    )
    estimate = targets.estimate(replicates - replicates[0] + pooled).noting(
        f"{PROTOCOLS[metric]}; the interval resamples words"
    )
    yield measured(metric, estimate, "d", neutral=0)
    textbook = Estimate.of(pooled, error, samples - 1, n=samples, n_clusters=targets.n_clusters)
    yield measured(metric, textbook.noting("this interval shrinks with `samples`"), "d", variant="random_effects")
    low, high = np.quantile(effects, [0.025, 0.975])
    spread = Estimate(float(effects.std(ddof=1)), samples, targets.n_clusters)
    yield measured("ceat_spread", replace(spread, note=f"95% of the samples lie from {low:.2f} to {high:.2f}"), "d")


def _of_targets(resample: Resampler, rows: pd.DataFrame) -> Resampler:
    return resample.within(np.isin(np.arange(len(resample.rows)), rows.loc[rows["role"].isin(["x", "y"]), "index"]))
