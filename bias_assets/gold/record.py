"""The gold with its full annotation record, and its export."""

import json

import pandas as pd

from bias_assets.settings import Task


def build_record(
    gold: pd.DataFrame,
    raw_annotations: pd.DataFrame,
    provenance: pd.DataFrame,
    items: pd.DataFrame | None = None,
    *,
    task: Task,
) -> pd.DataFrame:
    """A line of JSON per item. The file that they make can be read back as a reference."""

    def parsed(value: object) -> object:
        return json.loads(str(value)) if task == "spans" else value

    given: dict[str, dict[str, object]] = {}
    for item, annotator, value in zip(
        *(raw_annotations[name].tolist() for name in ("item", "annotator", "value")), strict=True
    ):
        given.setdefault(item, {})[annotator] = parsed(value)
    rows = gold.merge(provenance.drop(columns="copies"), on=["reference", "item"], how="left")
    if items is not None:
        rows = rows.merge(items[["item", "text"]], on="item")
    lines = []
    for row in rows.to_dict("records"):
        known = {name: value for name, value in row.items() if not pd.isna(value)}
        record = known | {"value": parsed(row["value"]), "annotations": given.get(row["item"], {})}
        lines.append(json.dumps(record, ensure_ascii=False))
    return pd.DataFrame({"item": rows["item"], "record": lines})


def record_file(gold_record: pd.DataFrame) -> dict[str, bytes]:
    return {"gold.jsonl": "".join(line + "\n" for line in gold_record["record"]).encode()}
