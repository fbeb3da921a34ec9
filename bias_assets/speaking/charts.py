"""Charts of a speaking audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import forest


def concept_effects(tcav_scores: pd.DataFrame) -> Figure:
    rows = tcav_scores.query("metric == 'concept_effect' and layer == 'input' and variant.isna() and attribute.isna()")
    return forest(rows, "Points gained through each concept at equal ability, with 95% intervals")


def readability(concept_probes: pd.DataFrame) -> Figure:
    rows = concept_probes.query("metric == 'concept_auc' and layer == 'input'")
    return forest(rows, "Reading each concept from the input: AUC, or r for a quantity")
