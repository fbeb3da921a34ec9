import os
import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from bias_assets import InputError
from bias_assets.readers import sheets
from bias_assets.store import catalog
from bias_assets.store.parquet import to_arrow
from bias_assets.tables import ITEM, Column, Table
from tests.support import ROOT, Folder

TABLE = Table("t", "One row per item.", ("item",), (ITEM, Column("value", "number", "A value.")))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"item": ["a", "a"], "value": [1, 2]}, "same item"),
        ({"item": ["a"], "value": [None]}, "may not be NULL"),
        ({"item": ["a"], "value": [1], "other": [1]}, "declares no column"),
        ({"item": ["a"], "value": ["one"]}, "one"),
    ],
)
def test_writes_obey_the_declaration(rows, message):
    with pytest.raises(ValueError, match=message):
        to_arrow(pd.DataFrame(rows), TABLE)


def test_touching_or_shuffling_a_file_computes_nothing_downstream(project):
    for file in project.path.glob("*.*"):
        file.touch()
    assert project.compute() == set()
    assert project.stale() == {}
    pd.read_csv(project.path / "ratings.csv", dtype=str)[::-1].to_csv(project.path / "ratings.csv", index=False)
    assert project.compute() == {"annotations_source", "answers"}


def test_a_tolerance_recomputes_only_verdicts(project):
    project.append("tolerances = { concept_effect = 0.9 }")
    assert project.stale()["paired_changes"] == "settings changed: tolerances"
    verdicts = {"paired_changes", "findings_by_reference", "findings", "gated_findings", "verdict", "changes"}
    assert project.compute() <= {*verdicts, "sensitivity_intervals", "worklist"}
    assert project.value("SELECT count(*) FROM findings_by_reference WHERE concept = 'l1' AND verdict = 'fail'") == 0


def test_a_new_gold_recomputes_its_dependents_and_a_revert_nothing(project, finished):
    project.edit('"mean"', '"median"')
    computed = project.run()
    assert computed >= {"gold", "scorer", "predictions", "system_metrics", "cavs", "tcav_scores", "findings"}
    assert not computed & {"recordings", "embeddings", "raw_annotations", "concepts", "groups"}
    assert not project.findings().equals(finished.findings())
    project.edit('"median"', '"mean"')
    assert list(project.stale()) == ["catalog"]
    assert project.run() == set()
    pd.testing.assert_frame_equal(project.findings(), finished.findings())
    runs = project.sql("FROM runs ORDER BY run")
    for version in ("model_version", "gold_version", "settings_version"):
        assert runs[version][0] == runs[version][2] != runs[version][1]
    assert runs["data_version"].nunique() == 1


def test_editing_a_method_makes_only_its_steps_stale(project, tmp_path):
    shutil.copytree(ROOT / "bias_assets", tmp_path / "bias_assets")

    def stale_after(line):
        with (tmp_path / "bias_assets/stats/ranks.py").open("a") as file:
            file.write(line)
        command = [sys.executable, "-m", "bias_assets", "status", "-c", project.config]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        return {line.split(":")[0].strip() for line in output.splitlines() if "code changed" in line}

    assert stale_after("# A comment.\n") == set()
    assert stale_after("TIES = 0.5\n") == {"exam/cavs", "exam/concept_probes"}


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.compute()
    file = project.path / "ratings.csv"
    status = file.stat()
    project.edit("000000,a,", "000000,z,", "ratings.csv")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert project.stale()["annotations_source"] == "files changed: ratings.csv"


def test_a_file_edited_while_it_is_read_is_not_filed_under_the_old_hash(project, monkeypatch):
    read_text = sheets.read_text

    def edit_then_read(path):
        project.append("000000,late,9", "ratings.csv")
        return read_text(path)

    project.append("000001,d,5", "ratings.csv")
    monkeypatch.setattr(sheets, "read_text", edit_then_read)
    with pytest.raises(InputError, match="changed during the run"):
        project.compute()


def test_views_follow_a_moved_project(project, monkeypatch):
    monkeypatch.setattr(catalog, "COPY_UP_TO_BYTES", 1000)
    project.compute()
    moved = Folder(project.path.rename(project.path.with_name("it's [moved] x=1")))
    assert moved.compute() == set()
    assert moved.value("SELECT count(*) FROM duckdb_views() WHERE view_name = 'embeddings'") == 1
    assert moved.sql("FROM exam.embeddings").shape == (1000, 3)


def test_an_open_connection_neither_blocks_a_run_nor_sees_it(project):
    query = "SELECT DISTINCT reference FROM exam.gold"
    with duckdb.connect(project.path / "store/audits.duckdb") as analyst:
        analyst.execute("CREATE TABLE notes AS SELECT 1")
        project.edit('"mean"', '"median"')
        project.compute()
        assert analyst.sql(query).fetchall() == [("mean",)]
        assert project.value(query) == "median"


def test_every_table_and_column_has_a_comment(finished):
    columns = finished.sql("FROM duckdb_columns() WHERE NOT internal")
    assert {"findings", "runs", "excluded_rows", "cavs"} <= set(columns["table_name"])
    assert columns["comment"].notna().all()
    assert finished.sql("FROM duckdb_tables()")["comment"].notna().all()


def test_a_newer_store_is_refused(project):
    (project.path / "store/format").write_text("99")
    with pytest.raises(InputError, match="format 99"):
        project.compute()
