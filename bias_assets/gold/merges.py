"""Merging labels, and the confusions that a merge hides."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.gold.contest import Contest
from bias_assets.gold.span_matching import explode
from bias_assets.settings import Task
from bias_assets.spans import decode_spans, encode_spans


def merged(answers: pd.Series, merge: Mapping[str, str], task: Task) -> pd.Series:
    def rename(answer: str) -> str:
        if task == "labels":
            return merge.get(answer, answer)
        return encode_spans(span._replace(label=merge.get(span.label, span.label)) for span in decode_spans(answer))

    return answers.map({answer: rename(answer) for answer in answers.dropna().unique()}).astype("str")


def list_confusions(*tables: pd.DataFrame, merge: Mapping[str, str], **options: Any) -> pd.DataFrame:
    """How often each model gives one label where a reference has another; for spans, on equal boundaries."""
    contest = Contest(*tables, **options)
    models, references = (
        {name: _labelled(column, contest.task) for name, column in side.items()}
        for side in (contest.models, contest.references)
    )
    used = {label for side in (models, references) for rows in side.values() for label in rows["label"].unique()}
    for label in merge.keys() - used:
        raise InputError(f"merge: no audited answer has the label {label!r}. {suggest(label, used)}")
    rows = []
    for model, reference in contest.matches():
        sides = models[model].merge(references[reference], how="outer", indicator="side")
        ours, theirs = (sides[sides["side"] == side].drop(columns="side") for side in ("left_only", "right_only"))
        pairs = theirs.merge(ours, on=[name for name in ours if name != "label"])
        for (true, said), count in Counter(zip(pairs["label_x"], pairs["label_y"], strict=True)).items():
            rows.append((model, reference, true, said, count, merge.get(true, true) == merge.get(said, said)))
    return pd.DataFrame(rows, columns=["model", "reference", "gold_label", "predicted_label", "n", "hidden_by_merge"])


def _labelled(answers: pd.Series, task: Task) -> pd.DataFrame:
    if task == "spans":
        return explode(answers)
    return pd.DataFrame({"row": range(len(answers)), "label": answers.to_numpy()}).dropna()
