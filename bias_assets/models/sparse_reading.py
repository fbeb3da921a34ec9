"""Computing a transformer's last block only at the positions that are read."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

# The last block's layers that act on each position alone and feed no other. Keys and values feed all.
POSITION_WISE = re.compile(
    r"(^|\.)(query|q_lin|q_proj|out_lin|o_proj|out_proj|dense|lin1|lin2|c_proj|c_fc|(gate|up|down)_proj)$"
)


class SparseReading:
    """Inside `at`, the block's other positions hold nonsense. Each thread has its own positions."""

    def __init__(self, model: Any) -> None:
        self._running = threading.local()
        depth = getattr(model.config, "num_hidden_layers", 0)
        stacks = [part for part in model.base_model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
        if len(stacks) == 1 and depth:
            for name, layer in list(stacks[0][-1].named_modules()):
                if POSITION_WISE.search(name):
                    stacks[0][-1].set_submodule(name, _OnlyWhereRead(layer, self))

    @property
    def positions(self) -> tuple[Tensor, Tensor] | None:
        return getattr(self._running, "positions", None)

    @contextmanager
    def at(self, rows: Tensor, columns: Tensor) -> Iterator[None]:
        self._running.positions = rows, columns
        try:
            yield
        finally:
            self._running.positions = None


class _OnlyWhereRead(nn.Module):
    def __init__(self, layer: nn.Module, reading: SparseReading) -> None:
        super().__init__()
        self.layer, self.reading = layer, reading

    def forward(self, states: Tensor) -> Tensor:
        positions = self.reading.positions
        if positions is None or states.dim() != 3:
            return self.layer(states)
        read = self.layer(states[positions])
        return read.new_zeros(*states.shape[:2], read.shape[-1]).index_put_(positions, read)
