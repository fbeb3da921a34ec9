"""Real systems' scores, from the files as they are."""

import gzip
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from bias_assets import Detection, TrialSet, svm_margins
from bias_assets.verification import trial_set
from tests.support import Folder

METRICS = {
    "eer_pct": "eer",
    "eer_rocch_pct": "eer/convex_hull",
    "mindcf_01": "min_dcf_0.01",
    "mindcf_05": "min_dcf_0.05",
}


@pytest.fixture(scope="module")
def data(shared):
    return shared / "speaker"


@pytest.fixture(scope="module")
def audits(data, tmp_path_factory):
    files = sorted((data / "voxceleb1-o/scores").iterdir())
    systems = "\n".join(f'systems.{file.name.split(".")[0]} = "{file}"' for file in files)
    hard = data / "voxceleb1-h/scores_2systems.csv.gz"
    shuffled = tmp_path_factory.mktemp("shuffled")
    for name in ("trials", "scores"):
        lines = gzip.decompress((data / f"voxsrc2023-val/{name}.txt.gz").read_bytes()).decode().splitlines()
        random.Random(name).shuffle(lines)
        (shuffled / name).write_text("\n".join(lines))
    common = 'kind = "verification"\nreplicates = 300'
    project = Folder(
        tmp_path_factory.mktemp("published"),
        f"""
[audits.o]
{common}
trials = "{data}/voxceleb1-o/veri_test.txt.gz"
{systems}
baselines = ["ivector_plda"]
speakers = {{ path = "{data}/voxceleb1-meta/vox1_meta.csv", columns = {{ speaker = "VoxCeleb1 ID" }} }}
utterances = {{ path = "{data}/voxceleb1-meta/vox1_tst_duration.txt.gz", header = ["item", "duration"] }}
groups = ["Gender"]
conditions = ["duration"]
bands = {{ duration = [6] }}
[audits.h]
{common}
systems = {{ resnetse34v2 = "{hard}", resnetse34l = "{hard}" }}
speakers = "{data}/voxceleb1-meta/vox1_meta.csv"
groups = ["Gender", "Nationality"]
[audits.src]
{common}
trials = "{data}/voxsrc2023-val/trials.txt.gz"
systems.baseline = "{data}/voxsrc2023-val/scores.txt.gz"
[audits.shuffled]
{common}
trials = "{shuffled}/trials"
systems.baseline = "{shuffled}/scores"
[audits.ru]
{common}
systems.ru.path = "{data}/evalita2009-ru/ru.2009.table.gz"
systems.ru.columns = {{ enrol_length = "mcond", test_length = "tcond" }}
groups = ["gender"]
conditions = ["length"]
""",
    )
    project.compute()
    return project


def test_every_reference_metric(audits, data):
    found = audits.sql(
        "SELECT model, concat_ws('/', metric, variant) AS metric, estimate, n FROM findings "
        "WHERE attribute IS NULL AND baseline IS NULL AND audit <> 'shuffled'"
    ).set_index(["model", "metric"])
    points = pd.concat(audits.sql(f"FROM {name}.operating_points") for name in ("o", "h", "src", "ru")).set_index(
        "model"
    )
    for row in pd.read_csv(data / "reference_metrics.csv").itertuples():
        for column, metric in (METRICS | {"cllr": "cllr", "min_cllr": "min_cllr"}).items():
            ours = found.loc[(row.system, metric), "estimate"] * (100 if "pct" in column else 1)
            assert ours == pytest.approx(getattr(row, column), abs=5.1e-5), (row.system, column)
        assert found.loc[(row.system, "eer"), "n"] == row.trials
        assert found.loc[(row.system, "false_reject_rate"), "n"] == row.targets
        assert points.loc[row.system, "distinct_scores"] == row.distinct_scores


