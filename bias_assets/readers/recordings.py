"""The list of recordings, from tables and Kaldi folders."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.kaldi import read_kaldi
from bias_assets.readers.locations import S3
from bias_assets.readers.tables import drop_repeats, read_table, require_numbers, typed_attribute
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import RecordingsSource

COLUMNS = ["item", "speaker", "split", "path", "start", "end", "text"]
SPLIT_WORDS = {
    "train": {"train", "training"},
    "dev": {"dev", "development", "val", "valid", "validation"},
    "test": {"test", "testing", "eval", "evaluation", "holdout"},
}


def read_recordings(sources: Sequence[RecordingsSource], *, needs_audio: bool = True) -> Result:
    """One row per recording: item, speaker, split, path, start, end, text, and the user's attributes."""
    tables, excluded = [], []
    for source in sources:
        table, left_out = _read_source(source, needs_audio)
        tables.append(table)
        excluded += left_out
    where = ", ".join(str(source.path) for source in sources)
    unsplit = [source.path for source, t in zip(sources, tables, strict=True) if t["split"].isna().all()]
    if 0 < len(unsplit) < len(sources):
        raise InputError(f'{unsplit[0]} has no split, but other sources do. Set {{ path = "...", split = "test" }}.')

    recordings = pd.concat(tables, ignore_index=True)
    _refuse_shared_speakers(recordings, where)
    for item in recordings.loc[recordings.duplicated("item"), "item"]:
        raise InputError(f"{where}: item {item!r} is in two sources. Keep it in one.")
    for name in recordings.columns.difference(COLUMNS):
        recordings[name] = typed_attribute(recordings[name], f"{where}, column {name!r}")
    return Result(recordings, excluded)


def _read_source(source: RecordingsSource, needs_audio: bool) -> tuple[pd.DataFrame, list[Exclusion]]:
    where = source.path
    if where.is_dir():
        table, bases = read_kaldi(where), [where, where / "..", where / "../..", Path()]
        table["split"] = split_named(where.resolve().name) or ""
    else:
        table = read_table(where, source, ["item", "speaker", "path"] if needs_audio else ["item", "speaker"])
        table, bases = table.select_dtypes("str"), [where.parent, Path()]
    table = table.assign(**{name: "" for name in COLUMNS if name not in table})
    table["speaker"] = table["speaker"].str.normalize("NFC")  # or one person could be in two splits
    table["split"] = source.split or read_splits(table["split"], where)

    excluded = []
    for name in ["item", "speaker", "split"] if (table["split"] != "").any() else ["item", "speaker"]:
        excluded += exclude(where, table.loc[table[name] == "", "item"], f"no {name} is given")
        table = table[table[name] != ""]
    table, repeats = drop_repeats(table, ["item"], where)
    if table.empty:
        raise InputError(f"{where} lists no recording with an id and a speaker.")
    start, end = (require_numbers(table[name], where) for name in ("start", "end"))
    for item in table.loc[(start < 0) | (end.clip(lower=0).where(end != -1) <= start.fillna(0)), "item"]:
        raise InputError(f"{where}: item {item!r} must start at 0 seconds or later, and end after it starts.")
    table = table.mask(table == "").assign(start=start, end=end.where(end != -1))  # Kaldi's -1 is "to the end"
    paths = table["path"].str.replace("\\", "/")  # lists written on Windows
    if source.audio and source.audio.startswith(S3):
        folder = source.audio.rstrip("/") + "/"
        table["path"] = folder + paths.str.removeprefix(folder).str.removeprefix("./")
    else:
        table["path"] = _locate(paths, [Path(source.audio).expanduser()] if source.audio else bases, where, needs_audio)
    return table, excluded + repeats


def split_named(name: str) -> str | None:
    words = set(re.findall("[a-z]+", name.lower()))
    matches = [split for split, spellings in SPLIT_WORDS.items() if words & spellings]
    return matches[0] if len(matches) == 1 else None


def read_splits(cells: pd.Series, where: Path) -> pd.Series:
    splits = cells.map({cell: split_named(cell) for cell in cells.unique()} | {"": ""})
    for row, cell in cells[splits.isna()].items():
        raise InputError(f"{where}, row {row}: unknown split {cell!r}. Use train, dev or test.")
    return splits


def _refuse_shared_speakers(recordings: pd.DataFrame, where: str) -> None:
    pairs = recordings[["speaker", "split"]].drop_duplicates()
    shared = sorted(set(pairs.loc[pairs.duplicated("speaker"), "speaker"]))
    if shared:
        splits = " and ".join(sorted(pairs.loc[pairs["speaker"] == shared[0], "split"]))
        more = f", as are {len(shared) - 1} more" if len(shared) > 1 else ""
        raise InputError(
            f"{where}: speaker {shared[0]!r} is in both the {splits} splits{more}. Keep each speaker in one "
            "split, or remove the splits to cross-fit by speaker."
        )


def _locate(paths: pd.Series, bases: list[Path], where: Path, needs_audio: bool) -> pd.Series:
    """Relative paths start from the first of the folders under which most of them exist."""
    known = sorted(set(paths.dropna()))
    sample = known[:: max(1, len(known) // 200)]
    found = [sum(os.path.isfile(base / path) for path in sample) for base in bases]
    if needs_audio and not any(found):
        raise InputError(
            f"{where}: none of its audio files was found, such as {sample[0]!r}. Correct the paths, or name their "
            "folder or S3 prefix with `audio`."
            if sample
            else f"{where} gives no audio path. A wav.scp line that is a shell command is never run: list the files."
        )
    base = bases[found.index(max(found))]
    if not where.is_symlink():  # ".." after a link leads elsewhere than it reads
        base = Path(os.path.normpath(base))
    # A Path never reads as an address, so a list cannot send us to a server that the settings do not name.
    return paths.map({path: os.fspath(base / path) for path in known}).astype("str")
