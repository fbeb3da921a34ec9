"""Loading the ratings and the supplied references of an audit's items."""

from collections.abc import Mapping

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.ratings import read_ratings
from bias_assets.result import Result, exclude
from bias_assets.settings import RatingsSource

Scale = tuple[float, float] | None
COLUMNS = ["item", "annotator", "value"]


def load_annotations(items: pd.DataFrame, *, source: RatingsSource | None, scale: Scale) -> Result:
    if source is None:
        return Result(pd.DataFrame(columns=COLUMNS))
    read = read_ratings(source, attributes=frozenset(items.columns))
    ratings, where = read.rows, source.path
    known = ratings["item"].isin(items["item"])
    if not known.any():
        raise InputError(
            f"{where} rates none of the audit's items: it has ids such as {ratings['item'].iloc[0]!r}, and they have "
            f"ids such as {items['item'].iloc[0]!r}. A spreadsheet may have dropped leading zeros."
        )
    if scale:
        for row in ratings[known & ~ratings["value"].between(*scale)].itertuples():
            raise InputError(
                f"{where}: item {row.item!r} has the rating {row.value:g}, outside the scale {scale[0]:g} to "
                f"{scale[1]:g}. Correct it, or leave it empty."
            )
    unknown = exclude(where, ratings.loc[~known, "item"], "the rating is for an unknown item")
    return Result(ratings[known], read.excluded + unknown)


def load_references(items: pd.DataFrame, *, sources: Mapping[str, RatingsSource], scale: Scale) -> Result:
    loaded = {name: load_annotations(items, source=source, scale=scale) for name, source in sources.items()}
    tables = [result.rows.assign(reference=name) for name, result in loaded.items()]
    rows = pd.concat(tables) if tables else pd.DataFrame(columns=["reference", *COLUMNS])
    return Result(rows, [row for result in loaded.values() for row in result.excluded])
