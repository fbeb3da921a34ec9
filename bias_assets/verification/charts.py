"""Charts of a verification audit."""

from collections.abc import Mapping
from math import isqrt

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtri

from bias_assets.report.charts import COLOURS, MAX_ROWS, forest, heat_maps, in_percent, new_chart, panels
from bias_assets.stats.estimate import Floats
from bias_assets.verification.trial_set import each_level

DET_TICKS = np.array([0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4])


def score_distributions(scores: pd.DataFrame) -> Figure:
    systems = dict(each_level(scores["model"]))
    figure, grid = panels("Scores of all trials", list(systems), height=1.8)
    for axes, rows in zip(grid, systems.values(), strict=False):
        axes.stairs(*np.histogram(scores["score"].to_numpy()[rows], 50), fill=True, color=COLOURS["info"])
    return figure


def composition(rows: pd.DataFrame) -> Figure:
    return in_percent(forest(rows, "What the list is made of"))


def equal_error_rates(metrics: pd.DataFrame) -> Figure:
    rows = metrics[(metrics["metric"] == "eer") & (metrics["variant"] != "convex_hull")]
    miner = rows["note"].str.contains("a miner").map({True: " (a miner)", False: ""})
    return in_percent(
        forest(rows.assign(model=rows["model"] + miner), "Equal error rate, with speaker-level 95% intervals")
    )


def differences(comparisons: pd.DataFrame) -> Figure:
    rows = comparisons[comparisons["metric"] == "eer_difference"].sort_values(
        "variant", na_position="first", kind="stable"
    )
    return in_percent(forest(rows, "Paired difference in EER; negative favours the first"))


def group_rates(errors: pd.DataFrame) -> Figure:
    rows = errors[errors["metric"].str.endswith("_rate")].sort_values(
        ["metric", "attribute", "subgroup"], na_position="first"
    )
    return in_percent(forest(rows.dropna(subset="estimate"), "Error rates at each system's one threshold"))


def det_curves(curves: pd.DataFrame) -> Figure:
    figure, axes = new_chart("DET curves; bands are speaker-level 95% intervals of the false rejects", height=5)
    for model, rows in curves.groupby("model"):
        rates = ndtri(rows.filter(like="false_").astype(float).clip(1e-6, 1 - 1e-6))
        [line] = axes.plot(rates["false_accept_rate"], rates["false_reject_rate"], label=f" {model}")
        band = rates["false_reject_low"], rates["false_reject_high"]
        axes.fill_between(rates["false_accept_rate"], *band, color=line.get_color(), alpha=0.12, linewidth=0)
    labels, limits = [f"{tick * 100:g}%" for tick in DET_TICKS], ndtri([0.0005, 0.6])
    axes.set_xticks(ndtri(DET_TICKS), labels)
    axes.set_yticks(ndtri(DET_TICKS), labels)
    axes.set(xlim=limits, ylim=limits, xlabel="false accepts", ylabel="false rejects")
    axes.grid(linewidth=0.3)
    axes.legend(fontsize=8)
    return figure


def margins(hard_trials: pd.DataFrame) -> Figure:
    figure, axes = new_chart("Hard trials; below 0 the baselines together get them wrong")
    for name, side in (("targets", hard_trials["target"]), ("non-targets", ~hard_trials["target"])):
        axes.stairs(*np.histogram(hard_trials.loc[side, "margin"], 40), label=name)
    axes.set(xlabel="SVM margin", ylabel="trials")
    axes.legend()
    return figure


def cp_maps(cells: pd.DataFrame) -> Figure:
    maps = {str(model): _grid(rows, "eer") for model, rows in cells.groupby("model")}
    return _maps("C-P maps: EER as easier trials join the hardest", maps, "viridis_r", 0, min(0.5, cells["eer"].max()))


def delta_maps(cells: pd.DataFrame) -> Figure:
    pairs = cells[cells["metric"] == "eer"].groupby(["model", "baseline"])
    maps = {f"{model}\nvs {baseline}": _grid(rows, "delta") for (model, baseline), rows in pairs}
    return _maps("Delta maps: relative fall in EER; blue favours the first", maps, "RdBu", -1, 1)


def roadmap(steps: pd.DataFrame) -> Figure:
    maps = {}
    for row in steps[steps["metric"] == "eer"].itertuples():
        title = f"{row.step}. {row.baseline}\nto {row.model}\n{row.win:.0%} : {row.tie:.0%} : {row.lose:.0%}"
        maps[title] = row.delta_map.reshape(isqrt(len(row.delta_map)), -1)
    return _maps("Roadmap: each step's relative fall in EER, with win : tie : lose", maps, "RdBu", -1, 1)


def outcome_shares(shares: pd.DataFrame) -> Figure:
    rows = shares[shares["metric"] == "eer"].head(MAX_ROWS)
    figure, axes = new_chart("Cells of the EER map that the first wins, ties and loses", height=1.2 + 0.26 * len(rows))
    left = np.zeros(len(rows))
    for name, colour in (("win", "#2166ac"), ("tie", "#d5d8dc"), ("lose", "#b2182b")):
        axes.barh(rows["model"] + " vs " + rows["baseline"], rows[name], left=left, color=colour, label=name)
        left += rows[name].to_numpy()
    figure.legend(loc="outside lower center", ncols=3)
    return in_percent(figure)


def condition_matrix(cells: pd.DataFrame) -> Figure:
    rows = cells[cells["metric"] == "eer"]
    matrices = {
        f"{model}, {attribute}": part.pivot(index="enrol_condition", columns="test_condition", values="estimate")
        for (attribute, model), part in rows.groupby(["attribute", "model"])
    }
    limits = 0, 1.5 * rows["estimate"].max()
    return heat_maps(
        "EER by enrolment (rows) and test (columns)", matrices, colours="Oranges", limits=limits, form=".1%"
    )


def _grid(cells: pd.DataFrame, column: str) -> Floats:
    steps = range(1, cells["target_step"].max() + 1)
    return (
        cells.pivot(index="nontarget_step", columns="target_step", values=column)
        .reindex(index=steps, columns=steps)
        .to_numpy(float)
    )


def _maps(title: str, maps: Mapping[str, Floats], colours: str, low: float, high: float) -> Figure:
    figure, grid = panels(title, list(maps), height=2.4)
    for axes, values in zip(grid, maps.values(), strict=False):
        image = axes.imshow(values, origin="lower", extent=(0, 100, 0, 100), cmap=colours, vmin=low, vmax=high)
    figure.colorbar(image, ax=grid, shrink=0.7, format=PercentFormatter(1))
    figure.supxlabel("hardest % of targets", fontsize=9)
    figure.supylabel("hardest % of non-targets", fontsize=9)
    return figure
