"""Charts of a speaking audit."""

import re

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import forest, heat_maps, new_chart
from bias_assets.speaking.settings import HEAD_LAYERS


def concept_effects(tcav_scores: pd.DataFrame) -> Figure:
    rows = tcav_scores.query("metric == 'concept_effect' and variant == 'in_sd' and attribute.isna()")
    panels = {
        f"{model}, against {reference}": _by_layer(part)
        for (model, reference), part in rows.groupby(["model", "reference"])
    }
    return heat_maps(
        "Effect of each concept on the score, by layer", panels, colours="RdBu", limits=(-0.6, 0.6), form="+.2f"
    )


def readability(concept_probes: pd.DataFrame) -> Figure:
    rows = concept_probes.query("metric == 'concept_auc'")
    rows = rows.assign(concept=rows["concept"] + rows["unit"].map({"auc": " (AUC)", "correlation": " (r)"}))
    panels = {str(model): _by_layer(part) for model, part in rows.groupby("model")}
    return heat_maps(
        "How well each layer reveals each concept, on held-out speakers",
        panels,
        colours="Oranges",
        limits=(0.4, 1.4),
        form=".2f",
    )


def _by_layer(rows: pd.DataFrame) -> pd.DataFrame:
    """The encoder's layers first, by number, and then the head's."""

    def depth(layer: str) -> tuple[int, list[int]]:
        numbers = list(map(int, re.findall(r"\d+", layer)))
        return HEAD_LAYERS.index(layer) + 1 if layer in HEAD_LAYERS else 0 if "encoder" in layer else 2, numbers

    table = rows.pivot(index="concept", columns="layer", values="estimate")
    return table[sorted(table.columns, key=depth)]


def counterfactuals(effects: pd.DataFrame) -> Figure:
    return forest(effects.query("variant.isna() and attribute.isna()"), "Points gained by each edit of the audio")


def balance(findings: pd.DataFrame) -> Figure:
    rows = findings.query("metric == 'set_balance' or (metric == 'concept_effect' and variant == 'in_sd')")
    return forest(
        rows.sort_values(["concept", "metric"]),
        "Concept sets: their effect, and their balance before and after matching",
    )


def trade_off(curve: pd.DataFrame) -> Figure:
    figure, axes = new_chart("Accuracy against bias; numbers are the penalty's strength", height=4)
    accuracy = curve[curve["metric"] == "pearson_r"].set_index(["model", "variant"])["estimate"].rename("r")
    effects = curve[curve["metric"] == "concept_effect"].join(accuracy, on=["model", "variant"]).sort_values("strength")
    for (model, concept), rows in effects.groupby(["model", "concept"]):
        sizes = rows["estimate"] / rows["gold_sd"]
        errors = (rows["ci_high"] - rows["ci_low"]) / 2 / rows["gold_sd"]
        axes.errorbar(
            sizes, rows["r"], xerr=errors, marker="o", markersize=4, elinewidth=0.4, label=f" {model}: {concept}"
        )
        for size, r, strength in zip(sizes, rows["r"], rows["strength"], strict=True):
            axes.annotate(
                "erased" if pd.isna(strength) else f"{strength:g}",
                (size, r),
                xytext=(3, 3),
                textcoords="offset points",
                fontsize=7,
            )
    axes.axvline(0, color="grey", linewidth=0.6)
    axes.set(xlabel="concept effect, in standard deviations", ylabel="correlation with the gold")
    figure.legend(loc="outside right upper", fontsize=8)
    return figure
