"""A note that Dagster's record of an audit agrees with the store, so that an idle run need not start Dagster."""

from pathlib import Path

from bias_assets.errors import InputError
from bias_assets.store.atomic import write_atomically
from bias_assets.store.hashing import digest
from bias_assets.workspace import Workspace


def is_settled(workspace: Workspace, audit: str) -> bool:
    try:
        return _note(workspace, audit).read_bytes() == _version(workspace, audit) and workspace.is_published(audit)
    except (FileNotFoundError, InputError):  # the planner reports bad input
        return False


def settle(workspace: Workspace, audit: str) -> None:
    if audit not in workspace.failures:
        write_atomically(_note(workspace, audit), _version(workspace, audit))


def unsettle(workspace: Workspace, audit: str) -> None:
    """Before Dagster records anything new about the audit."""
    _note(workspace, audit).unlink(missing_ok=True)


def _note(workspace: Workspace, audit: str) -> Path:
    return workspace.store.dagster_home / "settled" / audit


def _version(workspace: Workspace, audit: str) -> bytes:
    database = (workspace.project.services.postgres or "").rpartition("@")[2].partition("?")[0]  # less any password
    return digest([workspace.states[audit].refresh(), database]).encode()
