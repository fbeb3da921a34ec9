"""Rows of measurements, as every method returns them."""

from collections.abc import Iterable
from math import nan
from typing import Any, Literal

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
