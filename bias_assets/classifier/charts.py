"""Charts of a classifier audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.classifier.settings import UNTREATED
from bias_assets.report.charts import COLOURS, forest, in_percent, new_chart
from bias_assets.stats.resampling import MIN_CLUSTERS

TOP = 15


def shortcuts(report: pd.DataFrame) -> Figure:
    rows = report[(report["metric"] == "shortcut") & report["concept"].isna()]
    return in_percent(
        forest(rows.nlargest(TOP, "ci_low"), "The strongest shortcuts: a label's rate with a mention, less without")
    )


def slices(rows: pd.DataFrame) -> Figure:
    gaps = rows[rows["metric"] == "accuracy_gap"].dropna(subset="estimate")
    return in_percent(
        forest(
            gaps.nlargest(2 * TOP, "n").sort_values(["attribute", "subgroup"]),
            "Accuracy of the largest slices, less the rest's",
        )
    )


def flip_rates(rows: pd.DataFrame) -> Figure:
    flips = rows[
        (rows["metric"] == "flip_rate") & rows["subgroup"].isna() & (rows["variant"].isna() | rows["attribute"].isna())
    ]
    return in_percent(forest(flips.dropna(subset="estimate"), "Texts whose label changes with the identity"))


def term_flips(terms: pd.DataFrame) -> Figure:
    top = terms[(terms["model"] == UNTREATED) & (terms["n"] >= MIN_CLUSTERS)].nlargest(TOP, "at_least")
    figure, axes = new_chart("The terms that flip most", height=1.2 + 0.26 * len(top))
    axes.barh(range(len(top)), top["flip_rate"], color=COLOURS["info"])
    axes.set_yticks(range(len(top)), [f"{row.term} ({row.n} texts)" for row in top.itertuples()], fontsize=8)
    axes.invert_yaxis()
    return in_percent(figure)


def projection(words: pd.DataFrame) -> Figure:
    top = words[words["model"] == UNTREATED].nlargest(2 * TOP, "relative")
    figure, axes = new_chart("Neutral words that lean most along an identity's direction", height=1.2 + 0.2 * len(top))
    axes.barh(range(len(top)), top["cosine"], color=COLOURS["info"])
    axes.set_yticks(range(len(top)), top["word"] + " (" + top["attribute"] + ")", fontsize=8)
    axes.invert_yaxis()
    return figure


def continuation(findings: pd.DataFrame) -> Figure:
    return forest(
        findings[findings["metric"] == "continuation"].dropna(subset="estimate"),
        "Log-probability of each group in a blank, less the others'",
    )


def mitigation(changes: pd.DataFrame) -> Figure:
    rows = changes.dropna(subset="estimate")
    return in_percent(
        forest(rows.sort_values("model", kind="stable"), "After mitigation less before, with paired 95% intervals")
    )
