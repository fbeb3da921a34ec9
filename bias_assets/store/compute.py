"""Computing one asset and keeping the result."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.models.item_cache import ItemCache
from bias_assets.result import Exclusion, Result
from bias_assets.steps import Input, Step
from bias_assets.store.atomic import write_atomically
from bias_assets.store.hashing import code_version
from bias_assets.store.layout import Store
from bias_assets.store.parquet import encode
from bias_assets.store.receipts import Receipt, save_receipt
from bias_assets.store.state import AuditState
from bias_assets.tables import EXCLUDED_ROWS, Table


def compute(state: AuditState, audit: str, name: str) -> Mapping[str, int]:
    """Returns the step's counts of work done. Everything upstream must be up to date."""
    asset, recipe = state.assets[name], state.recipe(name)
    assert recipe is not None
    result = _list_files(state, asset) if isinstance(asset, Input) else _call(state, asset)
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


def _call(state: AuditState, step: Step) -> Result:
    frames = [pd.read_parquet(state.artifact(name)) for name in step.inputs]
    keywords = dict(step.settings)
    with ExitStack() as stack:
        stack.enter_context(chdir(state.root))
        if step.cached:
            cache = ItemCache(state.store.item_cache, code_version(step.function))
            keywords["cache"] = stack.enter_context(closing(cache))
        output = resolve_name(step.function)(*frames, **keywords)
    # Otherwise the receipt would file what was read under another version's hash.
    for name in step.reads:
        for path in state.changed_since_listed(name):
            raise InputError(f"{path} changed during the run. Run again.")
    result = output if isinstance(output, Result) else Result(output)
    return replace(result, counts={**result.counts, **cache.counts}) if step.cached else result


def _save(store: Store, rows: pd.DataFrame, table: Table) -> str:
    parquet = encode(rows, table)
    content = hashlib.sha256(parquet).hexdigest()
    if not store.artifact(content).exists():
        write_atomically(store.artifact(content), parquet)
    return content
