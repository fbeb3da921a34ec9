"""Running shards of work through one function: on this machine's cores, or on the workers of a Dask cluster."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from joblib import cpu_count
from tqdm import tqdm

from bias_assets.errors import InputError, require

Item = TypeVar("Item")
Output = TypeVar("Output")
SCHEDULER: ContextVar[str | None] = ContextVar("scheduler", default=None)
WAIT_SECONDS = 30
SHARDS_AHEAD = 2000  # on a cluster; enough to keep a thousand cores busy


def run_shards(
    load: Callable[[], Callable[[list[Item]], Output]],
    shards: Sequence[list[Item]],
    *,
    label: str,
    side_by_side: bool = True,
) -> Iterator[tuple[list[Item], Output]]:
    """Each shard with its output, in any order. `load` runs once in each process, and only if there is work.

    Without `side_by_side`, the function is never called twice at once, and may use threads of its own.
    """
    if not shards:
        return
    outputs = (_on_cluster if SCHEDULER.get() else _on_cores)(load, shards, side_by_side)
    refresh_seconds = 0.2 if sys.stderr.isatty() else 20
    bar = tqdm(desc=label, total=sum(map(len, shards)), mininterval=refresh_seconds, delay=2, smoothing=0)
    with closing(outputs), bar:
        for shard, output in outputs:
            yield shard, output
            bar.update(len(shard))


def on_every_worker(question: Callable[[], bool]) -> bool:
    if not SCHEDULER.get():
        return question()
    with _connected() as client:
        return all(client.run(question).values())


def _on_cores(load: Callable[[], Any], shards: Sequence[Any], side_by_side: bool) -> Any:
    function, pool = load(), ThreadPoolExecutor(cpu_count() if side_by_side else 1)
    with _one_thread_each() if side_by_side else nullcontext():
        try:
            yield from zip(shards, pool.map(function, shards), strict=True)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Inputs side by side are faster than threads inside one input, and results ignore the core count."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _connected() -> Iterator[Any]:
    require("distributed", extra="dask")
    import distributed

    try:
        client = distributed.Client(SCHEDULER.get(), timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"services.dask: no scheduler answers at {SCHEDULER.get()}. Start it.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
            yield client
        except distributed.exceptions.WorkerStartTimeoutError as error:
            raise InputError(f"services.dask: the scheduler at {SCHEDULER.get()} has no worker. Start one.") from error
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise InputError(f"services.dask: the cluster gave up ({error}). Run again to go on.") from error


def _on_cluster(load: Callable[[], Any], shards: Sequence[Any], side_by_side: bool) -> Any:
    with _connected() as client:
        import cloudpickle
        from distributed import as_completed

        # Submitted, not scattered, so that the scheduler can give it out again after a worker dies.
        job = client.submit(_Job, cloudpickle.dumps(load), os.getcwd(), _source_version(), side_by_side, pure=False)
        waiting, running, finished = iter(shards), {}, as_completed(loop=client.loop)

        def send(count: int) -> None:
            for shard in islice(waiting, count):
                future = client.submit(_Job.run, job, _Opaque(shard), pure=False)
                running[future] = shard
                finished.add(future)

        send(SHARDS_AHEAD)
        for future in finished:
            yield running.pop(future), future.result()
            send(1)


class _Opaque:
    """Dask would search a bare list for tasks."""

    def __init__(self, shard: Any) -> None:
        self.shard = shard


class _Job:
    """A function's recipe. A worker loads it when the first shard comes, and frees it with the job."""

    def __init__(self, load: bytes, folder: str, version: str, side_by_side: bool) -> None:
        self._recipe = load, folder, version, side_by_side
        self._function: Any = None
        self._turn = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, self._recipe

    def run(self, work: _Opaque) -> Any:
        import cloudpickle

        load, folder, version, side_by_side = self._recipe
        with self._turn, chdir(folder) if os.path.isdir(folder) else nullcontext():
            if self._function is None:
                if version != _source_version():
                    raise InputError("services.dask: a worker has another version of bias-assets. Install this one.")
                self._function = cloudpickle.loads(load)()
            if not side_by_side:
                return self._function(work.shard)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        return self._function(work.shard)


@cache
def _source_version() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
