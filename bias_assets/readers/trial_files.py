"""Trial lists and score files from any toolkit. They run to millions of lines, so Arrow parses them."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from bias_assets.errors import InputError, suggest
from bias_assets.readers.sheets import table_text
from bias_assets.readers.tables import NO_NUMBER, parse_numbers
from bias_assets.settings import Source, fold_name

NAMES = {
    "enrol": ("enrol", "enroll", "enrolment", "enrollment", "enrol_id", "enroll_id", "ref_file", "modelid", "model"),
    "test": ("test", "test_id", "com_file", "segmentid", "segment", "probe"),
    "label": ("label", "lab", "target", "targettype", "key", "is_target", "same"),
    "score": ("score", "scores", "sc", "llr", "similarity", "distance"),
}
LABELS = dict.fromkeys(["1", "1.0", "target", "tgt", "true", "yes", "same", "genuine"], True) | dict.fromkeys(
    ["0", "0.0", "-1", "nontarget", "non-target", "non_target", "imp", "impostor", "false", "no", "different"], False
)
LAYOUTS = [
    layout.split()
    for layout in (
        "enrol test label",  # Kaldi, wespeaker and CN-Celeb keys
        "label enrol test",  # VoxCeleb keys
        "enrol test score",
        "score enrol test",
        "enrol test score label",
        "label enrol test score",  # sunine
        "enrol test label score",  # SpeechBrain
        "score enrol test label",
    )
]
SAMPLE_LINES = 200


@dataclass(frozen=True)
class TrialFile:
    path: Path
    table: pd.DataFrame  # text, with the columns enrol and test
    layout: str  # how it writes a key: any header line, and then a line such as "{label} {enrol} {test}"

    def targets(self) -> pd.Series:
        if "label" not in self.table:
            raise InputError(f"{self.path} does not say which trials are targets. Name the key with `trials`.")
        codes, words = pd.factorize(self.table["label"])
        for word in words[~words.str.lower().isin(LABELS)]:
            row = self.table[self.table["label"] == word].iloc[0]
            raise InputError(
                f"{self.path}, trial {row['enrol']} {row['test']}: unknown label {word[:40]!r}. "
                "Use target and nontarget, or 1 and 0."
            )
        return pd.Series(words.str.lower().map(LABELS).to_numpy(bool)[codes], self.table.index)

    def scores(self, system: str) -> pd.Series:
        """NaN where a cell is no finite number. A file of several systems has a column named for each."""
        name = next((name for name in ("score", fold_name(system)) if name in self.table), None)
        if name is None:
            raise InputError(
                f"{self.path} has no column of scores for {system!r}. {suggest(system, self.table.columns)} "
                'Name yours with { path = "...", columns = { score = "..." } }.'
            )
        try:
            numbers = pd.Series(pc.cast(pa.array(self.table[name]), pa.float64()).to_numpy(), self.table.index)
        except pa.ArrowInvalid:  # decimal commas or words; this way is slower
            numbers = parse_numbers(self.table[name], self.path)
            # Leaving out a number that is only written oddly, such as (1.5), could drop all the low scores.
            unread = self.table[numbers.isna()]
            for _, row in unread[unread[name].str.contains(r"[1-9]")].head(1).iterrows():
                raise InputError(
                    f"{self.path}, trial {row['enrol']} {row['test']}: {row[name][:40]!r} is not a plain number."
                ) from None
        return numbers.where(numbers.abs() < float("inf"))


def read_trial_file(source: Source, *, needs: str) -> TrialFile:
    """`needs` is label or score: the column that a file without a header must have."""
    path = source.path
    try:
        cells, header, separator = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_lines(source)
    except (pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path} is not a readable list of trials: {error}. Correct or remove that line.") from error
    table = pd.DataFrame({i: pc.utf8_trim_whitespace(column).to_pandas() for i, column in enumerate(cells.columns)})
    if not (filled := table != "").all(axis=None):  # spreadsheets leave empty rows and columns
        table = table.loc[filled.any(axis=1)] if header else table.loc[filled.any(axis=1), filled.any()]
    if table.empty:
        raise InputError(f"{path} lists no trial.")
    names = _our_names(source.header or header, source) or _recognise(table, path, needs)
    if len(names) != table.shape[1] or not {"enrol", "test", *map(fold_name, source.columns)} <= set(names):
        wanted = ", ".join(["enrol", "test", *source.columns.values()])
        raise InputError(
            f"{path} needs the columns {wanted}. Its {table.shape[1]} columns read as: {', '.join(names)}."
        )
    for name in [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named {name!r}. Rename one.")
    table = table.set_axis(names, axis=1).drop(columns="", errors="ignore").reset_index(drop=True)
    for _, row in table[(table["enrol"] == "") | (table["test"] == "")].head(1).iterrows():
        raise InputError(f"{path}: the trial {' '.join(row)[:120]!r} lacks an id. Correct or remove that line.")
    kept = [index for index, name in enumerate(names) if name in ("enrol", "test", "label")]
    lines = [[header[index] for index in kept]] if header else []
    lines.append([f"{{{names[index]}}}" for index in kept])
    return TrialFile(path, table, "\n".join(map(separator.join, lines)))


def _our_names(header: list[str], source: Source) -> list[str]:
    names = [fold_name(name) for name in header]
    chosen = {fold_name(ours): fold_name(theirs) for ours, theirs in source.columns.items()}
    for ours, usual in NAMES.items():
        if found := [name for name in usual if name in names and name not in chosen.values()]:
            chosen.setdefault(ours, found[0])
    renames = dict.fromkeys(chosen, "") | {theirs: ours for ours, theirs in chosen.items()}
    return [renames.get(name, name) for name in names]


def _read_parquet(path: Path) -> tuple[pa.Table, list[str], str]:
    table = pq.read_table(path)
    columns = [column.cast(pa.large_string()).fill_null("") for column in table.columns]
    return pa.table(columns, table.column_names), table.column_names, ","


def _read_lines(source: Source) -> tuple[pa.Table, list[str], str]:
    text = table_text(source.path, source.sheet)[0]
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator, rows = _split_sample(text[:100_000].split("\n")[:SAMPLE_LINES], source.path)
    width = Counter(len(row) for row in rows if len(row) >= 3).most_common(1)[0][0]
    headers = [i for i, row in enumerate(rows[:30]) if {"enrol", "test"} <= set(_our_names(row, source))]
    if headers:
        header, skipped, width = rows[headers[0]], headers[0] + 1, len(rows[headers[0]])
    else:  # a title is skipped; a line with a label or a number in it is a trial, however malformed
        header, skipped = [], len(list(takewhile(lambda row: _is_title(row, width), rows)))
    if separator == " " and (text.endswith(" ") or any(gap in text for gap in ("\t", "  ", " \n", "\n "))):
        text = re.sub(r" ?\n ?", "\n", re.sub(r"[ \t]+", " ", text))
    content = (text.strip(" ") + "\n").encode()
    del text
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped),
        pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=_skip_remark),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table, header, separator


def _skip_remark(row: pyarrow.csv.InvalidRow) -> str:
    return "skip" if row.text.startswith("#") or not row.text.strip(" \t,;") else "error"


def _is_title(row: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell.strip()]
    has_value = any(cell.lower() in LABELS or re.fullmatch(r"[-+]?\d*[.,]\d+", cell) for cell in filled)
    return len(filled) < 2 or filled[0].startswith("#") or (len(filled) != width and not has_value)


def _split_sample(lines: list[str], path: Path) -> tuple[str, list[list[str]]]:
    """The first separator that gives most lines three fields or more."""
    for separator in "\t;,| ":
        spaced = [" ".join(line.split()) for line in lines] if separator == " " else lines
        rows = [next(csv.reader([line], delimiter=separator), []) for line in spaced]
        if sum(len(row) >= 3 for row in rows) > sum(map(any, rows)) / 2:
            return separator, rows
    raise InputError(f"{path} is not a list of trials: a line needs two ids, and a label or a score.")


def _recognise(table: pd.DataFrame, path: Path, needs: str) -> list[str]:
    """The layout that fits, with the fewest ids that look like labels or scores."""
    sample = table.iloc[:: max(1, len(table) // 2000)].apply(lambda cells: cells.str.lower())
    is_label = (sample.isin(list(LABELS)).mean() > 0.8).to_numpy()
    numeric = sample.apply(lambda cells: cells.str.fullmatch(r"[-+−]?(\d*[.,]?\d+(e[-+]?\d+)?|inf)"))
    is_number = ((numeric | sample.isin(list(NO_NUMBER))).mean() > 0.5).to_numpy()
    is_whole = sample.apply(lambda cells: cells.str.fullmatch(r"\d+").all()).to_numpy()
    fits = {"label": is_label, "score": is_number}
    unlike_id = is_label | (is_number & ~is_whole)
    oddities = {
        " ".join(layout): sum(
            unlike_id[i] if name not in fits else is_label[i] and name == "score" for i, name in enumerate(layout)
        )
        for layout in LAYOUTS
        if len(layout) == table.shape[1]
        and needs in layout
        and all(fits[name][i] for i, name in enumerate(layout) if name in fits)
    }
    best = [layout for layout, count in oddities.items() if count == min(oddities.values())]
    if len(best) != 1:
        problem = f"could be {' or '.join(map(repr, best))}" if best else f"are not two ids and a {needs}"
        advice = " Name the key with `trials`, or name" if needs == "label" and not best else " Name"
        raise InputError(
            f"{path}: the fields of {' '.join(table.iloc[0])[:120]!r} {problem}.{advice} them with "
            f'{{ path = "...", header = ["enrol", "test", "{needs}"] }}.'
        )
    return best[0].split()
