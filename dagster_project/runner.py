"""Bringing audits up to date from the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bias_assets.errors import InputError
from bias_assets.project import Project, load_project
from bias_assets.workspace import Workspace
from dagster_project.settled import is_settled, settle

ATTEMPTS = 3


@dataclass(frozen=True)
class Outcome:
    computed: list[str]
    reused: list[str]


def run(project: Project, names: list[str] | None = None) -> Outcome:
    """Recompute what is stale. Bad input in one audit does not stop the others."""
    audits = project.select(names)
    workspace = Workspace(project)
    computed: set[str] = set()
    with workspace.store.writing():
        try:
            if not all(is_settled(workspace, audit.name) for audit in audits):
                from dagster_project.materialize import materialize_stale  # slow to import

                computed = materialize_stale(workspace, audits)
                for audit in audits:
                    settle(workspace, audit.name)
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
