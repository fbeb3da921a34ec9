"""Measurements of each system's spans, under each reference."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.answers import trimmed
from bias_assets.gold.contest import Contest
from bias_assets.gold.merges import merged
from bias_assets.gold.tallies import against_the_rest, both_known, f1_tallies, share


def measure_spans(items: pd.DataFrame, *tables: pd.DataFrame, merge: Mapping[str, str], **options: Any) -> pd.DataFrame:
    """Takes the items, for their texts, and the tables and options of a Contest."""
    contest = Contest(*tables, **options)
    texts, everyone = contest.population.align(items)["text"], contest.population.resample
    edits: dict[str, Callable[[pd.Series], pd.Series]] = {"trimmed": lambda answers: trimmed(answers, texts)}
    if merge:
        edits["merged"] = lambda answers: merged(answers, merge, "spans")

    @cache
    def edited(variant: str, name: str, is_model: bool) -> pd.Series:
        return edits[variant]((contest.models if is_model else contest.references)[name])

    rows = []
    for model, reference in contest.matches():
        answers, gold = contest.models[model], contest.references[reference]
        found = list(_scores(contest, model, reference))
        for variant in edits:
            ours, theirs = edited(variant, model, True), edited(variant, reference, False)
            if variant == "merged" or not (ours.equals(answers) and theirs.equals(gold)):
                f1 = contest.board.tallies(ours, theirs)[None].estimate(everyone)
                found.append(measured("f1", f1, "share", variant=variant))
        rows += [row | {"model": model, "reference": reference} for row in found]
    return measurements(rows)


def _scores(contest: Contest, model: str, reference: str) -> Iterator[Row]:
    answers, gold = contest.models[model], contest.references[reference]
    counts, known = contest.board.span_counts(answers, gold), both_known(answers, gold)
    tallies, note = f1_tallies(counts, known), contest.dependence(reference, model)
    for key, group, rest in contest.population.slices():
        for variant, tally in tallies.items():
            yield measured("f1", tally.estimate(group).noting(note), "share", variant=variant) | key
        for metric, total in (("precision", counts.predicted), ("recall", counts.gold)):
            yield measured(metric, share(counts.matched["strict"], total, known).estimate(group), "share") | key
        if rest:
            gap = against_the_rest(tallies[None].replicates, group.within(known), rest.within(known))
            yield measured("f1_gap", gap, "share", neutral=0) | key
