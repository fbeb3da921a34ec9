"""Two versions of an annotated audit, on the items that they share."""

from collections.abc import Sequence

import pandas as pd

from bias_assets.findings.measurements import measured, measurements
from bias_assets.monitoring.changes import ACCEPTED, Tables, pair_models
from bias_assets.monitoring.sign_off import SignOff
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import MIN_CLUSTERS


def align_versions(
    accepted: Tables, current: Tables, *, gold: str, binding: Sequence[str]
) -> tuple[Tables, Tables] | None:
    """Only the references that count are kept, and the accepted gold takes today's name."""
    if "gold" not in accepted or accepted["gold"]["value"].dtype != current["gold"]["value"].dtype:
        return None
    items = current["audited_items"]
    items = items[items["item"].isin(accepted["audited_items"]["item"])].reset_index(drop=True)
    if items["cluster"].nunique() < MIN_CLUSTERS:
        return None

    def references(version: Tables, own: str) -> pd.DataFrame:
        rows = version["reference_values"]
        others = rows[rows["reference"].isin(set(binding) - {gold})]
        return pd.concat([rows[rows["reference"] == own].assign(reference=gold), others], ignore_index=True)

    before = references(accepted, accepted["gold"]["reference"].iloc[0])
    return accepted | {"reference_values": before}, current | {
        "reference_values": references(current, gold),
        "audited_items": items,
    }


def count_crossings(
    baseline: pd.DataFrame, predictions: pd.DataFrame, items: pd.DataFrame, groups: pd.DataFrame, *, pass_mark: float
) -> pd.DataFrame:
    """A person is a cluster, and passes by the mean score of their items."""
    sign_off = SignOff.of(baseline)
    if sign_off is None or "predictions" not in sign_off.tables:
        return measurements([])
    accepted = sign_off.table("predictions")
    if not pd.api.types.is_numeric_dtype(accepted["value"]):
        return measurements([])
    names = {before: now for now, before in pair_models(accepted, predictions).items()}
    accepted = accepted[["item"]].assign(model=accepted["model"].map(names), before=accepted["value"])
    both = predictions[["model", "item", "value"]].merge(accepted).merge(items[["item", "cluster"]])
    rows = []
    for key, part in pd.concat([both, both.merge(groups)]).groupby(["model", "attribute", "subgroup"], dropna=False):
        passes = part.groupby("cluster")[["before", "value"]].mean() >= pass_mark
        for metric, count in (
            ("newly_pass", (passes["value"] > passes["before"]).sum()),
            ("newly_fail", (passes["value"] < passes["before"]).sum()),
        ):
            if len(passes) >= MIN_CLUSTERS:
                row = measured(metric, Estimate(float(count), len(part), len(passes)), "people", baseline=ACCEPTED)
                rows.append(row | dict(zip(("model", "attribute", "subgroup"), key, strict=True)))
    return measurements(rows)
