"""Treating training data. A table has text, label and weight, and keeps any other columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.text.identities import Identities


def treat(examples: pd.DataFrame, methods: Sequence[str], identities: Identities, *, seed: int) -> pd.DataFrame:
    """In a fixed order, whatever that of `methods`: balance first, then rewrite. Split before you call this."""
    random = np.random.default_rng(seed)
    if "filter" in methods:  # within each group, the commoner labels are thinned to match the rarer
        groups = _groups(examples, identities)
        weights = pd.Series(independence_weights(examples, identities))
        ceiling = weights.groupby([groups[name] for name in groups] or np.zeros(len(weights))).transform(
            "quantile", 0.9
        )
        examples = examples[random.random(len(examples)) < (weights / ceiling).to_numpy()]
    if "resample" in methods:
        copies = np.floor(independence_weights(examples, identities) + random.random(len(examples))).astype(int)
        examples = examples.iloc[np.repeat(np.arange(len(examples)), copies)]
    if "reweight" in methods:
        examples = examples.assign(weight=examples["weight"] * independence_weights(examples, identities))
    if "augment" in methods:
        examples = augment(examples, identities)
    if "rewrite" in methods:
        examples = examples.assign(text=[identities.neutralise(text) for text in examples["text"]])
    return examples.reset_index(drop=True)


def independence_weights(examples: pd.DataFrame, identities: Identities) -> np.ndarray:
    """Weights under which the label does not depend on the groups mentioned (Kamiran and Calders, 2012).

    Several identities are balanced in turn until they agree.
    """
    groups, labels = _groups(examples, identities), pd.factorize(examples["label"])[0]
    weights, shares = pd.Series(1.0, groups.index), (np.bincount(labels) / len(labels))[labels]
    for _ in range(5):
        for name in groups:
            in_group, in_cell = (
                weights.groupby(keys).transform("sum") for keys in (groups[name], [groups[name], labels])
            )
            weights = (weights * in_group * shares / in_cell).clip(upper=20)
    return weights.to_numpy()


def _groups(examples: pd.DataFrame, identities: Identities) -> pd.DataFrame:
    """A column for each identity: the first group that a text mentions, or -1."""
    found = [{m.attribute: m.group for m in reversed(identities.find(text))} for text in examples["text"]]
    return pd.DataFrame(found, range(len(found))).fillna(-1)


def augment(examples: pd.DataFrame, identities: Identities) -> pd.DataFrame:
    """Two-sided: each text stays, beside its counterparts in every other group, and they share its weight."""
    versions = [[text, *(swapped for _, swapped in identities.swaps(text, most=60))] for text in examples["text"]]
    counts = np.array([len(each) for each in versions], int)
    rows = examples.assign(weight=examples["weight"] / counts, family=np.arange(len(examples))).iloc[
        np.repeat(np.arange(len(counts)), counts)
    ]
    return rows.assign(text=[text for each in versions for text in each])
