"""The audit's own gold, the items that can be audited against it, and the units that are resampled."""

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.findings.exclusions import measure_exclusions
from bias_assets.gold.attributes import NO, YES, as_levels, find_column
from bias_assets.monitoring.window import outside_window
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import Window


def choose_gold(references: pd.DataFrame, *, gold: str) -> pd.DataFrame:
    rows = references.loc[references["reference"] == gold, ["item", "value", "reference", "settled"]]
    if rows.empty:
        choices = suggest(gold, references["reference"].unique())
        raise InputError(f"gold = {gold!r} is not a rule, a reference or an annotator here. {choices}")
    return rows


def sampling_units(
    items: pd.DataFrame, *today: pd.DataFrame, cluster: str | None, strata: str | None, window: Window | None = None
) -> Result:
    """Without a setting, the cluster is a column of that name, else the document, else the item."""
    if cluster or "cluster" in items:
        clusters = find_column(items, cluster or "cluster", "cluster")
        for item in items.loc[clusters.isna(), "item"]:
            raise InputError(f"Item {item!r} has no {cluster or 'cluster'}. Every item needs one, for the intervals.")
    else:
        clusters = items["document"].fillna(items["item"])
    stratum = as_levels(find_column(items, strata, "strata"), "strata").fillna("") if strata else ""
    flags = items.get("adjudicated", pd.Series(index=items.index)).astype("str").str.lower().fillna("no")
    for row, flag in flags[~flags.isin(YES | NO)].items():
        raise InputError(f"Item {items.loc[row, 'item']!r} has adjudicated = {flag!r}. Write yes or no.")
    units = {"item": items["item"], "cluster": clusters.astype("str"), "stratum": stratum}
    outside = outside_window(items, window, today).set_axis(items["item"])
    excluded = [Exclusion("window", str(item), reason) for item, reason in outside.dropna().items()]
    return Result(pd.DataFrame(units | {"adjudicated": flags.isin(YES)})[outside.isna().to_numpy()], excluded)


def choose_items(
    predictions: pd.DataFrame, gold: pd.DataFrame, units: pd.DataFrame, *, held_out: bool = False
) -> Result:
    """The items that the gold and every system cover, so that no system gains by skipping hard ones.

    With `held_out`, only some items are meant to have predictions, and the rest are not counted.
    """
    systems = units["item"].map(predictions["item"].value_counts()).fillna(0)
    complete, rated = systems == predictions["model"].nunique(), units["item"].isin(gold["item"])
    if not (complete & rated).any():
        raise InputError("No item has both a gold value and a prediction from every system. Check their ids.")
    excluded = exclude("gold", units.loc[complete & ~rated, "item"], "the item has no gold value")
    if not held_out:
        excluded += exclude("predictions", units.loc[~complete & rated, "item"], "not every system answered")
    return Result(units[complete & rated], excluded)


def measure_unscored(
    audited: pd.DataFrame, units: pd.DataFrame, gold: pd.DataFrame, groups: pd.DataFrame, *splits: pd.DataFrame
) -> pd.DataFrame:
    """Of the items that have a gold value and do not train. Rating only a sample is no loss."""
    units = units[units["item"].isin(gold["item"])]
    for uses in splits:
        units = units[units["item"].isin(uses.loc[uses["use"] != "train", "item"])]
    return measure_exclusions(units.assign(lost=~units["item"].isin(audited["item"])), groups)
