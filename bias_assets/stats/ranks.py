"""Statistics of ranks: sorted once, then reweighted for every replicate."""

import numpy as np
from numpy.typing import ArrayLike

from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler, ratio


def auc(scores: ArrayLike, positive: ArrayLike, *, resample: Resampler) -> Estimate:
    """The chance that a positive outscores a negative, a tie counting half; 0.5 means no signal."""
    scores, positive = np.asarray(scores, float), np.asarray(positive, bool)
    resample = resample.where_known(scores)
    positives, negatives = (np.flatnonzero(resample.rows & side) for side in (positive, ~positive))
    negatives = negatives[np.argsort(scores[negatives])]
    below = np.searchsorted(scores[negatives], scores[positives], "left")
    up_to = np.searchsorted(scores[negatives], scores[positives], "right")
    replicates = []
    for weights in resample.row_weights(np.concatenate([positives, negatives])):
        ours, theirs = np.split(weights, [len(positives)])
        beaten = np.cumulative_sum(theirs, axis=0, include_initial=True)
        wins = (ours * (beaten[below] + beaten[up_to])).sum(axis=0) / 2
        replicates.append(ratio(wins, ours.sum(axis=0) * beaten[-1]))
    leverage = (positive - len(positives) / max(1, resample.n)) ** 2
    return resample.estimate(np.concatenate(replicates), link="arcsine", leverage=leverage)
