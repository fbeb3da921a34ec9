"""What the two sets of a concept are matched on: level, device and length."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured
from bias_assets.gold.attributes import as_quantity
from bias_assets.settings import fold_name
from bias_assets.speaking.cavs import Mask
from bias_assets.stats.estimate import Estimate

SAME_AS = {"duration": "length"}


def list_covariates(
    items: pd.DataFrame, recordings: pd.DataFrame, *known: pd.DataFrame, match: Sequence[str]
) -> pd.DataFrame:
    """Level is the gold's value, or else a column of that name. What is not known is not matched."""
    found = recordings.set_index("item").filter(items=["level", "device"]).reindex(items["item"])
    for table in known:
        ours, theirs = ("level", "value") if "value" in table else ("length", "duration")
        found[ours] = table.set_index("item")[theirs]
    found = found.filter(items=match).reindex(columns=["level", "device", "length"])
    level = as_quantity(found["level"])
    level = (
        pd.Series(pd.factorize(found["level"], sort=True)[0], found.index).where(found["level"].notna())
        if level is None
        else level
    )
    return found.assign(level=level, device=found["device"].astype("str")).reset_index()


def usable(covariates: pd.DataFrame, concept: str, sets: tuple[Mask, Mask]) -> pd.DataFrame:
    """Those that both sets have, other than the concept itself."""
    own = fold_name(concept.partition("=")[0])
    columns = covariates.drop(columns=["item", SAME_AS.get(own, own)], errors="ignore")
    return columns.loc[:, [all(cells[rows].notna().any() for rows in sets) for _, cells in columns.items()]]


def strata_of(columns: pd.DataFrame) -> np.ndarray:
    """Quantities are cut into thirds."""
    coarse = [
        cells if name == "device" else cells.rank(pct=True).mul(3).apply(np.ceil) for name, cells in columns.items()
    ]
    return columns.groupby(coarse, dropna=False).ngroup().to_numpy() if coarse else np.zeros(len(columns), int)


def balance(columns: pd.DataFrame, samples: dict[str, Sequence[tuple[Mask, Mask]]], n_clusters: int) -> Iterator[Row]:
    """How far apart the sets are: in standard deviations, or for devices, in total variation."""
    for name, cells in columns.items():
        values = (
            pd.get_dummies(cells).to_numpy(float)
            if name == "device"
            else cells.to_numpy(float)[:, None] / (cells.std() or 1)
        )
        for stage, pairs in samples.items():
            gaps = np.mean(
                [np.nanmean(values[first], axis=0) - np.nanmean(values[second], axis=0) for first, second in pairs],
                axis=0,
            )
            size = np.abs(gaps).sum() / 2 if name == "device" else gaps[0]
            estimate = Estimate(float(size), int(np.sum(pairs[0])), n_clusters)
            yield measured("set_balance", estimate, "share" if name == "device" else "sd", variant=f"{name}, {stage}")
