"""Kaldi data folders."""

from pathlib import Path

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.text import read_text
from bias_assets.settings import fold_name


def read_kaldi(folder: Path) -> pd.DataFrame:
    """One row of text per utterance: item, speaker, path, and whatever else the folder says about it."""
    if not (folder / "utt2spk").is_file():
        raise InputError(f"{folder} has no utt2spk, so it is not a Kaldi folder. Name one, or a table of recordings.")
    speakers, paths = _read_map(folder / "utt2spk"), _read_map(folder / "wav.scp")
    segments = {item: rest.split() for item, rest in _read_map(folder / "segments").items()}
    for item, fields in segments.items():
        if len(fields) < 3:
            raise InputError(f"{folder / 'segments'}: {item!r} needs a recording, a start and an end.")

    items = pd.Series(sorted(speakers.keys() | (segments or paths).keys()), dtype="str")
    table = pd.DataFrame({"item": items, "speaker": items.map(speakers)})
    recordings = items
    if segments:
        recordings, table["start"], table["end"] = (
            items.map({item: fields[position] for item, fields in segments.items()}) for position in range(3)
        )
    # An entry that ends in a pipe is a shell command. It is never run, so it gives no path.
    table["path"] = recordings.map({key: path for key, path in paths.items() if not path.endswith("|")})
    table["text"] = items.map(_read_map(folder / "text"))
    for prefix, keys in (("spk2", table["speaker"]), ("utt2", items)):
        for file in sorted(folder.glob(f"{prefix}*")):
            name = fold_name(file.name.removeprefix(prefix))
            if file.is_file() and not file.suffix and name not in ("utt", "spk", *table.columns):
                table[name] = keys.map(_read_map(file))
    return table.astype("str").fillna("").set_axis(table.index + 1)


def _read_map(file: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for number, line in enumerate(read_text(file).split("\n") if file.is_file() else [], 1):
        if fields := line.strip().split(maxsplit=1):
            key, value = [*fields, ""][:2]
            if entries.setdefault(key, value) != value:
                raise InputError(f"{file}, line {number}: {key!r} appeared before with another value. Keep one line.")
    return entries
