"""Starting an audit unasked: when its inputs change, and on its schedule."""

import json

import dagster as dg

from bias_assets.errors import InputError
from bias_assets.project import Audit, Project, load_project
from bias_assets.readers.unfinished import unfinished_file
from bias_assets.steps import Input
from bias_assets.store.hashing import digest
from bias_assets.store.runs import latest_run
from bias_assets.workspace import CATALOG, Workspace
from dagster_project.planner import plan

SECONDS_BETWEEN_LOOKS = 10


def change_sensor(project: Project, audit: Audit, job: str, *, running: bool) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{audit.name}_changed",
        job_name=job,
        minimum_interval_seconds=SECONDS_BETWEEN_LOOKS,
        default_status=dg.DefaultSensorStatus.RUNNING if running else dg.DefaultSensorStatus.STOPPED,
        description="Starts the stale assets once the audit's files and settings have stopped changing.",
    )
    def changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        workspace = _ready_workspace(project, audit)
        if isinstance(workspace, dg.SkipReason):
            return workspace
        if workspace.store.is_busy():
            return dg.SkipReason("Another run is writing.")
        if not (stale := plan(workspace, audit.name, context.instance)):
            return dg.SkipReason("Up to date.")
        # The run's number is in it, so that going back to earlier content counts as a change.
        state, run = workspace.states[audit.name], latest_run(workspace.store, audit.name)
        seen = digest(
            [
                workspace.project.audits[audit.name].settings,
                [state.recipe(name) for name in state.assets],
                run and run.number,
            ]
        )
        cursor = json.loads(context.cursor or "{}")
        if cursor.get("seen") != seen:
            context.update_cursor(json.dumps({"seen": seen}))
            return dg.SkipReason("Something changed. Waiting for it to settle.")
        if cursor.get("started"):
            return dg.SkipReason("A run was started for these inputs. If it failed, mend them or materialize by hand.")
        context.update_cursor(json.dumps({"seen": seen, "started": True}))
        return dg.RunRequest(asset_selection=stale)

    return changed


def cron_schedule(project: Project, audit: Audit, job: str, *, running: bool) -> dg.ScheduleDefinition:
    assert audit.settings.schedule is not None

    @dg.schedule(
        name=f"{audit.name}_schedule",
        job_name=job,
        cron_schedule=audit.settings.schedule.cron,
        execution_timezone=audit.settings.schedule.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if running else dg.DefaultScheduleStatus.STOPPED,
        description="Recomputes what is stale, and checks the verdict again in any case.",
    )
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        workspace = _ready_workspace(project, audit)
        if isinstance(workspace, dg.SkipReason):
            return workspace
        return dg.RunRequest(
            asset_selection=plan(workspace, audit.name, context.instance) or [dg.AssetKey([audit.name, CATALOG])]
        )

    return tick


def _ready_workspace(project: Project, audit: Audit) -> Workspace | dg.SkipReason:
    """On today's settings, which a run's own process reads too."""
    try:
        workspace = Workspace(load_project(project.file))
        state = workspace.states.get(audit.name)
        if state is None or state.assets.keys() != audit.assets.keys():
            return dg.SkipReason("The settings now give other assets. Reload the definitions.")
        state.refresh()
    except InputError as error:
        return dg.SkipReason(str(error))
    workspace.store.hashes.save()
    for name, asset in state.assets.items():
        if (
            isinstance(asset, Input)
            and asset.paths
            and (file := unfinished_file(project.root, state.listing(name), is_model=asset.is_model))
        ):
            return dg.SkipReason(f"Waiting for {file} to be complete.")
    return workspace
