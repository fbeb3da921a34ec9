"""Which assets a run must materialize."""

import dagster as dg

from bias_assets.store.hashing import digest
from bias_assets.workspace import CATALOG, Workspace


def plan(workspace: Workspace, audit: str, instance: dg.DagsterInstance) -> list[dg.AssetKey]:
    """The stale assets, and those whose last record in Dagster is not what the store holds.

    The second kind is reused without computing. It arises after a revert or a killed run.
    """
    state = workspace.states[audit]
    receipts = state.refresh()
    stored = {name: digest(receipt) for name, receipt in receipts.items()}
    if workspace.is_published(audit):
        stored[CATALOG] = digest(receipts)
    keys = [dg.AssetKey([audit, name]) for name in [*state.assets, CATALOG]]
    recorded = {}
    for record in instance.get_asset_records(keys):
        last = record.asset_entry.last_materialization
        if last and last.asset_materialization and (entry := last.asset_materialization.metadata.get("receipt")):
            recorded[record.asset_entry.asset_key] = entry.value
    return [key for key in keys if key.path[-1] not in stored or stored[key.path[-1]] != recorded.get(key)]
