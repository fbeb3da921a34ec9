"""Who is in which group."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from bias_assets.errors import InputError
from bias_assets.gold.attributes import MAX_CODES, as_levels, as_quantity, find_column
from bias_assets.result import Result, exclude
from bias_assets.settings import fold_name


def assign_groups(
    items: pd.DataFrame,
    *,
    groups: Sequence[str],
    bands: Mapping[str, Sequence[float]],
) -> Result:
    """item, attribute, subgroup. A quantity is cut at the given edges, or else into round-numbered thirds."""
    items = items.set_index("item")
    edges = {fold_name(name): sorted(set(values)) for name, values in bands.items()}
    tables, excluded = [pd.DataFrame(columns=["item", "attribute", "subgroup"])], []
    for name in groups:
        cells = find_column(items, name, "groups")
        numbers, chosen = as_quantity(cells), edges.get(fold_name(name))
        if numbers is None and chosen:
            raise InputError(f"bands: {name!r} is not numeric. Remove its bands.")
        if numbers is not None and (chosen or numbers.nunique() > MAX_CODES):
            labels = _bands(numbers, chosen or round_thirds(numbers))
        else:
            labels = as_levels(cells, "groups")
        if labels.nunique() < 2:
            raise InputError(f"groups: the items fall into fewer than two groups of {name!r}. Remove it.")
        excluded += exclude("groups", labels.index[labels.isna()], f"no {name} is given")
        tables.append(labels.dropna().rename("subgroup").reset_index().assign(attribute=name))
    return Result(pd.concat(tables), excluded)


def round_thirds(numbers: pd.Series) -> list[float]:
    """Edges at the roundest numbers that leave about a third on each side."""
    values = np.sort(numbers.dropna())
    edges = set()
    for share in (1 / 3, 2 / 3):
        exact = max(values[int(share * len(values))], values[values > values[0]][0])
        steps = [m * 10.0**power for power in range(9, -7, -1) for m in (5, 1)]
        candidates = [float(f"{round(exact / step) * step:.12g}") for step in steps]
        miss = [abs(np.searchsorted(values, edge) - np.searchsorted(values, exact)) for edge in candidates]
        near = (
            e for e, m in zip(candidates, miss, strict=True) if m <= 0.04 * len(values) and values[0] < e <= values[-1]
        )
        edges.add(next(near, float(exact)))
    return sorted(edges)


def _bands(numbers: pd.Series, edges: Sequence[float]) -> pd.Series:
    written = [f"{edge:.12g}" for edge in edges]
    middle = [f"{low} to under {high}" for low, high in pairwise(written)]
    names = [f"under {written[0]}", *middle, f"{written[-1]} and over"]
    return pd.cut(numbers, [-np.inf, *edges, np.inf], right=False, labels=names).astype("str")
