"""One ordinary Dagster run of whatever is stale."""

import dagster as dg

from bias_assets.errors import InputError
from bias_assets.project import Audit
from bias_assets.workspace import Workspace
from dagster_project.assets import audit_assets
from dagster_project.instance import open_instance
from dagster_project.planner import plan
from dagster_project.resources import WORKSPACE

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize_stale(workspace: Workspace, audits: list[Audit]) -> set[str]:
    """The keys of the assets that were computed. Bad input is left in the workspace's failures."""
    with open_instance(workspace.store, workspace.project.services) as instance:
        if not (selection := [key for audit in audits for key in _plan(workspace, audit.name, instance)]):
            return set()
        result = dg.materialize(
            [asset for audit in audits for asset in audit_assets(audit)],
            selection=selection,
            instance=instance,
            resources={WORKSPACE: workspace},
            run_config=QUIET,
            raise_on_error=False,
        )
        _raise_crashes(result, workspace)
        return _computed(result)


def _computed(result: dg.ExecuteInProcessResult) -> set[str]:
    made = [event.step_materialization_data.materialization for event in result.get_asset_materialization_events()]
    return {m.asset_key.to_user_string() for m in made if "computed" in m.metadata and m.metadata["computed"].value}


def _plan(workspace: Workspace, audit: str, instance: dg.DagsterInstance) -> list[dg.AssetKey]:
    try:
        return plan(workspace, audit, instance)
    except InputError as error:
        workspace.failures[audit] = f"{audit}: {error}"
        return []


def _raise_crashes(result: dg.ExecuteInProcessResult, workspace: Workspace) -> None:
    """A failed check is a result, and bad input is in the workspace's failures."""
    events = result.get_step_failure_events()
    for event in events:
        error, reported = event.step_failure_data.error, event.step_failure_data.user_failure_data
        is_verdict = error and error.cls_name == "DagsterAssetCheckFailedError"
        if not (is_verdict or (reported and reported.description in workspace.failures.values())):
            raise RuntimeError(f"{event.step_key} failed:\n{error.to_string() if error else ''}")
    if not (result.success or events):
        raise RuntimeError(f"Dagster run {result.run_id} did not finish.")
