"""Reading one layer of answers, whatever wrote it."""

import hashlib
from typing import Any

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.annotations.answer import Answer, Request
from bias_assets.readers.annotations.brat import read_brat
from bias_assets.readers.annotations.conll import looks_like_conll, read_conll
from bias_assets.readers.annotations.label_studio import is_label_studio, read_label_studio
from bias_assets.readers.annotations.lewidi import is_lewidi, read_lewidi
from bias_assets.readers.annotations.offsets import settle_offsets
from bias_assets.readers.annotations.records import VALUE_FIELDS, read_records
from bias_assets.readers.annotations.speechocean import read_scores
from bias_assets.readers.annotations.tabular import read_span_table, read_value_table
from bias_assets.readers.sheets import WORKBOOKS
from bias_assets.readers.tables import one_spelling, require_numbers
from bias_assets.readers.text import format_of, is_json, parse_json, read_text
from bias_assets.result import Exclusion, Result
from bias_assets.settings import Layer, Role, Task, fold_name, pseudonym

COLUMNS = ["source", "item", "text", "document", "annotator", "position", "value"]
_TEXT_COLUMNS = dict.fromkeys(["source", "item", "text", "document", "annotator", "skipped"], "str")


def read_layer(
    layer: Layer, *, task: Task, role: Role = "annotator", attributes: frozenset[str] = frozenset()
) -> Result:
    """A row per finished answer, with COLUMNS and any of the `attributes` that the files hold.

    `item` is NaN in formats without ids, and `annotator` where a file names nobody.
    """
    requests = [Request(path, layer, task, role, attributes - set(COLUMNS)) for path in layer.path]
    rows = pd.concat([_read_file(request).assign(source=str(request.path)) for request in requests])
    rows = rows.reindex(columns=list(dict.fromkeys([*COLUMNS, "skipped", *rows]))).astype(_TEXT_COLUMNS)
    names = one_spelling(rows["annotator"].str.strip())
    rows["annotator"] = names.map({name: pseudonym(name) for name in names.dropna().unique()}).astype("str")
    if layer.annotator:
        chosen = rows["annotator"].map(fold_name, na_action="ignore") == fold_name(layer.annotator)
        if not chosen.any():
            options = suggest(layer.annotator, rows["annotator"].dropna().unique())
            raise InputError(f"{layer.path[0]} has no annotator {layer.annotator!r}. {options}")
        rows = rows[chosen]

    no_answer = rows["value"].isna() | rows["value"].isin([_like(marker, task) for marker in layer.missing])
    for unusable, reason in (
        ((rows["item"] == "") | (rows["item"].isna() & rows["text"].isna()), "no item is given"),
        (rows["annotator"] == "", "no annotator is given"),
        (no_answer, "the answer is empty"),
    ):
        rows["skipped"] = rows["skipped"].mask(unusable & rows["skipped"].isna(), reason)
    skipped = rows["skipped"].notna()
    if skipped.all():
        why = f" For example, {rows['skipped'].iloc[0]}." if len(rows) else ""
        raise InputError(f"{layer.path[0]} holds no usable answer.{why}")
    excluded = [Exclusion(r.source, _name(r), r.skipped) for r in rows[skipped].itertuples()]
    return Result(rows[~skipped].drop(columns="skipped").astype({"position": float}), excluded)


def _read_file(request: Request) -> pd.DataFrame:
    path, spans = request.path, request.task == "spans"
    if path.is_dir():
        return _frame(read_brat(_needing_spans(request)), request)
    text = "" if format_of(path) in (".parquet", ".xls", ".ods", *WORKBOOKS) else read_text(path)
    if is_json(path, text):
        if not _is_a_table(document := parse_json(text, path), request):
            return _read_json(document, request)
        text = ""
    if spans:
        return _frame(read_conll(text, request) if looks_like_conll(text) else read_span_table(request), request)
    table = read_value_table(request)
    return table if request.task == "scores" else table.assign(value=_labels(table["value"]))


def _needing_spans(request: Request) -> Request:
    if request.task != "spans":
        raise InputError(f"{request.path} is a folder, and only brat's spans come in folders. Name a file.")
    return request


def _is_a_table(document: Any, request: Request) -> bool:
    """Flat records that no annotation tool wrote: a field for each rater or trait, or a record for each span."""
    if not (isinstance(document, list) and document and all(isinstance(record, dict) for record in document)):
        return False
    fields = {name for record in document for name in record}
    is_flat = not any(isinstance(value, list | dict) for record in document for value in record.values())
    if request.task == "spans":
        return is_flat and {"start", "end"} <= set(map(fold_name, fields))
    has_value = "value" in request.layer.columns or fields & {"value", "answer", request.layer.trait, *VALUE_FIELDS}
    return is_flat and bool(request.layer.raters or "trait" in fields or not has_value)


def _read_json(document: Any, request: Request) -> pd.DataFrame:
    if isinstance(document, dict) and document and all(isinstance(entry, dict) for entry in document.values()):
        if is_lewidi(document) and request.task != "spans":
            return _frame(read_lewidi(document, request), request)
        if request.task == "scores":
            return read_scores(request.path, fold_name(request.layer.trait or "total"))
    records = document if isinstance(document, list) else [document]
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{request.path} must hold a list of objects, or one object a line.")
    reader = read_label_studio if any(map(is_label_studio, records)) else read_records
    return _frame(reader(records, request), request)


def _frame(answers: list[Answer], request: Request) -> pd.DataFrame:
    if request.task == "spans":
        settle_offsets(answers, request.layer.offsets)
    rows = pd.DataFrame([answer.attributes | vars(answer) for answer in answers], dtype=object)
    rows = rows.reindex(columns=rows.columns.union(["value"]).drop("attributes", errors="ignore"))
    rows.index += 1
    if request.task != "spans":
        cells = rows["value"].map(str, na_action="ignore").astype("str").str.strip().fillna("")
        rows["value"] = (
            require_numbers(cells, request.path) if request.task == "scores" else _labels(cells.mask(cells == ""))
        )
    return rows


def _labels(cells: pd.Series) -> pd.Series:
    """A spreadsheet's 1.0 is the label 1."""
    return cells.astype("str").str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)


def _like(marker: str | float, task: Task) -> Any:
    return marker if task == "scores" or isinstance(marker, str) else f"{marker:g}"


def _name(row: Any) -> str | None:
    if isinstance(row.item, str):
        return row.item or None
    return text_id(row.text) if isinstance(row.text, str) else None


def text_id(text: str) -> str:
    """The id of an item that has none."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]
