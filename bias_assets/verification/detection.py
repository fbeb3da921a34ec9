"""One system on one set of trials: its error rates and costs, with speaker-level intervals.

Observed values are exact. Replicates are counted at some sixty thresholds, which are densest near the EER
and include the observed optima, so a replicate costs one pass over the pairs of speakers.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bias_assets.findings.measurements import Row, measured
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import ratio
from bias_assets.verification.roc import PRIORS, Roc, bayes_threshold, detection_cost, equal_error, log_losses
from bias_assets.verification.trial_set import TrialSet

UNITS = {"eer": "share", **{f"min_dcf_{prior}": "normalised cost" for prior in PRIORS}}
UNCALIBRATED = "the scores are not calibrated log-likelihood ratios, so this says little about the system"


class Detection:
    def __init__(self, scores: ArrayLike, trials: TrialSet, *, also_at: Sequence[float] = ()) -> None:
        """`also_at` lists the thresholds that `rates_at` will be asked for."""
        self.scores, self.trials = np.asarray(scores, float), trials
        self.roc = roc = Roc.of(self.scores, trials.target)
        self._knots = np.unique(np.append(_knots(roc), np.searchsorted(roc.thresholds, also_at)).astype(np.intp))
        cell_of_level = np.repeat(np.arange(len(self._knots) - 1), np.diff(self._knots))
        self._rejects, self._accepts = trials.error_rates(cell_of_level[roc.level], len(self._knots) - 1)
        self.estimate = trials.estimator()

    def replicates(self) -> dict[str, Floats]:
        """Of each metric in UNITS."""
        costs = [detection_cost(self._rejects, self._accepts, prior).min(axis=0) for prior in PRIORS]
        return dict(zip(UNITS, [equal_error(self._rejects, self._accepts), *costs], strict=True))

    def eer(self) -> Estimate:
        return self.estimate(equal_error(self._rejects, self._accepts), link="arcsine")

    def rates_at(self, threshold: float) -> tuple[Floats, Floats]:
        """Replicates of the false-reject and false-accept rates."""
        [[knot]] = np.nonzero(self._knots == np.searchsorted(self.roc.thresholds, threshold))
        return self._rejects[knot], self._accepts[knot]

    def discrimination(self) -> Iterator[Row]:
        for metric, replicates in self.replicates().items():
            if metric != "eer":  # a minimum over thresholds is too low, by about as much as its replicates are
                optimism = max(0, replicates[0] - np.nanmean(replicates[1:]))
                replicates = np.column_stack([replicates, replicates + optimism])
            yield measured(metric, self.estimate(replicates, link="arcsine"), UNITS[metric])

    def calibration(self) -> Iterator[Row]:
        """What takes the scores for log-likelihood ratios. Needs the Bayes thresholds in `also_at`."""
        best_llrs, hull_eer = self.roc.calibrated()
        everyone = np.zeros(len(self.scores), np.intp)
        counts = np.concatenate(self.trials.sums(everyone, 1))
        cllr, min_cllr = (
            ratio(np.concatenate(self.trials.sums(everyone, 1, log_losses(llrs, self.trials.target))), counts).mean(
                axis=0
            )
            for llrs in (self.scores, best_llrs)
        )
        note = UNCALIBRATED if cllr[0] > 1.5 * min_cllr[0] + 0.02 else None
        yield measured("cllr", self.estimate(cllr, link="root").noting(note), "bits")
        yield measured("min_cllr", self.estimate(min_cllr, link="arcsine"), "bits")
        eer = equal_error(self._rejects, self._accepts)
        yield measured("eer", self.estimate(eer - eer[0] + hull_eer, link="arcsine"), "share", variant="convex_hull")
        for prior in PRIORS:
            rejects, accepts = self.rates_at(bayes_threshold(prior))
            cost = self.estimate(detection_cost(rejects, accepts, prior), link="root")
            yield measured(f"actual_dcf_{prior}", cost.noting(note), "normalised cost")

    def curve(self) -> pd.DataFrame:
        curve = pd.DataFrame({"threshold": self.roc.thresholds[self._knots[:-1]]})
        target = self.trials.target
        for name, rates, side in (("false_reject", self._rejects, target), ("false_accept", self._accepts, ~target)):
            estimate = self.trials.estimator(side)
            points = [estimate(replicates, link="arcsine") for replicates in rates[:-1]]
            curve[f"{name}_rate"] = rates[:-1, 0]
            curve[[f"{name}_low", f"{name}_high"]] = [(point.ci_low, point.ci_high) for point in points]
        return curve


def _knots(roc: Roc) -> Floats:
    rejects, accepts = roc.rates()
    after = np.argmax(rejects >= accepts)
    centre = ndtri(np.clip(roc.eer(), 1e-6, 1 - 1e-6))
    near_eer = ndtr(centre + np.array([-0.4, -0.2, -0.1, -0.04, 0.04, 0.1, 0.2, 0.4]))
    of_targets = ndtr(np.linspace(ndtri(0.002), ndtri(0.95), 24))
    of_impostors = ndtr(np.linspace(ndtri(0.5 / roc.impostors.sum()), 0, 18))
    return np.concatenate(
        [
            [0, after - 1, after, len(rejects) - 1],
            [detection_cost(rejects, accepts, prior).argmin() for prior in PRIORS],
            np.searchsorted(rejects, np.append(of_targets, near_eer)),
            np.searchsorted(-accepts, -np.append(of_impostors, near_eer)),
        ]
    )
