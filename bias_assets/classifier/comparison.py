"""Each mitigated model against the untreated one, under the same draws."""

from typing import Any

import pandas as pd

from bias_assets.classifier.perturbation import measure_flips
from bias_assets.classifier.settings import UNTREATED
from bias_assets.findings.measurements import measured, measurements, paired_difference
from bias_assets.gold.population import Population


def compare_mitigations(
    predictions: pd.DataFrame,
    gold: pd.DataFrame,
    perturbation: pd.DataFrame,
    audited_items: pd.DataFrame,
    **resampling: Any,
) -> pd.DataFrame:
    population = Population(audited_items, None, **resampling)
    truth, everyone = population.align(gold)["value"], population.resample
    accuracies = [
        measured(
            "accuracy",
            everyone.estimate(everyone.mean(rows["value"] == truth), link="arcsine"),
            "share",
            model=model,
            reference=gold["reference"].iloc[0],
        )
        for model, rows in population.each(predictions, "model")
    ]
    rows = pd.concat([measurements(accuracies), measure_flips(perturbation, audited_items, **resampling)])
    rows = rows[rows["attribute"].isna() & (rows["metric"] != "probability_change")].fillna({"variant": ""})
    untreated = {(row["metric"], row["variant"]): row for row in rows[rows["model"] == UNTREATED].to_dict("records")}
    return measurements(
        measured(
            f"{row['metric']}_change",
            paired_difference(row, untreated[row["metric"], row["variant"]]),
            "share",
            neutral=0,
        )
        | {
            "model": row["model"],
            "baseline": UNTREATED,
            "variant": row["variant"] or None,
            "reference": row["reference"],
        }
        for row in rows[rows["model"] != UNTREATED].to_dict("records")
    )
