"""Turning a DataFrame into Parquet that obeys its declaration and carries its descriptions."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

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
    """Rows are sorted by the key, so equal content gives equal bytes."""
    columns = list(table.columns)
    for name in sorted(set(rows) - {*table.column_names, *table.transient}):
        if not table.has_attributes:
            raise ValueError(f"{table.name} declares no column {name!r}")
        kind: ColumnType = "number" if pd.api.types.is_numeric_dtype(rows[name]) else "text"
        columns.append(Column(name, kind, "An attribute from the user's files.", nullable=True))
    if table.key:
        ranks = [pd.factorize(rows[name], sort=True)[0] for name in reversed(table.key)]  # NULL comes first
        order = np.lexsort(ranks)
        if np.logical_and.reduce([np.diff(rank[order]) == 0 for rank in ranks]).any():
            raise ValueError(f"{table.name} has rows with the same {', '.join(table.key)}")
        if (np.diff(order) != 1).any():
            rows = rows.iloc[order]

    arrays, fields = [], []
    for column in columns:
        values, arrow_type = rows[column.name], ARROW_TYPES[column.type]
        if not column.nullable and values.isna().any():
            raise ValueError(f"{table.name}.{column.name} may not be NULL")
        empty = values.isna().all()  # pandas gives such a column an arbitrary type
        arrays.append(pa.nulls(len(rows), arrow_type) if empty else pa.array(values, arrow_type))
        fields.append(pa.field(column.name, arrow_type, column.nullable, {"description": column.description}))
    about = {"description": table.description, "across_audits": str(table.across_audits)}
    return pa.table(arrays, pa.schema(fields, about)).combine_chunks()


def encode(rows: pd.DataFrame, table: Table) -> memoryview:
    arrow = to_arrow(rows, table)
    small = [field.name for field in arrow.schema if field.type not in (ARROW_TYPES["vector"], ARROW_TYPES["bytes"])]
    sink = pa.BufferOutputStream()
    pq.write_table(
        arrow,
        sink,
        compression=dict.fromkeys(small, "zstd"),  # vectors hardly compress
        use_dictionary=small,
        write_statistics=small,
        row_group_size=None if len(small) == arrow.num_columns else 1024,
    )
    return memoryview(sink.getvalue())
