"""Utterance ids, which each toolkit spells in its own way."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Indices = NDArray[np.intp]
EXTENSION = r"(?i)\.(wav|flac|m4a|mp3|ogg|opus|sph|aac|webm|npy|pt)$"


def as_path(ids: Iterable[str]) -> pd.Series:
    return pd.Series(ids, dtype="str").str.replace(EXTENSION, "", regex=True).str.replace("\\", "/")


def canonical(ids: Iterable[str]) -> pd.Series:
    """`spk/video/utt.wav` and `spk-video-utt` are one utterance."""
    return as_path(ids).str.replace("/", "-")


def positions(values: pd.Series, among: pd.Series) -> Indices:
    """Each value's position, or -1. pandas would first turn millions of ids into Python strings."""
    ours, theirs = (pa.array(side, pa.large_string()) for side in (values, among))
    return np.asarray(pc.index_in(ours, value_set=theirs).fill_null(-1), np.intp)


def match_ids(given: Iterable[str], known: Iterable[str]) -> Indices:
    """Each given id's position among the known ones, or -1. One of the two may have more folders in front."""
    ours, theirs = as_path(given), as_path(known)
    found = positions(canonical(ours), canonical(theirs))
    missing = np.flatnonzero(found < 0)
    if len(missing):
        whole = {name: position for position, name in enumerate(canonical(theirs))}
        shortened: dict[str, int] = {}
        for position, path in enumerate(theirs):
            for tail in _tails(path):
                shortened[tail] = position if shortened.get(tail, position) == position else -1
        for index, path in zip(missing, ours.iloc[missing], strict=True):
            longer = shortened.get(path.replace("/", "-"), -1)
            found[index] = next((whole[tail] for tail in _tails(path) if tail in whole), longer)
    return found


def _tails(path: str) -> list[str]:
    return [path[slash.end() :].replace("/", "-") for slash in re.finditer("/", path)]
