"""The labels in use. A misspelt one must be named, and never read as a new class."""

import re
from collections.abc import Sequence
from itertools import permutations

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.tables import one_spelling
from bias_assets.result import Exclusion, Result
from bias_assets.settings import Task, fold_name
from bias_assets.spans import decode_spans, encode_spans

MAX_LABELS = 500
_MIXED_SCRIPTS = re.compile(r"[A-Za-z][\u0370-\u052f]|[\u0370-\u052f][A-Za-z]")  # Greek and Cyrillic look-alikes
_ADVICE = "Correct it, or list the valid ones with labels = [...]; answers with others are then excluded and counted."


def check_labels(answers: pd.DataFrame, *, task: Task, labels: Sequence[str]) -> Result:
    """Spellings that differ only in case or spacing become one."""
    answers = answers.reset_index(drop=True)
    spans = {value: decode_spans(value) for value in answers["value"].unique()} if task == "spans" else {}
    used = answers["value"]
    if task == "spans":
        used = used.map(lambda value: [span.label for span in spans[value]]).explode().dropna().astype("str")
    declared = {fold_name(label): label for label in labels}
    spelling = dict(zip(used, one_spelling(used), strict=True))
    spelling = {label: declared.get(fold_name(label), common) for label, common in spelling.items()}
    uses = answers.loc[used.index, ["source", "item", "role", "layer"]].assign(label=used.map(spelling))

    if task == "spans":
        spelling = {value: encode_spans(s._replace(label=spelling[s.label]) for s in spans[value]) for value in spans}
    answers["value"] = answers["value"].map(spelling)
    if not labels:
        _refuse_suspects(uses)
        return Result(answers)
    unknown = uses[~uses["label"].isin(labels)].sort_values("label")
    unknown = unknown[~unknown.index.duplicated()]
    if len(unknown) == len(answers):
        raise InputError(f"No answer keeps to `labels`. {unknown['source'].iloc[0]} has {unknown['label'].iloc[0]!r}.")
    excluded = [Exclusion(row.source, row.item, f"unknown label {row.label!r}") for row in unknown.itertuples()]
    return Result(answers.drop(unknown.index), excluded)


def _refuse_suspects(uses: pd.DataFrame) -> None:
    def refuse(rows: pd.DataFrame, problem: str) -> None:
        first = rows.iloc[0]
        raise InputError(
            f"{first['source']}, item {first['item']!r}: the label {first['label']!a} {problem}. {_ADVICE}"
        )

    counts, layers = uses["label"].value_counts().to_dict(), uses.groupby("label")["layer"].nunique().to_dict()
    if len(counts) > MAX_LABELS:
        raise InputError(f"The answers have {len(counts)} labels, and the limit is {MAX_LABELS}. Check `task`.")
    for label in filter(_MIXED_SCRIPTS.search, counts):
        refuse(uses[uses["label"] == label], "mixes alphabets")
    several_layers = uses["layer"].nunique() > 1
    for rare, common in permutations(counts, 2):
        lonely = several_layers and layers[rare] == 1 and (counts[rare], 1) < (counts[common], layers[common])
        if (lonely or (layers[rare] == 1 and 10 * counts[rare] <= counts[common])) and _is_slip(rare, common):
            refuse(uses[uses["label"] == rare], f"looks like a misspelling of {common!r}")
    for _, rows in uses.groupby(["role", "layer"]):
        others = set(counts) - {label for label in rows["label"].unique() if layers[label] == 1}
        if rows["role"].iloc[0] != "annotator" and others and not others & set(rows["label"]):
            refuse(rows, f"is, like all its labels, in no other layer (they have {', '.join(sorted(others)[:5])})")


def _is_slip(first: str, second: str) -> bool:
    """One letter added, lost, changed or swapped. Labels such as CLASS_1 and TYPE_B differ so on purpose."""
    a, b = sorted((first.casefold(), second.casefold()), key=len)
    if len(b) < 3 or len(b) - len(a) > 1 or re.search(r"\d|[_ -].$|[\u2e80-\uffff]", a + "\0" + b) or a == b:
        return False
    at = next((i for i in range(len(a)) if a[i] != b[i]), len(a))
    if len(a) < len(b):
        return a[at:] == b[at + 1 :]
    return a[at + 1 :] == b[at + 1 :] or (a[at : at + 2] == b[at : at + 2][::-1] and a[at + 2 :] == b[at + 2 :])
