"""Dagster definitions for one audits.toml."""

from pathlib import Path

import dagster as dg

from bias_assets.project import load_project
from dagster_project.assets import audit_assets
from dagster_project.automation import change_sensor, cron_schedule
from dagster_project.resources import WORKSPACE, workspace_resource


def build_definitions(
    settings_file: Path | str, *, automate: bool = True, executor: dg.ExecutorDefinition | None = dg.in_process_executor
) -> dg.Definitions:
    """Without `automate`, sensors and schedules start switched off."""
    project = load_project(Path(settings_file))
    jobs = {
        name: dg.define_asset_job(f"audit_{name}", dg.AssetSelection.groups(name), description=f"Update {name}.")
        for name in project.audits
    }
    audits = project.audits.values()
    return dg.Definitions(
        assets=[asset for audit in audits for asset in audit_assets(audit)],
        jobs=jobs.values(),
        sensors=[change_sensor(project, audit, jobs[audit.name].name, running=automate) for audit in audits],
        schedules=[
            cron_schedule(project, audit, jobs[audit.name].name, running=automate)
            for audit in audits
            if audit.settings.schedule
        ],
        resources={WORKSPACE: workspace_resource(project)},
        executor=executor,  # a process per asset would cost seconds each
    )
