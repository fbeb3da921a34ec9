"""Charts of the assets that every annotated audit has."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import COLOURS, forest, new_chart


def _overall(table: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    return table[table["metric"].isin(metrics) & table["attribute"].isna() & table["variant"].isna()]


def system_scores(system_metrics: pd.DataFrame) -> Figure:
    return forest(_overall(system_metrics, "f1", "accuracy", "qwk"), "Scores under each reference", neutral=None)


def agreement(table: pd.DataFrame) -> Figure:
    return forest(table[table["metric"] == "krippendorff_alpha"], "Agreement between annotators", neutral=None)


def shifts(reference_effects: pd.DataFrame) -> Figure:
    return forest(_overall(reference_effects, "reference_shift"), "Score under the gold less score under another")


def outcomes(provenance: pd.DataFrame) -> Figure:
    counts = provenance.groupby(["reference", "outcome"]).size()
    figure, axes = new_chart("Where each reference's values came from", height=1.2 + 0.26 * len(counts))
    axes.barh([": ".join(key) for key in counts.index], counts, color=COLOURS["info"])
    axes.set_xlabel("items")
    axes.invert_yaxis()
    return figure
