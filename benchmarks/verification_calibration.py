"""Coverage of speaker-level intervals, and error rates of the group verdicts, in simulation.

python -m benchmarks.verification_calibration
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.verification_simulation import SEPARATION, Voices
from bias_assets import Detection, TrialSet, group_errors
from bias_assets.findings.measurements import measurements
from bias_assets.findings.verdicts import judge

TOLERANCES = {"false_accept_ratio": 1.5, "false_reject_ratio": 1.5}
CASES = {
    "40 speakers": Voices(40, 400),
    "200 speakers": Voices(200, 100),
    "300 speakers, a group of 24": Voices(300, 100, minority=0.08),
    "1,000 speakers": Voices(1000, 30),
}


def one_audit(voices: Voices, seed: int, replicates: int) -> pd.DataFrame:
    table = voices.draw(np.random.default_rng(seed))
    trials = TrialSet(table["target"], table["enrol"], table["test"], replicates=replicates, seed=seed)
    detection = Detection(table["system_0"], trials)
    rows = group_errors(table["system_0"], trials, groups=table[["group"]], threshold=detection.roc.eer_threshold())
    findings = judge(measurements([*detection.discrimination(), *rows]), tolerances=TOLERANCES)
    threshold, grid = detection.roc.eer_threshold(), np.linspace(0, 6, 601)
    truth = {
        "eer": voices.eer,
        "false_accept_rate": ndtr(-threshold),
        "false_reject_rate": ndtr(threshold - SEPARATION),
    }
    truth |= {f"min_dcf_{p}": min(ndtr(grid - SEPARATION) + (1 - p) / p * ndtr(-grid)) for p in (0.01, 0.05)}
    true = findings["metric"].map(truth | dict.fromkeys(TOLERANCES, 1))
    return findings.assign(seed=seed, covers=true.between(findings["ci_low"], findings["ci_high"]))[true.notna()]


def simulate(voices: Voices, runs: int, replicates: int = 400) -> pd.DataFrame:
    return pd.concat(one_audit(voices, seed, replicates) for seed in range(runs))


def coverage(findings: pd.DataFrame) -> pd.Series:
    """Of the whole list's figures, and of the minority's. It holds only for equal groups."""
    rows = findings[findings["variant"].isna() & (findings["subgroup"] != "majority")]
    return rows.groupby([rows["subgroup"].fillna("everyone"), "metric"])["covers"].mean()


def verdicts(findings: pd.DataFrame) -> dict[str, float]:
    gated = findings[findings["verdict"] != "info"]
    return {
        "fails": gated["verdict"].eq("fail").groupby(gated["seed"]).any().mean(),
        "passes": gated["verdict"].eq("pass").groupby(gated["seed"]).all().mean(),
    }


def main(runs: int = 500) -> None:
    results = {name: simulate(voices, runs) for name, voices in CASES.items()}
    print(pd.DataFrame({name: coverage(found) for name, found in results.items()}).round(3).to_string())
    # In a fifth of the speakers, these shifts give 1.5 and 2 times the pooled false-accept rate.
    for label, shift in (("at the limit", 0.285), ("twice the pooled rate", 0.54)):
        results[f"200 speakers, a fifth {label}"] = simulate(Voices(200, 100, minority=0.2, shift=shift), runs // 2)
    print(pd.DataFrame({name: verdicts(found) for name, found in results.items()}).T.round(3).to_string())


if __name__ == "__main__":
    main()
