"""Building store/audits.duckdb from the Parquet files of each audit's latest run."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bias_assets.store.hashing import code_version, digest
from bias_assets.store.layout import Store
from bias_assets.store.runs import Run, latest_run, run_files
from bias_assets.tables import EXCLUDED_ROWS, RUNS

COPY_UP_TO_BYTES = 8_000_000  # larger artifacts become views


def is_current(store: Store, audits: Iterable[str]) -> bool:
    version = _version(store, _latest_runs(store, audits))
    return store.catalog.exists() and store.catalog.resolve().name.startswith(version)


def rebuild(store: Store, audits: Iterable[str]) -> None:
    """A new file behind a swapped link: open connections neither block it nor see half of it."""
    runs = _latest_runs(store, audits)
    store.catalogs.mkdir(exist_ok=True)
    file = store.catalogs / f"{_version(store, runs)}-{uuid4().hex[:8]}.duckdb"
    with duckdb.connect(file, config={"storage_compatibility_version": "v1.0.0"}) as database:
        database.begin()
        _fill(database, store, runs)
        database.commit()
    previous = store.catalog.resolve()  # kept, for a reader that is about to open it
    link = file.with_suffix(".link")
    link.symlink_to(file.relative_to(store.path))
    link.replace(store.catalog)
    for old in store.catalogs.iterdir():
        if not old.name.startswith((file.name, previous.name)):
            old.unlink(missing_ok=True)


def _latest_runs(store: Store, audits: Iterable[str]) -> dict[str, Run]:
    return {audit: run for audit in audits if (run := latest_run(store, audit))}


def _version(store: Store, runs: dict[str, Run]) -> str:
    # Views hold absolute paths, so a moved store needs a new catalog.
    return digest([store.path, runs, code_version(__name__)])[:16]


def _fill(database: duckdb.DuckDBPyConnection, store: Store, runs: dict[str, Run]) -> None:
    import pandas as pd  # planning checks the catalog, and should start quickly

    from bias_assets.store.parquet import encode

    no_exclusions = encode(pd.DataFrame(columns=EXCLUDED_ROWS.column_names), EXCLUDED_ROWS)
    stacked = defaultdict(list, {EXCLUDED_ROWS.name: [pq.read_table(pa.py_buffer(no_exclusions))]})
    for audit, run in runs.items():
        database.execute(f"CREATE SCHEMA {_name(audit)}")
        stacked[RUNS.name] += map(pq.read_table, run_files(store, audit))
        for asset, receipt in run.receipts.items():
            file = store.artifact(receipt.content)
            if not file.exists():  # deleted by someone; that audit's next run restores it
                continue
            large = file.stat().st_size > COPY_UP_TO_BYTES
            _create(database, _name(audit, asset), file if large else pq.read_table(file))
            if pq.read_schema(file).metadata[b"across_audits"] == b"True":
                stacked[asset].append(pq.read_table(file))
            if receipt.excluded and store.artifact(receipt.excluded).exists():
                stacked[EXCLUDED_ROWS.name].append(pq.read_table(store.artifact(receipt.excluded)))
    for name, parts in stacked.items():
        _create(database, _name("main", name), pa.concat_tables(parts, promote_options="default"))


def _create(database: duckdb.DuckDBPyConnection, name: str, source: Path | pa.Table) -> None:
    if isinstance(source, Path):
        kind, schema = "VIEW", pq.read_schema(source)
        pattern = "".join(f"[{c}]" if c in "*?[" else c for c in str(source))  # DuckDB reads it as a glob
        database.execute(f"CREATE VIEW {name} AS FROM read_parquet({_text(pattern)}, hive_partitioning = false)")
    else:
        kind, schema = "TABLE", source.schema
        database.register("incoming", source)
        database.execute(f"CREATE TABLE {name} AS FROM incoming")
    comments = {f"{kind} {name}": schema} | {f"COLUMN {name}.{_name(field.name)}": field for field in schema}
    for target, described in comments.items():
        database.execute(f"COMMENT ON {target} IS {_text(described.metadata[b'description'].decode())}")


def _name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
