"""Systems on the hard list, and against each other under the same speaker draws."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.stats.estimate import Floats
from bias_assets.verification.detection import UNITS, Detection
from bias_assets.verification.hard_trials import svm_margins
from bias_assets.verification.trial_set import TrialSet, each_system

MINER = "a miner of this list, so it scores near chance on it; not comparable"


def measure_on_hard(
    audited: pd.DataFrame,
    scores: pd.DataFrame,
    difficulty: pd.DataFrame,
    *,
    baselines: Sequence[str],
    **resampling: int,
) -> pd.DataFrame:
    hard = (difficulty["margin"] <= 1).to_numpy()
    trials = TrialSet.from_table(audited, **resampling).subset(hard)
    rows = []
    for model, values in each_system(scores, audited) if trials.has_both_classes else ():
        for row in Detection(values[hard], trials).discrimination():
            note = "; ".join(filter(None, [MINER if model in baselines else None, row["note"]])) or None
            rows.append(row | {"model": model, "variant": "hard", "note": note})
    return measurements(rows)


def compare_systems(
    audited: pd.DataFrame,
    scores: pd.DataFrame,
    difficulty: pd.DataFrame,
    *,
    models: Sequence[str],
    baselines: Sequence[str],
    **resampling: int,
) -> pd.DataFrame:
    """Each system against each earlier one. A pair with a miner in it gets a hard list mined without both."""
    if len(models) < 2:
        return measurements([])
    trials, systems = TrialSet.from_table(audited, **resampling), dict(each_system(scores, audited))
    on_full = {model: Detection(values, trials).replicates() for model, values in systems.items()}
    rows: list[Row] = []
    for baseline, model in combinations(models, 2):
        found = list(_differences(on_full[model], on_full[baseline], trials))
        if miners := sorted(set(baselines) - {model, baseline}):
            remined = len(miners) < len(baselines)
            margins = (
                svm_margins([systems[name] for name in miners], trials.target)
                if remined
                else difficulty["margin"].to_numpy()
            )
            hard = trials.subset(margins <= 1)
            if hard.has_both_classes:
                ours, theirs = (Detection(systems[name][margins <= 1], hard).replicates() for name in (model, baseline))
                note = "on a list mined without these two" if remined else None
                found += (row | {"variant": "hard"} for row in _differences(ours, theirs, hard, note))
        rows += (row | {"model": model, "baseline": baseline} for row in found)
    return measurements(rows)


def _differences(
    ours: dict[str, Floats], theirs: dict[str, Floats], trials: TrialSet, note: str | None = None
) -> Iterator[Row]:
    estimate = trials.estimator()
    for metric, unit in UNITS.items():
        yield measured(f"{metric}_difference", estimate(ours[metric] - theirs[metric]).noting(note), unit, neutral=0)
