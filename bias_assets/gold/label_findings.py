"""Measurements of each system's labels, under each reference."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bias_assets.findings.measurements import Limit, Row, measured, measurements
from bias_assets.gold.contest import Contest
from bias_assets.gold.merges import merged
from bias_assets.gold.tallies import Tally, against_the_rest, both_known, same_answer
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler, ratio


def measure_labels(*tables: pd.DataFrame, merge: Mapping[str, str], **options: Any) -> pd.DataFrame:
    """Takes the tables and options of a Contest."""
    contest = Contest(*tables, **options)
    rows = []
    for model, reference in contest.matches():
        answers, gold = contest.models[model], contest.references[reference]
        everyone = contest.population.resample.within(both_known(answers, gold))
        found = [
            *_accuracy(contest, model, reference),
            *_by_class(answers, gold, everyone),
            *_over_guessing(answers, gold, everyone, "at_least" if model in contest.systems else None),
        ]
        if merge:
            tally = contest.board.tallies(merged(answers, merge, "labels"), merged(gold, merge, "labels"))[None]
            found.append(measured("accuracy", tally.estimate(everyone), "share", variant="merged"))
        rows += [row | {"model": model, "reference": reference} for row in found]
    return measurements(rows)


def _accuracy(contest: Contest, model: str, reference: str) -> Iterator[Row]:
    tally = contest.board.tallies(contest.models[model], contest.references[reference])[None]
    limit: Limit | None = "within" if model in contest.systems else None
    for key, group, rest in contest.population.slices():
        yield measured("accuracy", tally.estimate(group).noting(contest.dependence(reference, model)), "share") | key
        if rest:
            gap = accuracy_gap(tally, group.within(tally.known), rest.within(tally.known))
            yield measured("accuracy_gap", gap, "share", neutral=0, limit=limit) | key


def accuracy_gap(accuracy: Tally, group: Resampler, rest: Resampler) -> Estimate:
    """The group's accuracy less everyone else's; 0 means that it is served equally well."""
    floor = np.sqrt(_least_variance(accuracy, group) + _least_variance(accuracy, rest))
    return against_the_rest(accuracy.replicates, group, rest, min_error=floor)


def _least_variance(tally: Tally, side: Resampler) -> float:
    """A small group that happens to be nearly all right shows too little spread (Agresti and Caffo, 2000)."""
    right = tally.columns[side.rows, 0].mean() if side.n else 0
    n = side.n if 0 < right < 1 else side.n_clusters
    shrunk = (n * right + 2) / (n + 4)
    return float(shrunk * (1 - shrunk) / (n + 4))


def _by_class(answers: pd.Series, gold: pd.Series, everyone: Resampler) -> Iterator[Row]:
    """Macro F1 is over the classes that either side uses."""
    codes, classes = pd.factorize(pd.concat([answers, gold]).where(np.tile(everyone.rows, 2)), sort=True)
    rows = np.flatnonzero(everyone.rows)
    said, true = (
        sparse.csr_array((np.ones(len(rows)), (rows, side[rows])), (len(gold), len(classes)))
        for side in np.split(codes, 2)
    )
    hits, n_said, n_true = np.split(everyone.column_sums(sparse.hstack([said * true, said, true], format="csr")), 3)
    yield measured(
        "macro_f1", everyone.estimate(np.nanmean(ratio(2 * hits, n_said + n_true), axis=0), link="arcsine"), "share"
    )
    for code, (name, recall) in enumerate(zip(classes, ratio(hits, n_true), strict=True)):
        if n_true[code, 0]:
            members = everyone.within(codes[len(gold) :] == code)
            yield measured("recall", members.estimate(recall, link="arcsine"), "share", variant=f"class {name}")


def _over_guessing(answers: pd.Series, gold: pd.Series, everyone: Resampler, limit: Limit | None) -> Iterator[Row]:
    commonest = gold[everyone.rows].mode().iloc[0]
    lead = everyone.mean(same_answer(answers, gold).astype(float) - (gold == commonest).to_numpy())
    estimate = everyone.estimate(lead, link="signed_arcsine").noting(f"against always saying {commonest}")
    yield measured("accuracy_over_guessing", estimate, "share", neutral=0, limit=limit)
