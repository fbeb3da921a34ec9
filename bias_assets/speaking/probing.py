"""Fitting the CAVs of every concept and layer, and measuring how readable each concept is."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from math import nan

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.population import Population
from bias_assets.gold.score_statistics import pearson_r
from bias_assets.models.gradients import LayerView
from bias_assets.speaking.cavs import Cav, fit_cav, probe_samples
from bias_assets.speaking.scorer import MODEL_NAME, layer_views
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.ranks import auc
from bias_assets.stats.resampling import Resampler


def fit_cavs(
    scorer: pd.DataFrame,
    embeddings: pd.DataFrame,
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    *,
    layers: Sequence[str],
    repeats: int,
    seed: int,
) -> pd.DataFrame:
    rows = []
    for layer, view in layer_views(scorer, embeddings, audited_items, layers):
        for name, concept in concepts.groupby("concept"):
            values = concept.set_index("item")["value"].reindex(audited_items["item"]).to_numpy()
            samples = probe_samples(values, audited_items["cluster"], repeats=repeats, seed=seed)
            for repeat, (positive, negative, _) in enumerate(samples):
                chosen = positive | negative
                rows.append((name, layer, repeat, *fit_cav(view.activations[chosen], concept=positive[chosen])))
    return pd.DataFrame(rows, columns=["concept", "layer", "repeat", *Cav._fields])


def measure_probes(
    scorer: pd.DataFrame,
    embeddings: pd.DataFrame,
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    cavs: pd.DataFrame,
    *,
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    population = Population(audited_items, replicates=replicates, seed=seed)
    everyone = population.resample
    aligned = dict(population.each(concepts, "concept"))
    rows: list[Row] = []
    for layer, view in layer_views(scorer, embeddings, audited_items, cavs["layer"].unique()):
        directions = {}
        lengths = np.linalg.norm(view.gradients, axis=1)
        for name, probes in cavs[cavs["layer"] == layer].groupby("concept"):
            mean = np.stack(probes["vector"]).mean(axis=0)
            directions[name] = mean / (np.linalg.norm(mean) or nan)
            cosines = view.gradients @ directions[name] / np.where(lengths > 0, lengths, nan)
            distance = everyone.estimate(everyone.mean(1 - cosines))
            found = [
                *_readability(view, aligned[name], probes, audited_items["cluster"], everyone, seed),
                measured("gradient_distance", distance, "1 - cosine"),
            ]
            rows += [row | {"concept": name, "layer": layer} for row in found]
        for name, other in permutations(directions, 2):
            cosine = Estimate(float(directions[name] @ directions[other]), everyone.n, everyone.n_clusters)
            rows.append(measured("cav_cosine", cosine, "cosine", concept=name, variant=f"with {other}", layer=layer))
    return measurements(rows, model=MODEL_NAME)


def _readability(
    view: LayerView,
    concept: pd.DataFrame,
    probes: pd.DataFrame,
    speakers: pd.Series,
    resample: Resampler,
    seed: int,
) -> Iterator[Row]:
    """Each recording is read by the probes that never saw its speaker."""
    values, vectors = concept["value"].to_numpy(), np.stack(probes["vector"])
    held_out = np.array([rows for *_, rows in probe_samples(values, speakers, repeats=len(probes), seed=seed)]).T
    logits = view.activations @ vectors.T * probes["slope"].to_numpy() + probes["intercept"].to_numpy()
    reading = (logits * held_out).sum(axis=1) / held_out.sum(axis=1)
    known = resample.where_known(values)
    if concept["contrast"].notna().any():
        yield measured("concept_auc", auc(reading, values == 1, resample=known), "auc")
    else:
        yield measured("concept_auc", pearson_r(reading, values, resample=known), "correlation")
    # The two CAVs of a pair share no speaker.
    stability = np.mean([first @ second for first, second in zip(vectors[::2], vectors[1::2], strict=False)])
    yield measured("cav_stability", Estimate(float(stability), known.n, known.n_clusters), "cosine")
