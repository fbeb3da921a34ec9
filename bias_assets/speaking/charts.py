"""Charts of a speaking audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import heat_maps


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
    return rows.pivot(index="concept", columns="layer", values="estimate")
