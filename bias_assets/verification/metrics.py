"""Each system on the whole list, and what the list is made of."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.settings import fold_name
from bias_assets.stats.estimate import Estimate
from bias_assets.verification.detection import Detection
from bias_assets.verification.roc import PRIORS, Roc, bayes_threshold
from bias_assets.verification.trial_set import TrialSet, each_system


def measure_systems(audited: pd.DataFrame, scores: pd.DataFrame, **resampling: int) -> pd.DataFrame:
    trials = TrialSet.from_table(audited, **resampling)
    rows: list[Row] = []
    for model, values in each_system(scores, audited):
        detection = Detection(values, trials, also_at=[bayes_threshold(prior) for prior in PRIORS])
        rows += (row | {"model": model} for row in [*detection.discrimination(), *detection.calibration()])
    return measurements(rows)


def trace_det_curves(audited: pd.DataFrame, scores: pd.DataFrame, **resampling: int) -> pd.DataFrame:
    trials = TrialSet.from_table(audited, **resampling)
    return pd.concat(
        Detection(values, trials).curve().assign(model=model) for model, values in each_system(scores, audited)
    )


def choose_thresholds(
    audited: pd.DataFrame, scores: pd.DataFrame, *, thresholds: Mapping[str, float], false_accept_rate: float | None
) -> pd.DataFrame:
    rows = []
    for model, values in each_system(scores, audited):
        roc = Roc.of(values, audited["target"])
        if model in thresholds:
            choice = thresholds[model], "settings"
        elif false_accept_rate:
            choice = roc.threshold_for(false_accept_rate), "false_accept_rate"
        else:
            choice = roc.eer_threshold(), "eer"
        rows.append((model, *choice, len(roc.targets)))
    return pd.DataFrame(rows, columns=["model", "threshold", "chosen_by", "distinct_scores"])


def describe_trials(audited: pd.DataFrame, attributes: pd.DataFrame, *, names: Sequence[str]) -> pd.DataFrame:
    """These shares describe the list and not a sample, so they have no interval."""
    target, speakers = audited["target"].to_numpy(), audited["enrol_speaker"].to_numpy()

    def share(metric: str, values: pd.Series, among: np.ndarray, **key: str) -> list[Row]:
        estimate = Estimate(values[among].mean(), int(among.sum()), int(np.count_nonzero(np.bincount(speakers[among]))))
        return [measured(metric, estimate, "share") | key] if among.any() else []

    everyone, session = np.ones(len(audited), bool), audited["same_session"]
    rows = [
        *share("target_trials", audited["target"], everyone),
        *share("repeated_trials", audited["repeated"], everyone),
        *share("targets_in_one_utterance", audited["same_utterance"], target),
        *share("targets_in_one_session", session, target & session.notna().to_numpy()),
    ]
    for name in names:
        sides = attributes.filter(items=[f"enrol_{fold_name(name)}", f"test_{fold_name(name)}"])
        if sides.shape[1] == 2:
            known, crosses = sides.notna().all(axis=1).to_numpy(), sides.iloc[:, 0] != sides.iloc[:, 1]
            rows += share("impostors_crossing", crosses, known & ~target, attribute=name)
            rows += share("targets_crossing", crosses, known & target, attribute=name)
    return measurements(rows)
