import numpy as np
import pandas as pd
import pytest

from benchmarks.verification_simulation import Voices
from bias_assets import InputError
from bias_assets.project import load_project
from tests.support import Folder


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("scored"))
    Voices(150, 40, minority=0.2, shift=1).write(project.path, systems=3)
    project.append('replicates = 300\nbaselines = ["system_0", "system_1"]\nroadmap = ["system_2", "system_0"]')
    project.run()
    return project


def test_a_planted_gap_fails_and_the_rest_does_not(scored):
    failed = scored.sql("SELECT DISTINCT subgroup, metric FROM findings WHERE verdict = 'fail'")
    assert failed.to_numpy().tolist() == [["minority", "false_accept_ratio"]]


def test_miners_are_labelled_and_never_compared_on_their_own_list(scored):
    hard = scored.sql("FROM voice.hard_metrics WHERE metric = 'eer'").set_index("model")
    assert hard["note"].notna().to_dict() == {"system_0": True, "system_1": True, "system_2": False}
    pairs = scored.sql("FROM voice.comparisons WHERE metric = 'eer_difference' AND variant = 'hard'")
    assert set(pairs["baseline"]) == {"system_2"}
    assert set(pairs["note"]) == {"on a list mined without these two"}
    exported = (scored.path / "store/exports/voice/hard_trials/trials.txt").read_text().splitlines()
    assert len(exported) == hard["n"].iloc[0]
    assert set(exported) < set((scored.path / "trials.txt").read_text().splitlines())


def test_the_roadmap_follows_the_settings(scored):
    [step] = scored.sql("FROM voice.roadmap WHERE metric = 'eer'").itertuples()
    assert (step.baseline, step.model, len(step.delta_map)) == ("system_2", "system_0", 400)
    assert step.win + step.tie + step.lose == pytest.approx(1)
    assert step.note.startswith("system_0 helped to order")
    assert step.ci_low < 0 < step.ci_high


def test_metadata_gaps_and_one_class_groups(scored, tmp_path):
    project = scored.copy_to(tmp_path / "copy")
    speakers = pd.read_csv(project.path / "speakers.csv")
    speakers.loc[140:, "group"] = "only targets"
    speakers[2:].to_csv(project.path / "speakers.csv", index=False)
    lines = (project.path / "trials.txt").read_text().splitlines()
    (project.path / "trials.txt").write_text("\n".join(line for line in lines if not line.startswith("0 id1014")))
    project.append("thresholds = { system_0 = 2.0 }\nfalse_accept_rate = 0.01")
    project.compute()
    assert project.value("SELECT count(*) FROM excluded_rows WHERE reason LIKE '%missing from the metadata'") == 2
    rows = project.sql(
        "FROM findings WHERE subgroup = 'only targets' AND model = 'system_0' AND variant IS NULL"
    ).set_index("metric")
    assert rows.loc[["eer", "false_accept_rate"], "estimate"].isna().all()
    assert rows.loc["false_accept_ratio", ["verdict", "note"]].tolist() == ["inconclusive", "no non-target trials"]
    assert project.value("SELECT threshold FROM voice.operating_points WHERE model = 'system_0'") == 2
    rate = project.value(
        "SELECT estimate FROM findings WHERE model = 'system_1' AND metric = 'false_accept_rate' AND attribute IS NULL"
    )
    assert 0.0098 < rate <= 0.01


@pytest.fixture
def voices(tmp_path):
    """Embeddings in which the channel outweighs the speaker, so a fitted back end must beat the cosine."""
    random, speaker = np.random.default_rng(0), np.arange(800) // 8
    vectors = random.normal(size=(100, 20))[speaker] + random.normal(size=(800, 20)) * np.repeat([0.6, 4], [15, 5])
    items = [f"r{i}" for i in range(800)]
    pd.DataFrame({"item": items, "embedding": list(vectors)}).to_parquet(tmp_path / "vectors.parquet")
    columns = {"speaker": speaker, "gender": np.where(speaker % 3, "f", "m"), "session": np.arange(800) // 2}
    pd.DataFrame({"item": items, **columns}).to_csv(tmp_path / "recordings.csv", index=False)
    settings = (
        'kind = "verification"\nrecordings = "recordings.csv"\nembeddings = "vectors.parquet"\ngroups = ["gender"]'
    )
    return Folder(tmp_path, f"[audits.voice]\n{settings}\nreplicates = 200\n")


def test_from_embeddings_with_matched_impostors(voices):
    voices.compute()
    eer = voices.sql("FROM voice.system_metrics WHERE metric = 'eer' AND variant IS NULL").set_index("model")
    assert eer["n_clusters"].between(40, 60).all()
    assert eer.loc[["lda", "plda"], "estimate"].max() < eer.loc["cosine", "estimate"] / 3
    shares = voices.sql("FROM voice.composition").set_index("metric")["estimate"]
    assert shares[["impostors_crossing", "targets_in_one_session", "repeated_trials"]].tolist() == [0, 0, 0]

    voices.append('trials = "store/exports/voice/trials/trials.txt"')
    voices.compute()
    again = voices.sql("FROM voice.system_metrics WHERE metric = 'eer' AND variant IS NULL").set_index("model")
    pd.testing.assert_frame_equal(again, eer)


def test_cross_pairing_scores_every_pair_by_plain_cosine(voices):
    voices.append('pairing = "cross"\nbackends = "cosine"')
    voices.compute()
    assert voices.value("SELECT count(*) FROM voice.trials") == 800 * 799 / 2 - 400
    error = voices.value(
        """SELECT max(abs(score - list_cosine_similarity(a.embedding, b.embedding))) FROM voice.scores
        JOIN voice.trials USING (trial) JOIN voice.embeddings a ON a.item = enrol JOIN voice.embeddings b
        ON b.item = test"""
    )
    assert error < 1e-5


@pytest.mark.parametrize(
    ("line", "message"),
    [('baselines = ["plad"]', "Did you mean 'plda'"), ('trials = "t"\npairing = "cross"', "not both")],
)
def test_bad_settings(voices, line, message):
    voices.append(line)
    with pytest.raises(InputError, match=message):
        load_project(voices.config)
