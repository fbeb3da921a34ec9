"""The verification audit beside its peers. Needs: pip install ".[dev,benchmarks]"

python -m benchmarks.verification_speed SPEAKER_DATA
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import race
from benchmarks.verification_simulation import Voices
from bias_assets import CpMap, Roc, TrialSet, difficulty_steps, group_errors, svm_margins
from bias_assets.settings import Source
from bias_assets.verification.listing import read_scores, read_trials
from bias_assets.verification.settings import ScoreFile


def maps(name, scores, target):
    from sklearn.metrics import roc_curve

    order = scores.mean(axis=0)

    def per_cell(statistic):
        sides = np.flatnonzero(target)[np.argsort(order[target])], np.flatnonzero(~target)[np.argsort(-order[~target])]
        for x, y in np.ndindex(20, 20):
            rows = np.concatenate([side[: len(side) * (k + 1) // 20] for side, k in zip(sides, (x, y), strict=True)])
            accepts, hits, _ = roc_curve(target[rows], scores[0][rows])
            yield statistic(1 - hits, accepts)

    def ours():
        return CpMap(scores[0], target, difficulty_steps(order, target))

    race(f"EER map, {name}", lambda: ours().eer().ravel(), lambda: list(per_cell(lambda r, a: np.interp(0, a - r, a))))
    race(
        f"minDCF map, {name}",
        lambda: ours().min_dcf(0.01).ravel(),
        lambda: list(per_cell(lambda r, a: (r + 99 * a).min())),
    )


def hard_trials(name, scores, target):
    from sklearn.preprocessing import scale
    from sklearn.svm import SVC

    race(
        f"share of hard trials, {name}",
        lambda: [np.mean(svm_margins(scores, target) <= 1)],
        lambda: [len(SVC(kernel="linear").fit(scale(scores.T), target).support_) / len(target)],
    )


def groups(data):
    """From the same tables in memory. Only ours has intervals."""
    from bt4vt.core import SpeakerBiasTest

    table = pd.read_csv(data / "voxceleb1-h/scores_2systems.csv.gz")
    metadata, attributes = data / "voxceleb1-meta/vox1_meta.csv", ["Gender", "Nationality"]

    def ours():
        enrol, test = (table[side].str[:7] for side in ("ref_file", "com_file"))
        labels = pd.read_csv(metadata, sep="\t", index_col=0)[attributes].reindex(enrol).reset_index(drop=True)
        scores, trials = table["resnetse34v2"], TrialSet(table["lab"], enrol, test)
        rows = group_errors(scores, trials, groups=labels, threshold=Roc.of(scores, trials.target).eer_threshold())
        return [row["estimate"] for row in rows if row["metric"] == "eer" and row["subgroup"] in ("f", "m")]

    def peer():
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
            config = {
                "speaker_metadata_file": str(metadata),
                "results_dir": folder,
                "id_column": "VoxCeleb1 ID",
                "select_columns": attributes,
                "speaker_groups": [[name] for name in attributes],
                "reference_filepath_column": "ref_file",
                "test_filepath_column": "com_file",
                "label_column": "lab",
                "scores_column": "resnetse34v2",
                "dataset_evaluation": False,
                "dcf_costs": [[0.05, 1, 1]],
            }
            Path(folder, "config.yaml").write_text(json.dumps(config))
            test = SpeakerBiasTest(table, f"{folder}/config.yaml")
            test.run_tests()
        return [test.metrics[name][1] / 100 for name in ("f", "m")]

    race("group analysis of VoxCeleb1-H", ours, peer)


def peers(data):
    trials = read_trials(source=Source(path=data / "voxceleb1-o/veri_test.txt.gz"), attributes=[])
    systems = {file.name: ScoreFile(path=file) for file in (data / "voxceleb1-o/scores").iterdir()}
    scores = read_scores(trials, systems=systems).rows["score"].to_numpy().reshape(len(systems), -1)
    simulated = Voices(500, 100).draw(np.random.default_rng(0), systems=3)
    sets = {
        "VoxCeleb1-O": (scores, trials["target"].to_numpy()),
        "100,000 simulated trials": (simulated.filter(like="system").to_numpy().T, simulated["target"].to_numpy()),
    }
    for name, trials in sets.items():
        maps(name, *trials)
        hard_trials(name, *trials)
    groups(data)


if __name__ == "__main__":
    peers(Path(sys.argv[1]))
