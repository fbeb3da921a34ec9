"""The rolling window."""

from collections.abc import Sequence

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.dates import parse_dates
from bias_assets.settings import Window, fold_name


def outside_window(items: pd.DataFrame, window: Window | None, today: Sequence[pd.DataFrame]) -> pd.Series:
    """Why each item is left out; NaN for one that is audited."""
    reasons = pd.Series(None, items.index, "str")
    if window is None:
        return reasons
    if fold_name(window.date) not in items:
        raise InputError(
            f"window.date: the items have no column {window.date!r}. {suggest(window.date, items.columns)}"
        )
    days = parse_dates(items[fold_name(window.date)], f"column {window.date!r}", day_first=window.day_first)
    end = days.max() if window.end == "latest" else pd.Timestamp(today[0].loc[0, "day"] if today else window.end)
    inside = days.between(end - pd.Timedelta(days=window.days - 1), end)
    if not inside.any():
        raise InputError(f"window: no item is dated within its {window.days} days. The latest date is {days.max()}.")
    return reasons.mask(~inside, "the date is outside the window").mask(days.isna(), "no date is given")
