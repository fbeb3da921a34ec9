"""Timing our work beside a peer's, and through each interface."""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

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


def timed_python(folder, *words, env=None):
    """Seconds and peak gigabytes of one Python process. Its output is left in the folder's `log`."""
    # A child's peak starts from its parent's, so a small process in between takes the measure.
    with (folder / "log").open("w") as log:
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, *map(str, words)],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | (env or {}),
        )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed; see {folder / 'log'}")
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1e6


_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=sys.stderr, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed_command(folder, *words):
    return timed_python(folder, "-m", "bias_assets", *words)


def compute_without_dagster(config):
    """The same tables as a run, from plain calls of the steps' functions. Returns the names of those computed."""
    from bias_assets.project import load_project
    from bias_assets.store import catalog
    from bias_assets.store.compute import compute
    from bias_assets.workspace import Workspace

    workspace, computed = Workspace(load_project(Path(config))), set()
    with workspace.store.writing():
        for audit, state in workspace.states.items():
            for name in state.assets:
                if name not in state.refresh():
                    compute(state, audit, name, workspace.project.services)
                    computed.add(name)
            with patch.object(catalog, "rebuild"):  # once for all audits is enough
                workspace.publish(audit)
        catalog.rebuild(workspace.store, workspace.states)
    return computed


if __name__ == "__main__":
    compute_without_dagster("audits.toml")
