"""How often the gold audit's tests err, in simulation. The tests run it with fewer trials.

python -m benchmarks.gold_calibration
"""

import numpy as np
import pandas as pd

from bias_assets import Resampler, interaction
from bias_assets.findings.verdicts import judge
from bias_assets.gold.label_findings import accuracy_gap
from bias_assets.gold.lean import measure_lean
from bias_assets.gold.settings import Tolerances
from bias_assets.gold.tallies import share

SENTENCES = 10  # in a document


def interaction_rates(trials, *, documents, lean=0.0, seed=0):
    """Two equally good systems, whose skill varies by document. With `lean`, the gold copies the first that often."""
    random = np.random.default_rng(seed)
    document = np.repeat(np.arange(documents), SENTENCES)
    resample, everyone = Resampler(document), np.ones(len(document), bool)
    alarms = flips = 0
    for _ in range(trials):
        first, second, gold, other = (
            random.random(len(document)) < random.beta(1, 6, documents)[document] for _ in range(4)
        )
        gold = np.where(random.random(len(document)) < lean, first, gold)
        tallies = [
            tuple(share(system == key, everyone, everyone) for system in (first, second)) for key in (gold, other)
        ]
        change, flip = interaction(*tallies, resample=resample)
        alarms += not change.ci_low <= 0 <= change.ci_high
        flips += flip.value
    return {"rejects 0": alarms / trials, "flips": flips / trials}


def lean_failures(trials, *, disputes, first_wins, seed=0):
    random = np.random.default_rng(seed)
    items = pd.Series(np.arange(disputes)).astype("str")
    annotations = pd.concat(pd.DataFrame({"item": items, "annotator": name, "position": np.nan}) for name in "ab")
    units = pd.DataFrame({"item": items, "cluster": items, "stratum": ""})
    traced = pd.DataFrame({"reference": "g", "item": items, "outcome": "copies_annotator", "explained_by": "nothing"})
    failures = 0
    for _ in range(trials):
        traced["copies"] = np.where(random.random(disputes) < first_wins, '["a"]', '["b"]')
        rows = measure_lean(traced, annotations.reset_index(), units, None, gated=["g"], replicates=400, seed=0)
        failures += "fail" in set(judge(rows, tolerances=Tolerances().model_dump())["verdict"])
    return failures / trials


def accuracy_gap_alarms(trials, *, group, accuracy=0.9, seed=0):
    random, everyone = np.random.default_rng(seed), np.ones(500, bool)
    resample, members = Resampler(range(500), replicates=400), np.arange(500) < group
    sides = resample.within(members), resample.within(~members)
    gaps = [accuracy_gap(share(random.random(500) < accuracy, everyone, everyone), *sides) for _ in range(trials)]
    return np.mean([not gap.ci_low <= 0 <= gap.ci_high for gap in gaps])


if __name__ == "__main__":
    for documents, lean in ((15, 0), (60, 0), (200, 0), (200, 0.2)):
        print(
            f"interaction, {documents} documents, lean {lean}:", interaction_rates(2000, documents=documents, lean=lean)
        )
    for disputes, wins in ((10, 0.5), (100, 0.5), (100, 0.6), (100, 0.8)):
        print(
            f"gold_lean fails, {disputes} disputes, a wins {wins}:",
            lean_failures(300, disputes=disputes, first_wins=wins),
        )
    for group in (8, 30, 200):
        print(f"accuracy_gap rejects 0, group of {group}:", accuracy_gap_alarms(2000, group=group))
