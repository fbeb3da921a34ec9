"""Agreement between an audit's annotators: overall, by pair, by group of annotators and by group of items."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.agreement import cohen_kappa, interval_alpha, nominal_alpha, raw_agreement
from bias_assets.gold.population import Population
from bias_assets.gold.rule_names import MAX_PANEL
from bias_assets.gold.tallies import (
    Scoreboard,
    Tally,
    against_the_rest,
    both_known,
    f1_tallies,
    qwk_tally,
    same_answer,
    share,
)
from bias_assets.gold.tokens import token_tags
from bias_assets.settings import Task


def measure_agreement(
    raw_annotations: pd.DataFrame,
    units: pd.DataFrame,
    groups: pd.DataFrame,
    gold: pd.DataFrame,
    items: pd.DataFrame | None = None,
    *,
    task: Task,
    annotator_groups: Mapping[str, Sequence[str]],
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    """On every item that has two annotations, audited or not. Spans need the `items`, for their texts."""
    annotations = raw_annotations[
        raw_annotations.duplicated("item", keep=False) & raw_annotations["item"].isin(units["item"])
    ]
    if annotations.empty:
        return measurements([])
    population = Population(units[units["item"].isin(annotations["item"])], groups, replicates=replicates, seed=seed)
    n_rows = len(population.items)
    judgements = annotations.assign(row=population.items.get_indexer(annotations["item"]))
    if items is None:
        judgements = judgements.assign(unit=judgements["row"])[["row", "unit", "annotator", "value"]]
    else:
        judgements = token_tags(judgements, population.align(items)["text"])
    alpha = interval_alpha if task == "scores" else nominal_alpha
    overall = alpha(judgements, n_rows)
    note = "over token tags" if task == "spans" else None

    rows = [
        *_by_group("krippendorff_alpha", overall, "alpha", population, note),
        *_by_group("raw_agreement", raw_agreement(judgements, n_rows), "share", population, note),
    ]
    in_gold = population.resample.within(population.items.isin(gold["item"]))
    if in_gold.n < n_rows:
        rows.append(
            measured("krippendorff_alpha", overall.estimate(in_gold).noting(note), "alpha", variant="gold_items")
        )
    panels = {
        name: alpha(judgements[judgements["annotator"].isin(members)], n_rows)
        for name, members in sorted(annotator_groups.items())
    }
    for name, tally in panels.items():
        rows.append(measured("krippendorff_alpha", tally.estimate(population.resample), "alpha", model=name))
    for first, second in combinations(panels, 2):
        either = population.resample.within(panels[first].known | panels[second].known)
        gap = either.estimate(panels[first].replicates(either) - panels[second].replicates(either))
        rows.append(measured("krippendorff_alpha_gap", gap, "alpha", neutral=0, model=first, baseline=second))
    if annotations["annotator"].nunique() <= MAX_PANEL:
        rows += _pairs(annotations, judgements, population, task)
    return measurements(rows)


def _pairs(annotations: pd.DataFrame, judgements: pd.DataFrame, population: Population, task: Task) -> Iterator[Row]:
    answers, board = {name: rows["value"] for name, rows in population.each(annotations, "annotator")}, Scoreboard(task)
    for first, second in combinations(answers, 2):
        ours, theirs = answers[first], answers[second]
        known = both_known(ours, theirs)
        if not known.any():
            continue
        tallies = {}
        if task == "scores":
            tallies["annotator_qwk"] = qwk_tally(ours, theirs), "kappa"
        else:
            sides = (judgements[judgements["annotator"] == name] for name in (first, second))
            tallies["cohen_kappa"] = cohen_kappa(next(sides), next(sides), len(known)), "kappa"
        if task == "spans":
            counts = board.span_counts(ours, theirs)
            tallies["annotator_f1"] = f1_tallies(counts, known)[None], "share"
            tallies["type_agreement"] = share(counts.matched["strict"], counts.matched["boundary"], known), "share"
        twins = known.sum() >= 30 and same_answer(ours, theirs)[known].all()
        note = "identical on every item, so probably not independent work" if twins else None
        for metric, (tally, unit) in tallies.items():
            yield from (
                row | {"model": first, "baseline": second} for row in _by_group(metric, tally, unit, population, note)
            )


def _by_group(metric: str, tally: Tally, unit: str, population: Population, note: str | None) -> Iterator[Row]:
    for key, group, rest in population.slices():
        yield measured(metric, tally.estimate(group).noting(note), unit) | key
        if rest:
            gap = against_the_rest(tally.replicates, group.within(tally.known), rest.within(tally.known))
            yield measured(f"{metric}_gap", gap, unit, neutral=0) | key
