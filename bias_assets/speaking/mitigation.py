"""Mending the built-in scorer: a penalty on its concept effects, or erasure of the concepts."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.findings.measurements import measured, measurements
from bias_assets.findings.verdicts import is_exempt
from bias_assets.gold.ability import Ability, MatchedComparison
from bias_assets.gold.population import Population
from bias_assets.gold.score_statistics import pearson_r
from bias_assets.settings import fold_name
from bias_assets.speaking.scorer import Description, Scorer, predict, stack
from bias_assets.speaking.settings import Mitigation
from bias_assets.speaking.tcav import linearise, replay_effects
from bias_assets.speaking.training import Trainer, training_rows
from bias_assets.stats.estimate import Floats
from bias_assets.stats.resampling import Resampler

STRENGTHS = (0, 0.1, 0.3, 1, 3, 10, 100)


def _prepare(
    embeddings: pd.DataFrame,
    gold: pd.DataFrame,
    splits: pd.DataFrame,
    concepts: pd.DataFrame,
    references: pd.DataFrame,
    *,
    name: str,
    mitigation: Mitigation,
    information_only: Collection[str],
    encoder: str | None,
    seed: int,
) -> Callable[[float], Scorer]:
    """The mitigated scorer, as a function of the penalty's strength."""
    rows = training_rows(embeddings, gold, splits).rows
    available = list(concepts["concept"].unique())
    for wanted in mitigation.concepts:
        if not any(is_exempt(concept, [wanted]) for concept in available):
            raise InputError(
                f"mitigations.{name}: {wanted!r} is not in `concepts`. {suggest(fold_name(wanted), available)}"
            )
    gated = [
        c for c in concepts.loc[~concepts["from_raters"], "concept"].unique() if not is_exempt(c, information_only)
    ]
    chosen = [c for c in available if is_exempt(c, mitigation.concepts)] or gated
    if not chosen:
        raise InputError(f"mitigations.{name} has no concept to remove. Add one to `concepts`.")
    table = concepts.pivot(index="item", columns="concept", values="value").reindex(rows["item"])[chosen]
    values = (table / table.std().where(table.nunique() > 2, 1)).to_numpy()  # a quantity's effect is per SD
    ability = Ability.from_reference(
        references[references["reference"] == gold["reference"].iloc[0]].set_index("item").reindex(rows["item"])
    )
    everyone = Resampler(rows["speaker"], replicates=1)

    def contrasts(training: np.ndarray) -> Floats:
        matched = [
            MatchedComparison(column, ability=ability, resample=everyone.within(training)) for column in values.T
        ]
        return np.nan_to_num([comparison.row_weights for comparison in matched])

    erases, cross_fit = mitigation.method == "erasure", bool((rows["use"] == "cross-fit").all())
    inputs, scores = stack(embeddings, rows["item"]), rows["value"].to_numpy()
    trainer = Trainer(
        inputs, scores, speakers=rows["speaker"], cross_fit=cross_fit, seed=seed, erase=values if erases else None
    )
    fits = [fit if erases else fit.model_copy(update={"cross_validated_r": None}) for fit in trainer.fits]
    described = Description(format="bias-assets kernel ridge 1", encoder=encoder, fits=fits)
    return lambda strength: Scorer(trainer.head_under(None if erases else contrasts, strength), described, name)


def mitigate(*tables: pd.DataFrame, mitigation: Mitigation, **options: Any) -> pd.DataFrame:
    return _prepare(*tables, mitigation=mitigation, **options)(mitigation.strength).to_table()


def trace_trade_off(
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    controls: pd.DataFrame,
    *tables: pd.DataFrame,
    mitigations: Mapping[str, Mitigation],
    resampling: Mapping[str, int],
    **options: Any,
) -> pd.DataFrame:
    """Accuracy and concept effects on the audited recordings, along the penalty's strength and after erasure."""
    embeddings, gold, splits, _, references = tables
    population, references = (
        Population(audited_items, None, **resampling),
        references[references["reference"] == gold["reference"].iloc[0]],
    )
    truth, parts = population.align(gold)["value"], []
    for name, mitigation in mitigations.items():
        scorer_at = _prepare(*tables, name=name, mitigation=mitigation, **options)
        for strength in sorted({*STRENGTHS, mitigation.strength}) if mitigation.method == "penalty" else [np.nan]:
            scorer = scorer_at(np.nan_to_num(strength)).to_table()
            scores = population.align(predict(scorer, embeddings, splits).rows)["value"]
            r = measured("pearson_r", pearson_r(scores, truth, resample=population.resample), "correlation", model=name)
            effects = replay_effects(
                linearise(audited_items, scorer, embeddings),
                audited_items,
                concepts,
                controls,
                references,
                **resampling,
            )
            parts.append(
                pd.concat([measurements([r]), effects]).assign(
                    strength=strength, variant=f"strength {strength:g}", limit=None
                )
            )
    return pd.concat(parts)
