"""Choosing between a GPU and the processor."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Generic, TypeVar

import torch

from bias_assets.errors import InputError

Item = TypeVar("Item")
Output = TypeVar("Output")


@cache
def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.allow_tf32 = False  # by default, convolutions in fp32 keep only ten bits
    return torch.device("cuda")


def has_bfloat16() -> bool:
    if best_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


class Batcher(Generic[Item, Output]):
    """Gives a function batches of similar length, one batch at a time, and halves them when memory runs out.

    `budget` is a batch's rows times its longest. Other threads decode their inputs meanwhile.
    """

    def __init__(
        self, function: Callable[[list[Item]], Sequence[Output]], *, length: Callable[[Item], int], budget: int
    ) -> None:
        self._function, self._length, self.budget = function, length, budget
        self._turn = threading.Lock()

    def __call__(self, items: Sequence[Item]) -> list[Output]:
        waiting = sorted(range(len(items)), key=lambda at: -self._length(items[at]))
        outputs: dict[int, Output] = {}
        while waiting:
            with self._turn:
                longest = max(1, self._length(items[waiting[0]]))
                batch = waiting[: max(1, self.budget // longest)]
                try:
                    outputs.update(zip(batch, self._function([items[at] for at in batch]), strict=True))
                    waiting = waiting[len(batch) :]
                except torch.OutOfMemoryError as error:
                    if len(batch) == 1:
                        raise InputError(
                            "One input does not fit in the GPU's memory. Free some, or hide the GPU with "
                            'CUDA_VISIBLE_DEVICES="".'
                        ) from error
                    self.budget = len(batch) // 2 * longest
        return [outputs[at] for at in range(len(items))]
