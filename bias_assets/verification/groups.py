"""Error rates by group and by condition, at one threshold per system. Per-group EER alone would hide the gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.errors import InputError
from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.settings import fold_name
from bias_assets.stats.estimate import Estimate, Floats, to_link
from bias_assets.stats.resampling import MIN_CLUSTERS, ratio
from bias_assets.verification.detection import Detection
from bias_assets.verification.trial_set import Estimator, TrialSet, each_level, each_system

ERRORS = {"false_reject": "target", "false_accept": "non-target"}
MAX_CONDITION_CELLS = 400


@dataclass(frozen=True)
class _Rate:
    error: str
    replicates: Floats
    estimator: Estimator

    def estimate(self, pooled: "_Rate") -> Estimate:
        if not self.estimator.n:
            return self.estimator.undefined(f"no {ERRORS[self.error]} trials")
        spread = np.nanstd(to_link(pooled.replicates[1:], "arcsine"))
        return self.estimator(self.replicates, link="arcsine", min_error=spread * np.sqrt(self._scarcity(pooled)))

    def over(self, other: "_Rate", pooled: "_Rate") -> Estimate:
        if not self.estimator.n:
            return self.estimate(pooled)
        if not other.replicates[0] > 0:
            return self.estimator.undefined(f"there is no {self.error.replace('_', ' ')} to compare with")
        relative_spread = np.nanstd(np.sqrt(pooled.replicates[1:] / other.replicates[0]))
        floor = relative_spread * np.sqrt(max(0, self._scarcity(pooled) - 1))
        if self.replicates[0] == 0:  # no error seen is still compatible with three
            floor = max(floor, 1 / np.sqrt(self.estimator.n * other.replicates[0]))
        return self.estimator(ratio(self.replicates, other.replicates), link="root", min_error=floor)

    def _scarcity(self, pooled: "_Rate") -> float:
        """A few speakers cause most errors, so a small group that drew none of them would look too precise.

        Its variance is therefore at least everyone's, scaled by how many times fewer speakers it has.
        """
        return pooled.estimator.n_clusters / self.estimator.n_clusters


@dataclass(frozen=True)
class _Errors:
    rates: dict[str, _Rate]
    eer: Estimate

    @classmethod
    def of(cls, scores: Floats, trials: TrialSet, threshold: float, *, with_eer: bool = True) -> "_Errors":
        if with_eer and trials.has_both_classes:
            detection = Detection(scores, trials, also_at=[threshold])
            replicates, eer = detection.rates_at(threshold), detection.eer()
        else:
            rejects, accepts = trials.error_rates((scores >= threshold).astype(np.intp), 2)
            replicates = rejects[1], accepts[1]
            eer = trials.estimator().undefined("the trials are all of one class")
        sides = zip(ERRORS, replicates, (trials.target, ~trials.target), strict=True)
        return cls({error: _Rate(error, rate, trials.estimator(side)) for error, rate, side in sides}, eer)

    def rows(self, pooled: "_Errors") -> Iterator[Row]:
        yield measured("eer", self.eer, "share")
        for error, rate in self.rates.items():
            yield measured(f"{error}_rate", rate.estimate(pooled.rates[error]), "share")


def group_errors(scores: ArrayLike, trials: TrialSet, *, groups: pd.DataFrame, threshold: float) -> list[Row]:
    """`groups` has a column per attribute, with the group of each trial's enrolment speaker."""
    scores = np.asarray(scores, float)
    pooled = _Errors.of(scores, trials, threshold, with_eer=False)
    rows = [row for row in pooled.rows(pooled) if row["metric"] != "eer"]
    for attribute, labels in groups.items():
        found = {name: _Errors.of(scores[at], trials.subset(at), threshold) for name, at in each_level(labels)}
        unknown = np.flatnonzero(labels.isna())
        rest = _Errors.of(scores[unknown], trials.subset(unknown), threshold, with_eer=False)
        in_proportion = {error: _pool([g.rates[error] for g in [*found.values(), rest]]) for error in ERRORS}
        largest = max(found, key=lambda name: found[name].eer.n_clusters, default="")
        for name, group in found.items():
            key = {"attribute": attribute, "subgroup": name}
            rows += (row | key for row in group.rows(pooled))
            for error, rate in group.rates.items():
                everyone, metric = replace(pooled.rates[error], replicates=in_proportion[error]), f"{error}_ratio"
                rows.append(measured(metric, rate.over(everyone, everyone), "ratio", neutral=1, limit="at_most") | key)
                if name != largest:
                    relative = rate.over(found[largest].rates[error], everyone)
                    rows.append(
                        measured(metric, relative, "ratio", neutral=1, variant="to_largest", baseline=largest) | key
                    )
        rows += (row | {"attribute": attribute} for row in _summaries(list(found.values())))
    return rows