def test_every_reference_subgroup(audits, data):
    found = audits.sql("FROM findings WHERE audit = 'h' AND variant IS NULL").set_index(["model", "subgroup", "metric"])
    for system, _, group, speakers, trials, *rates in pd.read_csv(
        data / "reference_subgroups_voxceleb1-h.csv"
    ).to_numpy():
        rows = found.loc[[(system, group, metric) for metric in ("eer", "false_reject_rate", "false_accept_rate")]]
        assert list(100 * rows["estimate"]) == pytest.approx(rates, abs=5.1e-4), (system, group)
        assert (rows["n_clusters"].iloc[0], rows["n"].iloc[0]) == (speakers, trials)


def test_every_reference_cell(audits, data):
    expected = pd.read_csv(data / "reference_cpmap_voxceleb1-o.csv").rename(columns={"system": "model"})
    both = expected.merge(audits.sql("FROM o.cp_maps"))
    assert len(both) == 800
    np.testing.assert_allclose(100 * both["eer"], both["eer_pct"], atol=5.1e-5)
    np.testing.assert_allclose(both["min_dcf_0.01"], both["mindcf_01"], atol=5.1e-5)


def test_a_self_ordered_diagonal(audits):
    diagonal = audits.sql("FROM o.cp_maps WHERE model = 'ivector_plda' AND target_step = nontarget_step")
    expected = np.minimum(1, diagonal["eer"].iloc[-1] / (diagonal["target_step"] / 20))
    np.testing.assert_allclose(diagonal["eer"], expected, atol=1e-12)


def test_tied_scores_in_any_row_order(audits):
    for table in ("system_metrics", "cp_maps", "hard_trials", "det_curves", "group_errors"):
        pd.testing.assert_frame_equal(audits.sql(f"FROM src.{table}"), audits.sql(f"FROM shuffled.{table}"))
    assert "ids reveal no speaker" in audits.sql("FROM src.system_metrics")["note"][0]


def test_india_against_the_usa(audits):
    rows = audits.sql(
        "FROM findings WHERE model = 'resnetse34v2' AND subgroup = 'India' AND metric = 'false_accept_ratio'"
    )
    against = rows.set_index("baseline").loc["USA"]
    assert against["estimate"] == pytest.approx(6.842 / 1.597, abs=0.01)
    assert 1.5 < against["ci_low"] < against["estimate"] < against["ci_high"]


def test_the_published_description_and_speaker_level_interval(audits, monkeypatch):
    shares = audits.sql("FROM o.composition WHERE attribute IS DISTINCT FROM 'duration'").set_index("metric")[
        "estimate"
    ]
    assert shares[["impostors_crossing", "targets_in_one_session"]].round(2).tolist() == [0.43, 0.11]
    monkeypatch.setattr(trial_set, "_SURPLUS", 0)  # the published interval is of the plain product of weights
    scores = audits.sql("FROM o.scores WHERE model = 'ivector_plda'")["score"]
    eer = Detection(scores, TrialSet.from_table(audits.sql("FROM o.audited_trials"))).eer()
    assert np.quantile(eer.replicates, [0.025, 0.975]) == pytest.approx([0.0461, 0.0668], abs=0.001)


def test_condition_matrices(audits):
    eer = audits.sql("FROM o.condition_matrix WHERE model = 'ivector_plda' AND metric = 'eer'").set_index("subgroup")
    assert eer["n"].sum() == 37720
    assert eer["estimate"].idxmax() == "under 6 x under 6"
    assert eer["estimate"].idxmin() == "6 and over x 6 and over"
    assert audits.value("SELECT sum(n) FROM ru.condition_matrix WHERE metric = 'eer'") == 24852


@pytest.mark.parametrize(("prefix", "published"), [("", 2648), ("ivector", 5372)])
def test_hard_trials_are_the_support_vectors(audits, prefix, published):
    scores = audits.sql(f"FROM o.scores WHERE model LIKE '{prefix}%'").pivot(
        index="trial", columns="model", values="score"
    )
    target = audits.sql("FROM o.trials")["target"]
    ours = set(np.flatnonzero(svm_margins(scores.T, target) <= 1))
    theirs = set(SVC(kernel="linear").fit(scale(scores), target).support_)
    assert len(ours & theirs) / len(ours | theirs) > 0.99
    assert len(ours) == pytest.approx(published, rel=0.01)
