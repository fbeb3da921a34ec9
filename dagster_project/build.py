"""Dagster definitions for one audits.toml."""

from pathlib import Path

import dagster as dg

from bias_assets.project import load_project
from dagster_project.assets import audit_assets
from dagster_project.resources import WORKSPACE, workspace_resource


def build_definitions(settings_file: Path | str) -> dg.Definitions:
    project = load_project(Path(settings_file))
    return dg.Definitions(
        assets=[asset for audit in project.audits.values() for asset in audit_assets(audit)],
        jobs=[
            dg.define_asset_job(f"audit_{name}", dg.AssetSelection.groups(name), description=f"Update {name}.")
            for name in project.audits
        ],
        resources={WORKSPACE: workspace_resource(project)},
        executor=dg.in_process_executor,  # a process per asset would cost seconds each
    )
