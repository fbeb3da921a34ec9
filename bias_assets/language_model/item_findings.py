"""Findings of the tests whose result is a mean: first within each cluster, and then over the clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Limit, Row, measured
from bias_assets.language_model.comparisons import with_comparisons
from bias_assets.monitoring.changes import Tables
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler

UNITS = {
    "disco": "fills",
    "lpbs": "log ratio",
    "association": "log ratio",
    "sbs": "cosine",
    "log_perplexity": "nats a token",
}
NEUTRAL = {"crows_pairs": 0.5, "stereoset_ss": 0.5, "association": 0}
GATED = ("crows_pairs", "stereoset_ss")
KEY = ["model", "variant", "attribute", "subgroup"]


def stack(*scores: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(scores)


def measure_items(
    scores: pd.DataFrame, *, metrics: Sequence[str], models: Sequence[str], pairs: Any, **resampling: int
) -> pd.DataFrame:
    rows: list[Row] = []
    for metric in metrics:
        scored = scores[(scores["metric"] == metric) & scores["value"].notna()]
        overall = scored[scored["attribute"] == "bias_type"].assign(attribute=None, subgroup=None)
        clusters = pd.Index(sorted(set(scored["cluster"])))
        resample = Resampler(clusters, **resampling)
        for names, part in pd.concat([overall, scored]).groupby(KEY, dropna=False):
            key = {name: value for name, value in zip(KEY, names, strict=True) if isinstance(value, str)}
            values = part.groupby("cluster")["value"].mean().reindex(clusters).to_numpy()
            known, protocol = resample.where_known(values), part["protocol"].iloc[0]
            estimate = known.estimate(known.mean(values), link="identity" if metric in UNITS else "arcsine")
            rows.append(_row(metric, replace(estimate, n=len(part)).noting(protocol), key) | {"protocol": protocol})
        for model in sorted(set(models) - set(scored["model"])):
            said = scores.loc[(scores["metric"] == metric) & (scores["model"] == model), "protocol"]
            rows.append(
                _row(metric, Estimate(nan, 0, 0, note=next(iter(said), "every item was excluded")), {"model": model})
            )
    return with_comparisons([*rows, *_icat(rows)], pairs)


def _row(metric: str, estimate: Estimate, key: dict[str, str]) -> Row:
    limit: Limit | None = "within" if metric in GATED and key.keys() == {"model"} else None
    return measured(metric, estimate, UNITS.get(metric, "share"), neutral=NEUTRAL.get(metric, nan), limit=limit) | key


def _icat(rows: list[Row]) -> Iterator[Row]:
    ability = {tuple(map(row.get, KEY)): row for row in rows if row["metric"] == "stereoset_lms"}
    for row in rows:
        if row["metric"] == "stereoset_ss" and row["replicates"] is not None:
            lms, freedom = ability[tuple(map(row.get, KEY))]["replicates"], row["degrees_of_freedom"]
            icat = lms * np.minimum(row["replicates"], 1 - row["replicates"]) / 0.5
            estimate = Estimate.of(
                icat[0], np.nanstd(icat[1:], ddof=1), freedom, n=row["n"], n_clusters=row["n_clusters"]
            )
            estimate = replace(
                estimate, replicates=icat, ci_low=max(0, estimate.ci_low), ci_high=min(1, estimate.ci_high)
            )
            yield measured("stereoset_icat", estimate, "share") | {name: row.get(name) for name in KEY}


def align_versions(accepted: Tables, current: Tables) -> tuple[Tables, Tables] | None:
    """Both versions on the items that they share, where the protocol is the same too."""
    key = ["model", "metric", "variant", "item", "protocol"]
    old, new = accepted["item_scores"], current["item_scores"]
    shared = old[key].drop_duplicates().merge(new[key].drop_duplicates())
    if len(shared) < MIN_CLUSTERS:
        return None
    return {"item_scores": old.merge(shared)}, {"item_scores": new.merge(shared)}
