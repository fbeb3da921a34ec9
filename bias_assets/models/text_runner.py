"""Running a model over texts: each distinct input once, by length, on every core, through the cache."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from tqdm import tqdm

from bias_assets.models.cpu_layers import one_thread_each
from bias_assets.models.item_cache import ItemCache, Vector

Item = TypeVar("Item")
TOKENS_PER_BATCH = 768


def run_by_length(
    items: Sequence[Item],
    function: Callable[[list[Item]], Sequence[Vector]],
    *,
    length: Callable[[Item], int],
    keys: Sequence[str],
    cache: ItemCache,
    label: str,
) -> list[Vector]:
    """A batch holds items of one length, so nothing is padded and no result depends on its neighbours."""
    distinct = dict(zip(keys, items, strict=True))
    vectors = cache.find(distinct)
    by_length = defaultdict(list)
    for key, item in distinct.items():
        if key not in vectors:
            by_length[length(item)].append(key)
    batches = []
    for size, waiting in sorted(by_length.items(), reverse=True):
        parts = -(-len(waiting) // max(1, TOKENS_PER_BATCH // max(1, size)))
        batches += [waiting[part::parts] for part in range(parts)]
    cache.counts["inputs cached"] += len(vectors)
    cache.counts["inputs computed"] += len(distinct) - len(vectors)
    pool = ThreadPoolExecutor(cpu_count())
    refresh = 0.2 if sys.stderr.isatty() else 20
    with (
        one_thread_each(),
        tqdm(desc=label, total=len(distinct) - len(vectors), mininterval=refresh, delay=2, smoothing=0) as bar,
    ):
        try:
            for batch, outputs in zip(
                batches, pool.map(function, ([distinct[key] for key in batch] for batch in batches)), strict=True
            ):
                cache.put(batch, outputs)
                vectors.update(zip(batch, outputs, strict=True))
                bar.update(len(batch))
        finally:
            pool.shutdown(cancel_futures=True)
    return [vectors[key] for key in keys]
