"""Reading the catalog."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb

from bias_assets.errors import InputError
from bias_assets.store.layout import Store


class Rows(NamedTuple):
    columns: list[str]
    values: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.values]


def query(store: Store, sql: str, parameters: Sequence[Any] = ()) -> Rows:
    if not store.catalog.exists():
        raise InputError(f"{store.catalog} does not exist yet. Make it with: bias-assets run")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            # Attached, not opened: this process may hold the file under another configuration.
            file = str(store.catalog.resolve()).replace("'", "''")
            database.execute(f"ATTACH '{file}' AS audits (READ_ONLY); USE audits")
            relation = database.sql(sql, params=parameters or None)
            if relation is None:
                return Rows([], [])
            distinct = relation.project("*")  # renames repeated column names
            return Rows(distinct.columns, distinct.fetchall())
    except duckdb.Error as error:
        raise InputError(f"The query failed. {error}") from error
