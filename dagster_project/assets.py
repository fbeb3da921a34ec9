"""Dagster assets for an audit: one per table, and a last one that publishes them together."""

import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg

from bias_assets.errors import InputError
from bias_assets.project import Audit
from bias_assets.steps import Asset, Input, Step
from bias_assets.store.hashing import digest
from bias_assets.store.state import recipe_for
from bias_assets.workspace import CATALOG, Workspace
from dagster_project.checks import verdict_checks
from dagster_project.metadata import column_schema, describe_artifact
from dagster_project.resources import WORKSPACE, workspace_of
from dagster_project.settled import unsettle


def audit_assets(audit: Audit) -> list[dg.AssetsDefinition]:
    return [
        *(_table_asset(audit.name, asset) for asset in audit.assets.values()),
        _catalog_asset(audit),
        *verdict_checks(audit.name),
    ]


def _table_asset(audit: str, asset: Asset) -> dg.AssetsDefinition:
    @dg.asset(
        key=[audit, asset.name],
        group_name=audit,
        deps=[dg.AssetKey([audit, name]) for name in asset.upstream],
        description=asset.table.description,
        code_version=recipe_for(asset, {}).hash[:16],
        kinds={"file"} if isinstance(asset, Input) else {"python", "parquet"},
        metadata={
            "dagster/column_schema": column_schema(asset.table),
            "dagster/table_name": f"{audit}.{asset.name}",
        },
        required_resource_keys={WORKSPACE},
        # Running a model comes last, so that bad input elsewhere shows before the long wait.
        op_tags={"dagster/priority": -asset.slowness if isinstance(asset, Step) else 0},
    )
    def table(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        state = workspace_of(context).states[audit]
        with _working_on(workspace_of(context), audit):
            is_stored = asset.name in state.refresh()
            _refuse_stale(state.stale_upstream(asset.name))
            counts = {} if is_stored else _compute(workspace_of(context), audit, asset.name)
            receipt = state.refresh()[asset.name]
        metadata = describe_artifact(state.store, asset, receipt)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(receipt.content),
            metadata={**metadata, **counts, "computed": not is_stored, "receipt": digest(receipt)},
        )

    return table


def _catalog_asset(audit: Audit) -> dg.AssetsDefinition:
    used = {name for asset in audit.assets.values() for name in asset.upstream}

    @dg.asset(
        key=[audit.name, CATALOG],
        group_name=audit.name,
        deps=[dg.AssetKey([audit.name, name]) for name in audit.assets if name not in used],
        description="Publishes all of the audit's tables at once in store/audits.duckdb, and adds a row to `runs`.",
        code_version=digest(audit.settings)[:16],
        kinds={"duckdb"},
        required_resource_keys={WORKSPACE},
    )
    def catalog(context: dg.AssetExecutionContext) -> dg.MaterializeResult[Any]:
        workspace = workspace_of(context)
        with _working_on(workspace, audit.name):
            receipts = workspace.states[audit.name].refresh()
            _refuse_stale([name for name in audit.assets if name not in receipts])
            workspace.publish(audit.name)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(digest(receipts)),
            metadata={"path": dg.MetadataValue.path(workspace.store.catalog), "receipt": digest(receipts)},
        )

    return catalog


@contextmanager
def _working_on(workspace: Workspace, audit: str) -> Iterator[None]:
    unsettle(workspace, audit)
    try:
        yield
    except InputError as error:
        raise dg.Failure(workspace.failures.setdefault(audit, f"{audit}: {error}"), allow_retries=False) from error


def _refuse_stale(names: list[str]) -> None:
    if names:
        raise dg.Failure(
            f"Out of date upstream: {', '.join(names)}. Materialize the whole audit; what is up to date is reused.",
            allow_retries=False,
        )


def _compute(workspace: Workspace, audit: str, name: str) -> Mapping[str, int]:
    from bias_assets.store.compute import compute  # loading the definitions needs no pandas

    if audit in workspace.failures:
        raise dg.Failure(workspace.failures[audit], allow_retries=False)
    started = time.perf_counter()
    counts = compute(workspace.states[audit], audit, name, workspace.project.services)
    details = "".join(f", {count} {what}" for what, count in counts.items())
    print(f"computed {audit}/{name} ({time.perf_counter() - started:.1f} s{details})", file=sys.stderr)
    return counts
