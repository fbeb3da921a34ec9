"""Counterfactual audio: change one thing, score again, and take the paired difference."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import measured, measurements
from bias_assets.gold.population import Population
from bias_assets.models.audio_edits import EDITED, EDITS
from bias_assets.speaking.views import SCORE, layer_views


def choose_clips(
    clips: pd.DataFrame, splits: pd.DataFrame, *, edits: Sequence[str], count: int, seed: int
) -> pd.DataFrame:
    """Speakers take turns, and a hash picks among each one's recordings, so new recordings displace few."""
    rows = clips.merge(splits[splits["use"] != "train"])
    rows = rows.assign(
        lot=[hashlib.sha256(f"{seed}/{item}".encode()).hexdigest() for item in rows["item"]]
    ).sort_values("lot")
    rows = rows.assign(turn=rows.groupby("speaker").cumcount()).sort_values(["turn", "lot"]).head(count)
    sides = pd.DataFrame({"edit": [name for name in EDITED if name.split()[0] in edits]})
    rows = rows[[*clips.columns, "speaker"]].merge(sides, how="cross")
    return rows.assign(original=rows["item"], item=rows["edit"] + " " + rows["item"])


def score_edits(clips: pd.DataFrame, predictions: pd.DataFrame, *sources: pd.DataFrame) -> pd.DataFrame:
    """Where an edit has no sham, the recording's own score stands in."""
    scored = next(table for table in sources if "item" in table)
    clips = clips[clips["item"].isin(scored["item"]) & clips["original"].isin(predictions["item"])]
    views = layer_views(sources, clips.assign(cluster=clips["speaker"]), ["input" if "embedding" in scored else SCORE])
    rows = pd.concat(clips.assign(model=model, value=view.scores) for model, _, view in views)
    rows = rows.assign(
        item=rows["original"], side=rows["edit"].str.split().str[1], edit=rows["edit"].str.split().str[0]
    )
    pairs = rows.pivot(index=["model", "edit", "item"], columns="side", values="value").reindex(
        columns=["edit", "sham"]
    )
    pairs = pairs.rename(columns={"edit": "edited"}).reset_index().merge(predictions[["model", "item", "value"]])
    has_sham = pairs["edit"].map(lambda name: EDITS[name][2] is not None)
    return pairs.assign(sham=pairs["sham"].where(has_sham, pairs.pop("value"))).dropna()


def measure_edits(
    scores: pd.DataFrame, audited_items: pd.DataFrame, groups: pd.DataFrame, gold: pd.DataFrame, **resampling: int
) -> pd.DataFrame:
    population, rows = Population(audited_items, groups, **resampling), []
    sd, reference = population.align(gold)["value"].std(), gold["reference"].iloc[0]
    for (model, edit), part in scores.groupby(["model", "edit"]):
        aligned = population.align(part)
        change = (aligned["edited"] - aligned["sham"]).to_numpy()
        for key, group, _ in population.slices():
            known, about = group.where_known(change), {"model": model, "concept": edit, **key}
            effect = known.estimate(known.mean(change)).noting(EDITS[edit][0])
            rows.append(
                measured(
                    "counterfactual_effect",
                    effect,
                    "points",
                    neutral=0,
                    limit=None if key else "within",
                    gold_sd=sd,
                    reference=reference,
                )
                | about
            )
            rows.append(
                measured(
                    "counterfactual_effect", known.estimate(known.mean(np.abs(change))), "points", variant="absolute"
                )
                | about
            )
    return measurements(rows)
