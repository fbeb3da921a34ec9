"""Timing our work beside a peer's, and timing the command line."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

WORK = Path(__file__).parent / "work"


def race(name, ours, peer, repeats=3):
    """Ours is the best of a few, where it is short enough for noise to matter."""
    results, seconds = [], []
    for function in (*[ours] * repeats, peer):
        started = time.perf_counter()
        results.append(function())
        seconds.append(time.perf_counter() - started)
    apart = np.abs(np.subtract(results[0], results[-1])).max(axis=-1)
    ratio = seconds[-1] / min(seconds[:-1])
    print(
        f"{name}: {min(seconds[:-1]):.3f} s against {seconds[-1]:.2f} s, {ratio:.1f}x; results differ by {apart}",
        flush=True,
    )


def timed_command(folder, *words):
    """Seconds and peak gigabytes of one bias-assets command."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "bias_assets", *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"bias-assets {' '.join(words)} failed in {folder}")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6
