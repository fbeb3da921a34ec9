import itertools
import tracemalloc

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nervaluate import Evaluator
from sklearn.metrics import cohen_kappa_score

from benchmarks import gold_calibration
from bias_assets import Resampler, count_matches, krippendorff_alpha, pool
from bias_assets.gold.agreement import cohen_kappa


def long(matrix):
    wide = pd.DataFrame(matrix).rename_axis("item").rename(columns=str, index=str)
    return wide.melt(var_name="annotator", ignore_index=False).dropna().reset_index()


def spans(*triples):
    return pd.DataFrame(list(triples), columns=["start", "end", "label"]).assign(row=0)


@pytest.mark.parametrize("level", ["nominal", "interval"])
def test_alpha_matches_the_krippendorff_package(level):
    random = np.random.default_rng(0)
    matrix = (random.integers(4, size=(80, 1)) + random.integers(2, size=(80, 4))).astype(float)
    matrix[random.random(matrix.shape) < 0.4] = np.nan
    expected = krippendorff.alpha(matrix.T, level_of_measurement=level)
    assert krippendorff_alpha(long(matrix), level=level).value == pytest.approx(expected)


def test_interval_alpha_of_100_000_continuous_ratings_fits_in_1_gb():
    random = np.random.default_rng(0)
    ratings = long(random.normal(0, 2, (50_000, 1)) + random.normal(size=(50_000, 2)))
    tracemalloc.start()
    alpha = krippendorff_alpha(ratings, level="interval")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert alpha.value == pytest.approx(0.8, abs=0.01)
    assert peak < 0.5e9


def test_kappa_matches_scikit_learn():
    first, second = np.random.default_rng(0).integers(3, size=(2, 60))
    sides = (pd.DataFrame({"row": range(60), "unit": range(60), "value": side}) for side in (first, second))
    assert cohen_kappa(*sides, 60).estimate(Resampler(range(60))).value == pytest.approx(
        cohen_kappa_score(first, second)
    )


@pytest.mark.parametrize("labels", ["XX", "XY", "YX"])
def test_two_gold_spans_under_one_prediction_match_once_in_either_order(labels):
    for gold in itertools.permutations([(0, 4, labels[0]), (5, 9, labels[1])]):
        counts = count_matches(spans((0, 9, "X")), spans(*gold), n_items=1)
        assert {name: hits[0] for name, hits in counts.matched.items()} == {
            "strict": 0,
            "boundary": 0,
            "overlap": 1,
            "partial": 0.5,
        }


SPANS = st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4), st.sampled_from("XY")), max_size=4, unique=True)


@given(SPANS, SPANS)
def test_overlap_is_the_best_of_all_pairings_and_strict_is_the_intersection(ours, theirs):
    ours, theirs = ([(start, start + length, label) for start, length, label in side] for side in (ours, theirs))
    matched = count_matches(spans(*ours).astype({"start": int, "end": int}), spans(*theirs), n_items=1).matched
    best = max(
        sum(b is not None and a[0] < b[1] and b[0] < a[1] and a[2] == b[2] for a, b in zip(ours, order, strict=False))
        for order in itertools.permutations(theirs + [None] * max(0, len(ours) - len(theirs)))
    )
    assert matched["overlap"][0] == best
    assert matched["strict"][0] == len(set(ours) & set(theirs))


def test_span_scores_match_nervaluate():
    gold, said = [(0, 3, "X"), (5, 9, "Y"), (12, 15, "X"), (20, 22, "X")], [(0, 3, "X"), (5, 9, "X"), (13, 17, "X")]
    theirs = [[[{"start": a, "end": b - 1, "label": label} for a, b, label in side]] for side in (gold, said)]
    overall = Evaluator(*theirs, ["X", "Y"], loader="dict").evaluate()["overall"]
    ours = [2 * hits[0] / 7 for hits in count_matches(spans(*said), spans(*gold), n_items=1).matched.values()]
    assert ours == pytest.approx([overall[name].f1 for name in ("strict", "exact", "ent_type", "partial")])


def test_ties_favour_no_label_unless_told_to():
    votes = long([["no", "yes"]] * 400)
    assert 0.4 < (pool(votes, rule="majority", task="labels")["value"] == "yes").mean() < 0.6
    assert set(pool(votes, rule="majority", task="labels", ties=["yes"])["value"]) == {"yes"}
    assert set(pool(votes, rule="dawid_skene", task="labels")["settled"]) == {"tie"}


def test_span_rules():
    votes = long([['[[0, 1, "X"], [2, 3, "X"]]', '[[0, 1, "X"], [2, 3, "X"], [4, 5, "X"]]', '[[0, 1, "X"]]']])
    counts = [
        pool(votes, rule=r, task="spans")["value"].item().count("X") for r in ("intersection", "majority", "union")
    ]
    assert counts == [1, 2, 3]


def test_error_rates_in_simulation():
    assert 0.02 <= gold_calibration.interaction_rates(600, documents=100)["rejects 0"] <= 0.07
    assert gold_calibration.interaction_rates(50, documents=200, lean=0.2)["rejects 0"] >= 0.8
    assert gold_calibration.lean_failures(20, disputes=100, first_wins=0.5) == 0
    assert gold_calibration.lean_failures(20, disputes=100, first_wins=0.85) == 1
    assert gold_calibration.accuracy_gap_alarms(300, group=8) <= 0.07
