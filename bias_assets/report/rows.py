"""Printing query results."""

import csv
import re
import sys
from decimal import Decimal
from typing import Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bias_assets.store.query import Rows

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(value: Any, style: str = "") -> Text:
    """Users' text as text: no markup, and no control codes for the terminal."""
    return Text(_CONTROL.sub(" ", str(value)), style)


def console() -> Console:
    # In a pipe there is no width to fit, and wrapped cells would defeat grep.
    return Console(width=None if sys.stdout.isatty() else 10_000)


def spreadsheet_safe(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def print_table(rows: Rows) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for name in rows.columns:
        table.add_column(plain(name), overflow="fold")
    for row in rows.values:
        table.add_row(*(plain(_short(value)) for value in row))
    console().print(table)


def print_csv(rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(spreadsheet_safe, row) for row in [rows.columns, *rows.values])


def print_json(rows: Rows) -> None:
    records = [{k: float(v) if isinstance(v, Decimal) else v for k, v in row.items()} for row in rows.records()]
    print(to_json(records, inf_nan_mode="null", bytes_mode="base64", fallback=str).decode())


def _short(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, bytes) or (isinstance(value, list) and len(value) > 12):
        return f"({len(value)} {'bytes' if isinstance(value, bytes) else 'values'})"
    return "" if value is None else value


PRINTERS = {"table": print_table, "csv": print_csv, "json": print_json}
