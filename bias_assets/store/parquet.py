"""Turning a DataFrame into Parquet that obeys its declaration and carries its descriptions."""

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


def encode(rows: pd.DataFrame, table: Table) -> memoryview:
    """Rows are sorted by the key, so equal content gives equal bytes."""
    columns = list(table.columns)
    for name in sorted(set(rows) - set(table.column_names)):
        if not table.has_attributes:
            raise ValueError(f"{table.name} declares no column {name!r}")
        kind: ColumnType = "number" if pd.api.types.is_numeric_dtype(rows[name]) else "text"
        columns.append(Column(name, kind, "An attribute from the user's files.", nullable=True))
    if table.key:
        if rows.duplicated(list(table.key)).any():
            raise ValueError(f"{table.name} has rows with the same {', '.join(table.key)}")
        rows = rows.sort_values(list(table.key), na_position="first")

    arrays, fields = [], []
    for column in columns:
        values, arrow_type = rows[column.name], ARROW_TYPES[column.type]
        if not column.nullable and values.isna().any():
            raise ValueError(f"{table.name}.{column.name} may not be NULL")
        empty = values.isna().all()  # pandas gives such a column an arbitrary type
        arrays.append(pa.nulls(len(rows), arrow_type) if empty else pa.array(values, arrow_type))
        fields.append(pa.field(column.name, arrow_type, column.nullable, {"description": column.description}))
    about = {"description": table.description, "across_audits": str(table.across_audits)}
    small = [column.name for column in columns if column.type not in ("vector", "bytes")]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(arrays, pa.schema(fields, about)).combine_chunks(),
        sink,
        compression=dict.fromkeys(small, "zstd"),  # vectors hardly compress
        use_dictionary=small,
        write_statistics=small,
        row_group_size=None if len(small) == len(columns) else 1024,
    )
    return memoryview(sink.getvalue())
