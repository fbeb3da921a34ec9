"""What Dagster's UI shows with an asset: its columns, size, first rows and chart."""

import base64
from pkgutil import resolve_name
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from bias_assets.steps import Asset, Step
from bias_assets.store.layout import Store
from bias_assets.store.receipts import Receipt
from bias_assets.tables import Table

PREVIEW_ROWS = 10


def column_schema(table: Table) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(c.name, c.type, c.description, dg.TableColumnConstraints(nullable=c.nullable))
            for c in table.columns
        ]
    )


def describe_artifact(store: Store, asset: Asset, receipt: Receipt) -> dict[str, Any]:
    path = store.artifact(receipt.content)
    file = pq.ParquetFile(path)
    metadata = {
        "dagster/row_count": file.metadata.num_rows,
        "dagster/column_schema": column_schema(asset.table),
        "excluded rows": pq.read_metadata(store.artifact(receipt.excluded)).num_rows if receipt.excluded else 0,
        "path": dg.MetadataValue.path(path),
    }
    if isinstance(asset, Step) and asset.chart and file.metadata.num_rows:
        from bias_assets.report.charts import as_svg  # loading the definitions needs no matplotlib

        svg = as_svg(resolve_name(asset.chart)(file.read().to_pandas()))
        metadata["chart"] = dg.MetadataValue.md(
            f"![chart](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
        )
    return metadata | {"preview": _preview(file, asset.table)}


def _preview(file: pq.ParquetFile, table: Table) -> dg.TableMetadataValue:
    """A table and not Markdown, so that users' text stays text. Their own columns may hold names."""
    columns = [column for column in table.columns if column.type not in ("vector", "bytes") and not column.private]
    first = next(file.iter_batches(PREVIEW_ROWS, columns=[column.name for column in columns]), None)
    records = [
        dg.TableRecord({name: value[:120] if isinstance(value, str) else value for name, value in row.items()})
        for row in (first.to_pylist() if first else [])
    ]
    schema = dg.TableSchema([dg.TableColumn(column.name, column.type) for column in columns])
    return dg.MetadataValue.table(records, schema=schema)
