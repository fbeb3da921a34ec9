"""Tables as people save them. Cells stay text, so that an id keeps its zeros and a group may be called NA."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bias_assets.errors import InputError, suggest
from bias_assets.readers.parquet import read_parquet
from bias_assets.readers.sheets import table_text
from bias_assets.result import Exclusion, exclude
from bias_assets.settings import TableOptions, fold_name, pseudonym

ALIASES = {
    "id": "item",
    "item_id": "item",
    "rater": "annotator",
    "worker": "annotator",
    "speaker_id": "speaker",
    "file": "path",
}
# Taken only where the column is required, since other tables use these words for other things.
NEEDED_ALIASES = {
    "text": ("phrase", "test_case", "sentence", "comment_text", "comment", "content", "文本", "内容"),
    "label": ("toxicity", "label_gold", "class", "标签"),
}
NO_NUMBER = {"", "-", ".", "?", "na", "n/a", "#n/a", "nan", "none", "null"}
BARE_HEADERS = {2: ["item", "value"], 3: ["item", "annotator", "value"]}
HEADER_WITHIN_ROWS = 30
SEPARATORS = ",;\t| "
ROW_NUMBER = "#"  # as the item column, for a table without ids

csv.field_size_limit(2**24)


def read_table(path: Path, options: TableOptions, required: Sequence[str]) -> pd.DataFrame:
    """Columns under our names, or the user's in lower case. The index is the row's number in the file."""
    is_parquet = path.suffix.lower() == ".parquet"
    table = _read_parquet(path) if is_parquet else _read_delimited(path, options, required)
    table.columns = _our_names(list(table.columns), options, required)
    if options.columns.get("item") == ROW_NUMBER:
        table["item"] = pd.Series(range(1, len(table) + 1), table.index).astype("str")
    for name in [*required, *options.columns]:
        if fold_name(name) not in table:
            wanted = options.columns.get(name, name)
            raise InputError(
                f"{path} has no column {wanted!r}. {suggest(wanted, table.columns)} "
                f'Name yours with {{ path = "...", columns = {{ {name} = "..." }} }}.'
            )
    if "" in table:  # spreadsheets and pandas leave unnamed columns behind
        table = table.drop(columns="")
    for name in table.columns[table.columns.duplicated()]:
        raise InputError(f"{path} has two columns named {name!r}. Rename one.")
    for name in table.select_dtypes("str"):
        table[name] = table[name].fillna("").str.strip()
    text = table.select_dtypes("str")
    return table[(text != "").any(axis=1)] if text.shape[1] else table


def parse_numbers(cells: pd.Series, where: object) -> pd.Series:
    """NaN wherever a cell is not a finite number. A comma is a decimal mark, unless that is in doubt."""
    with_comma = cells[cells.str.fullmatch(r"[+-]?\d*,\d+")]
    if len(with_comma) and with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"{where}, row {with_comma.index[0]}: the comma in {with_comma.iloc[0]!r} may mark decimals or "
            "thousands. Write decimals with a point, and thousands with no mark."
        )
    plain = cells.str.normalize("NFKC").str.replace(",", ".").str.replace("−", "-")
    numbers = pd.to_numeric(plain, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def require_numbers(cells: pd.Series, where: object, advice: str = "Correct it, or leave it empty.") -> pd.Series:
    """NaN only for cells that say that there is no number."""
    numbers = parse_numbers(cells, where)
    for row, cell in cells[numbers.isna() & ~cells.str.lower().isin(NO_NUMBER)].items():
        raise InputError(f"{where}, row {row}: {cell[:60]!r} in column {cells.name!r} is not a number. {advice}")
    return numbers


def drop_repeats(table: pd.DataFrame, key: list[str], where: object) -> tuple[pd.DataFrame, list[Exclusion]]:
    """A row given twice counts once; rows with the same key that disagree are an error."""
    repeated = table.duplicated()
    distinct = table[~repeated]
    for row, clash in distinct[distinct.duplicated(key)].iterrows():
        named = " and ".join(f"{column} {clash[column]!r}" for column in key)
        raise InputError(f"{where}, row {row}: {named} appeared before with other values. Keep one of the rows.")
    return distinct, exclude(where, table.loc[repeated, "item"], "the row is given twice")


def one_spelling(cells: pd.Series) -> pd.Series:
    """`F`, `f` and ` f` become whichever is commonest."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spelling: dict[str, str] = {}
    for cell in counts.index:
        spelling.setdefault(fold_name(cell), cell)
    return cells.map({cell: spelling[fold_name(cell)] for cell in counts.index})


