"""Concepts given as separate sets of example recordings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bias_assets.errors import InputError
from bias_assets.findings.measurements import Limit, Row, measured, measurements
from bias_assets.gold.ability import MatchedComparison
from bias_assets.gold.population import Population
from bias_assets.models.gradients import LayerView
from bias_assets.readers.recordings import read_recordings
from bias_assets.result import Result
from bias_assets.settings import RecordingsSource, Source
from bias_assets.speaking.cavs import concept_sets, over_repeats, share_rising
from bias_assets.speaking.matching import list_covariates, strata_of, usable
from bias_assets.speaking.probing import Samples, draw_samples, fit_repeats, readability, show_balance
from bias_assets.speaking.settings import ConceptSet
from bias_assets.speaking.tables import EXAMPLE_RECORDINGS
from bias_assets.speaking.views import GATED_LAYERS, SCORE, layer_views
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler
from bias_assets.streamed import mean_row

AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".webm")
COUNTEREXAMPLES = 200
UNKNOWN_LEVEL = "the sets' levels are not known, so this includes any difference in ability and is not gated"


def list_examples(
    recordings: pd.DataFrame, splits: pd.DataFrame, *, sets: Mapping[str, ConceptSet], seed: int
) -> Result:
    audited, tables, excluded = recordings[splits["use"] != "train"], [], []
    for name, chosen in sets.items():
        for value, source in ((1, chosen.examples), (0, chosen.counterexamples)):
            found = (
                _read_set(source)
                if source
                else Result(audited.sample(min(COUNTEREXAMPLES, len(audited)), random_state=seed))
            )
            tables.append(found.rows.assign(concept=name, value=value, item=f"{name} {value} " + found.rows["item"]))
            excluded += found.excluded
    rows = pd.concat(tables).reindex(columns=EXAMPLE_RECORDINGS.column_names)
    return Result(rows.astype({"level": "str", "device": "str"}), excluded)


def _read_set(source: Source) -> Result:
    """A list of recordings; or a folder of audio, in which each subfolder, or else each file, is a speaker."""
    path = source.path / "metadata.csv" if (source.path / "metadata.csv").is_file() else source.path
    if path.is_file() or (path / "utt2spk").is_file():
        return read_recordings([RecordingsSource.model_validate(source.model_dump() | {"path": path})])
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() in AUDIO and not file.name.startswith("."))
    if not files:
        raise InputError(f"{path} holds no audio, and no list of recordings.")
    names = [Path(os.path.relpath(file, path)) for file in files]
    speakers = [name.parts[0] if len(name.parts) > 1 else name.stem for name in names]
    return Result(pd.DataFrame({"item": list(map(str, names)), "speaker": speakers, "path": list(map(str, files))}))


def measure_sets(
    examples: pd.DataFrame,
    acoustics: pd.DataFrame,
    audited_items: pd.DataFrame,
    gold: pd.DataFrame,
    *tables: pd.DataFrame,
    of_examples: int,
    layers: Sequence[str],
    match: Sequence[str],
    repeats: int,
    **resampling: int,
) -> pd.DataFrame:
    """The last `of_examples` tables are the examples' views, and the others the audited recordings'.

    The effect is the audited recordings' mean gradient times the sets' difference within strata.
    """
    sources, own = (
        tables[:-of_examples],
        [*(t for t in tables[:-of_examples] if "weights" in t), *tables[-of_examples:]],
    )
    everyone = Population(audited_items, None, **resampling).resample
    sd, rows = gold.loc[gold["item"].isin(audited_items["item"]), "value"].std(), []
    audited = {(model, layer): view for model, layer, view in layer_views(sources, audited_items, layers)}
    readable = examples["item"].isin(set.intersection(*(set(table["item"]) for table in tables[-of_examples:])))
    for name, items in examples[readable].groupby("concept"):
        # No fit was trained on these, and activations do not depend on the fit.
        items, values = items.assign(cluster="example " + items["speaker"]), items["value"].to_numpy(float)
        if len(set(values)) < 2:
            raise InputError(f"concept_sets.{name}: one of its two sets has no usable audio.")
        covariates = list_covariates(items, items, acoustics, match=match)
        matched, resample = usable(covariates, name, concept_sets(values)), Resampler(items["cluster"], **resampling)
        comparison = MatchedComparison(
            values, ability=None, controls=pd.get_dummies(strata_of(matched)).iloc[:, 1:], resample=resample
        )
        samples = draw_samples(name, values, items, covariates, repeats=repeats, seed=resampling["seed"])
        found = list(show_balance(name, values, covariates, samples, resample)) if samples else []
        for model, layer, view in layer_views(own, items, layers):
            theirs, key = audited[model, layer], {"model": model, "layer": layer}
            effect = _effect(view, theirs, comparison, everyone).noting(
                f"from example sets, matched on {', '.join(matched) or 'nothing'}"
            )
            limit: Limit | None = "within" if "level" in matched and layer in GATED_LAYERS else None
            effect = effect if "level" in matched else effect.noting(UNKNOWN_LEVEL)
            reference = gold["reference"].iloc[0]
            found.append(
                measured("concept_effect", effect, "points", neutral=0, limit=limit, gold_sd=sd, reference=reference)
                | key
            )
            found.append(
                measured("concept_effect", effect.divided_by(sd), "sd", variant="in_sd", reference=reference) | key
            )
            if samples and layer != SCORE:
                found += (row | key for row in _textbook(view, theirs, values, samples, resample, everyone))
        rows += [row | {"concept": name} for row in found]
    return measurements(rows)


def _effect(examples: LayerView, audited: LayerView, comparison: MatchedComparison, everyone: Resampler) -> Estimate:
    along = (examples.activations @ mean_row(audited.gradients)).astype(float)
    slope = everyone.mean(audited.gradients @ (np.nan_to_num(comparison.row_weights) @ examples.activations))
    return comparison.estimate(comparison.replicates(along[:, None])[0] + (slope - slope[0])[:, None])


def _textbook(
    examples: LayerView,
    audited: LayerView,
    values: np.ndarray,
    samples: Samples,
    resample: Resampler,
    everyone: Resampler,
) -> Iterator[Row]:
    probes = fit_repeats(examples, samples)
    yield from readability(examples, values, probes, samples, resample, is_category=True)
    scores = share_rising(audited.gradients @ np.stack([probe.vector for probe in probes]).T)
    yield measured("tcav_score", over_repeats(scores, everyone, shares_from=0), "share")
