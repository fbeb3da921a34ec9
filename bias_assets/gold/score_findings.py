"""Measurements of each system's numeric scores, under each reference."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.ability import Ability, conditional_gap
from bias_assets.gold.population import Population
from bias_assets.gold.score_statistics import dsm, pearson_r, prmse, qwk, regression_measures, smd
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler

ROUNDING_MARGIN = 0.4998  # a clipped score still rounds to the end of the scale


def measure_scores(
    predictions: pd.DataFrame,
    references: pd.DataFrame,
    audited_items: pd.DataFrame,
    groups: pd.DataFrame,
    *,
    scale: tuple[float, float] | None,
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    population = Population(audited_items, groups, replicates=replicates, seed=seed)
    tables = []
    for model, scores in population.each(predictions, "model"):
        machine = scores["value"].to_numpy(float)
        if scale:
            machine = machine.clip(scale[0] - ROUNDING_MARGIN, scale[1] + ROUNDING_MARGIN)
        for reference, gold in population.each(references, "reference"):
            rows = [*_agreement(machine, gold, population.resample), *_fairness(machine, gold, population)]
            tables.append(measurements(rows, model=model, reference=reference))
    return pd.concat(tables)


def _agreement(machine: Floats, gold: pd.DataFrame, resample: Resampler, **group: str) -> Iterator[Row]:
    """Gated only for the whole population: a fair scorer's SMD is not 0 in a weaker group."""
    human = gold["value"]
    ratings = {name: gold[name] for name in ("n_ratings", "rating_mean", "rating_variance")}
    for row in (
        measured("pearson_r", pearson_r(machine, human, resample=resample), "correlation"),
        measured("qwk", qwk(machine, human, resample=resample), "kappa", limit=None if group else "at_least"),
        measured("smd", smd(machine, human, resample=resample), "sd", neutral=0, limit=None if group else "within"),
        measured("prmse", prmse(machine, **ratings, resample=resample), "share of variance"),
    ):
        yield row | group


def _fairness(machine: Floats, gold: pd.DataFrame, population: Population) -> Iterator[Row]:
    human, ability = gold["value"], Ability.from_reference(gold)
    resample = population.resample.where_known(machine, human)
    for attribute, labels in population.attributes():
        labelled = resample.within(labels.notna())
        for subgroup, members in population.subgroups(labels):
            row = partial(measured, neutral=0, attribute=attribute, subgroup=subgroup)
            group = resample.within(members)
            yield from _agreement(machine, gold, group, attribute=attribute, subgroup=subgroup)
            yield row("dsm", dsm(machine, human, group=members, resample=resample), "sd")
            gap = conditional_gap(machine, group=members, ability=ability, resample=labelled)
            gap = replace(gap, n=group.n, n_clusters=group.n_clusters)
            yield row("conditional_gap", gap, "points", limit="within", gold_sd=human.std())
        for metric, value in regression_measures(machine, human, groups=labels).items():
            shown = value if labelled.n_clusters >= MIN_CLUSTERS else np.nan
            estimate = Estimate(shown, labelled.n, labelled.n_clusters, note="descriptive, with no interval")
            yield measured(metric, estimate, "adjusted r2", attribute=attribute)
