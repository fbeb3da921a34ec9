"""Holm's correction."""

import numpy as np
from numpy.typing import ArrayLike

from bias_assets.stats.estimate import Floats


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted p-values. NaN is no test: it stays NaN and does not enlarge the family."""
    p = np.asarray(p_values, float)
    tests = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:tests]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)))
    return adjusted
