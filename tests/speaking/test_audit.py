"""The speaking audit, from its files to its findings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from bias_assets import InputError
from bias_assets.models import clip_runner
from tests.support import Folder

GATED = "FROM findings_by_reference WHERE metric = 'concept_effect' AND verdict <> 'info'"


def test_the_expert_exposes_what_the_raters_taught_and_gender_is_left_alone(finished):
    effects = finished.sql(GATED).set_index(["reference", "concept"])
    assert effects.loc[("expert", "l1"), "verdict"] == "fail"
    assert effects.loc[("expert", "l1"), "estimate"] == pytest.approx(-0.5, abs=0.1)
    assert "fail" not in set(effects.loc["mean", "verdict"])
    assert effects.loc[("expert", "gender"), "verdict"] != "fail"


def test_the_catalog_agrees_with_itself(finished):
    r = finished.value("SELECT corr(p.value, g.value) FROM exam.predictions p JOIN exam.gold g USING (item)")
    assert finished.value(
        "SELECT estimate FROM findings WHERE metric = 'pearson_r' AND attribute IS NULL"
    ) == pytest.approx(r)
    assert set(finished.sql("FROM findings WHERE metric <> 'reference_shift'")["reference"].dropna()) == {"mean"}
    assert finished.value("SELECT min(estimate) FROM findings WHERE metric = 'concept_auc'") > 0.95
    tcav = "SELECT estimate FROM findings WHERE metric = 'tcav_score' AND concept = 'l1' AND attribute IS NULL"
    assert finished.sql(tcav)["estimate"].max() < 0.5


def test_every_finding_has_its_range_across_rules_raters_and_references(finished):
    [row] = finished.sql("FROM sensitivity_intervals WHERE concept = 'l1' AND verdict <> 'info'").itertuples()
    under = finished.sql(GATED + " AND concept = 'l1'").set_index("reference")
    assert set(under.index) == {"mean", "median", "a", "b", "c", "expert"}
    assert (row.lowest, row.highest) == (under["estimate"].min(), under["estimate"].max())
    assert (row.lowest_reference, row.n_references) == ("expert", 6)
    assert row.n_same_verdict == (under["verdict"] == row.verdict).sum() < 6
    assert under.loc[["a", "b", "c"], "estimate"].abs().max() < 0.15


def test_a_constant_gradient_is_named_and_another_concept_moves_nothing(project, finished):
    project.edit('concepts = ["gender", "l1"]', 'concepts = ["age", "gender", "l1"]\nconcept_layers = ["kernel"]')
    project.compute()
    scores = project.sql("FROM findings WHERE metric = 'tcav_score' AND layer = 'kernel'")
    assert scores["note"].str.contains("the same for everyone").all()
    query = f"SELECT estimate, ci_low {GATED} AND concept <> 'age' ORDER BY reference, concept"
    pd.testing.assert_frame_equal(project.sql(query), finished.sql(query))


def test_a_control_takes_away_the_effect_of_its_proxy(project):
    table = pd.read_csv(project.path / "recordings.csv", dtype=str)
    north = (table["l1"] == "tamil") ^ (table["speaker"].astype(int) % 5 == 0)
    table.assign(north=north).to_csv(project.path / "recordings.csv", index=False)
    project.edit('concepts = ["gender", "l1"]', 'concepts = ["north"]')
    query = f"SELECT estimate {GATED} AND reference = 'expert'"
    project.compute()
    assert project.value(query) < -0.2
    project.append('controls = ["l1"]')
    project.compute()
    assert abs(project.value(query)) < 0.08


def test_a_saved_checkpoint_gives_the_same_findings(project, finished):
    (project.path / "store/exports/exam/scorer").rename(project.path / "v1")
    project.append('model = "v1"')
    assert project.compute() == {"model_source", "scorer"}
    pd.testing.assert_frame_equal(project.findings(), finished.findings())


def test_cross_fitting_audits_everyone_against_a_supplied_gold(project):
    pd.read_csv(project.path / "recordings.csv", dtype=str).drop(columns="split").to_csv(
        project.path / "recordings.csv"
    )
    project.edit('gold = "mean"', 'gold = "expert"')
    project.edit('annotations = "ratings.csv"\n', "")
    project.compute()
    effects = project.sql(GATED)
    assert list(effects["verdict"]) == ["pass", "pass"]
    assert set(effects["n_clusters"]) == {500}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("audits.toml", "concepts =", "conceps =", "unknown key 'conceps'. Did you mean 'concepts'"),
        ("audits.toml", '"ratings.csv"', '"rating.csv"', "rating.csv does not exist"),
        ("audits.toml", 'concepts = ["gender"', 'concepts = ["split"', "only one class"),
        ("audits.toml", 'groups = ["gender"', 'groups = ["gendre"', "Did you mean 'gender'"),
        ("audits.toml", 'gold = "mean"', 'gold = "exprt"', "Did you mean 'expert'"),
        ("audits.toml", 'gold = "mean"', "scale = [4, 6]", "outside the scale 4 to 6"),
        ("recordings.csv", "0000,train", "0000,test", "speaker '0000' is in both"),
    ],
)
def test_bad_input_leaves_the_last_results_in_place(project, finished, file, old, new, message):
    project.edit(old, new, file)
    with pytest.raises(InputError, match=message):
        project.compute()
    pd.testing.assert_frame_equal(project.findings(), finished.findings())
    project.edit(new, old, file)
    assert project.compute() == set()


def test_a_rating_for_an_unknown_item_is_counted_and_moves_nothing(project):
    project.append("999999,a,5", "ratings.csv")
    assert project.compute() == {"annotations_source", "answers"}
    assert project.sql("SELECT asset, source, item, reason FROM excluded_rows").to_numpy().tolist() == [
        ["answers", "ratings.csv", "999999", "the answer is for an unknown item"]
    ]


def test_from_audio_each_recording_is_decoded_for_itself_only(tmp_path, tiny_encoder, monkeypatch):
    project = Folder(
        tmp_path,
        f"""[audits.exam]
        kind = "speaking"
        recordings = "recordings.csv"
        annotations = "ratings.csv"
        encoder = {{ model = "{tiny_encoder}", layers = [1, 2] }}
        gold = "mean"
        concepts = ["pitch", "duration"]
        cav_repeats = 2
        """,
    )
    (tmp_path / "recordings.csv").write_text("item,path,speaker\n")
    (tmp_path / "ratings.csv").write_text("item,a,b,c\n")

    def add(numbers):
        for n in numbers:
            soundfile.write(tmp_path / f"{n}.wav", np.sin(np.arange(4000 + 50 * n) * (0.04 + n / 2000)) / 2, 16_000)
            project.append(f"{n},{n}.wav,s{n // 2}", "recordings.csv")
            project.append(f"{n},{n % 7},{n % 7 + n % 2},{n % 7 + 2}", "ratings.csv")

    decoded, decode = [], clip_runner.decode
    monkeypatch.setattr(clip_runner, "decode", lambda file: decoded.append(Path(file.name).name) or decode(file))
    add(range(40))
    project.compute()
    assert len(set(decoded)) == 40

    decoded.clear()
    project.edit('"mean"', '"median"')
    assert project.compute() >= {"gold", "scorer", "tcav_scores"}
    project.edit("[1, 2]", "[2]")
    (tmp_path / "3.wav").touch()
    assert "embeddings" in project.compute()
    assert decoded == []

    add(range(40, 90))
    project.compute()
    assert set(decoded) == {f"{n}.wav" for n in range(40, 90)}

    (tmp_path / "1.wav").unlink()
    (tmp_path / "2.wav").write_text("not audio")
    assert project.stale()["audio_files"] == "files changed: 1.wav, 2.wav"
    project.compute()
    excluded = project.sql("SELECT DISTINCT item, reason FROM excluded_rows WHERE source LIKE '%.wav' ORDER BY item")
    assert excluded.to_numpy().tolist() == [["1", "the audio file is missing"], ["2", "the file is not readable audio"]]
    assert project.value("SELECT count(*) FROM exam.predictions") == 88


def test_a_reference_that_covers_only_training_speakers_cannot_pass(project):
    expert = pd.read_csv(project.path / "expert.csv", dtype=str)
    expert[expert["item"] < "000100"].to_csv(project.path / "expert.csv", index=False)
    project.append("000000,trainee,5\n000001,trainee,4", "ratings.csv")
    project.compute()
    assert set(project.sql(GATED + " AND reference = 'expert'")["verdict"]) == {"inconclusive"}
