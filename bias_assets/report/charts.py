"""Charts that suit every kind of audit. Each takes an asset's table."""

import io
import warnings
from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bias_assets.report.labels import finding_label

COLOURS = {"fail": "#c0392b", "inconclusive": "#b9770e", "pass": "#1e8449", "info": "#34495e"}
MAX_ROWS, MAX_PANELS = 40, 9

matplotlib.rcParams["text.parse_math"] = False  # a group may be called "$10 to $20"
matplotlib.rcParams["svg.fonttype"] = "none"
warnings.filterwarnings("ignore", "Glyph .* missing from font")


def new_chart(title: str, *, height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    figure.suptitle(title, x=0.01, ha="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def panels(title: str, names: list[str], *, height: float, across: int = 3) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, up to a limit."""
    more = f" (first {MAX_PANELS} of {len(names)})" if len(names) > MAX_PANELS else ""
    names, columns = names[:MAX_PANELS], max(1, min(across, len(names)))
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(8, 0.8 + height * rows), layout="constrained")
    figure.suptitle(title + more, x=0.01, ha="left", fontsize=10)
    grid = [figure.add_subplot(rows, columns, position + 1) for position in range(len(names))]
    for axes, name in zip(grid, names, strict=True):
        axes.set_title(name, fontsize=8)
        axes.tick_params(labelsize=7)
    return figure, grid


def heat_maps(
    title: str, tables: Mapping[str, pd.DataFrame], *, colours: str, limits: tuple[float, float], form: str
) -> Figure:
    if not tables:
        return new_chart(f"{title}: nothing to show", height=0.6)[0]
    rows, columns = (max(table.shape[axis] for table in tables.values()) for axis in (0, 1))
    figure, grid = panels(title, list(tables), height=0.9 + 0.24 * rows, across=3 if columns <= 4 else 1)
    for axes, table in zip(grid, tables.values(), strict=False):
        axes.pcolormesh(table.to_numpy(float), cmap=colours, vmin=limits[0], vmax=limits[1])
        axes.set_xticks(
            np.arange(table.shape[1]) + 0.5,
            table.columns,
            rotation=25 * (columns > 2),
            ha="right" if columns > 2 else "center",
        )
        axes.set_yticks(np.arange(len(table)) + 0.5, table.index)
        axes.invert_yaxis()
        for (y, x), value in np.ndenumerate(table.to_numpy(float)):
            axes.text(
                x + 0.5, y + 0.5, "" if np.isnan(value) else f"{value:{form}}", ha="center", va="center", fontsize=7
            )
    return figure


def as_svg(figure: Figure) -> str:
    """Text stays text, so the browser draws Chinese with its own fonts."""
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + svg.getvalue().partition("<svg")[2]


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
            within = row["neutral"] - tolerance, row["neutral"] + tolerance
            low, high = {"at_least": (tolerance, 1), "at_most": (0, tolerance)}.get(row["limit"], within)
            axes.barh(position, high - low, left=low, height=0.8, color="#e5e8e8")
        axes.plot([row["ci_low"], row["ci_high"]], [position] * 2, color=colour)
        axes.plot(row["estimate"], position, "o", color=colour, markersize=4)
    several_models = findings["model"].nunique() > 1
    labels = [finding_label(row, with_model=several_models)[:70] for row in rows]
    if findings["reference"].nunique() > 1:
        labels = [
            f"{label} ({name})" if pd.notna(name) else label
            for label, name in zip(labels, findings["reference"], strict=False)
        ]
    axes.set_yticks(range(len(rows)), labels, fontsize=8)
    if neutral is not None:
        axes.axvline(neutral, color="grey", linewidth=0.6)
    axes.use_sticky_edges = False
    axes.set_ylim(max(1, len(rows)) - 0.4, -0.6)
    return figure


def gated_findings(findings: pd.DataFrame) -> Figure:
    gated = findings[(findings["verdict"] != "info") & (findings.get("role", "gold") != "built")]
    gated = gated.sort_values("verdict", key=lambda verdicts: verdicts.map(list(COLOURS).index), kind="stable")
    return forest(gated, "Gated findings, 95% intervals and tolerances (grey)")


def sensitivity(intervals: pd.DataFrame) -> Figure:
    intervals = intervals[intervals["baseline"].isna()]
    gated = intervals[intervals["verdict"] != "info"]
    rows = gated if len(gated) else intervals[intervals["attribute"].isna() & intervals["variant"].isna()]
    figure = forest(rows.drop(columns="tolerance"), "95% intervals (lines) and range across references (blue)")
    rows = rows.head(MAX_ROWS)
    spread = rows["highest"] - rows["lowest"]
    figure.axes[0].barh(range(len(rows)), spread, left=rows["lowest"], height=0.6, color="#aed6f1")
    return figure


def trends(history: pd.DataFrame) -> Figure:
    """Each finding over the versions; those that do not pass today come first."""
    several_models = history["model"].nunique() > 1
    history = history.assign(
        label=[finding_label(row, with_model=several_models) for row in history.to_dict("records")]
    )
    latest = history[history["run"] == history["run"].max()]
    labels = list(
        dict.fromkeys(latest.sort_values("verdict", key=lambda v: v.map(list(COLOURS).index), kind="stable")["label"])
    )
    figure, grid = panels("Findings across versions, with 95% intervals", labels, height=1.7)
    for axes, label in zip(grid, labels, strict=False):
        rows = history[history["label"] == label].sort_values("run")
        colours = list(rows["verdict"].map(COLOURS))
        axes.plot(rows["run"], rows["estimate"], color="grey", linewidth=0.6)
        axes.vlines(rows["run"], rows["ci_low"], rows["ci_high"], colours)
        axes.scatter(rows["run"], rows["estimate"], 12, colours)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.supxlabel("run", fontsize=9)
    return figure


def in_percent(figure: Figure) -> Figure:
    figure.axes[0].xaxis.set_major_formatter(PercentFormatter(1))
    return figure
