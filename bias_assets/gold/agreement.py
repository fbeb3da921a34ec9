"""Agreement between annotators, as tallies.

Each takes a frame of judgements: `row` (the item's position), `unit` (the item, or a token of it), and
`value`. One label throughout leaves alpha and kappa undefined.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bias_assets.gold.tallies import Tally
from bias_assets.stats.estimate import Estimate, Floats, Link
from bias_assets.stats.resampling import Resampler, ratio


def krippendorff_alpha(
    annotations: pd.DataFrame,
    *,
    level: Literal["nominal", "interval"] = "nominal",
    replicates: int = 2000,
    seed: int = 0,
) -> Estimate:
    """From item and value, with an interval over items; 0 is chance and 1 is perfect agreement."""
    row, items = pd.factorize(annotations["item"], sort=True)
    judgements = pd.DataFrame({"row": row, "unit": row, "value": annotations["value"].to_numpy()}).dropna()
    tally = (nominal_alpha if level == "nominal" else interval_alpha)(judgements, len(items))
    return tally.estimate(Resampler(items, replicates=replicates, seed=seed))


def nominal_alpha(judgements: pd.DataFrame, n_rows: int) -> Tally:
    row, counts, size, agreeing = _label_counts(judgements)

    def alpha(disagreement: Floats, *labels: Floats) -> Floats:
        n = sum(labels, np.zeros_like(disagreement))
        return 1 - (n - 1) * ratio(disagreement, n**2 - sum(count**2 for count in labels))

    return _by_row([size - agreeing], counts, row, n_rows, alpha)


def raw_agreement(judgements: pd.DataFrame, n_rows: int) -> Tally:
    """The chance that another annotator of the same unit gives the same answer."""
    row, _, size, agreeing = _label_counts(judgements)
    return _by_row([agreeing, size], None, row, n_rows, ratio, "arcsine")


def interval_alpha(judgements: pd.DataFrame, n_rows: int) -> Tally:
    """Squared differences are variances, so no table of values by values is needed."""
    judgements, unit, row = _pairable(judgements)
    values = judgements["value"].to_numpy(float)
    values = values - (np.median(values) if len(values) else 0)
    size, total, squares = (np.bincount(unit, weights) for weights in (None, values, values**2))

    def alpha(within: Floats, n: Floats, total: Floats, squares: Floats) -> Floats:
        return 1 - (n - 1) * ratio(within, n * squares - total**2)

    return _by_row([(size * squares - total**2) / (size - 1), size, total, squares], None, row, n_rows, alpha)


def cohen_kappa(first: pd.DataFrame, second: pd.DataFrame, n_rows: int) -> Tally:
    pairs = first.merge(second, on=["row", "unit"])
    codes, labels = pd.factorize(pd.concat([pairs["value_x"], pairs["value_y"]]))
    ours, theirs = np.split(codes, 2)
    units = np.tile(np.arange(len(pairs)), 2)
    margins = sparse.csr_array(
        (np.ones(len(codes)), (units, np.append(ours, theirs + len(labels)))), (len(pairs), 2 * len(labels))
    )

    def kappa(agreed: Floats, n: Floats, *counts: Floats) -> Floats:
        chance = sum(a * b for a, b in zip(counts[: len(labels)], counts[len(labels) :], strict=True))
        return ratio(n * agreed - chance, n**2 - chance)

    return _by_row([ours == theirs, np.ones(len(pairs))], margins, pairs["row"].to_numpy(), n_rows, kappa)


def _pairable(judgements: pd.DataFrame) -> tuple[pd.DataFrame, NDArray[np.intp], NDArray[np.intp]]:
    """The judgements of units that have two or more, each one's unit, and each unit's row."""
    judgements = judgements[judgements.duplicated("unit", keep=False)]
    _, first, unit = np.unique(judgements["unit"].to_numpy(int), return_index=True, return_inverse=True)
    return judgements, unit, judgements["row"].to_numpy(int)[first]


def _label_counts(judgements: pd.DataFrame) -> tuple[NDArray[np.intp], sparse.csr_array, Floats, Floats]:
    judgements, unit, row = _pairable(judgements)
    codes, labels = pd.factorize(judgements["value"])
    counts = sparse.csr_array((np.ones(len(unit)), (unit, codes)), (len(row), len(labels)))
    size = counts.sum(axis=1)
    return row, counts, size, ((counts * counts).sum(axis=1) - size) / (size - 1)


def _by_row(
    columns: list[Any],
    counts: sparse.csr_array | None,
    row: NDArray[np.intp],
    n_rows: int,
    statistic: Callable[..., Floats],
    link: Link = "signed_arcsine",
) -> Tally:
    table = sparse.csr_array(np.column_stack(columns).astype(float))
    if counts is not None:
        table = sparse.hstack([table, counts], format="csr")
    membership = sparse.csr_array((np.ones(len(row)), (row, np.arange(len(row)))), (n_rows, len(row)))
    return Tally(membership @ table, np.bincount(row, minlength=n_rows) > 0, statistic, link)
