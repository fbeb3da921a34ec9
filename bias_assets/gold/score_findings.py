"""Measurements of each system's numeric scores, under each reference."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.ability import Ability, conditional_gap
from bias_assets.gold.contest import Contest
from bias_assets.gold.population import Population
from bias_assets.gold.score_statistics import dsm, pearson_r, prmse, qwk, qwk_degradation, regression_measures, smd
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler, ratio


def measure_scores(*tables: pd.DataFrame, pass_mark: float | None = None, **options: Any) -> pd.DataFrame:
    """Takes the tables and options of a Contest."""
    contest = Contest(*tables, **options)
    population, rows = contest.population, []
    for model, reference in contest.matches():
        machine, gold = contest.models[model], contest.reference_rows[reference]
        if model in contest.systems:
            found = [*_agreement(machine, gold, population), *_fairness(machine, gold, population)]
        else:
            kappa = qwk(machine, gold["value"], resample=population.resample)
            found = [measured("qwk", kappa.noting(contest.dependence(reference, model)), "kappa")]
        rows += [row | {"model": model, "reference": reference} for row in found]
    for model, machine in contest.systems.items() if pass_mark is not None else ():
        rows += [row | {"model": model} for row in _selection(machine >= pass_mark, population)]
    return measurements(rows)


def _agreement(machine: pd.Series, gold: pd.DataFrame, population: Population) -> Iterator[Row]:
    """Gated only for the whole population: a fair scorer's SMD is not 0 in a weaker group."""
    human = gold["value"]
    ratings = {name: gold[name] for name in ("n_ratings", "rating_mean", "rating_variance")}
    for group, resample, _ in population.slices():
        r = pearson_r(machine, human, resample=resample).noting("customary limit: at least 0.70")
        for row in (
            measured("pearson_r", r, "correlation"),
            measured("qwk", qwk(machine, human, resample=resample), "kappa", limit=None if group else "at_least"),
            measured("smd", smd(machine, human, resample=resample), "sd", neutral=0, limit=None if group else "within"),
            measured("prmse", prmse(machine, **ratings, resample=resample), "share of variance"),
        ):
            yield row | group
    if (gold["n_ratings"] > 1).any():
        loss = qwk_degradation(machine, human, **ratings, resample=population.resample)
        yield measured("qwk_degradation", loss.noting("customary limit: at least -0.10"), "kappa", neutral=0)


def _fairness(machine: pd.Series, gold: pd.DataFrame, population: Population) -> Iterator[Row]:
    human, ability = gold["value"], Ability.from_reference(gold)
    everyone = population.resample.where_known(machine, human)
    for key, members, rest in population.slices():
        if rest:
            group = everyone.within(members.rows)
            difference = dsm(machine, human, group=members.rows, resample=everyone)
            yield measured("dsm", difference.noting("customary limit: within 0.10"), "sd", neutral=0) | key
            gap = conditional_gap(machine, group=members.rows, ability=ability, resample=members.joined(rest))
            gap = replace(gap, n=group.n, n_clusters=group.n_clusters)
            yield measured("conditional_gap", gap, "points", neutral=0, limit="within", gold_sd=human.std()) | key
    for attribute, labels in population.attributes():
        labelled = everyone.within(labels.notna())
        if labelled.n_clusters >= MIN_CLUSTERS:
            for metric, value in regression_measures(machine, human, groups=labels).items():
                estimate = Estimate(value, labelled.n, labelled.n_clusters, note="descriptive, with no interval")
                yield measured(metric, estimate, "adjusted r2", attribute=attribute)


def _selection(passed: pd.Series, population: Population) -> Iterator[Row]:
    """Who reaches the pass mark, by group and by each crossing of two attributes."""
    everyone, attributes = population.resample, population.attributes()
    crossings = [(f"{a} x {b}", first + " x " + second) for (a, first), (b, second) in combinations(attributes, 2)]

    def rate(group: Resampler) -> Estimate:
        return group.estimate(group.mean(passed), link="arcsine")

    yield measured("selection_rate", rate(everyone), "share")
    for attribute, labels in [*attributes, *crossings]:
        groups = {name: everyone.within(members) for name, members in population.subgroups(labels)}
        rates = {name: rate(group) for name, group in groups.items()}
        best = max(rates, key=lambda name: np.nan_to_num(rates[name].value, nan=-1), default="")
        for name, group in groups.items():
            key = {"attribute": attribute, "subgroup": name}
            yield measured("selection_rate", rates[name], "share") | key
            if name != best:
                relative = group.estimate(ratio(group.mean(passed), groups[best].mean(passed)))
                relative = replace(relative, ci_low=max(relative.ci_low, 0)).noting(
                    f"against {best}; customary limit: at least 0.80"
                )
                yield measured("selection_ratio", relative, "ratio") | key
