"""A table together with the rows that did not make it in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd


class Exclusion(NamedTuple):
    source: str
    item: str | None
    reason: str


@dataclass(frozen=True)
class Result:
    rows: pd.DataFrame
    excluded: list[Exclusion] = field(default_factory=list)
    counts: Mapping[str, int] = field(default_factory=dict)  # work done, shown with the run


def exclude(source: object, items: Iterable[str | None], reason: str) -> list[Exclusion]:
    return [Exclusion(str(source), item or None, reason) for item in items]
