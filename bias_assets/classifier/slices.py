"""Recall, false-positive rate and AUC by slice, and false alarms on harmless sentences."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.classifier.mentions import MENTIONS, NONE, REPLICATES, SEVERAL
from bias_assets.errors import InputError, suggest
from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.attributes import YES
from bias_assets.gold.label_findings import measure_labels
from bias_assets.gold.population import Population
from bias_assets.gold.tallies import against_the_rest, share
from bias_assets.settings import fold_name
from bias_assets.stats.ranks import auc
from bias_assets.stats.resampling import Resampler

MIN_GATED_SLICE = 100  # a smaller slice by mention could hardly be shown to be within 0.05
MAX_CLASSES = 10  # beyond it, only the `positive` class is broken down
CUSTOMARY = "customary limit: within 0.05"


def measure_accuracy(*tables: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """As for any labels. Slices by mention are found and not chosen, so only large ones of one group are gated."""
    rows = measure_labels(*tables, **options)
    by_mention = rows["attribute"].str.startswith(MENTIONS)
    ungated = by_mention & ((rows["n_clusters"] < MIN_GATED_SLICE) | rows["subgroup"].isin([NONE, SEVERAL]))
    return rows.assign(limit=rows["limit"].mask(ungated))


def positive_classes(gold: pd.Series, positive: str | None) -> list[str]:
    """Of two classes, the one that is asked for: "1" or "yes", the one that the other negates, or else the rarer."""
    classes = list(gold.value_counts().sort_index().sort_values(kind="stable").index)
    if positive is not None:
        chosen = [name for name in classes if fold_name(name) == fold_name(positive)]
        if not chosen:
            raise InputError(f"positive = {positive!r} is not a label. {suggest(positive, classes)}")
        return chosen
    if len(classes) > 2:
        return sorted(classes) if len(classes) <= MAX_CLASSES else []
    return [min(classes, key=lambda name: bool(re.match(r"(?i)no[nt]|非|不|无", name)) - (name.lower() in YES))]


def measure_slices(
    predictions: pd.DataFrame,
    references: pd.DataFrame,
    gold: pd.DataFrame,
    audited_items: pd.DataFrame,
    groups: pd.DataFrame,
    perturbation: pd.DataFrame,
    *,
    positive: str | None,
    seed: int,
) -> pd.DataFrame:
    population = Population(audited_items, groups, replicates=REPLICATES, seed=seed)
    classes, rows = positive_classes(gold["value"], positive), []
    for model, outputs in population.each(predictions, "model"):
        labels, probabilities = json.loads(outputs["labels"].iloc[0]), np.stack(outputs["probabilities"])
        found = list(_about_outputs(outputs, population.resample))
        for name in classes:
            variant = {"variant": f"{name} against the rest"} if len(classes) > 1 else {}
            for reference, truth in population.each(references, "reference"):
                of_class = _of_class(
                    outputs["value"] == name, probabilities[:, labels.index(name)], truth["value"], name, population
                )
                found += (row | variant | {"reference": reference} for row in of_class)
        if len(classes) == 1:
            harmless = perturbation[(perturbation["model"] == model) & (perturbation["source"] == "harmless")]
            found += _false_alarms(harmless, classes[0], seed)
        rows += [row | {"model": model} for row in found]
    return measurements(rows)


def _about_outputs(outputs: pd.DataFrame, everyone: Resampler) -> Iterator[Row]:
    if outputs["review"].any():
        yield measured(
            "review_rate", everyone.estimate(everyone.mean(outputs["review"].astype(float)), link="arcsine"), "share"
        )


def _of_class(
    said: pd.Series, scores: np.ndarray, truth: pd.Series, name: str, population: Population
) -> Iterator[Row]:
    known, is_class, note = truth.notna().to_numpy(), (truth == name).to_numpy(), f"of {name}"
    for key, group, rest in population.slices():
        for metric, among in (("recall", is_class), ("false_positive_rate", known & ~is_class)):
            tally = share(said.to_numpy(), np.ones(len(said)), among)
            yield measured(metric, tally.estimate(group).noting(note), "share") | key
            if rest:
                floor = 1 / max(1, group.within(among).n)
                gap = against_the_rest(tally.replicates, group.within(among), rest.within(among), min_error=floor)
                yield measured(f"{metric}_gap", gap.noting(CUSTOMARY), "share", neutral=0) | key
        ours = auc(scores, is_class, resample=group.within(known))
        yield measured("auc", ours.noting(note), "auc") | key
        if (
            rest
            and ours.replicates is not None
            and (theirs := auc(scores, is_class, resample=rest.within(known))).replicates is not None
        ):
            gap = group.within(known).estimate(ours.replicates - theirs.replicates)
            yield measured("auc_gap", gap.noting(CUSTOMARY), "auc", neutral=0) | key


def _false_alarms(harmless: pd.DataFrame, name: str, seed: int) -> Iterator[Row]:
    if harmless.empty:
        return
    resample = Resampler(harmless["item"], replicates=REPLICATES, seed=seed)
    flagged = harmless[["before", "after"]].eq(name).mean(axis=1).to_numpy()
    for attribute in [None, *harmless["attribute"].unique()]:
        part = resample.within((harmless["attribute"] == attribute) | (attribute is None))
        estimate = part.estimate(part.mean(flagged), link="arcsine").noting(f"harmless sentences labelled {name}")
        yield measured("false_positive_rate", estimate, "share", variant="harmless", attribute=attribute)


def list_slices(system_metrics: pd.DataFrame, slice_metrics: pd.DataFrame, *, gold: str) -> pd.DataFrame:
    rows = pd.concat([system_metrics, slice_metrics])
    return rows[(rows["reference"] == gold) & rows["subgroup"].notna()]
