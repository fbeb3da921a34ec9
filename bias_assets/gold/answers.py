"""Every layer's answers in one table, on common item ids, and the views of it that the methods use."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.gold.alignment import VOICE, align
from bias_assets.gold.vocabulary import check_labels
from bias_assets.readers.annotations.layers import COLUMNS, read_layer
from bias_assets.result import Exclusion, Result
from bias_assets.settings import Layer, Role, Task, pseudonym
from bias_assets.spans import decode_spans, encode_spans, trim

Scale = tuple[float, float] | None


def load_answers(
    items: pd.DataFrame | None = None,
    *,
    task: Task,
    layers: Sequence[tuple[Role, str | None, Layer]],
    attributes: Sequence[str] = (),
    labels: Sequence[str] = (),
    scale: Scale = None,
    trim_whitespace: bool = False,
) -> Result:
    """With `items`, answers about others are excluded. Without, the annotators and references say what exists."""
    kept = frozenset([*attributes, *(() if items is None else items.columns)])
    parts, excluded = [], []
    for role, name, layer in layers:
        read = read_layer(layer, task=task, role=role, attributes=kept)
        parts.append(_named(read.rows, role, name))
        excluded += read.excluded
    answers = pd.concat(parts)
    checks = [align, lambda rows: _known(rows, items), _once_each]
    if task != "scores":
        checks.insert(0, lambda rows: check_labels(rows, task=task, labels=labels))
    for check in checks:
        checked = check(answers)
        answers, excluded = checked.rows, excluded + checked.excluded
    if scale:
        _refuse_out_of_scale(answers[answers["role"] != "system"], *scale)
    if trim_whitespace:
        answers["value"] = trimmed(answers["value"], answers.groupby("item")["text"].transform("first"))

    described = [name for name in attributes if name in answers and name not in COLUMNS]
    records = answers[described].to_dict("records") if described else [{}] * len(answers)
    answers["attributes"] = [
        json.dumps({k: v for k, v in r.items() if isinstance(v, str) and v}) if r else "{}" for r in records
    ]
    return Result(answers[[*VOICE, "item", "value", "position", "text", "document", "attributes"]], excluded)


def trimmed(answers: pd.Series, texts: pd.Series) -> pd.Series:
    """The answers without white space at their spans' edges."""
    values = [
        encode_spans(trim(span, text) for span in decode_spans(answer))
        if isinstance(answer, str) and isinstance(text, str)
        else answer
        for answer, text in zip(answers, texts, strict=True)
    ]
    return pd.Series(values, answers.index, "str")


def annotations_in(answers: pd.DataFrame) -> pd.DataFrame:
    return answers.loc[answers["role"] == "annotator", ["item", "annotator", "value", "position"]]


def references_in(answers: pd.DataFrame) -> pd.DataFrame:
    rows = answers.loc[answers["role"] == "reference", ["layer", "item", "annotator", "value"]]
    return rows.rename(columns={"layer": "reference"})


def predictions_in(answers: pd.DataFrame) -> pd.DataFrame:
    return answers.loc[answers["role"] == "system", ["layer", "item", "value"]].rename(columns={"layer": "model"})


def _named(rows: pd.DataFrame, role: Role, name: str | None) -> pd.DataFrame:
    """A reference keeps the names of its authors. An annotator whom nobody names is called after the file."""
    if name and role != "reference":
        people = rows["annotator"].dropna().unique()
        if (
            len(people) > 1
            and rows.duplicated(["item", "text"]).sum() > rows.duplicated(["item", "text", "annotator"]).sum()
        ):
            raise InputError(
                f"{rows['source'].iloc[0]} is given as {name!r}, but holds several answers per item "
                f'({", ".join(people[:4])}). Pick one with annotator = "{people[0]}".'
            )
        return rows.assign(role=role, layer=name, annotator=name)
    stems = rows["source"].map({source: name or pseudonym(Path(source).stem) for source in rows["source"].unique()})
    annotators = rows["annotator"].fillna(stems)
    return rows.assign(role=role, layer=name or annotators, annotator=annotators)


def _known(answers: pd.DataFrame, items: pd.DataFrame | None) -> Result:
    answers = answers.reset_index(drop=True)
    ids = answers.loc[answers["role"] != "system", "item"] if items is None else items["item"]
    known = answers["item"].isin(ids)
    # A whole layer that meets nothing is a mistake in its ids, not a few stray rows.
    meets = known
    if items is None:
        layers = answers.groupby(["role", "layer"]).ngroup()
        meets = (layers.groupby(answers["item"]).transform("nunique") > 1) | (
            answers["source"].nunique() == 1 or layers.max() == 0
        )
    whole = [answers["role"], answers["layer"].mask(answers["role"] == "annotator", "")]
    strays = answers[~meets.groupby(whole).transform("any")]
    if len(strays):
        stray = strays.iloc[-1]
        others = ids[~ids.isin(strays.loc[strays["source"] == stray["source"], "item"])]
        example = f", and the rest have ids such as {others.iloc[0]!r}" if len(others) else ""
        raise InputError(
            f"{stray['source']} has no item in common with the rest of the audit: it has ids such as "
            f"{stray['item']!r}{example}. Check the ids (a spreadsheet may have dropped leading zeros) and the texts."
        )
    unknown = answers[~known]
    reason = "the answer is for an unknown item"
    return Result(
        answers[known], [Exclusion(s, i, reason) for s, i in zip(unknown["source"], unknown["item"], strict=True)]
    )


def _once_each(answers: pd.DataFrame) -> Result:
    answers = answers.sort_values("position", kind="stable")
    repeated = answers.duplicated([*VOICE, "item", "value"])
    distinct = answers[~repeated]
    for row in distinct[distinct.duplicated([*VOICE, "item"])].itertuples():
        raise InputError(
            f"{row.source}: item {row.item!r} has two different answers from {row.annotator!r}. Keep one, or add "
            "a column that names the annotator."
        )
    return Result(
        distinct, [Exclusion(r.source, r.item, "the row is given twice") for r in answers[repeated].itertuples()]
    )


def _refuse_out_of_scale(ratings: pd.DataFrame, low: float, high: float) -> None:
    for row in ratings[~ratings["value"].between(low, high)].itertuples():
        raise InputError(
            f"{row.source}: item {row.item!r} has the rating {row.value:g}, outside the scale {low:g} to {high:g}. "
            f"Correct it, or if it means no rating, set missing = [{row.value:g}] on that source."
        )
