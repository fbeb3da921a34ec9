"""Hard trials: the support vectors of a linear SVM that separates targets from non-targets by the baselines' scores."""

import csv
import io
import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from bias_assets.monitoring.sign_off import SignOff
from bias_assets.stats.estimate import Floats
from bias_assets.verification.trial_set import each_system
from bias_assets.verification.versions import match_trials, renumber

SMOOTHING = (1, 0.1, 0.01, 0.001)  # widths over which the hinge's corner is rounded, in turn
PILOT_TRIALS = 20_000


def standardised(scores: ArrayLike) -> Floats:
    """A row per system."""
    scores = np.atleast_2d(np.asarray(scores, float))
    spread = scores.std(axis=1, keepdims=True)
    return (scores - scores.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)


def svm_margins(scores: ArrayLike, target: ArrayLike, *, c: float = 1.0) -> Floats:
    """Each trial's y (w.x + b), from scores with a row per system. A trial is hard at 1 or less.

    With few systems and many trials, Newton's method on the primal is far faster than the usual dual solver.
    """
    sign = np.where(np.asarray(target, bool), 1.0, -1.0)
    signed = np.vstack([standardised(scores), np.ones(len(sign))]) * sign
    step = max(1, len(sign) // PILOT_TRIALS) | 1  # odd, because lists often alternate their classes
    weights = _solve(signed[:, ::step].copy(), c * step, SMOOTHING[0], np.zeros(len(signed)))
    for width in SMOOTHING[1:]:
        margins = weights @ signed
        near = margins < 2
        while True:  # trials far outside the margin add nothing, which is checked afterwards
            weights = _solve(signed[:, near], c, width, weights)
            missed = (weights @ signed < 1) & ~near
            if not missed.any():
                break
            near |= weights @ signed < 2
    return weights @ signed


def _solve(signed: Floats, c: float, width: float, start: Floats) -> Floats:
    ridge = np.append(np.ones(len(signed) - 1), 0)  # the intercept is free

    def loss(weights: Floats) -> tuple[float, Floats]:
        shortfall = 1 - weights @ signed
        pull = np.clip(shortfall / width, 0, 1)
        return ridge @ weights**2 / 2 + c * pull @ (shortfall - width * pull / 2), ridge * weights - c * signed @ pull

    def curvature(weights: Floats) -> Floats:
        rounded = signed[:, np.abs(weights @ signed - 1 + width / 2) < width / 2]
        return np.diag(ridge + 1e-9) + c / width * rounded @ rounded.T

    return minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x


def rate_difficulty(
    audited: pd.DataFrame,
    scores: pd.DataFrame,
    trials: pd.DataFrame,
    baseline: pd.DataFrame,
    *,
    baselines: Sequence[str],
) -> pd.DataFrame:
    """Trials that were in the accepted version keep their ratings, unless the baselines are others now."""
    chosen = [values for model, values in each_system(scores, audited) if model in baselines]
    order, margins = standardised(chosen).mean(axis=0), svm_margins(chosen, audited["target"])
    rated = pd.DataFrame({"ordering_score": order, "margin": margins}, audited["trial"])
    sign_off, names = SignOff.of(baseline), json.dumps(list(baselines))
    if (
        sign_off
        and "difficulty" in sign_off.tables
        and (frozen := sign_off.table("difficulty")).loc[0, "baselines"] == names
    ):
        rated.update(renumber(frozen, match_trials(sign_off.table("trials"), trials)).set_index("trial"))
    return rated.reset_index().assign(baselines=names)


def list_hard_trials(trials: pd.DataFrame, difficulty: pd.DataFrame) -> pd.DataFrame:
    hard = difficulty[difficulty["margin"] <= 1]
    listed = trials[["trial", "enrol", "test", "target", "label", "layout"]].iloc[hard["trial"]]
    return listed.assign(margin=hard["margin"].to_numpy())


def trial_file(trials: pd.DataFrame) -> dict[str, bytes]:
    """A key for the user's toolkit, so ids are written exactly as they came."""
    *header, line = next(iter(trials["layout"]), "{enrol} {test} {label}").rsplit("\n", 1)
    text = io.StringIO()
    text.writelines(f"{names}\n" for names in header)
    writer = csv.writer(text, delimiter=line[line.index("}") + 1], lineterminator="\n")
    writer.writerows(zip(*(trials[name].tolist() for name in re.findall(r"\w+", line)), strict=True))
    return {"trials.txt": text.getvalue().encode()}
