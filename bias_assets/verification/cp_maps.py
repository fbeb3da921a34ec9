"""C-P maps: a system's error as ever easier trials are added to the hardest."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.readers.trial_ids import Indices
from bias_assets.stats.estimate import Floats
from bias_assets.verification.roc import PRIORS, Roc, crossing
from bias_assets.verification.trial_set import each_system


def difficulty_steps(ordering_score: ArrayLike, target: ArrayLike, grid: int = 20) -> Indices:
    """The step, from 0, at which each trial joins the map. Equal scores join in the order given."""
    ordering_score, target = np.asarray(ordering_score, float), np.asarray(target, bool)
    steps = np.empty(len(target), np.intp)
    for rows, sign in ((np.flatnonzero(target), 1), (np.flatnonzero(~target), -1)):
        sizes = np.diff(len(rows) * np.arange(grid + 1) // grid)
        steps[rows[np.argsort(sign * ordering_score[rows], kind="stable")]] = np.repeat(np.arange(grid), sizes)
    return steps


class CpMap:
    """Maps are indexed [target step, non-target step], and are NaN where a cell lacks a class."""

    def __init__(self, scores: ArrayLike, target: ArrayLike, steps: Indices, grid: int = 20) -> None:
        target = np.asarray(target, bool)
        roc = Roc.of(scores, target)
        # A run of scores of one class is a straight piece of every cell's ROC, so only its ends matter.
        kind = np.sign(roc.targets) - np.sign(roc.impostors)
        run = np.cumulative_sum((kind[1:] != kind[:-1]) | (kind[1:] == 0), include_initial=True)
        ends = run[-1] + 2
        counts = np.bincount((target * grid + steps) * ends + run[roc.level] + 1, minlength=2 * grid * ends)
        stopped, rejected = counts.reshape(2, grid, ends).cumsum(axis=2, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
        self.n_target, self.n_nontarget = rejected[:, -1], stopped[:, -1]
        with np.errstate(invalid="ignore"):
            self._rejects = rejected / self.n_target[:, None]
            self._accepts = (self.n_nontarget[:, None] - stopped) / self.n_nontarget[:, None]
        self._corners = np.append(np.flatnonzero(np.bincount(run, roc.targets)), ends - 1)

    def eer(self) -> Floats:
        """Bisects all cells at once."""
        x, y = np.indices((len(self._rejects),) * 2)
        low, high = np.zeros_like(x), np.full_like(x, self._rejects.shape[1] - 1)
        while (high - low > 1).any():
            middle = (low + high) // 2
            past = self._rejects[x, middle] >= self._accepts[y, middle]
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        return crossing(self._rejects[x, low], self._accepts[y, low], self._rejects[x, high], self._accepts[y, high])

    def min_dcf(self, prior: float) -> Floats:
        """The best threshold lies just below some targets, or above everything."""
        rejects = self._rejects.take(self._corners, axis=1)
        weighted = (1 - prior) / prior * self._accepts.take(self._corners, axis=1)
        return np.array([(row + weighted).min(axis=1) for row in rejects])


def draw_cp_maps(audited: pd.DataFrame, scores: pd.DataFrame, difficulty: pd.DataFrame, *, grid: int) -> pd.DataFrame:
    steps = difficulty_steps(difficulty["ordering_score"], audited["target"], grid)
    x, y = np.indices((grid, grid)).reshape(2, -1)
    tables = []
    for model, values in each_system(scores, audited):
        cells = CpMap(values, audited["target"], steps, grid)
        maps = {"eer": cells.eer()} | {f"min_dcf_{prior}": cells.min_dcf(prior) for prior in PRIORS}
        columns = {
            "target_step": x + 1,
            "nontarget_step": y + 1,
            "n_target": cells.n_target[x],
            "n_nontarget": cells.n_nontarget[y],
        }
        tables.append(pd.DataFrame({"model": model, **columns, **{name: found[x, y] for name, found in maps.items()}}))
    return pd.concat(tables)
