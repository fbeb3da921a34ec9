"""Bringing audits up to date from the command line, as an ordinary Dagster run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from bias_assets.errors import InputError
from bias_assets.project import Project, load_project
from bias_assets.workspace import Workspace
from dagster_project.assets import audit_assets
from dagster_project.instance import open_instance
from dagster_project.planner import plan
from dagster_project.resources import WORKSPACE

ATTEMPTS = 3
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Outcome:
    computed: list[str]
    reused: list[str]


def run(project: Project, names: list[str] | None = None) -> Outcome:
    """Recompute what is stale. Bad input in one audit does not stop the others."""
    audits = project.select(names)
    workspace = Workspace(project)
    computed: set[str] = set()
    with workspace.store.writing(), open_instance(workspace.store, project.services) as instance:
        try:
            if selection := [key for audit in audits for key in _plan(workspace, audit.name, instance)]:
                result = dg.materialize(
                    [asset for audit in audits for asset in audit_assets(audit)],
                    selection=selection,
                    instance=instance,
                    resources={WORKSPACE: workspace},
                    run_config=QUIET,
                    raise_on_error=False,
                )
                _raise_crashes(result, workspace)
                computed = _computed(result)
            for audit in audits:
                workspace.notify(audit.name)
            if workspace.failures:
                raise InputError("\n".join(workspace.failures.values()))
        finally:
            workspace.store.hashes.save()
    keys = [f"{audit.name}/{name}" for audit in audits for name in audit.assets]
    return Outcome([key for key in keys if key in computed], [key for key in keys if key not in computed])


@contextmanager
def up_to_date(config: Path, names: list[str] | None) -> Iterator[Workspace]:
    """Run, and then hold the store still. If a file or a setting changes meanwhile, run again."""
    for _ in range(ATTEMPTS):
        run(load_project(config), names)
        workspace = Workspace(load_project(config))
        with workspace.store.writing():
            if all(workspace.is_published(audit.name) for audit in workspace.project.select(names)):
                yield workspace
                return
    raise InputError(f"The inputs of {config} keep changing. Try again when they are still.")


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
