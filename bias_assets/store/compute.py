"""Computing one asset and keeping the result."""

import sqlite3
from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.shared_cache import SharedCache
from bias_assets.models.workers import SCHEDULER
from bias_assets.readers.parquet import read_parquet
from bias_assets.result import Exclusion, Result
from bias_assets.scratch import SCRATCH
from bias_assets.settings import Services
from bias_assets.steps import Input, Step
from bias_assets.store import parquet
from bias_assets.store.atomic import commit, draft_in
from bias_assets.store.hashing import code_version, file_digest
from bias_assets.store.layout import Store
from bias_assets.store.receipts import Receipt, save_receipt
from bias_assets.store.state import AuditState
from bias_assets.tables import EXCLUDED_ROWS, Table


def compute(state: AuditState, audit: str, name: str, services: Services) -> Mapping[str, int]:
    """Returns the step's counts of work done. Everything upstream must be up to date."""
    asset, recipe = state.assets[name], state.recipe(name)
    assert recipe is not None
    result = _list_files(state, asset) if isinstance(asset, Input) else _run(state, asset, services)
    excluded = None
    if result.excluded:
        rows = pd.DataFrame(sorted(result.excluded, key=str), columns=Exclusion._fields)
        excluded = _save(state.store, rows.assign(audit=audit, asset=name), EXCLUDED_ROWS)
    content = _save(state.store, result.rows, asset.table)
    save_receipt(state.store, Receipt(recipe=recipe, content=content, excluded=excluded))
    return result.counts


def _list_files(state: AuditState, asset: Input) -> Result:
    listing = state.listing(asset.name)
    if asset.observe:
        return Result(pd.DataFrame([listing]))
    for path, sha256 in listing.items():
        if sha256 is None and Path(path) in asset.paths:
            raise InputError(f"{path} does not exist or cannot be opened. Paths are relative to the settings file.")
    return Result(pd.DataFrame({"path": list(listing), "sha256": list(listing.values())}))


def _run(state: AuditState, step: Step, services: Services) -> Result:
    try:
        try:
            return _call(state, step, services)
        except sqlite3.DatabaseError as error:
            if not step.cached or error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise
            for file in state.store.cache_files():
                file.unlink()
            return _call(state, step, services)
    finally:  # or the receipt would file what was read under another version's hash
        for name in step.reads:
            for path in state.changed_since_listed(name):
                raise InputError(f"{path} changed during the run. Run again.")


def _call(state: AuditState, step: Step, services: Services) -> Result:
    keywords = dict(step.settings)
    with ExitStack() as stack:
        stack.enter_context(chdir(state.root))
        stack.callback(SCRATCH.reset, SCRATCH.set(state.store.scratch))
        stack.callback(SCHEDULER.reset, SCHEDULER.set(services.dask))
        if step.cached:
            where = state.store.item_cache, code_version(step.function)
            cache = SharedCache(*where, services.cache) if services.cache else ItemCache(*where)
            keywords["cache"] = stack.enter_context(closing(cache))
        output = resolve_name(step.function)(*(_read(state, name) for name in step.inputs), **keywords)
    result = output if isinstance(output, Result) else Result(output)
    return replace(result, counts={**result.counts, **cache.counts}) if step.cached else result


def _read(state: AuditState, name: str) -> pd.DataFrame:
    """Many steps read the embeddings, which are slow to decode, so a run keeps them."""
    if name != "embeddings":
        return read_parquet(state.artifact(name))
    if state.artifact(name) not in state.store.decoded:
        state.store.decoded = {state.artifact(name): read_parquet(state.artifact(name))}
    return state.store.decoded[state.artifact(name)].copy(deep=False)


def _save(store: Store, rows: pd.DataFrame, table: Table) -> str:
    with draft_in(store.scratch) as draft:
        parquet.write(rows, table, draft)
        if not store.is_whole(store.artifact(content := file_digest(draft))):
            commit(draft, store.artifact(content))
    return content
