"""Numeric ratings, from a long or wide table or from speechocean762's files."""

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.speechocean import read_scores
from bias_assets.readers.tables import drop_repeats, one_spelling, read_table, require_numbers
from bias_assets.result import Result, exclude
from bias_assets.settings import RatingsSource, fold_name

VALUE_NAMES = ["value", "rating", "score"]
_NAME_THE_RATERS = 'If that column is not a rater, list those that are: { path = "...", raters = ["a", "b"] }.'


def read_ratings(source: RatingsSource, *, attributes: frozenset[str] = frozenset()) -> Result:
    """item, annotator, value. `attributes` are columns known to describe the items, and so not raters."""
    where = source.path
    if where.suffix.lower() == ".json":
        ratings = read_scores(where, fold_name(source.trait or "total"))
    else:
        ratings = _from_table(read_table(source, ["item"]).select_dtypes("str"), source, attributes)
    excluded = []
    for unusable, reason in (
        (ratings["item"] == "", "no item is given"),
        (ratings["annotator"] == "", "no annotator is given"),
        (ratings["value"].isna(), "the rating is empty"),
    ):
        excluded += exclude(where, ratings.loc[unusable & ratings["item"].notna(), "item"], reason)
        ratings["item"] = ratings["item"].mask(unusable)
    ratings, repeats = drop_repeats(ratings.dropna(), ["item", "annotator"], where)
    if ratings.empty:
        raise InputError(f"{where} holds no rating.")
    return Result(ratings, excluded + repeats)


def _from_table(table: pd.DataFrame, source: RatingsSource, attributes: frozenset[str]) -> pd.DataFrame:
    where, trait = source.path, source.trait and fold_name(source.trait)
    if "trait" in table:
        traits = table.pop("trait").map(fold_name)
        if trait not in set(traits) and (trait or traits.nunique() > 1):
            raise InputError(f"{where}: set `trait` to one of its traits. {suggest(trait or '', set(traits))}")
        table, trait = table[traits == trait] if trait else table, None
    elif trait and trait not in table:
        raise InputError(f"{where} has no column {trait!r}. {suggest(trait, table.columns)}")

    if source.raters or not (trait or "annotator" in table or "value" in table):
        return _from_wide(table, source, attributes)
    column = trait or next((name for name in VALUE_NAMES if name in table), None)
    if column is None:
        raise InputError(f'{where} has no column "value". Name the column of ratings with trait = "...".')
    annotators = one_spelling(table["annotator"]) if "annotator" in table else "rating"
    values = require_numbers(table[column], where)
    return pd.DataFrame({"item": table["item"], "annotator": annotators, "value": values})


def _from_wide(table: pd.DataFrame, source: RatingsSource, attributes: frozenset[str]) -> pd.DataFrame:
    where = source.path
    raters = [fold_name(name) for name in source.raters] or [c for c in table if c not in {"item", *attributes}]
    for name in set(raters) - set(table.columns):
        raise InputError(f"{where} has no column {name!r}. {suggest(name, table.columns)}")
    if not raters:
        raise InputError(f"{where} has no column of ratings.")
    values = pd.DataFrame({name: require_numbers(table[name], where, _NAME_THE_RATERS) for name in raters})
    if not source.raters:
        _refuse_stray_column(values, source)
    # An empty cell is work that a rater was not given. Only a row with no rating at all is worth counting.
    unrated = pd.DataFrame({"item": table.loc[values.isna().all(axis=1), "item"], "annotator": raters[0]})
    rated = [pd.DataFrame({"item": table["item"], "annotator": name, "value": values[name]}) for name in raters]
    return pd.concat([pd.concat(rated).dropna(), unrated])


def _refuse_stray_column(values: pd.DataFrame, source: RatingsSource) -> None:
    """A column of ages or row numbers would otherwise be averaged into the gold."""
    for name in values.columns:
        others = values.drop(columns=name).stack().dropna()
        reach = (others.max() - others.min()) / 2
        middle = values[name].median()
        if reach > 0 and (middle < others.min() - reach or middle > others.max() + reach):
            raise InputError(f"{source.path}: column {name!r} is on another scale than the rest. {_NAME_THE_RATERS}")
