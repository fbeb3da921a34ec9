"""The catalog's tables of what cannot be recomputed: runs, history and sign-offs."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

from bias_assets.monitoring.tables import HISTORY, SIGN_OFFS
from bias_assets.store.layout import Store
from bias_assets.store.parquet import to_arrow
from bias_assets.store.runs import read_run, recorded_audits, run_files
from bias_assets.store.sign_offs import read_sign_off, sign_off_files
from bias_assets.tables import RUNS


def read_records(store: Store) -> dict[str, pa.Table]:
    runs = _stack([file for audit in recorded_audits(store) for file in run_files(store, audit)])
    if runs.empty:
        return {}
    files = runs["kept"].map(lambda kept: str(store.kept(json.loads(kept)["findings"])))
    findings = pd.concat(
        [pd.DataFrame(columns=["file"])]
        + [_stack([Path(file)]).assign(file=file) for file in files.unique() if store.is_whole(Path(file))]
    )
    versions = runs.rename(columns={"verdict": "audit_verdict"}).assign(file=files)
    history = versions.merge(findings.drop(columns="audit", errors="ignore"), on="file").reindex(
        columns=HISTORY.column_names
    )
    signed = [read_sign_off(file).model_dump(mode="json") for file in sign_off_files(store)]
    sign_offs = pd.DataFrame(signed, columns=SIGN_OFFS.column_names)
    sign_offs = sign_offs.assign(
        accepted_at=pd.to_datetime(sign_offs["accepted_at"], format="ISO8601"),
        waivers=sign_offs["waivers"].map(json.dumps),
    )
    return {
        table.name: to_arrow(rows, table) for table, rows in ((RUNS, runs), (HISTORY, history), (SIGN_OFFS, sign_offs))
    }


def kept_outputs(store: Store, runs: pa.Table, audit: str, name: str) -> dict[int, Path]:
    """One table of each of an audit's runs."""
    kept = {
        row["run"]: json.loads(row["kept"])
        for row in runs.select(["audit", "run", "kept"]).to_pylist()
        if row["audit"] == audit
    }
    files = {run: store.kept(tables[name]) for run, tables in kept.items() if name in tables}
    return {run: file for run, file in files.items() if store.is_whole(file)}


def _stack(files: list[Path]) -> pd.DataFrame:
    tables = [read_run(file) for file in files]
    return pa.concat_tables(tables, promote_options="default").to_pandas() if tables else pd.DataFrame()
