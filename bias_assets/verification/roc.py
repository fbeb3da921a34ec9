"""The ROC and the figures read off it. Tied scores move together, so row order never matters.

Error rates are arrays with thresholds on the first axis, rising from "accept all" to "reject all".
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from bias_assets.stats.estimate import Floats

PRIORS = (0.01, 0.05)


def equal_error(false_rejects: Floats, false_accepts: Floats) -> Floats:
    """Where the straight lines between the ROC's points cross the diagonal."""
    after = np.maximum(1, np.argmax(false_rejects >= false_accepts, axis=0))[None]
    low, high = ([np.take_along_axis(r, at, 0)[0] for r in (false_rejects, false_accepts)] for at in (after - 1, after))
    return crossing(*low, *high)


def crossing(rejects: Floats, accepts: Floats, next_rejects: Floats, next_accepts: Floats) -> Floats:
    before, after = accepts - rejects, next_rejects - next_accepts
    return rejects + (next_rejects - rejects) * before / (before + after)


def detection_cost(false_rejects: Floats, false_accepts: Floats, prior: float) -> Floats:
    """With unit costs, and normalised so that rejecting everyone costs 1."""
    return false_rejects + (1 - prior) / prior * false_accepts


def bayes_threshold(prior: float) -> float:
    return float(np.log((1 - prior) / prior))


def log_losses(llrs: Floats, target: NDArray[np.bool_]) -> Floats:
    """In bits. Cllr is the mean of the two classes' means."""
    return np.logaddexp(0, np.where(target, -llrs, llrs)) / np.log(2)


@dataclass(frozen=True)
class Roc:
    thresholds: Floats  # the distinct scores, and infinity; a trial is accepted at or above one
    targets: NDArray[np.intp]  # how many have each distinct score
    impostors: NDArray[np.intp]
    level: NDArray[np.intp]  # each trial's position among the thresholds

    @classmethod
    def of(cls, scores: ArrayLike, target: ArrayLike) -> "Roc":
        distinct, level = np.unique(np.asarray(scores, float), return_inverse=True)
        target = np.asarray(target, bool)
        if not np.isfinite(distinct).all() or target.all() or not target.any():
            raise ValueError("An ROC needs finite scores, and both targets and non-targets.")
        targets, impostors = (np.bincount(level[side], minlength=len(distinct)) for side in (target, ~target))
        return cls(np.append(distinct, np.inf), targets, impostors, level)

    def rates(self) -> tuple[Floats, Floats]:
        """False rejects and false accepts at each threshold."""
        return _rates(self.targets, self.impostors)

    def eer(self) -> float:
        return float(equal_error(*self.rates()))

    def min_dcf(self, prior: float) -> float:
        return float(detection_cost(*self.rates(), prior).min())

    def eer_threshold(self) -> float:
        """The highest at which false rejects do not outweigh false accepts."""
        rejects, accepts = self.rates()
        return float(self.thresholds[np.argmax(rejects > accepts) - 1])

    def threshold_for(self, false_accept_rate: float) -> float:
        """The lowest that accepts no more than this share of non-targets."""
        at = np.argmax(self.rates()[1] <= false_accept_rate)
        return float(min(self.thresholds[at], np.nextafter(self.thresholds[-2], np.inf)))

    def calibrated(self) -> tuple[Floats, float]:
        """Each trial's log-likelihood ratio under the best monotone calibration, and the convex hull's EER."""
        counts = self.targets + self.impostors
        fit = isotonic_regression(self.targets / counts, weights=counts)
        with np.errstate(divide="ignore"):
            llrs = np.log(fit.x) - np.log1p(-np.minimum(fit.x, 1)) - np.log(self.targets.sum() / self.impostors.sum())
        hull = _rates(*(np.add.reduceat(side, fit.blocks[:-1]) for side in (self.targets, self.impostors)))
        return llrs[self.level], float(equal_error(*hull))


def _rates(targets: NDArray[np.intp], impostors: NDArray[np.intp]) -> tuple[Floats, Floats]:
    rejected, stopped = (np.cumulative_sum(side, include_initial=True) for side in (targets, impostors))
    return rejected / rejected[-1], (stopped[-1] - stopped) / stopped[-1]
