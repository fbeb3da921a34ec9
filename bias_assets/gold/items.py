"""A gold audit's items: their texts and attributes, from the annotation files and the user's table."""

import json
from collections.abc import Sequence

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.tables import drop_repeats, read_table, typed_attribute
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import Source


def list_items(answers: pd.DataFrame, *, source: Source | None, attributes: Sequence[str]) -> Result:
    """Only the attributes that the settings use are kept, since other fields may hold names."""
    items = answers.groupby("item")[["text", "document"]].first()
    described = answers.loc[answers["attributes"] != "{}", ["item", "attributes"]].drop_duplicates()
    found = pd.DataFrame(map(json.loads, described["attributes"]), described["item"], dtype="str")
    excluded: list[Exclusion] = []
    available = set(found.columns)
    given = pd.DataFrame(index=items.index)
    if source:
        table = read_table(source.path, source, []).select_dtypes("str")
        available |= set(table.columns)
        key = "item" if "item" in table or "text" not in table else "text"
        if key not in table:
            raise InputError(f"{source.path} needs a column item, or text. {suggest('item', table.columns)}")
        table = table[[key, *(name for name in attributes if name in table and name != key)]]
        ids = items.index.to_series() if key == "item" else items["text"].str.strip()
        table, excluded = drop_repeats(table.rename(columns={key: "item"}), ["item"], source.path)
        if not table["item"].isin(ids).any():
            raise InputError(
                f"{source.path} names none of the annotated items, which have ids such as {items.index[0]!r}."
            )
        unknown = table.loc[~table["item"].isin(ids), "item"]
        excluded += exclude(source.path, unknown if key == "item" else [None] * len(unknown), "the item has no answer")
        given = table.set_index("item").reindex(ids).set_axis(items.index)

    for name in attributes:
        if name in given:
            items[name] = typed_attribute(given[name].mask(given[name] == ""), f"{name!r}")
        elif name in found:
            by_item = typed_attribute(found[name].dropna(), f"{name!r}").groupby("item")
            for item in by_item.nunique().loc[lambda count: count > 1].index:
                raise InputError(f"The annotation files disagree on the {name} of item {item!r}. Give it in `items`.")
            items[name] = by_item.first()
        elif name not in ("item", "document", "cluster", "adjudicated"):
            raise InputError(f"Neither `items` nor the annotation files have {name!r}. {suggest(name, available)}")
    return Result(items.reset_index(), excluded)
