"""What each concept does to the score: the textbook TCAV score, and the concept effect that carries the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Limit, Row, measured, measurements
from bias_assets.findings.tables import KEY
from bias_assets.gold.ability import Ability, MatchedComparison
from bias_assets.gold.population import Population
from bias_assets.models.gradients import LayerView
from bias_assets.settings import fold_name
from bias_assets.speaking.cavs import SPREAD, Mask, over_repeats, share_rising
from bias_assets.speaking.concept_effect import LinearisedScore
from bias_assets.speaking.views import GATED_LAYERS, layer_views
from bias_assets.stats.estimate import Floats
from bias_assets.stats.resampling import MIN_CLUSTERS, Resampler
from bias_assets.streamed import blocks

CONSTANT_GRADIENT = "the gradient is the same for everyone at this layer, so the score can only be 0 or 1"


@dataclass(frozen=True)
class _Group:
    key: dict[str, str]  # attribute and subgroup; empty for everyone
    members: Mask
    others: Mask


@dataclass(frozen=True)
class _Concept:
    name: str
    values: Floats  # 1 or 0, or in standard deviations
    controls: pd.DataFrame
    note: str
    gated: bool


def measure_concepts(
    audited_items: pd.DataFrame,
    groups: pd.DataFrame,
    concepts: pd.DataFrame,
    controls: pd.DataFrame,
    cavs: pd.DataFrame,
    references: pd.DataFrame,
    *sources: pd.DataFrame,
    layers: Sequence[str],
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    population = Population(audited_items, groups, replicates=replicates, seed=seed)
    resample = population.resample
    everyone = [_Group({}, resample.rows, ~resample.rows)] + [
        _Group({"attribute": attribute, "subgroup": subgroup}, members, labels.notna().to_numpy() & ~members)
        for attribute, labels in population.attributes()
        for subgroup, members in population.subgroups(labels)
    ]
    control_values = controls.pivot(index="item", columns="concept", values="value").reindex(population.items)
    prepared = [_prepare(name, rows, control_values) for name, rows in population.each(concepts, "concept")]

    rows: list[Row] = []
    members = [group.members for group in everyone[1:]]
    golds = dict(population.each(references, "reference"))
    for model, views in groupby(layer_views(sources, audited_items, layers), itemgetter(0)):
        by_layer = {}
        for _, layer, view in views:
            by_layer[layer] = LinearisedScore(
                view.activations, view.gradients, groups=members, fits=view.outputs, scores=view.scores
            )
            own = cavs[(cavs["model"] == model) & (cavs["layer"] == layer)]
            rows += (row | {"model": model} for row in _textbook_scores(view, own, everyone, resample))
        for concept in prepared:
            found = [
                row
                for layer in by_layer.keys() & set(GATED_LAYERS)
                for row in _uncontrolled(concept, layer, by_layer[layer], resample)
            ]
            for reference, gold in golds.items():
                found += (
                    row | {"reference": reference} for row in _effects(concept, gold, by_layer, everyone, resample)
                )
            rows += (row | {"model": model, "concept": concept.name} for row in found)
    return measurements(rows).drop_duplicates(list(KEY))  # a model's layers may come from two sources


def linearise(audited_items: pd.DataFrame, *sources: pd.DataFrame, layer: str = "input") -> pd.DataFrame:
    tables = []
    for model, _, view in layer_views(sources, audited_items, [layer]):
        response = LinearisedScore(view.activations, view.gradients, fits=view.outputs, scores=view.scores)
        tables.append(audited_items[["item"]].assign(model=model, layer=layer, value=response.for_everyone))
    return pd.concat(tables)


def replay_effects(
    linearised: pd.DataFrame,
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    controls: pd.DataFrame,
    references: pd.DataFrame,
    **resampling: int,
) -> pd.DataFrame:
    """The gated effects from linearised scores alone, so that history need not keep a model or its embeddings."""
    population = Population(audited_items, None, **resampling)
    control_values = controls.pivot(index="item", columns="concept", values="value").reindex(population.items)
    prepared = [_prepare(name, rows, control_values) for name, rows in population.each(concepts, "concept")]
    rows = []
    for reference, gold in population.each(references, "reference"):
        for concept in (concept for concept in prepared if concept.gated):
            ability = Ability.from_reference(gold)
            comparison = MatchedComparison(
                concept.values, ability=ability, controls=concept.controls, resample=population.resample
            )
            for model, scores in population.each(linearised, "model"):
                effect = comparison.estimate(comparison.replicates(scores[["value"]].to_numpy())[0])
                row = measured(
                    "concept_effect", effect, "points", neutral=0, limit="within", gold_sd=gold["value"].std()
                )
                rows.append(
                    row
                    | {
                        "model": model,
                        "concept": concept.name,
                        "layer": linearised["layer"].iloc[0],
                        "reference": reference,
                    }
                )
    return measurements(rows)


def _prepare(name: str, rows: pd.DataFrame, controls: pd.DataFrame) -> _Concept:
    def attribute(concept: str) -> str:
        return fold_name(concept.partition("=")[0])

    values, contrasts = rows["value"], rows["contrast"].dropna()
    note = contrasts.iloc[0] if len(contrasts) else f"per SD ({values.std():.3g})"
    from_raters = bool(rows["from_raters"].dropna().any())
    return _Concept(
        name,
        (values if len(contrasts) else values / values.std()).to_numpy(),
        controls[[control for control in controls if attribute(control) != attribute(name)]],
        f"{note}; marked by the raters themselves, so not gated" if from_raters else note,
        gated=not from_raters,
    )


def _effects(
    concept: _Concept,
    gold: pd.DataFrame,
    responses: dict[str, LinearisedScore],
    groups: list[_Group],
    resample: Resampler,
) -> Iterator[Row]:
    ability, sd = Ability.from_reference(gold), gold["value"].std()
    comparison = MatchedComparison(concept.values, ability=ability, controls=concept.controls, resample=resample)
    for layer, response in responses.items():
        for group, effect in zip(groups, response.effects(comparison), strict=True):
            effect, key = effect.noting(concept.note), {"layer": layer, **group.key}
            gated = concept.gated and layer in GATED_LAYERS and not group.key
            limit: Limit | None = "within" if gated else None
            yield measured("concept_effect", effect, "points", neutral=0, limit=limit, gold_sd=sd) | key
            yield measured("concept_effect", effect.divided_by(sd), "sd", variant="in_sd") | key
    yield _balance(concept, "ability", gold["ability"], resample)


def _uncontrolled(concept: _Concept, layer: str, response: LinearisedScore, resample: Resampler) -> Iterator[Row]:
    comparison = MatchedComparison(concept.values, ability=None, controls=concept.controls, resample=resample)
    effect = response.effects(comparison)[0].noting(concept.note)
    yield measured("concept_effect", effect, "points", neutral=0, variant="no_ability_control", layer=layer)
    for name, control in concept.controls.items():
        yield _balance(concept, name, control, resample)


def _balance(concept: _Concept, name: str, control: pd.Series, resample: Resampler) -> Row:
    """How far the concept's two sets differ on a control, before it is matched."""
    comparison = MatchedComparison(concept.values, ability=None, resample=resample.where_known(control))
    difference = comparison.estimate(comparison.replicates(control.to_numpy(float)[:, None])[0])
    return measured("concept_balance", difference.divided_by(control.std()).noting(concept.note), "sd", variant=name)


def _textbook_scores(view: LayerView, cavs: pd.DataFrame, groups: list[_Group], resample: Resampler) -> Iterator[Row]:
    _, first, fit = np.unique(view.outputs, return_index=True, return_inverse=True)
    pairs = (
        (part, view.gradients[first[fits]]) for part, fits in zip(blocks(view.gradients), blocks(fit), strict=True)
    )
    constant = all(np.abs(part - same).max() <= 1e-5 * np.abs(same).max() for part, same in pairs)
    note = CONSTANT_GRADIENT if constant else SPREAD
    for (concept, layer), repeats in cavs.groupby(["concept", "layer"]):
        slopes = view.gradients @ np.stack(repeats["vector"]).T
        for group in groups:
            key = {"concept": concept, "layer": layer, **group.key}
            ours, rest = resample.within(group.members), resample.within(group.others)
            scores = share_rising(slopes[group.members])
            yield measured("tcav_score", over_repeats(scores, ours, note, shares_from=0), "share") | key
            if rest.n_clusters >= MIN_CLUSTERS:
                difference = scores - share_rising(slopes[group.others])
                yield (
                    measured("tcav_score_difference", over_repeats(difference, ours, note, shares_from=-1), "share")
                    | key
                )