def typed_attribute(cells: pd.Series, where: str) -> pd.Series:
    """Numbers if every cell plainly is one, and else text."""
    known = cells.dropna()
    if known.str.fullmatch(r"[+-]?(0|[1-9]\d{0,14})(\.\d+)?").all():  # 007 is a code, not a number
        return parse_numbers(cells.fillna(""), where)
    return one_spelling(cells)


def _our_names(header: Sequence[str], options: TableOptions, required: Sequence[str]) -> list[str]:
    names = [fold_name(pseudonym(name.strip())) for name in header]
    chosen = {fold_name(pseudonym(theirs)): fold_name(ours) for ours, theirs in options.columns.items()}
    for ours in set(required) - {*names, *chosen.values()}:
        if len(found := set(NEEDED_ALIASES.get(ours, ())) & set(names)) == 1:
            chosen[found.pop()] = ours
    renames: Mapping[str, str] = (
        {theirs: ours for theirs, ours in ALIASES.items() if ours not in [*names, *chosen.values()]}
        | dict.fromkeys(chosen.values(), "")  # the user chose another column for this name
        | chosen
    )
    return [renames.get(name, name) for name in names]


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        frame = read_parquet(path, as_text=True)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    names = ["" if name.startswith("__index_level_") else name for name in frame.columns]
    return frame.set_axis(names, axis=1).set_axis(frame.index + 1)


def _read_delimited(path: Path, options: TableOptions, required: Sequence[str]) -> pd.DataFrame:
    """The header is the first row that has the columns we need, under the separator that shows them."""
    text, has_commas = table_text(path, options.sheet)

    def split(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, bool, int]:
        separator, position, cells = candidate
        found = set(required) & set(_our_names(cells, options, required))
        # Spaces come last, since a title has them too.
        return len(found), sum(map(bool, cells)) > 1 and separator != " ", -position

    try:
        candidates = [
            (s, *row)
            for s in ("," if has_commas else SEPARATORS)
            for row in enumerate(islice(split(s), HEADER_WITHIN_ROWS))
        ]
        if not candidates:
            raise InputError(f"{path} is empty.")
        separator, position, header = max(candidates, key=fit)
        if given := _header_of_bare_table(path, options, candidates):
            separator, position, header = given
        rows = dict(islice(enumerate(split(separator), 1), position + 1, None))
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Look for an unclosed quote.") from error
    width = len(header)
    for number, cells in rows.items():
        if len(cells) != width:
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells under a header of {width}. "
                    f"Put quotes around cells that contain {separator!r}."
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
    # An unclosed quote swallows the rest of the file without complaint.
    last = max(rows, default=0)
    if last and text.count('"') % 2 and any("\n" in cell.strip() for cell in rows[last]):
        raise InputError(f"{path}, row {last}: a quote is never closed.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype="str")
    if header is BARE_HEADERS[3] and table["item"].is_unique:  # it could as well be an item and two raters
        raise InputError(f'{path} has no header. Add one, or set header = ["item", "annotator", "value"] or the like.')
    return table


def _header_of_bare_table(
    path: Path, options: TableOptions, candidates: list[tuple[str, int, list[str]]]
) -> tuple[str, int, list[str]] | None:
    """For a table without a header: the one in the settings, or the customary one of an all-numeric crowd file."""
    for separator in SEPARATORS:
        first = next((cells for s, _, cells in candidates if s == separator and any(cells)), [])
        if options.header and len(first) == len(options.header):
            return separator, -1, options.header
        if not options.header and len(first) in BARE_HEADERS and all(cell.strip().isdecimal() for cell in first):
            return separator, -1, BARE_HEADERS[len(first)]
    if options.header:
        raise InputError(f"{path}: its first row does not have the {len(options.header)} columns that `header` names.")
    return None
