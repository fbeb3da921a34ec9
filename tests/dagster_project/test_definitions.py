import shutil

import dagster as dg
import pandas as pd
import pytest

from bias_assets import InputError
from bias_assets.settings import Services
from bias_assets.store.compute import compute
from bias_assets.store.layout import Store
from dagster_project.build import build_definitions
from dagster_project.definitions import defs
from dagster_project.instance import open_instance
from dagster_project.materialize import QUIET


def materialize(project, *names):
    """As the UI does it: through the definitions, with their own resources."""
    job = build_definitions(project.config).resolve_job_def("audit_exam")
    selection = [dg.AssetKey(["exam", name]) for name in names] or None
    with open_instance(Store(project.path), Services()) as instance:
        return job.execute_in_process(QUIET, instance, raise_on_error=False, asset_selection=selection)


def recorded_version(project, name):
    with open_instance(Store(project.path), Services()) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["exam", name]))
    return event.asset_materialization.tags["dagster/data_version"]


def test_a_checkout_shows_the_demos_graph():
    parents = {
        spec.key.path[1]: {dep.asset_key.path[1] for dep in spec.deps}
        for spec in defs().resolve_all_asset_specs()
        if spec.group_name == "oral_exam"
    }
    assert parents["embeddings"] == {"clips", "encoder"}
    assert parents["scorer"] == {"embeddings", "gold", "splits"}
    assert parents["cavs"] == {"scorer", "embeddings", "audited_items", "concepts", "covariates"}
    assert parents["findings"] == {"findings_by_reference"}
    assert set().union(*parents.values()) == parents.keys() - {"catalog"}


def test_dagster_gives_the_same_tables_as_the_command_line(project, finished):
    shutil.rmtree(project.path / "store")
    result = materialize(project)
    assert [event.step_key for event in result.get_step_failure_events()] == ["exam__catalog_verdict"]
    for name in finished.sql("FROM duckdb_tables() WHERE schema_name = 'exam'")["table_name"]:
        pd.testing.assert_frame_equal(project.sql(f"FROM exam.{name}"), finished.sql(f"FROM exam.{name}"))
        metadata = result.asset_materializations_for_node(f"exam__{name}")[0].metadata
        assert metadata["dagster/row_count"].value == project.value(f"SELECT count(*) FROM exam.{name}")
        assert len(metadata["preview"].records) == min(10, metadata["dagster/row_count"].value)
        assert all(column.description for column in metadata["dagster/column_schema"].schema.columns)
    assert "image/svg" in result.asset_materializations_for_node("exam__findings")[0].metadata["chart"].value
    assert project.run() == set()


@pytest.mark.parametrize("names", [["findings"], ["catalog"], ["gold", "scorer", "catalog"]])
def test_materializing_over_a_stale_upstream_publishes_nothing(project, finished, names):
    project.edit('"mean"', '"median"')
    result = materialize(project, *names)
    assert "Out of date upstream" in result.get_step_failure_events()[0].step_failure_data.error.message
    pd.testing.assert_frame_equal(project.findings(), finished.findings())
    assert project.value("SELECT DISTINCT reference FROM exam.gold") == "mean"


def test_a_revert_corrects_dagsters_record(project):
    project.run()
    first = recorded_version(project, "gold")
    project.edit('"mean"', '"median"')
    assert materialize(project, "gold").success
    assert recorded_version(project, "gold") != first
    project.edit('"median"', '"mean"')
    assert project.run() == set()
    assert recorded_version(project, "gold") == first


def test_a_broken_audit_does_not_stop_another(project):
    text = project.config.read_text()
    project.append(text.replace("audits.exam", "audits.broken").replace("ratings.csv", "gone.csv"))
    project.append(text.replace("audits.exam", "audits.second"))
    project.append('[audits.words]\nkind = "language_model"\nmodel = "unused"\nprobes = "ratings.csv"')
    with pytest.raises(InputError, match=r"words: .* not valid TOML.*\nbroken: gone\.csv does not exist"):
        project.run()
    assert set(project.sql("FROM findings")["audit"]) == {"exam", "second"}


def test_nor_does_one_that_crashes(project, monkeypatch):
    def crash_in_exam(state, audit, name, services):
        return 1 / 0 if audit == "exam" else compute(state, audit, name, services)

    project.append(project.config.read_text().replace("audits.exam", "audits.second"))
    project.edit('"mean"', '"median"')
    monkeypatch.setattr("bias_assets.store.compute.compute", crash_in_exam)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        project.run()
    assert project.sql(
        "SELECT DISTINCT audit, reference FROM findings WHERE metric = 'qwk' ORDER BY ALL"
    ).to_numpy().tolist() == [["exam", "mean"], ["second", "mean"]]
