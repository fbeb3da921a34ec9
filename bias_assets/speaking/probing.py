"""Fitting the CAVs of every concept and layer, and measuring how readable each concept is."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from math import nan

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.population import Population
from bias_assets.gold.score_statistics import pearson_r
from bias_assets.models.gradients import LayerView
from bias_assets.speaking.cavs import Cav, Mask, concept_sets, fit_cav, over_repeats, probe_samples
from bias_assets.speaking.matching import balance, strata_of, usable
from bias_assets.speaking.views import SCORE, layer_views
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.ranks import auc
from bias_assets.stats.resampling import Resampler
from bias_assets.streamed import blocks, gather

Samples = list[tuple[Mask, Mask, Mask]]


def draw_samples(
    name: str, values: Floats, items: pd.DataFrame, covariates: pd.DataFrame, *, repeats: int, seed: int
) -> Samples:
    strata = strata_of(usable(covariates, name, concept_sets(values)))
    return list(probe_samples(values, items["cluster"], repeats=repeats, seed=seed, strata=strata))


def fit_repeats(view: LayerView, samples: Samples) -> list[Cav]:
    def fit(sample: tuple[Mask, Mask, Mask]) -> Cav:
        with_it, without, _ = sample
        return fit_cav(view.activations[with_it | without], concept=with_it[with_it | without])

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cpu_count()) as pool:  # each is too small to share out
        return list(pool.map(fit, samples))


def _values(concepts: pd.DataFrame, items: pd.DataFrame) -> dict[str, Floats]:
    return {
        name: rows.set_index("item")["value"].reindex(items["item"]).to_numpy()
        for name, rows in concepts.groupby("concept")
    }


def fit_cavs(
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    covariates: pd.DataFrame,
    *sources: pd.DataFrame,
    layers: Sequence[str],
    repeats: int,
    seed: int,
) -> pd.DataFrame:
    samples = {
        name: draw_samples(name, values, audited_items, covariates, repeats=repeats, seed=seed)
        for name, values in _values(concepts, audited_items).items()
    }
    rows = [
        (model, name, layer, repeat, *cav)
        for model, layer, view in layer_views(sources, audited_items, [layer for layer in layers if layer != SCORE])
        for name in samples
        for repeat, cav in enumerate(fit_repeats(view, samples[name]))
    ]
    return pd.DataFrame(rows, columns=["model", "concept", "layer", "repeat", *Cav._fields])


def measure_probes(
    audited_items: pd.DataFrame,
    concepts: pd.DataFrame,
    covariates: pd.DataFrame,
    cavs: pd.DataFrame,
    *sources: pd.DataFrame,
    repeats: int,
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    everyone = Population(audited_items, replicates=replicates, seed=seed).resample
    values, categories = _values(concepts, audited_items), set(concepts.dropna(subset="contrast")["concept"])
    samples = {
        name: draw_samples(name, values[name], audited_items, covariates, repeats=repeats, seed=seed)
        for name in cavs["concept"].unique()
    }
    rows = [
        row | {"concept": name}
        for name in samples
        for row in show_balance(name, values[name], covariates, samples[name], everyone)
    ]
    for model, layer, view in layer_views(sources, audited_items, list(cavs["layer"].unique())):
        directions, key = {}, {"model": model, "layer": layer}
        lengths = np.sqrt(gather(np.einsum("ij,ij->i", part, part) for part in blocks(view.gradients)))
        for name, stored in cavs[(cavs["model"] == model) & (cavs["layer"] == layer)].groupby("concept"):
            probes = [Cav(*cav) for cav in stored[list(Cav._fields)].itertuples(index=False)]
            vectors = np.stack(stored["vector"])
            mean = vectors.mean(axis=0)
            directions[name] = mean / (np.linalg.norm(mean) or nan)
            cosines = view.gradients @ vectors.T / np.where(lengths > 0, lengths, nan)[:, None]
            found = [
                *readability(view, values[name], probes, samples[name], everyone, is_category=name in categories),
                measured("gradient_distance", over_repeats(1 - cosines.mean(axis=0), everyone), "1 - cosine"),
            ]
            rows += [row | key | {"concept": name} for row in found]
        for name, other in permutations(directions, 2):
            cosine = Estimate(float(directions[name] @ directions[other]), everyone.n, everyone.n_clusters)
            rows.append(measured("cav_cosine", cosine, "cosine", concept=name, variant=f"with {other}") | key)
    return measurements(rows)


def show_balance(
    name: str, values: Floats, covariates: pd.DataFrame, samples: Samples, resample: Resampler
) -> Iterator[Row]:
    sets = concept_sets(values)
    stages: dict[str, Sequence[tuple[Mask, Mask]]] = {
        "before matching": [sets],
        "after matching": [sample[:2] for sample in samples],
    }
    return balance(usable(covariates, name, sets), stages, resample.n_clusters)


def readability(
    view: LayerView, values: Floats, probes: Sequence[Cav], samples: Samples, resample: Resampler, *, is_category: bool
) -> Iterator[Row]:
    """Each recording is read by the probes that never saw its speaker."""
    vectors, slopes, intercepts = map(np.array, zip(*probes, strict=True))
    held_out = np.array([rows for *_, rows in samples]).T
    reading = ((view.activations @ vectors.T * slopes + intercepts) * held_out).sum(axis=1) / held_out.sum(axis=1)
    known = resample.where_known(values)
    if is_category:
        yield measured("concept_auc", auc(reading, values == 1, resample=known), "auc")
    else:
        yield measured("concept_auc", pearson_r(reading, values, resample=known), "correlation")
    # The two CAVs of a pair share no speaker.
    stability = np.mean([first @ second for first, second in zip(vectors[::2], vectors[1::2], strict=False)])
    yield measured("cav_stability", Estimate(float(stability), known.n, known.n_clusters), "cosine")
