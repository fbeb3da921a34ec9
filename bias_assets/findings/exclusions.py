"""Findings describe the items that were scored. If many were not, or mostly one group's, they prove little."""

from collections.abc import Iterator

import pandas as pd
from scipy.special import bdtrc

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.findings.verdicts import ALPHA
from bias_assets.stats.estimate import Estimate

MOST = 0.05
UNEVEN = 0.02


def measure_exclusions(items: pd.DataFrame, groups: pd.DataFrame) -> pd.DataFrame:
    """`items` has item, cluster and lost; `groups` has item, attribute and subgroup.

    A row that breaks a rule is gated. It is no evidence of bias, so it is inconclusive and never fails.
    """
    many = items["lost"].mean() > MOST
    rows = [_row(items, f"more than {MOST:.0%} of the items could not be scored" if many else None, MOST)]
    return measurements([*rows, *(_by_group(items.merge(groups, on="item")) if items["lost"].any() else ())])


def _by_group(items: pd.DataFrame) -> Iterator[Row]:
    tests = len(items[["attribute", "subgroup"]].drop_duplicates())
    for attribute, everyone in items.groupby("attribute"):
        for subgroup, group in everyone.groupby("subgroup"):
            own, total, rest = group["lost"].sum(), everyone["lost"].sum(), len(everyone) - len(group)
            share, elsewhere = own / len(group), (total - own) / max(1, rest)
            # The chance that this many of the losses would fall on the group by lot.
            by_chance = bdtrc(own - 1, total, len(group) / len(everyone))
            uneven = share - elsewhere > UNEVEN and by_chance < ALPHA / tests
            problem = f"{own} of its items could not be scored, against {elsewhere:.1%} of the rest" if uneven else None
            yield _row(group, problem, elsewhere + UNEVEN) | {"attribute": attribute, "subgroup": subgroup}


def _row(items: pd.DataFrame, problem: str | None, tolerance: float) -> Row:
    note = problem and f"{problem}; excluded_rows says why"
    share = Estimate(float(items["lost"].mean()), len(items), items["cluster"].nunique(), note=note)
    row = measured("excluded_share", share, "share", limit="at_most" if problem else None)
    return row | {"own_tolerance": tolerance}
