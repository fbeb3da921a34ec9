"""How far each finding moves across gold standards."""

import pandas as pd

from bias_assets.findings.tables import KEY, SENSITIVITY_INTERVALS


def sensitivity_intervals(findings_by_reference: pd.DataFrame) -> pd.DataFrame:
    """For each finding under the audit's gold: its range across all references, and how often its verdict holds."""
    key = [name for name in KEY if name != "reference"]
    rows = findings_by_reference.dropna(subset="reference").query("role != 'comparison'")
    rows = rows.assign(finding=rows.groupby(key, dropna=False).ngroup())
    own = rows[rows["role"] == "gold"].set_index("finding")
    ordered = rows.dropna(subset="estimate").sort_values(["estimate", "reference"]).groupby("finding")
    holds = (rows["verdict"] == rows["finding"].map(own["verdict"])).groupby(rows["finding"]).sum()
    intervals = own.assign(
        lowest=ordered["estimate"].first(),
        lowest_reference=ordered["reference"].first(),
        highest=ordered["estimate"].last(),
        highest_reference=ordered["reference"].last(),
        n_references=rows.groupby("finding").size(),
        n_same_verdict=holds.where(own["verdict"].reindex(holds.index) != "info"),
        fewest_rows=rows.groupby("finding")["n"].min(),
    )
    return intervals[SENSITIVITY_INTERVALS.column_names]
