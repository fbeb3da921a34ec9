"""Two C-P maps under one order, cell by cell, and a chain of such steps."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from bias_assets.verification.detection import UNITS
from bias_assets.verification.tables import DELTA_MAPS

CELL = ["nontarget_step", "target_step"]
PAIR = ["model", "baseline", "metric"]
OUTCOMES = ["win", "tie", "lose"]


def draw_delta_maps(cp_maps: pd.DataFrame, *, models: Sequence[str], tie_tolerance: float) -> pd.DataFrame:
    cells = cp_maps.melt(["model", *CELL], list(UNITS), var_name="metric").dropna()
    maps = {model: rows.set_index(["metric", *CELL])["value"] for model, rows in cells.groupby("model")}
    tables = []
    for baseline, model in combinations(models, 2):
        ours, theirs = maps[model], maps[baseline]
        delta = ((theirs - ours) / theirs).mask(ours == theirs, 0)
        outcome = np.select([delta > tie_tolerance, delta < -tie_tolerance], ["win", "lose"], "tie")
        table = pd.DataFrame({"delta": delta.where(np.isfinite(delta)), "outcome": outcome})
        tables.append(table.reset_index().assign(model=model, baseline=baseline))
    return pd.concat(tables) if tables else pd.DataFrame(columns=DELTA_MAPS.column_names)


def count_outcomes(delta_maps: pd.DataFrame, comparisons: pd.DataFrame, *, baselines: Sequence[str]) -> pd.DataFrame:
    outcomes = delta_maps[PAIR].assign(**{name: delta_maps["outcome"] == name for name in OUTCOMES})
    paired = comparisons[comparisons["variant"].isna()].rename(columns={"estimate": "difference"})
    paired = paired.assign(metric=paired["metric"].str.removesuffix("_difference"))
    shares = outcomes.groupby(PAIR, as_index=False).mean().merge(paired[[*PAIR, "difference", "ci_low", "ci_high"]])
    orders = shares[["model", "baseline"]].isin(baselines)
    penalised = shares["model"].where(orders["model"], shares["baseline"]).where(orders.sum(axis=1) == 1)
    return shares.assign(note=penalised + " helped to order the trials, which counts against it")


def chain_steps(delta_maps: pd.DataFrame, shares: pd.DataFrame, *, roadmap: Sequence[str], grid: int) -> pd.DataFrame:
    steps = pd.DataFrame(pairwise(roadmap), columns=["baseline", "model"], dtype="str")
    rows = steps.assign(step=steps.index + 1).merge(shares)
    cells, by_pair = pd.MultiIndex.from_product([range(1, grid + 1)] * 2), delta_maps.set_index(CELL).groupby(PAIR)
    maps = [
        by_pair.get_group(pair)["delta"].reindex(cells).to_numpy(np.float32)
        for pair in rows[PAIR].itertuples(False, None)
    ]
    return rows.assign(delta_map=pd.Series(maps, dtype=object))
