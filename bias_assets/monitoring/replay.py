"""How an audit measures its gated findings again, on any mix of two versions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Measure:
    function: str  # returns measurements
    inputs: tuple[str, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Replay:
    measures: tuple[Measure, ...]
    model: tuple[str, ...]  # the tables that hold the model's outputs; the first has a `model` column
    gold: tuple[str, ...]  # those that hold the gold
    align: Measure  # (accepted tables, current tables, **settings) -> both on their common items, or None

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in (*self.measures, self.align) for name in part.inputs))
