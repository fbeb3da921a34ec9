"""The user's own embeddings."""

import numpy as np
import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.tables import read_table
from bias_assets.result import Result, exclude
from bias_assets.settings import Source
from bias_assets.streamed import blocks


def read_embeddings(recordings: pd.DataFrame, *, source: Source) -> Result:
    """item and embedding, for the recordings that have a usable one."""
    where = source.path
    if where.suffix.lower() != ".parquet":
        raise InputError(f"{where}: embeddings are a .parquet file with the columns item and embedding.")
    table = read_table(where, source, ["item", "embedding"])
    listed = table["item"].isin(recordings["item"])
    excluded = exclude(where, table.loc[~listed, "item"], "the item is not in the recordings")
    absent = ~recordings["item"].isin(table["item"])
    excluded += exclude(where, recordings.loc[absent, "item"], "the recording has no embedding")

    vectors: dict[str, np.ndarray] = {}
    for item, cell in (row for block in blocks(table.loc[listed, ["item", "embedding"]]) for row in block.to_numpy()):
        if cell is not None and not (isinstance(cell, np.ndarray) and cell.dtype.kind in "fiu"):
            raise InputError(f"{where}, item {item!r}: the embedding must be a flat list of numbers.")
        vector = np.asarray([] if cell is None else cell, np.float32)
        if not (vector.size and np.isfinite(vector).all()):
            excluded += exclude(where, [item], "the embedding is empty or holds NaN")
        elif item not in vectors:
            vectors[item] = vector
        elif np.array_equal(vectors[item], vector):
            excluded += exclude(where, [item], "the row is given twice")
        else:
            raise InputError(f"{where}: item {item!r} has two different embeddings. Keep one.")
    if not vectors:
        example = recordings["item"].iloc[0]
        raise InputError(f"{where} has no usable embedding for any recording. Its ids must look like {example!r}.")
    by_size = {len(vector): item for item, vector in vectors.items()}
    if len(by_size) > 1:
        sizes = " and ".join(f"{item!r} has {size}" for size, item in list(by_size.items())[:2])
        raise InputError(f"{where}: embeddings must be equally long, but {sizes} numbers.")
    return Result(
        pd.DataFrame({"item": list(vectors), "embedding": list(vectors.values()), "precision": None}), excluded
    )
