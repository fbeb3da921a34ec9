"""Running a function over clips of audio: on every core, through the cache, with progress."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from tqdm import tqdm

from bias_assets.errors import InputError
from bias_assets.models.audio_edits import EDITED
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.readers.audio import Samples, UnusableAudio, cut, decode
from bias_assets.result import Exclusion, Result

ClipFunction = Callable[[Samples], list[Vector]]


def run_on_clips(
    clips: pd.DataFrame,
    load: Callable[[], ClipFunction],
    *,
    outputs: Sequence[str],
    label: str,
    cache: ItemCache | None = None,
) -> Result:
    """One `vector` per usable `item`: the function's outputs, joined.

    `clips` has item, path, sha256, start and end, and may name an `edit` to make first.
    `outputs` identifies each vector that the
    function returns, for the cache. `load` is called only if something is left to compute.
    """
    cache = cache or ItemCache()

    def keys(clip: Any) -> list[str]:
        return [f"{clip.sha256}/{clip.start}/{clip.end}/{getattr(clip, 'edit', '')}/{output}" for output in outputs]

    vectors: dict[str, Vector] = {}
    excluded: list[Exclusion] = []
    pending: dict[str, list[Any]] = {}  # by file, so that a file with many segments is decoded once
    clip: Any
    for clip in clips.itertuples():
        if found := cache.get(keys(clip)):
            vectors[clip.item] = np.concatenate(found)
        else:
            pending.setdefault(clip.sha256, []).append(clip)
    cached = len(vectors)

    if pending:
        work = partial(_run_on_file, load())
        pool = ThreadPoolExecutor(cpu_count())
        refresh_seconds = 0.2 if sys.stderr.isatty() else 20
        bar = tqdm(desc=label, total=len(clips) - cached, unit="clip", mininterval=refresh_seconds, smoothing=0)
        try:
            for outcomes in pool.map(work, pending.values()):
                for clip, outcome in outcomes:
                    if isinstance(outcome, str):
                        excluded.append(Exclusion(clip.path, clip.item, outcome))
                    else:
                        cache.put(keys(clip), outcome)
                        vectors[clip.item] = np.concatenate(outcome)
                bar.update(len(outcomes))
        finally:
            pool.shutdown(cancel_futures=True)
            bar.close()
    rows = pd.DataFrame({"item": list(vectors), "vector": list(vectors.values())})
    return Result(rows, excluded, {"clips computed": len(vectors) - cached, "clips cached": cached})


def _run_on_file(function: ClipFunction, clips: list[Any]) -> list[tuple[Any, list[Vector] | str]]:
    """Each clip of one file with its vectors, or with the reason why it has none."""
    path = clips[0].path
    with open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != clips[0].sha256:
            raise InputError(f"{path} changed during the run. Run again.")
        file.seek(0)
        try:
            samples = decode(file)
        except UnusableAudio as reason:
            return [(clip, str(reason)) for clip in clips]
    outcomes: list[tuple[Any, list[Vector] | str]] = []
    for clip in clips:
        try:
            edit = EDITED.get(getattr(clip, "edit", ""), np.asarray)
            outcomes.append((clip, function(edit(cut(samples, clip.start, clip.end)))))
        except UnusableAudio as reason:
            outcomes.append((clip, str(reason)))
    return outcomes