def _pool(groups: list[_Rate]) -> Floats:
    """Everyone's rate with the groups' sizes held as observed: the list's design sets them, not chance."""
    rates = [np.nan_to_num(group.replicates, nan=np.nan_to_num(group.replicates[0])) for group in groups]
    sizes = np.array([group.estimator.n for group in groups])
    return ratio(sizes @ rates, sizes.sum())


def _summaries(groups: list[_Errors]) -> Iterator[Row]:
    """FDR and GARBE, weighing both errors alike. Sampling noise alone makes either look unfair."""
    usable = [g for g in groups if all(rate.estimator.n_clusters >= MIN_CLUSTERS for rate in g.rates.values())]
    if len(usable) < 2:
        return
    rates = np.array([[rate.replicates[0] for rate in group.rates.values()] for group in usable])
    gaps = np.abs(rates[:, None] - rates[None]).sum(axis=(0, 1))
    gini = np.nan_to_num(ratio(gaps, 2 * len(rates) * (len(rates) - 1) * rates.mean(axis=0)))
    counts = sum(group.eer.n for group in usable), sum(group.eer.n_clusters for group in usable)
    for metric, value, best in (("fdr", 1 - np.ptp(rates, axis=0).mean(), 1), ("garbe", gini.mean(), 0)):
        yield measured(
            metric, Estimate(value, *counts, note=f"{best} means equal rates; descriptive, with no interval"), "index"
        )


def measure_groups(
    audited: pd.DataFrame,
    scores: pd.DataFrame,
    attributes: pd.DataFrame,
    points: pd.DataFrame,
    *,
    groups: Sequence[str],
    **resampling: int,
) -> pd.DataFrame:
    trials, thresholds = TrialSet.from_table(audited, **resampling), points.set_index("model")["threshold"]
    columns = {name: f"enrol_{fold_name(name)}" for name in groups}
    for name, column in columns.items():
        if column in attributes and attributes[column].nunique() < 2:
            raise InputError(f"groups: the enrolment speakers fall into fewer than two groups of {name!r}. Remove it.")
        if column not in attributes:
            raise InputError(f"groups: {name!r} is known only for the test side. Make it one of the `conditions`.")
    labels = pd.DataFrame({name: attributes[column] for name, column in columns.items()})
    return measurements(
        row | {"model": model}
        for model, values in each_system(scores, audited)
        for row in group_errors(values, trials, groups=labels, threshold=thresholds[model])
    )


def measure_conditions(
    audited: pd.DataFrame,
    scores: pd.DataFrame,
    attributes: pd.DataFrame,
    points: pd.DataFrame,
    *,
    conditions: Sequence[str],
    **resampling: int,
) -> pd.DataFrame:
    trials, thresholds = TrialSet.from_table(audited, **resampling), points.set_index("model")["threshold"]
    cells: list[tuple[dict[str, str], Any]] = []
    for name in conditions:
        sides = {side: attributes.get(f"{side}_{fold_name(name)}", "any") for side in ("enrol", "test")}
        found = pd.DataFrame(sides).groupby(list(sides)).indices
        if len(found) > MAX_CONDITION_CELLS:
            raise InputError(f"conditions: {name!r} gives {len(found)} cells, and the limit is {MAX_CONDITION_CELLS}.")
        for (enrol, test), at in found.items():
            key = {"attribute": name, "subgroup": f"{enrol} x {test}", "variant": "enrol_by_test"}
            cells.append((key | {"enrol_condition": enrol, "test_condition": test}, at))
    rows: list[Row] = []
    for model, values in each_system(scores, audited):
        pooled = _Errors.of(values, trials, thresholds[model], with_eer=False)
        for key, at in cells:
            errors = _Errors.of(values[at], trials.subset(at), thresholds[model])
            rows += (row | key | {"model": model} for row in errors.rows(pooled))
    return measurements(rows).assign(
        **{name: [row[name] for row in rows] for name in ("enrol_condition", "test_condition")}
    )
