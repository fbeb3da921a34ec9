"""Parquet files, whose columns of vectors may be larger than memory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bias_assets.streamed import BLOCK_ROWS, IN_MEMORY_BYTES, Spool


def read_parquet(path: Path, *, as_text: bool = False) -> pd.DataFrame:
    """`as_text` applies to every column that is not a list. In a large file, a NULL vector comes back empty."""
    file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    names, is_large = file.schema_arrow.names, path.stat().st_size > IN_MEMORY_BYTES
    streamed = [field.name for field in file.schema_arrow if is_large and _holds_vectors(field.type)]
    table = file.read([name for name in names if name not in streamed] if streamed else None)
    columns = [c.cast(pa.string()) if as_text and not pa.types.is_nested(c.type) else c for c in table.columns]
    # Numbered meanwhile, since a user's names may repeat.
    rows = pa.table(columns, list(map(str, range(len(columns))))).to_pandas().set_axis(table.column_names, axis=1)
    return rows.assign(**{name: _stream(file, name) for name in streamed})[names] if streamed else rows


def _holds_vectors(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and pa.types.is_floating(kind.value_type)


def _stream(file: pq.ParquetFile, name: str) -> pd.Series:
    spool, lengths = Spool(), []
    for batch in file.iter_batches(BLOCK_ROWS, columns=[name]):
        spool.add(batch[name].flatten().to_numpy(zero_copy_only=False).astype(np.float32, copy=False))
        lengths += pc.list_value_length(batch[name]).fill_null(0).to_pylist()
    return pd.Series(spool.vectors(lengths), dtype=object)
