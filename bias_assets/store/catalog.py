"""Building store/audits.duckdb from the Parquet files of each audit's latest run."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bias_assets.store.atomic import commit, draft_in
from bias_assets.store.hashing import code_version, digest, file_digest
from bias_assets.store.layout import Store
from bias_assets.store.runs import Run, latest_run
from bias_assets.tables import EXCLUDED_ROWS, RUNS

COPY_UP_TO_BYTES = 8_000_000  # larger artifacts become views
OUTPUTS = ("predictions", "scores", "item_scores")  # a model's outputs, which get a view over all runs


def is_current(store: Store, audits: Iterable[str]) -> bool:
    version = _version(store, _latest_runs(store, audits))
    file = store.catalog.resolve()
    content = store.hashes(f"{store.catalogs.relative_to(store.path.parent)}/{file.name}")
    return content is not None and file.name.startswith(f"{version}-{content[:16]}")


def rebuild(store: Store, audits: Iterable[str]) -> None:
    """A new file behind a swapped link: open connections neither block it nor see half of it."""
    runs = _latest_runs(store, audits)
    with draft_in(store.scratch) as draft:
        with duckdb.connect(draft, config={"storage_compatibility_version": "v1.0.0"}) as database:
            database.begin()
            _fill(database, store, runs)
            database.commit()
            database.checkpoint()  # on closing, a full disk would go unreported
        file = store.catalogs / f"{_version(store, runs)}-{file_digest(draft)[:16]}-{uuid4().hex[:8]}.duckdb"
        commit(draft, file)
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

    from bias_assets.store.parquet import to_arrow
    from bias_assets.store.records import kept_outputs, read_records

    records = read_records(store)
    records[EXCLUDED_ROWS.name] = to_arrow(pd.DataFrame(columns=EXCLUDED_ROWS.column_names), EXCLUDED_ROWS)
    stacked = defaultdict(list, {name: [table] for name, table in records.items()})
    for audit, run in runs.items():
        database.execute(f"CREATE SCHEMA {_name(audit)}")
        for name in OUTPUTS:
            if files := kept_outputs(store, records[RUNS.name], audit, name):
                _create_history(database, _name(audit, f"{name}_history"), files)
        for asset, receipt in run.receipts.items():
            file = next(filter(store.is_whole, [store.artifact(receipt.content), store.kept(receipt.content)]), None)
            if file is None:  # deleted or damaged; that audit's next run restores it
                continue
            large = file.stat().st_size > COPY_UP_TO_BYTES
            opened = pq.ParquetFile(file)
            source = file if large else opened.read()
            _create(database, _name(audit, asset), source)
            if opened.schema_arrow.metadata[b"across_audits"] == b"True":
                stacked[asset].append(opened.read() if large else source)
            if receipt.excluded and store.is_whole(store.artifact(receipt.excluded)):
                stacked[EXCLUDED_ROWS.name].append(pq.read_table(store.artifact(receipt.excluded)))
    for name, parts in stacked.items():
        _create(database, _name("main", name), pa.concat_tables(parts, promote_options="default"))


def _create(database: duckdb.DuckDBPyConnection, name: str, source: Path | pa.Table) -> None:
    if isinstance(source, Path):
        database.execute(f"CREATE VIEW {name} AS FROM {_scan(source)}")
        _comment(database, "VIEW", name, pq.read_schema(source))
    else:
        database.register("incoming", source)
        database.execute(f"CREATE TABLE {name} AS FROM incoming")
        _comment(database, "TABLE", name, source.schema)


def _create_history(database: duckdb.DuckDBPyConnection, name: str, files: dict[int, Path]) -> None:
    runs_of = defaultdict(list)
    for run, file in files.items():
        runs_of[file].append(run)
    parts = [f"SELECT unnest({runs})::BIGINT AS run, * FROM {_scan(file)}" for file, runs in runs_of.items()]
    while len(parts) > 1:  # as a balanced tree, since DuckDB limits a query's depth
        parts = [
            " UNION ALL BY NAME ".join(f"({part})" for part in parts[i : i + 16]) for i in range(0, len(parts), 16)
        ]
    database.execute(f"CREATE VIEW {name} AS {parts[0]}")
    fields = {field.name: field for file in runs_of for field in pq.read_schema(file)}
    run_field = pa.field("run", pa.int64(), metadata={"description": "The run, as in `runs`."})
    about = {"description": "One row per published run and output of the model in it."}
    _comment(database, "VIEW", name, pa.schema([run_field, *fields.values()], about))


def _scan(file: Path) -> str:
    pattern = "".join(f"[{c}]" if c in "*?[" else c for c in str(file))  # DuckDB reads it as a glob
    return f"read_parquet({_text(pattern)}, hive_partitioning = false)"


def _comment(database: duckdb.DuckDBPyConnection, kind: str, name: str, schema: pa.Schema) -> None:
    comments = {f"{kind} {name}": schema} | {f"COLUMN {name}.{_name(field.name)}": field for field in schema}
    database.execute(
        ";".join(
            f"COMMENT ON {target} IS {_text(part.metadata[b'description'].decode())}"
            for target, part in comments.items()
        )
    )


def _name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
