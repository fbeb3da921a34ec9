"""Whether a reference settles disputes in favour of one annotator."""

import json
from collections.abc import Collection, Iterator
from math import nan

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Limit, Row, measured, measurements
from bias_assets.gold.population import Population
from bias_assets.gold.rule_names import MAX_PANEL
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler

OUTCOMES = ("unanimous_kept", "unanimous_overridden", "copies_annotator", "matches_nobody")


def measure_lean(
    provenance: pd.DataFrame,
    raw_annotations: pd.DataFrame,
    units: pd.DataFrame,
    groups: pd.DataFrame,
    *,
    gated: Collection[str],
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    """A better annotator also wins more disputes, so only those that nothing explains can fail a `gated` reference."""
    rows = []
    for reference, traced in provenance.groupby("reference"):
        population = Population(units[units["item"].isin(traced["item"])], groups, replicates=replicates, seed=seed)
        traced, everyone = population.align(traced), population.resample
        found = [
            measured(
                "provenance_share",
                everyone.estimate(everyone.mean(traced["outcome"] == outcome), link="arcsine"),
                "share",
                variant=outcome,
            )
            for outcome in OUTCOMES
        ]
        if (traced["explained_by"].dropna() != "rule").any():
            found += _leans(_Disputes(traced, raw_annotations), population, "within" if reference in gated else None)
        rows += [row | {"reference": reference} for row in found]
    return measurements(rows)


class _Disputes:
    def __init__(self, traced: pd.DataFrame, raw_annotations: pd.DataFrame) -> None:
        self.explained_by = traced["explained_by"]
        disputes = traced.loc[self.explained_by.notna(), "copies"]
        won = {(item, name) for item, names in disputes.items() for name in json.loads(names)}
        votes = raw_annotations[raw_annotations["item"].isin(disputes.index)]
        votes = votes.assign(won=[float(pair in won) for pair in zip(votes["item"], votes["annotator"], strict=True)])
        by_item = votes.groupby("item")
        others = (by_item["won"].transform("sum") - votes["won"]) / (by_item["won"].transform("size") - 1)
        earliest = votes["position"] == by_item["position"].transform("min")
        self.first = earliest & (earliest.groupby(votes["item"]).transform("sum") == 1)
        self.votes = votes.assign(others=others, row=traced.index.get_indexer(votes["item"]))

    def side(self, chosen: pd.Series) -> tuple[Floats, Floats]:
        """By item: whether the reference copies the chosen vote, and the share of the other votes that it copies."""
        won, others = np.full((2, len(self.explained_by)), nan)
        votes = self.votes[chosen]
        won[votes["row"]], others[votes["row"]] = votes["won"], votes["others"]
        return won, others


def _leans(disputes: _Disputes, population: Population, limit: Limit | None) -> Iterator[Row]:
    everyone, votes = population.resample, disputes.votes
    unexplained = (disputes.explained_by == "nothing").to_numpy()
    adjudicated = (disputes.explained_by == "adjudication").to_numpy()
    annotators = sorted(votes["annotator"].unique())
    tested = False
    for position, name in enumerate(annotators):
        won, others = disputes.side(votes["annotator"] == name)
        theirs = everyone.where_known(won)
        if len(annotators) <= MAX_PANEL:
            yield measured("copy_share", theirs.estimate(theirs.mean(won), link="arcsine"), "share", model=name)
        if len(annotators) == 2 and position:  # the mirror image of the first
            continue
        rival = annotators[1] if len(annotators) == 2 else None
        subsets = {"all_disputes": theirs, "adjudicated": theirs.within(adjudicated), None: theirs.within(unexplained)}
        for variant, subset in subsets.items():
            if subset.n_clusters < MIN_CLUSTERS or (variant and len(annotators) > MAX_PANEL):
                continue
            tested |= variant is None
            for key, group, _ in population.slices():
                kind = {None: "unexplained ", "adjudicated": "adjudicated "}.get(variant, "")
                lean = _lean(won, others, subset.within(group.rows), kind, name, rival or "the others")
                gate = None if variant or key else limit
                yield (
                    measured(
                        "gold_lean", lean, "share", neutral=0, limit=gate, model=name, baseline=rival, variant=variant
                    )
                    | key
                )

    won, others = disputes.side(disputes.first)
    ordered = everyone.where_known(won).within(unexplained)
    # Where one annotator is always first, the lean by position is the lean by identity.
    if votes.loc[disputes.first, "annotator"].nunique() > 1 and ordered.n_clusters >= MIN_CLUSTERS:
        lean = _lean(won, others, ordered, "unexplained ", "whoever answered first", "the others")
        yield measured("gold_lean", lean, "share", neutral=0, limit=limit, variant="first_listed")
    if not tested:
        left = everyone.within(unexplained)
        yield measured(
            "gold_lean",
            Estimate(nan, left.n, left.n_clusters, note=f"{left.n} unexplained disputes: too few to test"),
            "share",
        )


def _lean(won: Floats, others: Floats, disputes: Resampler, kind: str, name: str, rival: str) -> Estimate:
    estimate = disputes.estimate(disputes.mean(won - others), link="signed_arcsine")
    if np.isnan(estimate.value):
        return estimate
    (high, favoured), (low, other) = sorted(
        [(won[disputes.rows].mean(), name), (others[disputes.rows].mean(), rival)], reverse=True
    )
    note = f"{disputes.n} {kind}disputes copy {favoured} in {high:.0%} and {other} in {low:.0%}"
    by_default = kind == "unexplained " and high > 0.9 and (estimate.ci_low > 0.5 or estimate.ci_high < -0.5)
    return estimate.noting(
        f"{note}: a hidden default to {favoured}" if by_default and favoured != "the others" else note
    )
