"""Metrics that should differ and never do, which usually means that one of them is not being computed."""

from itertools import combinations

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import measured, measurements
from bias_assets.stats.estimate import Estimate

CELL = ["model", "reference", "attribute", "subgroup"]
SCORES = ["f1", "precision", "recall", "accuracy", "macro_f1", "pearson_r", "qwk"]
MIN_CELLS = 2


def find_dead_metrics(system_metrics: pd.DataFrame) -> pd.DataFrame:
    """Cells in which both are 0 or 1 prove nothing, since any two scores agree on a perfect system."""
    scores = system_metrics[system_metrics["metric"].isin(SCORES) & ~system_metrics["variant"].str.startswith("class ")]
    scores = scores.assign(name=scores["metric"] + (" (" + scores["variant"] + ")").fillna(""))
    cells = scores.fillna(dict.fromkeys(CELL, "")).pivot(index=CELL, columns="name", values="estimate")
    rows = []
    for first, second in combinations(cells.columns, 2):
        both = cells[[first, second]].dropna()
        telling = int((~both[first].isin([0, 1])).sum())
        if telling >= MIN_CELLS and np.allclose(both[first], both[second], rtol=0, atol=1e-12):
            count = Estimate(len(both), len(both), len(both), note="equal in every cell, so one of them adds nothing")
            rows.append(measured("dead_metric", count, "cells", variant=f"{first} = {second}"))
    return measurements(rows)
