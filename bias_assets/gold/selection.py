"""The audit's own gold, and the items that can be audited against it."""

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.result import Result, exclude


def choose_gold(references: pd.DataFrame, *, gold: str) -> pd.DataFrame:
    return references.loc[references["reference"] == gold, ["item", "value", "reference"]]


def choose_items(predictions: pd.DataFrame, gold: pd.DataFrame, items: pd.DataFrame, *, cluster: str) -> Result:
    """The items with a prediction and a gold value, and the independent unit that each belongs to."""
    predicted = items[items["item"].isin(predictions["item"])]
    rated = predicted["item"].isin(gold["item"])
    if not rated.any():
        raise InputError("No item has both a prediction and a gold value. Check that the ratings cover the test items.")
    audited = pd.DataFrame({"item": predicted["item"], "cluster": predicted[cluster]})[rated]
    return Result(audited, exclude("predictions", predicted.loc[~rated, "item"], "the item has no gold value"))
