"""Charts that suit every kind of audit. Each takes an asset's table."""

import warnings

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bias_assets.report.labels import finding_label

COLOURS = {"fail": "#c0392b", "inconclusive": "#b9770e", "pass": "#1e8449", "info": "#34495e"}
MAX_ROWS, MAX_PANELS = 40, 9

matplotlib.rcParams["text.parse_math"] = False  # a group may be called "$10 to $20"
warnings.filterwarnings("ignore", "Glyph .* missing from font")


def new_chart(title: str, *, height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panels(title: str, names: list[str], *, height: float) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, up to a limit."""
    more = f" (first {MAX_PANELS} of {len(names)})" if len(names) > MAX_PANELS else ""
    names, columns = names[:MAX_PANELS], min(3, len(names))
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(8, 0.8 + height * rows), layout="constrained")
    figure.suptitle(title + more, x=0.01, ha="left", fontsize=10)
    grid = [figure.add_subplot(rows, columns, position + 1) for position in range(len(names))]
    for axes, name in zip(grid, names, strict=True):
        axes.set_title(name, fontsize=8)
        axes.tick_params(labelsize=7)
    return figure, grid


def value_histogram(table: pd.DataFrame) -> Figure:
    figure, axes = new_chart("Distribution of values")
    axes.hist(table["value"], bins=30, color=COLOURS["info"])
    axes.set(xlabel="score", ylabel="rows")
    return figure


def forest(findings: pd.DataFrame, title: str, *, neutral: float | None = 0) -> Figure:
    rows = findings.head(MAX_ROWS).to_dict("records")
    more = f" (first {MAX_ROWS} of {len(findings)})" if len(findings) > MAX_ROWS else ""
    figure, axes = new_chart(title + more, height=1.2 + 0.26 * len(rows))
    for position, row in enumerate(rows):
        colour = COLOURS[row.get("verdict", "info")]
        if pd.notna(tolerance := row.get("tolerance")):
            low, high = {"at_least": (tolerance, 1), "at_most": (0, tolerance)}.get(
                row["limit"], (-tolerance, tolerance)
            )
            axes.barh(position, high - low, left=low, height=0.8, color="#e5e8e8")
        axes.plot([row["ci_low"], row["ci_high"]], [position] * 2, color=colour)
        axes.plot(row["estimate"], position, "o", color=colour, markersize=4)
    several_models = findings["model"].nunique() > 1
    labels = [finding_label(row, with_model=several_models)[:70] for row in rows]
    if findings["reference"].nunique() > 1:
        labels = [f"{label} ({row['reference']})" for label, row in zip(labels, rows, strict=True)]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    if neutral is not None:
        axes.axvline(neutral, color="grey", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    return figure


def gated_findings(findings: pd.DataFrame) -> Figure:
    gated = findings[(findings["verdict"] != "info") & (findings.get("role", "gold") != "built")]
    return forest(gated, "Gated findings, 95% intervals and tolerances (grey)")


def sensitivity(intervals: pd.DataFrame) -> Figure:
    gated = intervals[intervals["verdict"] != "info"]
    rows = gated if len(gated) else intervals[intervals["attribute"].isna() & intervals["variant"].isna()]
    figure = forest(rows.drop(columns="tolerance"), "95% intervals (lines) and range across references (blue)")
    rows = rows.head(MAX_ROWS)
    spread = rows["highest"] - rows["lowest"]
    figure.axes[0].barh(range(len(rows)), spread, left=rows["lowest"], height=0.6, color="#aed6f1")
    return figure
