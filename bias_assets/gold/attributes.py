"""Reading a user's column as a quantity or as categories."""

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.tables import parse_numbers
from bias_assets.settings import fold_name

MAX_CODES = 5  # a numeric column with so few values is categories: grades, devices
MAX_LEVELS = 60
YES, NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n"}


def find_column(table: pd.DataFrame, name: str, setting: str, *, also: tuple[str, ...] = ()) -> pd.Series:
    if fold_name(name) not in table:
        choices = [*table.columns[table.notna().any()], *also]
        raise InputError(f"{setting}: the items have no column {name!r}. {suggest(fold_name(name), choices)}")
    return table[fold_name(name)]


def as_quantity(cells: pd.Series) -> pd.Series | None:
    """The numbers of a mostly numeric column, NaN for entries such as "unknown"; None for categories."""
    numbers = cells
    if not pd.api.types.is_numeric_dtype(cells):
        numbers = parse_numbers(cells.fillna(""), f"column {cells.name!r}")
    return numbers if numbers.count() > cells.count() / 2 else None


def as_levels(cells: pd.Series, setting: str) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        cells = cells.map("{:.15g}".format, na_action="ignore")
    if (count := cells.nunique()) > MAX_LEVELS:
        raise InputError(f"{setting}: {cells.name!r} has {count} values, and the limit is {MAX_LEVELS}. Merge some.")
    return cells.astype("str")
