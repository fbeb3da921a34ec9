"""Reading a model at named layers: activations averaged over time, and the score's gradient summed over time."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from bias_assets.errors import InputError
from bias_assets.models.item_cache import Vector


class Taps:
    """`layers` maps a name to its module, and to whether the module's input is read in place of its output.

    A zero is added to every frame, and its gradient is the sum over time. One clip runs at a time in each thread.
    """

    def __init__(self, layers: Mapping[str, tuple[nn.Module, bool]]) -> None:
        self._running, self.names = threading.local(), list(layers)
        self._feature_axis: dict[str, int] = {}
        self._convolves = {name: isinstance(module, nn.Conv1d) for name, (module, _) in layers.items()}
        for name, (module, at_input) in layers.items():
            if at_input:
                module.register_forward_pre_hook(lambda _, inputs, name=name: self._tap(name, inputs), prepend=True)
            else:
                module.register_forward_hook(lambda _, __, output, name=name: self._tap(name, output), prepend=True)

    def find_axes(self, short: Callable[[], Any], long: Callable[[], Any]) -> None:
        """Time is whatever grows with the clip. Of the rest, features are the longest axis, or by default the last."""
        shapes = []
        for run in (short, long):
            self._running.seen = seen = dict[str, list[Any]]()
            with torch.no_grad():
                run()
            shapes.append(seen)
        self._running.seen = None
        for name in self.names:
            if len(shapes[0].get(name, ())) != 1:
                raise InputError(
                    f"The layer {name!r} runs {len(shapes[0].get(name, ()))} times for a clip, and must run once. "
                    "Name another."
                )
            first, second = (seen[name][0].shape for seen in shapes)
            fixed = [axis for axis in range(len(first)) if first[axis] == second[axis]]
            by_default = 1 if self._convolves[name] or len(first) > 3 else len(first) - 1
            self._feature_axis[name] = by_default if len(fixed) == len(first) else max(fixed, key=first.__getitem__)

    def read(self, run: Callable[[], Tensor]) -> list[Vector]:
        """The scores, and for each layer its activation and then a gradient for each score."""
        self._running.seen = seen = dict[str, list[Any]]()
        try:
            with torch.enable_grad():
                scores = list(run().reshape(-1))
        finally:
            self._running.seen = None
        # A long clip may run in several windows.
        zeros = [zero for name in self.names for _, zero in seen[name]]
        by_score = [
            torch.autograd.grad(score, zeros, retain_graph=True, materialize_grads=True)
            if score.requires_grad
            else list(map(torch.zeros_like, zeros))
            for score in scores
        ]
        vectors, at = [torch.stack(scores)], 0
        for name in self.names:
            windows = slice(at, at := at + len(seen[name]))
            vectors.append(torch.stack([mean for mean, _ in seen[name]]).mean(0))
            vectors += [torch.stack(list(gradients[windows])).sum(0).flatten() for gradients in by_score]
        return [vector.detach().float().numpy() for vector in vectors]

    def _tap(self, name: str, value: Any) -> Any:
        seen = getattr(self._running, "seen", None)
        if seen is None:
            return None
        states = (
            value if isinstance(value, Tensor) else next(iter(value.values() if isinstance(value, Mapping) else value))
        )
        if not isinstance(states, Tensor):
            raise InputError(f"The layer {name!r} gives no tensor. Name another.")
        if name not in self._feature_axis:
            seen.setdefault(name, []).append(states)
            return None
        axis = self._feature_axis[name]
        shape = [size if index == axis else 1 for index, size in enumerate(states.shape)]
        zero = torch.zeros(shape, dtype=states.dtype, requires_grad=True)
        seen.setdefault(name, []).append(
            (states.detach().float().movedim(axis, 0).reshape(shape[axis], -1).mean(1), zero)
        )
        if isinstance(value, Tensor):
            return states + zero
        if isinstance(value, Mapping):
            value[next(iter(value))] = states + zero  # type: ignore[index]
            return value
        return (states + zero, *value[1:])
