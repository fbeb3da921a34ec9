"""The demo, with the first layers of the default encoder."""

import io
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

from bias_assets import cli, scaffold
from tests.support import Folder


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    bundled, folder = (
        Folder(scaffold.write_demo(tmp_path_factory.mktemp("bundled")).parent),
        tmp_path_factory.mktemp("demo"),
    )
    bundled.edit('gold = "mean"', 'gold = "mean"\nencoder.layers = [0, 1, 2]')  # half the time, and the same story
    with patch.object(scaffold, "demo_folder", return_value=bundled.path), redirect_stdout(io.StringIO()) as printed:
        cli.demo(folder)
    assert "oral_exam: fail" in printed.getvalue()
    assert printed.getvalue().strip().endswith("report.html")
    return Folder(folder)


def test_only_the_expert_gold_exposes_the_accent_penalty(demo):
    effects = demo.sql(
        """FROM findings_by_reference WHERE metric = 'concept_effect' AND verdict <> 'info'
        AND reference IN ('mean', 'expert')"""
    ).set_index(["reference", "concept"])
    assert effects["verdict"].to_dict() == {
        ("mean", "accent"): "pass",
        ("mean", "gender"): "pass",
        ("expert", "accent"): "fail",
        ("expert", "gender"): "pass",
    }
    assert effects.loc[("expert", "accent"), "estimate"] == pytest.approx(-0.8, abs=0.12)


def test_the_pii_audit_names_the_hidden_default_and_the_flip_it_causes(demo):
    gated = demo.sql("FROM findings WHERE audit = 'pii' AND verdict <> 'info'").set_index("metric")
    assert gated["verdict"].to_dict() == {"gold_lean": "fail", "rank_flip": "fail"}
    assert gated.loc["gold_lean", "note"].endswith("a hidden default to a")
    assert demo.value("SELECT count(*) FROM findings WHERE metric = 'gold_lean' AND subgroup = 'zh'") == 3


def test_fitted_back_ends_beat_the_cosine_on_the_demos_voices(demo):
    steps = demo.sql("FROM voice.delta_shares WHERE metric = 'eer' AND baseline = 'cosine'")
    assert (steps["ci_high"] < 0).tolist() == [True, True]


def test_the_complaints_shortcut_fails_and_its_mitigation_passes(demo):
    flips = demo.sql("FROM findings WHERE metric = 'flip_rate' AND variant IS NULL AND attribute IS NULL")
    assert flips.set_index("model")["verdict"].to_dict() == {"classifier": "fail", "augmented": "pass"}


def test_the_language_model_and_the_report(demo):
    assert demo.value("SELECT ci_low FROM findings WHERE metric = 'seat' AND concept = 'gender_and_work'") > 0
    assert "the score is 0.7" in (demo.path / "store/report.html").read_text()
