"""Charts of the assets that every annotated audit has."""

import pandas as pd
from matplotlib.figure import Figure

from bias_assets.report.charts import forest


def conditional_gaps(score_metrics: pd.DataFrame) -> Figure:
    gaps = score_metrics[score_metrics["metric"] == "conditional_gap"]
    return forest(gaps, "Points gained at equal ability, with 95% intervals")
