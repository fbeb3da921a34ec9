"""Gold standards for numeric scores: built from the ratings, or supplied by the user."""

from collections.abc import Mapping

import pandas as pd

from bias_assets.gold.ability import measure_ability
from bias_assets.gold.settings import SCORE_RULES


def build_references(
    raw_annotations: pd.DataFrame, supplied_references: pd.DataFrame, *, reliabilities: Mapping[str, float]
) -> pd.DataFrame:
    """One row per reference and item. Rules over the same ratings share one measure of ability."""
    tables = {str(name): _pool(ratings, "mean") for name, ratings in supplied_references.groupby("reference")}
    if len(raw_annotations):
        tables |= {rule: _pool(raw_annotations, rule) for rule in SCORE_RULES}
    references = pd.concat(tables, names=["reference"]).reset_index()
    return references.assign(reliability=references["reference"].map(reliabilities).astype(float))


def _pool(ratings: pd.DataFrame, rule: str) -> pd.DataFrame:
    return measure_ability(ratings).assign(value=ratings.groupby("item")["value"].agg(rule))
