"""The gold audit's methods beside their peers, on the same work. Needs: pip install ".[dev,benchmarks]"

python -m benchmarks.gold_speed
"""

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from fairlearn.metrics import MetricFrame
from nervaluate import Evaluator
from sklearn.metrics import accuracy_score

from benchmarks.timing import race
from bias_assets import Resampler, Scoreboard, count_matches, dawid_skene

random = np.random.default_rng(0)


def group_intervals(n):
    gold, group = pd.Series(random.integers(2, size=n)), random.integers(5, size=n)
    said = gold.where(random.random(n) < 0.85, 1 - gold)

    def ours():
        tally, resample = Scoreboard("labels").tallies(said, gold)[None], Resampler(range(n), replicates=1000)
        estimates = [tally.estimate(resample.within(group == code)) for code in range(5)]
        return np.array([(e.value, e.ci_low, e.ci_high) for e in estimates]).T

    def peer():
        options = {"n_boot": 1000, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        frame = MetricFrame(metrics=accuracy_score, y_true=gold, y_pred=said, sensitive_features=group, **options)
        return np.array([frame.by_group, *frame.by_group_ci])

    race(f"accuracy, lower and upper limits by group, {n} rows", ours, peer)


def span_scores(n):
    labels = ["PER", "ORG", "LOC"]

    def layer():
        return [
            [
                {
                    "start": 20 * k,
                    "end": 20 * k + 5 + int(random.random() < 0.1),
                    "label": labels[(k + (random.random() < 0.1)) % 3],
                }
                for k in range(5)
                if random.random() < 0.8
            ]
            for _ in range(n)
        ]

    gold, said = layer(), layer()

    def frame(items):
        rows = [(row, s["start"], s["end"] + 1, s["label"]) for row, spans in enumerate(items) for s in spans]
        return pd.DataFrame(rows, columns=["row", "start", "end", "label"])

    def ours():  # from the same lists as the peer
        counts = count_matches(frame(said), frame(gold), n_items=n)
        return [2 * hits.sum() / (counts.predicted + counts.gold).sum() for hits in counts.matched.values()]

    def peer():
        overall = Evaluator(gold, said, labels, loader="dict").evaluate()["overall"]
        return [overall[name].f1 for name in ("strict", "exact", "ent_type", "partial")]

    race(f"four span F1s, {n} items", ours, peer)


def crowd(n):
    truth, skill = random.integers(4, size=n), random.uniform(0.3, 0.9, 200)
    rows = pd.DataFrame(
        {"item": np.repeat(range(n), 5), "annotator": random.integers(200, size=5 * n)}
    ).drop_duplicates()
    rows["value"] = np.where(
        random.random(len(rows)) < skill[rows["annotator"]], truth[rows["item"]], random.integers(4, size=len(rows))
    )
    theirs = rows.set_axis(["task", "worker", "label"], axis=1)
    race(
        f"Dawid-Skene probabilities, 100 rounds, {len(rows)} labels",
        lambda: dawid_skene(rows, tolerance=0).to_numpy().ravel(),
        lambda: (
            DawidSkene(n_iter=100, tol=-np.inf)
            .fit_predict_proba(theirs)
            .sort_index()
            .sort_index(axis=1)
            .to_numpy()
            .ravel()
        ),
    )


if __name__ == "__main__":
    for size in (2000, 20_000):
        group_intervals(size)
        span_scores(size)
        crowd(size)
