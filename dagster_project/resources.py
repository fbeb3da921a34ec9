"""The resource that gives a run its workspace, and holds the store's lock for it."""

from collections.abc import Iterator

import dagster as dg

from bias_assets.project import Project, load_project
from bias_assets.workspace import Workspace

WORKSPACE = "bias_assets_workspace"


def workspace_resource(project: Project) -> dg.ResourceDefinition:
    @dg.resource(description="The project's store, locked for the length of the run.")
    def workspace() -> Iterator[Workspace]:
        opened = Workspace(load_project(project.file))  # anew, since a folder may have a newer checkpoint
        with opened.store.writing():
            yield opened
            opened.store.hashes.save()

    return workspace


def workspace_of(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Workspace:
    workspace: Workspace = getattr(context.resources, WORKSPACE)
    return workspace
