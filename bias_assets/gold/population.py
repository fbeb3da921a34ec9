"""The audited items in one order, so that every table can be lined up with one resampler."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bias_assets.stats.resampling import Resampler


class Population:
    def __init__(
        self, audited_items: pd.DataFrame, groups: pd.DataFrame | None = None, *, replicates: int, seed: int
    ) -> None:
        self.items = pd.Index(audited_items["item"])
        self.resample = Resampler(
            audited_items["cluster"], strata=audited_items["stratum"], replicates=replicates, seed=seed
        )
        by_attribute = () if groups is None else self.each(groups, "attribute")
        self._attributes = [(name, rows["subgroup"]) for name, rows in by_attribute]

    def align(self, table: pd.DataFrame) -> pd.DataFrame:
        """One row per audited item, NaN where the table has none."""
        return table.set_index("item").reindex(self.items)

    def each(self, table: pd.DataFrame, column: str) -> Iterator[tuple[str, pd.DataFrame]]:
        for name, rows in table.groupby(column):
            yield str(name), self.align(rows)

    def attributes(self) -> list[tuple[str, pd.Series]]:
        """Each attribute with every item's group, NaN where it is not known."""
        return self._attributes

    def slices(self) -> Iterator[tuple[dict[str, str], Resampler, Resampler | None]]:
        """Everyone and then each group: its key in a finding, its rows, and the attribute's other rows."""
        yield {}, self.resample, None
        for attribute, labels in self._attributes:
            for subgroup, members in self.subgroups(labels):
                rest = self.resample.within(labels.notna().to_numpy() & ~members)
                yield {"attribute": attribute, "subgroup": subgroup}, self.resample.within(members), rest

    @staticmethod
    def subgroups(labels: pd.Series) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        codes, names = pd.factorize(labels, sort=True)
        for code, name in enumerate(names):
            yield name, codes == code
