"""What a change of gold standard does to scores and rankings, with the predictions frozen.

Every comparison is on the items that all its systems and references cover, with the same bootstrap draws.
"""

from collections.abc import Collection, Iterator
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.contest import Contest
from bias_assets.gold.tallies import PRIMARY, Tally, same_answer
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler


def difference(first: Tally, second: Tally, *, resample: Resampler) -> Estimate:
    """The first score less the second: a gap between systems, or a shift between references."""
    common = resample.within(first.known & second.known)
    return common.estimate(first.replicates(common) - second.replicates(common), skewed=True)


def interaction(
    under_gold: tuple[Tally, Tally], under_other: tuple[Tally, Tally], *, resample: Resampler
) -> tuple[Estimate, Estimate]:
    """Two systems' gap under the gold less their gap under another reference, and whether their ranking flips.

    A flip is 1 only if both gaps' intervals exclude 0, on opposite sides.
    """
    common = resample.within(np.logical_and.reduce([tally.known for tally in (*under_gold, *under_other)]))
    gaps = [first.replicates(common) - second.replicates(common) for first, second in (under_gold, under_other)]
    here, there = (common.estimate(gap, skewed=True) for gap in gaps)
    flipped = (here.ci_low > 0 > there.ci_high) or (here.ci_high < 0 < there.ci_low)
    flip = Estimate(nan if np.isnan(here.ci_low + there.ci_low) else float(flipped), common.n, common.n_clusters)
    note = here.note or there.note or f"gap {here.value:+.4f} under the gold, {there.value:+.4f} here"
    return common.estimate(gaps[0] - gaps[1], skewed=True), flip.noting(note)


def compare_references(*tables: pd.DataFrame, gold: str, binding: Collection[str], **options: Any) -> pd.DataFrame:
    """Takes the tables and options of a Contest. A flip between systems is gated under a binding reference."""
    contest = Contest(*tables, **options)
    scored = {(m, r): contest.board.tallies(contest.models[m], contest.references[r]) for m, r in contest.matches()}
    unit, rows = PRIMARY[contest.task], []

    def views(tallies: dict[str | None, Tally]) -> Iterator[tuple[str | None, dict[str, Any], Resampler]]:
        """Every variant for everyone, and the default one for each group."""
        for key, group, _ in contest.population.slices():
            for variant in [None] if key else tallies:
                yield variant, key | {"variant": variant}, group

    for (model, reference), tallies in scored.items():
        if reference != gold and (model, gold) in scored:
            for variant, key, group in views(tallies):
                shift = difference(scored[model, gold][variant], tallies[variant], resample=group)
                rows.append(measured("reference_shift", shift, unit, neutral=0, model=model, reference=reference) | key)

    for model, baseline in contest.rivals():
        pairs = {
            r: (scored[model, r], scored[baseline, r])
            for r in contest.references
            if {(model, r), (baseline, r)} <= scored.keys()
        }
        for reference, (ours, theirs) in pairs.items():
            found, note = (
                list(_decontaminated(contest, reference, ours[None], theirs[None])),
                contest.dependence(reference, model, baseline),
            )
            for variant, key, group in views(ours):
                gap = difference(ours[variant], theirs[variant], resample=group)
                found.append(measured("score_gap", gap.noting(note), unit, neutral=0) | key)
                if reference != gold and gold in pairs:
                    under_gold = pairs[gold][0][variant], pairs[gold][1][variant]
                    change, flip = interaction(under_gold, (ours[variant], theirs[variant]), resample=group)
                    gated = model in contest.systems and reference in binding and not any(key.values())
                    found.append(measured("interaction", change, unit, neutral=0) | key)
                    found.append(
                        measured("rank_flip", flip, "1 if established", limit="never" if gated else None) | key
                    )
            rows += [row | {"model": model, "baseline": baseline, "reference": reference} for row in found]

    for (model, reference), tallies in scored.items():
        rows += [
            row | {"model": model, "reference": reference}
            for row in _others_work(contest, model, reference, tallies[None])
        ]
    return measurements(rows)


def _decontaminated(contest: Contest, reference: str, ours: Tally, theirs: Tally) -> Iterator[Row]:
    """The gap where a supplied reference copies no annotator or, with no annotators, no system."""
    if contest.standards.loc[reference, "kind"] != "supplied":
        return
    gold, annotations = contest.references[reference], contest.annotations
    if len(annotations):
        copied = gold.index.isin(annotations.loc[annotations["value"] == annotations["item"].map(gold), "item"])
    elif contest.task == "spans":
        copied = np.logical_or.reduce([same_answer(answers, gold) for answers in contest.systems.values()])
    else:  # on labels that no system gives, every system scores 0
        return
    gap = difference(ours, theirs, resample=contest.population.resample.within(~copied))
    note = "these are the hard items, so this is supporting evidence only"
    yield measured("score_gap", gap.noting(note), PRIMARY[contest.task], variant="decontaminated")


def _others_work(contest: Contest, model: str, reference: str, tally: Tally) -> Iterator[Row]:
    """An annotator's score where a supplied reference is somebody else's work, if some of it is their own."""
    own = (contest.reference_rows[reference]["author"] == model).to_numpy()
    if model in contest.annotators and contest.standards.loc[reference, "kind"] == "supplied" and own.any():
        estimate = tally.estimate(contest.population.resample.within(~own))
        yield measured(
            PRIMARY[contest.task], estimate, "kappa" if contest.task == "scores" else "share", variant="others_work"
        )
