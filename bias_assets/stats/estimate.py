"""A statistic with its uncertainty."""

from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]
# The scale on which sampling error is about symmetric: fisher for a correlation, arcsine for a share,
# signed_arcsine for a difference of shares, root for a ratio of rates.
Link = Literal["identity", "fisher", "arcsine", "signed_arcsine", "root"]


def to_link(value: float | Floats, link: str) -> Floats:
    values = np.asarray(value, float)
    if link == "fisher":
        return np.arctanh(np.clip(values, -1 + 1e-9, 1 - 1e-9))
    if link == "root":
        return np.sqrt(np.maximum(values, 0))
    if link == "signed_arcsine":
        return np.arcsin(np.clip(values, -1, 1))
    return np.arcsin(np.sqrt(np.clip(values, 0, 1))) if link == "arcsine" else values


def from_link(value: float | Floats, link: str) -> float:
    if link == "fisher":
        return float(np.tanh(value))
    if link == "root":
        return float(np.maximum(value, 0) ** 2)
    if link == "signed_arcsine":
        return float(np.sin(np.clip(value, -np.pi / 2, np.pi / 2)))
    return float(np.sin(np.clip(value, 0, np.pi / 2)) ** 2 if link == "arcsine" else value)


@dataclass(frozen=True)
class Estimate:
    """NaN means undefined, and `note` then says why.

    `lowest` and `highest` span the value under assumptions that the data cannot check, such as an
    unknown reliability; usually both equal it. The 95% interval covers that whole span.
    """

    value: float
    n: int
    n_clusters: int
    ci_low: float = nan
    ci_high: float = nan
    standard_error: float = nan  # on the link's scale
    degrees_of_freedom: float = nan
    link: Link = "identity"
    lowest: float = nan
    highest: float = nan
    note: str | None = None
    replicates: Floats | None = field(default=None, compare=False, repr=False)  # for paired comparisons

    @classmethod
    def of(cls, value: float, error: float, degrees_of_freedom: float, *, n: int, n_clusters: int) -> "Estimate":
        """With the t interval of a known standard error."""
        margin = float(stdtrit(degrees_of_freedom, 0.975) * error)
        return cls(
            value, n, n_clusters, value - margin, value + margin, error, degrees_of_freedom, lowest=value, highest=value
        )

    def bounds(self, confidence: float) -> tuple[float, float]:
        margin = stdtrit(self.degrees_of_freedom, (1 + confidence) / 2) * self.standard_error
        low, high = to_link(np.array([self.lowest, self.highest]), self.link)
        return from_link(low - margin, self.link), from_link(high + margin, self.link)

    def noting(self, note: str | None) -> "Estimate":
        return replace(self, note="; ".join(filter(None, [note, self.note])) or None)

    def divided_by(self, unit: float) -> "Estimate":
        sizes = ("value", "ci_low", "ci_high", "standard_error", "lowest", "highest")
        scaled: dict[str, Any] = {name: getattr(self, name) / unit if unit else nan for name in sizes}
        return replace(self, **scaled, replicates=None)
