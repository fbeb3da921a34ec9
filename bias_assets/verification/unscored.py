"""The share of recordings, or of a given list's trials, that could not be scored."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.findings.exclusions import measure_exclusions
from bias_assets.readers.trial_ids import positions


def of_recordings(splits: pd.DataFrame, embeddings: pd.DataFrame, attributes: pd.DataFrame) -> pd.DataFrame:
    items = splits[splits["use"] != "train"]
    return measure_exclusions(
        items.assign(cluster=items["speaker"], lost=~items["item"].isin(embeddings["item"])), attributes
    )


def of_trials(
    trials: pd.DataFrame,
    scores: pd.DataFrame,
    utterances: pd.DataFrame,
    attributes: pd.DataFrame,
    *,
    models: Sequence[str],
) -> pd.DataFrame:
    """A trial is in the group of its enrolment."""
    enrolment = positions(trials["enrol"], utterances["item"])
    lost = np.bincount(scores["trial"], minlength=len(trials)) < len(models)
    items = pd.DataFrame(
        {"item": enrolment, "cluster": pd.factorize(utterances["speaker"])[0][enrolment], "lost": lost}
    )
    groups = attributes.astype("category").assign(item=positions(attributes["item"], utterances["item"]))
    return measure_exclusions(items, groups)
