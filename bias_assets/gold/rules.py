"""Rules that pool annotators' answers into one. None depends on row order, or on who is listed first."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.gold.dawid_skene import dawid_skene
from bias_assets.settings import Task
from bias_assets.spans import decode_spans, encode_spans


def pool(annotations: pd.DataFrame, *, rule: str, task: Task, ties: Sequence[str] = ()) -> pd.DataFrame:
    """By item: `value`, and how it was `settled`. Tied labels go to the first in `ties`, and else by lot."""
    annotations = annotations.sort_values(["item", "value"])
    by_item = annotations.groupby("item")["value"]
    counts = by_item.size()
    if rule in ("mean", "median"):
        pooled = pd.DataFrame({"value": by_item.agg(rule), "settled": rule})
    elif task == "spans":
        answers = np.split(annotations["value"].to_numpy(), np.cumsum(counts)[:-1])
        pooled = pd.DataFrame([_pool_spans(list(given), rule) for given in answers], counts.index, ["value", "settled"])
    elif rule == "dawid_skene":
        pooled = _best(dawid_skene(annotations).stack().round(9), ties, rule)
    else:
        votes = annotations.groupby(["item", "value"]).size()
        pooled = _best(votes, ties, "majority")
        outright = 2 * votes.groupby("item").max() > counts
        pooled["settled"] = pooled["settled"].mask(~outright & (pooled["settled"] != "tie"), "plurality")
    kept = (by_item.nunique() == 1) & ((by_item.first() == pooled["value"]) | (rule != "dawid_skene"))
    pooled["settled"] = pooled["settled"].mask(kept, "unanimous").mask(kept & (counts == 1), "one_answer")
    return pooled.assign(value=pooled["value"].mask(kept, by_item.first()))


def _best(support: pd.Series, ties: Sequence[str], settled: str) -> pd.DataFrame:
    top = support[support == support.groupby("item").transform("max")].index.to_frame(index=False)
    tied = top.duplicated("item", keep=False)
    preference = {label: rank for rank, label in enumerate(ties)}
    # The lot is a hash of the item and the label, so it favours no label and never changes.
    lots = [
        f"{preference.get(value, len(ties)):05} {hashlib.sha256(f'{item}/{value}'.encode()).hexdigest()}"
        for item, value in top[tied].itertuples(index=False)
    ]
    top = top.assign(lot=pd.Series(lots, top.index[tied], "str"), settled=np.where(tied, "tie", settled))
    return top.sort_values(["item", "lot"]).drop_duplicates("item").set_index("item")[["value", "settled"]]


def _pool_spans(answers: Sequence[str], rule: str) -> tuple[str, str]:
    """Span by span. A span that exactly half of the annotators marked has no majority, and is dropped."""
    if len(set(answers)) == 1:
        return answers[0], rule
    votes = Counter(span for answer in answers for span in decode_spans(answer))
    needed = {"union": 1, "intersection": len(answers), "majority": len(answers) // 2 + 1}[rule]
    tied = rule == "majority" and len(answers) / 2 in votes.values()
    return encode_spans(span for span, count in votes.items() if count >= needed), "tie" if tied else rule
