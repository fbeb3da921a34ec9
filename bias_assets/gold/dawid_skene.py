"""Dawid and Skene's model (1979): each annotator has a confusion matrix, fitted by expectation-maximisation."""

import numpy as np
import pandas as pd
from scipy import sparse

FLOOR = 1e-10
MAX_PARAMETERS = 20_000_000  # annotators x labels x labels


def dawid_skene(annotations: pd.DataFrame, *, rounds: int = 100, tolerance: float = 1e-6) -> pd.DataFrame:
    """From item, annotator and value: each item's probability of each label, starting from its share of the votes."""
    (item, items), (annotator, annotators), (label, labels) = (
        pd.factorize(annotations[name], sort=True) for name in ("item", "annotator", "value")
    )
    shape = len(annotators), len(labels), len(labels)
    said = sparse.csr_array(
        (np.ones(len(item)), (item, annotator * len(labels) + label)), (len(items), shape[0] * shape[1])
    )
    heard = said.T.tocsr()
    used = (np.diff(heard.indptr) > 0).reshape(*shape[:2], 1)
    # Labels run down the first axis, so that sums over them are sums of long rows.
    belief = np.bincount(label * len(items) + item, minlength=len(labels) * len(items)).reshape(len(labels), -1)
    belief = belief / belief.sum(axis=0)
    for _ in range(rounds):
        confusion = np.maximum((heard @ belief.T).reshape(shape), FLOOR)
        confusion /= (confusion * used).sum(axis=1, keepdims=True)
        evidence = np.ascontiguousarray((said @ np.log(confusion).reshape(-1, len(labels))).T)
        evidence += np.log(np.maximum(belief.mean(axis=1, keepdims=True), FLOOR))
        updated = np.exp(evidence - evidence.max(axis=0))
        updated /= updated.sum(axis=0)
        belief, change = updated, np.abs(updated - belief).max()
        if change < tolerance:
            break
    return pd.DataFrame(belief.T, items.rename("item"), labels.rename("value"))
