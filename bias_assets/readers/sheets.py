"""Workbooks and JSON records as CSV text, so that one reader finds the header and reads the cells of all three."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

from bias_assets.errors import InputError, suggest
from bias_assets.readers.text import MAX_BYTES, format_of, is_json, parse_json, read_text
from bias_assets.settings import fold_name

WORKBOOKS = (".xlsx", ".xlsm")
MAX_ROWS, MAX_COLUMNS = 2**20, 2000


def table_text(path: Path, sheet: str | None = None) -> tuple[str, bool]:
    """The text, and whether it was made here, with commas."""
    if format_of(path) in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of workbook that cannot be read. Save it as .xlsx or as CSV.")
    if format_of(path) in WORKBOOKS:
        return _as_csv(_workbook_rows(path, sheet)), True
    text = read_text(path)
    return (_as_csv(_json_rows(parse_json(text, path), path)), True) if is_json(path, text) else (text, False)


def _as_csv(rows: Iterable[list[str]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _json_rows(document: Any, path: Path) -> Iterator[list[str]]:
    records = document if isinstance(document, list) else [document]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must hold a list of objects, or one object a line.")
    names = list({name: None for record in records for name in record})
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS:,} fields. A table has one object for each row.")
    yield names
    for record in records:
        yield [_as_text(record.get(name)) for name in names]


def _workbook_rows(path: Path, name: str | None) -> Iterator[list[str]]:
    import openpyxl  # slow to import

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than 1 GiB, the limit for a workbook. Save it as Parquet.")
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state them wrongly
            for row in islice(_choose_sheet(sheets, name, path).rows, MAX_ROWS):
                if any(cell.value is not None for cell in row[MAX_COLUMNS:]):
                    raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns. Remove those that are not needed.")
                yield [_as_shown(cell) for cell in row[:MAX_COLUMNS]]
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again, without a password.") from error


def _choose_sheet(sheets: list[Any], name: str | None, path: Path) -> Any:
    if name:
        found = [sheet for sheet in sheets if fold_name(sheet.title) == fold_name(name)]
    else:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = [sheet for sheet in shown if any(map(any, islice(sheet.values, 100)))] or shown[:1]
    if len(found) != 1:
        choices = suggest(name or "", [sheet.title for sheet in sheets])
        raise InputError(f'{path}: name one of its sheets with {{ path = "...", sheet = "..." }}. {choices}')
    return found[0]


def _as_shown(cell: Any) -> str:
    """A whole number keeps the leading zeros that its format shows."""
    padded = type(cell.value) is int and set(cell.number_format) == {"0"}
    return _as_text(cell.value).zfill(len(cell.number_format) if padded else 0)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)
