"""A seeded sample of items for experts to check, from each side of each concept and from each group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bias_assets.errors import InputError
from bias_assets.report.rows import spreadsheet_safe

ITEM_TABLES = ("recordings", "texts", "items")
NEEDED = (*ITEM_TABLES, "concepts", "groups", "audited_items", "gold", "predictions")


def sample_items(tables: Mapping[str, pd.DataFrame], *, size: int, seed: int) -> pd.DataFrame:
    """`tables` are those of NEEDED that the audit has. A quantity's sides are its top and bottom thirds."""
    sides = []
    for name, rows in tables["concepts"].groupby("concept") if "concepts" in tables else ():
        if rows["contrast"].notna().any():
            one, _, zero = rows["contrast"].iloc[0].rpartition(" against ")
            side = rows["value"].map({1: one, 0: zero})
        else:
            low, high = rows["value"].quantile([1 / 3, 2 / 3])
            side = np.select([rows["value"] <= low, rows["value"] >= high], ["low", "high"], "")
        sides.append(rows[["item"]].assign(concept=name, side=side))
    if "groups" in tables:
        groups = tables["groups"].rename(columns={"attribute": "concept", "subgroup": "side"})
        sides.append(groups[~groups["concept"].isin([side["concept"].iloc[0] for side in sides])])
    if not any(map(len, sides)):
        raise InputError("There is nothing to sample: the audit has no concepts or groups of items.")
    rows = pd.concat(sides).query("side != ''").merge(tables["audited_items"][["item"]])
    rows = rows.sample(frac=1, random_state=seed).groupby(["concept", "side"]).head(size)
    items = next(tables[name] for name in ITEM_TABLES if name in tables)
    rows = rows[["concept", "side", "item"]].merge(
        items.filter(items=["item", "path", "start", "end", "text"]).dropna(axis=1, how="all")
    )
    rows["gold"] = rows["item"].map(tables["gold"].set_index("item")["value"])
    predictions = tables["predictions"].pivot(index="item", columns="model", values="value").add_prefix("predicted by ")
    rows = rows.join(predictions, on="item").sort_values(["concept", "side", "item"])
    return rows.assign(side_is_right="", score_is_fair="", comment="").map(spreadsheet_safe)
