"""DataFrames as Parquet that obeys its declaration and carries its descriptions."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bias_assets.streamed import blocks
from bias_assets.tables import Column, ColumnType, Table

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "vector": pa.large_list(pa.float32()),
    "bytes": pa.large_binary(),
    "time": pa.timestamp("us"),
}


def to_arrow(rows: pd.DataFrame, table: Table) -> pa.Table:
    return _convert(_in_order(rows, table), _schema(rows, table))


def write(rows: pd.DataFrame, table: Table, file: Any) -> None:
    """Vectors and files go a block at a time, so that they are never in memory twice."""
    rows, schema = _in_order(rows, table), _schema(rows, table)
    small = [field.name for field in schema if field.type not in (ARROW_TYPES["vector"], ARROW_TYPES["bytes"])]
    is_wide = len(small) < len(schema) and _convert(rows[:8], schema).nbytes > 8000
    compression = dict.fromkeys(small, "zstd")  # vectors hardly compress
    with pq.ParquetWriter(
        file, schema, compression=compression, use_dictionary=small, write_statistics=small
    ) as writer:
        for part in blocks(rows) if is_wide else [rows]:
            writer.write_table(_convert(part, schema))


def _schema(rows: pd.DataFrame, table: Table) -> pa.Schema:
    columns = list(table.columns)
    for name in sorted(set(rows) - {*table.column_names, *table.transient}):
        if not table.has_attributes:
            raise ValueError(f"{table.name} declares no column {name!r}")
        kind: ColumnType = "number" if pd.api.types.is_numeric_dtype(rows[name]) else "text"
        columns.append(Column(name, kind, "An attribute from the user's files.", nullable=True))
    for column in columns:
        if not column.nullable and rows[column.name].isna().any():
            raise ValueError(f"{table.name}.{column.name} may not be NULL")
    fields = [pa.field(c.name, ARROW_TYPES[c.type], c.nullable, {"description": c.description}) for c in columns]
    return pa.schema(fields, {"description": table.description, "across_audits": str(table.across_audits)})


def _in_order(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """By the key, so that equal content gives equal bytes."""
    if not table.key:
        return rows
    ranks = [pd.factorize(rows[name], sort=True)[0] for name in reversed(table.key)]  # NULL comes first
    order = np.lexsort(ranks)
    if np.logical_and.reduce([np.diff(rank[order]) == 0 for rank in ranks]).any():
        raise ValueError(f"{table.name} has rows with the same {', '.join(table.key)}")
    return rows.iloc[order] if (np.diff(order) != 1).any() else rows


def _convert(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    def convert(values: pd.Series, kind: pa.DataType) -> pa.Array:
        empty = values.isna().all()  # pandas gives such a column an arbitrary type
        return pa.nulls(len(values), kind) if empty else pa.array(values, kind)

    return pa.table([convert(rows[field.name], field.type) for field in schema], schema).combine_chunks()
