import json
import subprocess
import sys

import pytest

from bias_assets import InputError
from bias_assets.project import load_project
from bias_assets.scaffold import write_demo
from tests.support import Folder, cli


def test_run_prints_verdicts_and_exits_0_although_the_audit_fails(project):
    done = cli("run", cwd=project.path)
    assert done.returncode == 0
    assert "exam: fail" in done.stdout
    assert "Against expert" in done.stdout


def test_json_output_holds_only_data(project, tmp_path):
    project.append("999999,a,5", "ratings.csv")
    assert "exam/annotations_source: files changed: ratings.csv" in cli("status", cwd=project.path).stdout
    outcome = json.loads(cli("run", "exam", "--json", "-c", project.config, cwd=tmp_path).stdout)
    assert outcome["computed"] == ["exam/annotations_source", "exam/answers"]
    assert "exam/embeddings" in outcome["reused"]
    assert cli("status", cwd=project.path).stdout == "exam: up to date\n"


def test_query_formats_keep_text_as_text(finished):
    sql = "SELECT '=1+1' AS a, -1.5 AS b, '[bold]王' AS c, 'nan'::DOUBLE AS d, min(item) AS c FROM exam.gold"

    def output(style):
        return cli("query", sql, "--format", style, cwd=finished.path).stdout

    assert json.loads(output("json")) == [{"a": "=1+1", "b": -1.5, "c": "[bold]王", "d": None, "c_1": "000000"}]
    assert output("csv").splitlines()[1] == "'=1+1,-1.5,[bold]王,nan,000000"
    assert "[bold]王" in output("table")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["query", "FROM nowhere"], "nowhere does not exist"),
        (["query", "DROP TABLE findings"], "read-only"),
        (["run", "exma"], "Did you mean 'exam'"),
        (["status", "-c", "other.toml"], "other.toml does not exist"),
        (["init", "speaking"], "already exists"),
        (["init", "speeking"], "Did you mean 'speaking'"),
    ],
)
def test_bad_input_exits_2_with_one_message(finished, words, message):
    done = cli(*words, cwd=finished.path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"dagster", "torch", "pandas"}),
        (["query", "SELECT 1"], {"dagster", "torch"}),
        (["status"], {"dagster", "torch"}),
        (["run", "--json"], {"dagster", "torch"}),
    ],
)
def test_light_commands_stay_light(finished, words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "bias_assets", *words]
    log = subprocess.run(command, cwd=finished.path, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_the_template_loads_and_so_does_each_commented_setting(tmp_path):
    assert cli("init", "speaking", "new", cwd=tmp_path).returncode == 0
    file = tmp_path / "new/audits.toml"
    template = file.read_text()
    optional = [line[2:] for line in template.splitlines() if line.startswith("# ") and line.split()[2] == "="]
    assert len(optional) > 5
    for line in optional:
        file.write_text(template.replace('groups = ["gender"]', 'groups = ["age"]') + line)
        assert line.split()[0] in load_project(file).audits["oral_exam"].settings.model_fields_set


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[audits.exam]", "[audit.exam]", "unknown key 'audit'"),
        ("[audits.exam]", '[audits."../x"]', "rename the audit"),
        ("[audits.exam]", "[audits.main]", "rename the audit"),
        ("[audits.exam]", "[audits.exam", "not valid TOML"),
        ('"speaking"', '"speking"', "Did you mean 'speaking'"),
        ('gold = "mean"', "tolerances = { qkw = 0.5 }", "audits.exam.tolerances: unknown key 'qkw'"),
        ('gold = "mean"', "reliability = 85", "audits.exam.reliability: Input should be less"),
        ('gold = "mean"', 'information_only = ["age"]', "not in concepts"),
        ('recordings = "recordings.csv"', "", "audits.exam.recordings: this key is required"),
    ],
)
def test_bad_settings_are_named(finished, tmp_path, old, new, message):
    folder = Folder(tmp_path, finished.config.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_project(folder.config)


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "audits.toml").write_text("mine")
    with pytest.raises(InputError, match="differs from the demo's"):
        write_demo(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
