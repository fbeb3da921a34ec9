"""Where each value of a reference came from."""

import json

import numpy as np
import pandas as pd

from bias_assets.gold.rules import pool
from bias_assets.settings import Task

COLUMNS = ["reference", "item", "outcome", "copies", "explained_by"]


def trace_provenance(
    raw_annotations: pd.DataFrame,
    standards: pd.DataFrame,
    references: pd.DataFrame,
    units: pd.DataFrame,
    *,
    task: Task,
    gold: str,
) -> pd.DataFrame:
    """For the gold and each supplied reference, on the items that have two annotations or more."""
    annotations = raw_annotations[
        raw_annotations.duplicated("item", keep=False) & raw_annotations["item"].isin(units["item"])
    ]
    if annotations.empty:
        return pd.DataFrame(columns=COLUMNS)
    kinds = standards.set_index("reference")["kind"]
    majority = pool(annotations, rule="majority", task=task)
    consensus = {"majority": majority["value"].where(majority["settled"] != "tie")}
    if task == "scores":
        consensus |= {rule: pool(annotations, rule=rule, task=task)["value"] for rule in ("mean", "median")}
    disputed, adjudicated = majority["settled"] != "unanimous", units.set_index("item")["adjudicated"]

    tables = []
    for name in kinds.index[(kinds == "supplied") | (kinds.index == gold)]:
        value = references[references["reference"] == name].set_index("item")["value"]
        value = value[value.index.isin(majority.index)]
        items, in_dispute = value.index, disputed[value.index].to_numpy()
        copied = annotations[_equal(annotations["value"], annotations["item"].map(value))]
        names: dict[str, list[str]] = {}
        for item, annotator in zip(copied["item"], copied["annotator"], strict=True):
            names.setdefault(item, []).append(annotator)
        copies = items.isin(list(names))
        outcome = np.where(
            in_dispute,
            np.where(copies, "copies_annotator", "matches_nobody"),
            np.where(copies, "unanimous_kept", "unanimous_overridden"),
        )
        reasons = {"adjudication": adjudicated[items].to_numpy() & (kinds[name] == "supplied")}
        reasons |= {rule: _equal(value, pooled[items]) for rule, pooled in consensus.items()}
        reasons["rule"] = np.full(len(items), kinds[name] != "supplied")
        explained = pd.Series(np.select(list(reasons.values()), list(reasons), "nothing")).where(in_dispute)
        listed = [json.dumps(sorted(names.get(item, [])), ensure_ascii=False) for item in items]
        tables.append(pd.DataFrame(dict(zip(COLUMNS, [name, items, outcome, listed, explained], strict=True))))
    return pd.concat(tables)


def _equal(first: pd.Series, second: pd.Series) -> np.ndarray:
    if pd.api.types.is_float_dtype(first):  # a mean that was saved to a file has lost digits
        return np.isclose(first.to_numpy(float), second.to_numpy(float), rtol=1e-6, atol=1e-9)
    return (first.reset_index(drop=True) == second.astype("str").reset_index(drop=True)).to_numpy()
