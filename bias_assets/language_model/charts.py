"""Charts of a language-model audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import forest, in_percent


def preferences(findings: pd.DataFrame) -> Figure:
    rows = findings[
        findings["metric"].isin(["crows_pairs", "stereoset_ss", "stereoset_lms"]) & findings["variant"].isna()
    ]
    rows = rows.dropna(subset="estimate").sort_values(["attribute", "metric", "subgroup"], na_position="first")
    return in_percent(
        forest(rows, "Preference for the stereotype (50% is none), beside language ability (LMS)", neutral=0.5)
    )


def effects(findings: pd.DataFrame) -> Figure:
    rows = findings[findings["baseline"].isna() & findings["variant"].isna() & findings["subgroup"].isna()].dropna(
        subset="ci_low"
    )
    return forest(rows.sort_values(["concept", "attribute", "model"]), "Effects, with 95% intervals")
