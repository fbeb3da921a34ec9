"""Running a model over texts: each distinct input once, by length, through the cache."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.workers import run_shards

Item = TypeVar("Item")


def run_by_length(
    items: Sequence[Item],
    load: Callable[[], Callable[[list[Item]], Sequence[Vector]]],
    *,
    length: Callable[[Item], int],
    keys: Sequence[str],
    cache: ItemCache,
    label: str,
    batch_tokens: int,
    side_by_side: bool = True,
) -> list[Vector]:
    """A batch holds items of one length, so nothing is padded and no result depends on its neighbours."""
    distinct = dict(zip(keys, items, strict=True))
    vectors = cache.find(distinct)
    by_length = defaultdict(list)
    for key, item in distinct.items():
        if key not in vectors:
            by_length[length(item)].append((key, item))
    batches = []
    for size, waiting in sorted(by_length.items(), reverse=True):
        parts = -(-len(waiting) // max(1, batch_tokens // max(1, size)))
        batches += [waiting[part::parts] for part in range(parts)]
    cache.counts.update({"inputs cached": len(vectors), "inputs computed": len(distinct) - len(vectors)})
    for batch, outputs in run_shards(partial(_without_keys, load), batches, label=label, side_by_side=side_by_side):
        done = [key for key, _ in batch]
        cache.put(done, outputs)
        vectors.update(zip(done, outputs, strict=True))
    return [vectors[key] for key in keys]


def _without_keys(load: Callable[[], Any]) -> Callable[[list[tuple[str, Any]]], Sequence[Vector]]:
    function = load()
    return lambda batch: function([item for _, item in batch])
