"""Running a function over clips of audio: in shards, through the cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from bias_assets.models.audio_edits import EDITED
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.workers import run_shards
from bias_assets.readers.audio import SAMPLE_RATE, Samples, UnusableAudio, cut, decode
from bias_assets.readers.locations import absolute, open_unchanged
from bias_assets.result import Exclusion, Result
from bias_assets.streamed import Spool

# It may also have a method `many`, which takes a list of clips and is faster than a call for each.
ClipFunction = Callable[[Samples], list[Vector]]
SHARD_CLIPS = 32
HELD_SAMPLES = 600 * SAMPLE_RATE  # decoded, and waiting for the model


class Clip(NamedTuple):
    item: str
    path: str
    sha256: str
    start: float
    end: float
    edit: str


Outcome = tuple[Clip, list[Vector] | str]  # the vectors, or the reason why there are none


def run_on_clips(
    clips: pd.DataFrame,
    load: Callable[[], ClipFunction],
    *,
    outputs: Sequence[str],
    label: str,
    cache: ItemCache | None = None,
    side_by_side: bool = True,
) -> Result:
    """One `vector` per usable `item`: the function's outputs, joined.

    `clips` has item, path, sha256, start and end, and may name an `edit` to make first. `outputs` identifies each
    vector that the function returns, for the cache. `load` is called only if something is left to compute.
    """
    cache, spool, lengths = cache or ItemCache(), Spool(), {}

    def keys(clip: Clip) -> list[str]:
        return [f"{clip.sha256}/{clip.start}/{clip.end}/{clip.edit}/{output}" for output in outputs]

    def keep(clip: Clip, vectors: list[Vector]) -> None:
        spool.add(joined := np.concatenate(vectors))
        lengths[clip.item] = len(joined)

    pending: dict[str, list[Clip]] = {}  # by content, so that a file with many segments is decoded once
    copies: dict[str, list[Clip]] = {}  # of the same audio, which is computed once
    for clip in map(Clip._make, clips.reindex(columns=Clip._fields, fill_value="").itertuples(index=False)):
        if found := cache.get(keys(clip)):
            keep(clip, found)
            continue
        if (key := keys(clip)[0]) not in copies:
            pending.setdefault(clip.sha256, []).append(clip._replace(path=absolute(clip.path)))
        copies.setdefault(key, []).append(clip)
    cached, excluded = len(lengths), []
    shards = list(_shards(list(pending.values())))
    for _, outcomes in run_shards(partial(_on_shards, load), shards, label=label, side_by_side=side_by_side):
        for clip, outcome in outcomes:
            if isinstance(outcome, str):
                excluded += [Exclusion(copy.path, copy.item, outcome) for copy in copies[keys(clip)[0]]]
            else:
                cache.put(keys(clip), outcome)
                for copy in copies[keys(clip)[0]]:
                    keep(copy, outcome)
    rows = pd.DataFrame({"item": list(lengths), "vector": spool.vectors(list(lengths.values()))})
    counts = {"clips computed": len(lengths) - cached, "clips cached": cached}
    return Result(rows.sort_values("item", ignore_index=True), excluded, counts)


def _shards(files: list[list[Clip]]) -> Iterator[list[Clip]]:
    """They shrink toward the end, so that the workers finish together."""
    shard: list[Clip] = []
    for done, clips in enumerate(files, 1):
        shard += clips
        if len(shard) >= min(SHARD_CLIPS, (len(files) - done) // SHARD_CLIPS):
            yield shard
            shard = []


def _on_shards(load: Callable[[], ClipFunction]) -> Callable[[list[Clip]], list[Outcome]]:
    function = load()

    def run(shard: list[Clip]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        held: dict[Clip, Samples] = {}
        for clip, audio in _decoded(shard):
            try:
                if isinstance(audio, str):
                    outcomes.append((clip, audio))
                elif hasattr(function, "many"):
                    held[clip] = audio
                else:
                    outcomes.append((clip, function(audio)))
            except UnusableAudio as reason:
                outcomes.append((clip, str(reason)))
            if held and (clip is shard[-1] or sum(map(len, held.values())) > HELD_SAMPLES):
                outcomes += zip(held, function.many(list(held.values())), strict=True)  # type: ignore[attr-defined]
                held = {}
        return outcomes

    return run


def _decoded(shard: list[Clip]) -> Iterator[tuple[Clip, Samples | str]]:
    for sha256, same_file in groupby(shard, attrgetter("sha256")):
        clips = list(same_file)
        try:
            with open_unchanged(clips[0].path, sha256) as file:
                samples = decode(file)
        except UnusableAudio as reason:
            yield from ((clip, str(reason)) for clip in clips)
            continue
        for clip in clips:
            try:
                yield clip, EDITED.get(clip.edit, np.asarray)(cut(samples, clip.start, clip.end))
            except UnusableAudio as reason:
                yield clip, str(reason)
