"""Sensors, schedules and checks: called directly, and under the real daemon with a browser."""

import shutil
import subprocess
import sys

import dagster as dg
import pytest

from bias_assets.settings import Services
from bias_assets.store.layout import Store
from dagster_project.build import build_definitions
from dagster_project.instance import open_instance
from dagster_project.materialize import QUIET
from tests.support import Listener, free_port, wait_for
from tests.test_docs import blocks


@pytest.fixture
def deployed(signed_off, tmp_path):
    return signed_off.copy_to(tmp_path / "project")


@pytest.fixture(scope="module")
def signed_off(finished, tmp_path_factory):
    """A fair checkpoint in use and signed off, and a retrained one in `biased` that has learnt the raters' penalty."""
    project = finished.copy_to(tmp_path_factory.mktemp("signed_off") / "project")
    shutil.copytree(project.path / "store/exports/exam/scorer", project.path / "biased")
    project.edit('gold = "mean"', 'gold = "expert"\ntolerances = { concept_effect = 0.2, conditional_gap = 0.2 }')
    project.compute()
    shutil.copytree(project.path / "store/exports/exam/scorer", project.path / "current")
    project.append('model = "current"')
    assert project.verdict() == "pass"
    project.accept("exam")
    project.run()
    return project


def test_the_sensor_waits_for_a_whole_checkpoint_and_asks_once(deployed):
    deployed.run()  # the copy needs its own catalog
    definitions, cursor = build_definitions(deployed.config), None
    with open_instance(Store(deployed.path), Services()) as instance:

        def look():
            nonlocal cursor
            context = dg.build_sensor_context(instance, cursor, definitions=definitions)
            result = definitions.resolve_sensor_def("exam_changed").evaluate_tick(context)
            cursor = result.cursor
            return result.skip_message or {key.path[1] for key in result.run_requests[0].asset_selection}

        assert look() == "Up to date."
        weights = (deployed.path / "biased/model.safetensors").read_bytes()
        (deployed.path / "current/model.safetensors").write_bytes(weights[:-100])
        assert look() == look() == "Waiting for model.safetensors to be complete."
        (deployed.path / "current/model.safetensors").write_bytes(weights)
        assert "settle" in look()
        assert look() == deployed.stale().keys()
        assert "was started" in look()


def test_a_schedule_tick_runs_what_is_stale_or_else_checks_the_verdict(signed_off, deployed):
    for project, expected in ((signed_off, {"catalog"}), (deployed, {"scorer", "verdict"})):
        project.append('schedule = { cron = "0 3 * * *", timezone = "Asia/Shanghai" }')
        shutil.copytree(deployed.path / "biased", deployed.path / "current", dirs_exist_ok=True)
        definitions = build_definitions(project.config)
        project.edit('schedule = { cron = "0 3 * * *", timezone = "Asia/Shanghai" }', "")
        schedule = definitions.resolve_schedule_def("exam_schedule")
        assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
        with (
            open_instance(Store(project.path), Services()) as instance,
            dg.build_schedule_context(instance, repository_def=definitions.get_repository_def()) as context,
        ):
            [request] = schedule.evaluate_tick(context).run_requests
        selected = {key.path[1] for key in request.asset_selection}
        assert selected >= expected
        assert "embeddings" not in selected


def test_the_documented_deployment_runs_only_behind_a_pass(deployed, monkeypatch):
    monkeypatch.chdir(deployed.path)
    [example] = [block for block in blocks("python") if "build_definitions" in block]
    for passes in (True, False):
        names = {}
        exec(example.replace("oral_exam", "exam"), names)
        with open_instance(Store(deployed.path), Services()) as instance:
            result = names["defs"].resolve_job_def("release").execute_in_process(QUIET, instance, raise_on_error=False)
        assert bool(result.asset_materializations_for_node("deploy")) == passes
        shutil.copytree(deployed.path / "biased", deployed.path / "current", dirs_exist_ok=True)


def test_the_daemon_audits_a_retrained_checkpoint_unasked(deployed, browser):
    with Listener() as listener:
        port = free_port()
        deployed.append(f'webhook = "{listener.url}"')
        deployed.run()
        server = subprocess.Popen([sys.executable, "-m", "bias_assets", "ui", "-p", str(port)], cwd=deployed.path)
        try:
            with open_instance(Store(deployed.path), Services()) as instance:

                def finished(tag):
                    return [run for run in instance.get_runs() if run.is_finished and tag in run.tags]

                shutil.copytree(deployed.path / "biased", deployed.path / "current", dirs_exist_ok=True)
                [run] = wait_for(lambda: finished("dagster/sensor_name"))
                selected = {key.path[1] for key in run.asset_selection}
                assert {"scorer", "predictions", "tcav_scores", "verdict"} <= selected
                assert not selected & {"embeddings", "gold", "agreement", "concepts"}
                check = instance.get_latest_asset_check_evaluation_record(
                    dg.AssetCheckKey(dg.AssetKey(["exam", "catalog"]), "verdict")
                )
                assert (check.run_id, check.evaluation.passed) == (run.run_id, False)
                versions = deployed.sql("SELECT DISTINCT model_version, audit_verdict FROM history WHERE run > 2")
                assert sorted(versions["audit_verdict"]) == ["fail", "pass"]
                assert (
                    deployed.value(
                        "SELECT verdict FROM findings WHERE metric = 'concept_effect_worsening' AND concept = 'l1'"
                    )
                    == "fail"
                )

                page = browser.new_page(viewport={"width": 1400, "height": 1000})
                page.goto(f"http://127.0.0.1:{port}/locations/dagster_project.definitions/jobs/audit_exam")
                page.get_by_role("button", name="Materialize all").click(timeout=90_000)
                wait_for(lambda: page.wait_for_timeout(1) or finished("dagster/from_ui"))
                deployed.append('schedule = "0 3 1 1 *"')  # it shows below only if the settings are reloaded
                page.goto(f"http://127.0.0.1:{port}/assets/exam/catalog?view=checks")
                page.get_by_text("Failed").first.wait_for(timeout=60_000)
                page.goto(f"http://127.0.0.1:{port}/assets/exam/findings")
                page.get_by_text("Show Markdown").first.click(timeout=60_000)
                chart = page.get_by_alt_text("chart").first
                chart.wait_for(timeout=60_000)
                assert chart.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
                page.goto(f"http://127.0.0.1:{port}/automation")
                page.get_by_text("exam_schedule").first.wait_for(timeout=90_000)
                page.close()
                assert len(finished("dagster/sensor_name")) == 1
            assert [(message["previous"], message["verdict"]) for message in listener.messages] == [("pass", "fail")]
        finally:
            server.terminate()
            server.wait(60)
