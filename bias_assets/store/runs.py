"""The record of published results. An audit's latest run says what the catalog shows."""

import json
import platform
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from bias_assets.errors import InputError
from bias_assets.settings import AuditSettings
from bias_assets.steps import Asset, Step
from bias_assets.store.atomic import commit, draft_in
from bias_assets.store.hashing import digest
from bias_assets.store.layout import Store
from bias_assets.store.receipts import Receipt
from bias_assets.tables import RUNS

PACKAGES = ["bias-assets", "dagster", "duckdb", "numpy", "pandas", "scikit-learn", "torch", "transformers"]
_RECEIPTS = TypeAdapter(dict[str, Receipt])


@dataclass(frozen=True)
class Run:
    number: int
    settings_version: str
    receipts: dict[str, Receipt]
    verdict: str
    kept: dict[str, str]  # content hashes

    def shows(self, settings: AuditSettings, receipts: Mapping[str, Receipt]) -> bool:
        return self.settings_version == digest(settings) and self.receipts == receipts


def run_files(store: Store, audit: str) -> list[Path]:
    return sorted((store.runs / audit).glob("*.parquet"))


def recorded_audits(store: Store) -> list[str]:
    """Including those that are no longer in the settings."""
    return sorted({file.parent.name for file in store.runs.glob("*/*.parquet")})


def verdict_of(store: Store, receipts: Mapping[str, Receipt]) -> str:
    return str(pq.ParquetFile(store.artifact(receipts["verdict"].content)).read()["verdict"][0])


def read_run(file: Path) -> pa.Table:
    try:
        return pq.ParquetFile(file).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"The record {file} is damaged. Restore it from a backup, or delete it to go on without it."
        ) from error


def latest_run(store: Store, audit: str) -> Run | None:
    if not (files := run_files(store, audit)):
        return None
    [row] = read_run(files[-1]).to_pylist()
    receipts = _RECEIPTS.validate_json(row["receipts"])
    return Run(row["run"], row["settings_version"], receipts, row["verdict"], json.loads(row["kept"]))


def record_run(
    store: Store,
    audit: str,
    settings: AuditSettings,
    assets: Mapping[str, Asset],
    receipts: dict[str, Receipt],
) -> None:
    import pandas as pd  # planning reads runs, and should start quickly

    from bias_assets.store.parquet import write

    steps = [asset for asset in assets.values() if isinstance(asset, Step) and asset.keeps_inputs]
    kept = {name: receipts[name].content for step in steps for name in step.inputs}
    for content in kept.values():
        if not store.is_whole(store.kept(content)):
            with draft_in(store.scratch) as draft:
                shutil.copyfile(store.artifact(content), draft)
                commit(draft, store.kept(content))
    latest = latest_run(store, audit)
    if latest and latest.shows(settings, receipts):
        return
    number = latest.number + 1 if latest else 1
    row = {
        "audit": audit,
        "verdict": verdict_of(store, receipts),
        "kept": json.dumps(kept),
        "run": number,
        "published_at": datetime.now(UTC).replace(tzinfo=None),
        "seed": settings.seed,
        "settings_version": digest(settings),
        "code_version": digest({name: receipt.recipe.code for name, receipt in receipts.items()}),
        "settings": settings.model_dump_json(),
        "packages": json.dumps({"python": platform.python_version()} | {p: version(p) for p in PACKAGES}),
        "receipts": _RECEIPTS.dump_json(receipts).decode(),
    }
    for part in ("model", "data", "gold"):
        contents = [receipts[name].content for name, asset in assets.items() if asset.versions == part]
        row[f"{part}_version"] = digest(contents)
    with draft_in(store.scratch) as draft:
        write(pd.DataFrame([row]), RUNS, draft)
        commit(draft, store.runs / audit / f"{number:08}.parquet")
