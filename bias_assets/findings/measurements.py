"""Rows of measurements, as every method returns them."""

from collections.abc import Callable, Iterable
from math import nan
from typing import Any, Literal

import numpy as np
import pandas as pd

from bias_assets.findings.tables import MEASUREMENT_COLUMNS
from bias_assets.stats.estimate import Estimate

Row = dict[str, Any]
Limit = Literal["within", "at_least", "at_most", "never"]

_TYPES = {"text": "str", "number": float, "integer": int}


def measured(
    metric: str,
    estimate: Estimate,
    unit: str,
    *,
    neutral: float = nan,
    limit: Limit | None = None,
    gold_sd: float = nan,
    **key: str | None,
) -> Row:
    """`limit` makes the row gated. With `gold_sd`, its tolerance is that many points per unit."""
    row = vars(estimate) | key | {"metric": metric, "unit": unit, "neutral": neutral}
    row["estimate"] = row.pop("value")
    return row | {"limit": limit, "gold_sd": gold_sd}


def measurements(rows: Iterable[Row], **key: str | None) -> pd.DataFrame:
    types = {column.name: _TYPES[column.type] for column in MEASUREMENT_COLUMNS}
    return pd.DataFrame([row | key for row in rows], columns=[*types, "replicates"]).astype(types)


def paired_difference(new: Row, old: Row, transform: Callable[[Any], Any] = lambda values: values) -> Estimate:
    """Of two rows that were measured under the same draws."""
    counts = {"n": new["n"], "n_clusters": new["n_clusters"]}
    if not all(isinstance(row["replicates"], np.ndarray) for row in (new, old)):
        return Estimate(nan, note="one side is undefined", **counts)
    change, freedom = transform(new["replicates"]) - transform(old["replicates"]), new["degrees_of_freedom"]
    error = float(np.nanstd(change[1:], ddof=1) * np.sqrt((freedom + 1) / freedom))
    return Estimate.of(float(change[0]), error, freedom, **counts).noting(
        f"from {old['estimate']:.3g} to {new['estimate']:.3g}"
    )
