"""Concept analysis beside Captum's TCAV: the same head, layers, concepts and number of CAVs.

python -m benchmarks.concept_speed [PROJECT]

PROJECT is a speaking audit that has been run; by default the one that benchmarks/speechocean.py leaves.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from captum.concept import TCAV, Concept
from torch.utils.data import DataLoader

from benchmarks.timing import WORK, race
from bias_assets.project import load_project
from bias_assets.speaking.cavs import share_rising
from bias_assets.speaking.probing import draw_samples, fit_repeats
from bias_assets.speaking.scorer import Scorer, stack
from bias_assets.speaking.views import layer_views
from bias_assets.workspace import Workspace

LAYERS, REPEATS = ["input", "projection"], 20


def main(project: Path = WORK / "speechocean") -> None:
    state = next(iter(Workspace(load_project(Path(project) / "audits.toml")).states.values()))
    state.refresh()
    names = ("scorer", "embeddings", "audited_items", "concepts", "covariates")
    scorer, embeddings, items, concepts, covariates = (pd.read_parquet(state.artifact(name)) for name in names)
    values = concepts.pivot(index="item", columns="concept", values="value").loc[items["item"]]
    samples = [
        each
        for name in values
        for each in draw_samples(name, values[name].to_numpy(), items, covariates, repeats=REPEATS, seed=0)
    ]

    def ours():
        views = [view for *_, view in layer_views([scorer, embeddings], items, LAYERS)]
        vectors = [np.stack([cav.vector for cav in fit_repeats(view, samples)]) for view in views]
        scores = [share_rising(view.gradients @ cavs.T) for view, cavs in zip(views, vectors, strict=True)]
        return np.reshape(scores, (-1, REPEATS)).mean(axis=1)

    def peer():
        inputs = torch.from_numpy(stack(embeddings, items["item"]))
        sets = [
            [Concept(2 * n + side, f"{n}-{side}", DataLoader(inputs[sample[side]], 100)) for side in (0, 1)]
            for n, sample in enumerate(samples)
        ]
        head = Scorer.from_table(scorer).head.requires_grad_()
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            found = TCAV(head, LAYERS, save_path=folder).interpret(inputs, sets, target=0)
        scores = [[float(found[f"{a.id}-{b.id}"][layer]["sign_count"][0]) for a, b in sets] for layer in LAYERS]
        return np.reshape(scores, (-1, REPEATS)).mean(axis=1)

    race(f"TCAV, {len(samples) * len(LAYERS)} CAVs on {len(items)} recordings", ours, peer, repeats=2)


if __name__ == "__main__":
    main(*sys.argv[1:])
