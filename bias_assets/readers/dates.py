"""Dates as people write them."""

import pandas as pd

from bias_assets.errors import InputError

DAY_AND_MONTH = r"^(\d{1,2})[-./](\d{1,2})[-./](\d{4}|\d{2})(?![\d])"


def parse_dates(cells: pd.Series, where: str, *, day_first: bool | None = None) -> pd.Series:
    """Each cell's day as written, whatever its time zone; NaT for an empty one."""
    if pd.api.types.is_numeric_dtype(cells):
        cells = cells.map("{:.0f}".format, na_action="ignore")
    written = pd.Series(cells.dropna().unique(), dtype="str")
    text = (
        written.str.normalize("NFKC").str.strip().str.replace(r"\s*[年月]\s*", "-", regex=True).str.replace("日", " ")
    )
    text = text.str.replace(r"[T ,]+\d{1,2}:\d{2}.*?(?= \d{4}$|$)", "", regex=True).str.strip()
    parts = text.str.extract(DAY_AND_MONTH)
    first, second = parts[0].astype(float), parts[1].astype(float)
    if day_first is None:
        day_first = bool((first > 12).any())
        if not (day_first or (second > 12).any()):
            for cell in written[first.notna() & (first != second)]:
                raise InputError(f"{where}: {cell!r} may have the day or the month first. Set window.day_first.")
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    year = parts[2].where(parts[2].str.len() == 4, "20" + parts[2])
    numeric = pd.to_datetime(year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce")
    # A bare number is a date only as 20270131; pandas would take others for years.
    spelled = text.where(first.isna() & (~text.str.fullmatch(r"[\d.]{1,7}")) & text.str.contains(r"\d{2}"))
    days = numeric.fillna(pd.to_datetime(spelled, format="mixed", errors="coerce"))
    for cell in written[~days.dt.year.between(1900, 2200)]:
        raise InputError(f"{where}: {cell[:40]!r} is not a date. Write it as 2027-01-31.")
    return pd.Series(days.to_numpy(), written).reindex(cells.astype("str")).set_axis(cells.index)
