"""The demo and the UI as a new user gets them: installed outside the checkout, and run without root's rights."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from urllib.request import Request, urlopen

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.support import ROOT, Folder, answers, free_port, wait_for


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel that is built from a git URL, in a new environment. The dependencies are borrowed, to save minutes."""
    folder = tmp_path_factory.mktemp("installed")
    source, git = folder / "source", ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".venv", ".git", "work", ".*_cache", "__pycache__"))
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        call(*git, *words, cwd=source)
    call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    call(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "env/bin/python",
        "install",
        "-q",
        "--no-deps",
        *folder.glob("*.whl"),
    )
    [packages] = folder.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    # Half the time, and the same story.
    Folder(packages / "bias_assets_data/demo").edit('gold = "mean"', 'gold = "mean"\nencoder.layers = [0, 1, 2]')
    call("chmod", "-R", "a-w", packages)
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    can_drop = os.geteuid() == 0 and shutil.which("unshare") and subprocess.run([*as_user, "true"]).returncode == 0
    environment = os.environ | {"HOME": str(tmp_path_factory.mktemp("home")), "HF_HUB_CACHE": HF_HUB_CACHE}
    yield [*(as_user if can_drop else []), folder / "env/bin/bias-assets"], environment
    call("chmod", "-R", "u+w", packages)


@pytest.fixture(scope="module")
def demo(installed, tmp_path_factory):
    (program, environment), folder = installed, tmp_path_factory.mktemp("user")
    printed = call(*program, "demo", cwd=folder, env=environment)
    assert "oral_exam: fail" in printed
    assert printed.strip().endswith("report.html")
    return Folder(folder / "demo")


def test_the_ui_shows_the_demos_assets(installed, demo):
    (program, environment), port = installed, free_port()
    query = json.dumps({"query": "{ assetNodes { assetKey { path } } }"}).encode()
    with subprocess.Popen([*program, "ui", "-p", str(port)], cwd=demo.path, env=environment) as server:
        try:
            wait_for(lambda: answers(port))
            request = Request(f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"})
            nodes = wait_for(lambda: json.load(urlopen(request))["data"]["assetNodes"])
        finally:
            server.terminate()
    assert {"assetKey": {"path": ["oral_exam", "findings"]}} in nodes


@pytest.mark.parametrize("query", re.findall(r'bias-assets query "(.*?)"', (ROOT / "README.md").read_text()))
def test_the_readmes_query(demo, query):
    assert len(demo.sql(query)) == 5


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
