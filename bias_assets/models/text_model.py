"""What the classifiers and the language models share: a Hugging Face model that runs on token ids."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import transformers
from torch import Tensor

from bias_assets.models.cpu_layers import speed_up
from bias_assets.models.devices import Batcher, best_device
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.pretrained import Pretrained
from bias_assets.models.text_runner import run_by_length

Item = TypeVar("Item")
Ids = tuple[int, ...]
TOKENS_PER_BATCH = {"cpu": 768, "cuda": 16_384}
_loading = threading.RLock()


class TextModel:
    """Its weights are loaded when something is not in the cache, and only in the process that computes it."""

    def __init__(self, source: Pretrained, version: str, cache: ItemCache | None) -> None:
        self.config, self.tokenizer = source.load(transformers.AutoConfig), source.load(transformers.AutoTokenizer)
        self._source, self._version, self.cache = source, version, cache or ItemCache()
        self._loaded: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None}

    @property
    def loaded(self) -> Any:
        """What `_load` returns."""
        with _loading, self._source.explaining_errors():
            self._loaded = self._loaded or self._load()
        return self._loaded

    def _load(self) -> Any:
        raise NotImplementedError

    def _weights(self, head: Any) -> Any:
        speed_up(model := self._source.model(head).to(best_device()))
        return model

    def _run(
        self,
        task: str,
        items: Sequence[Item],
        function: Callable[[list[Item]], Sequence[Vector]],
        *,
        length: Callable[[Item], int],
        label: str,
    ) -> list[Vector]:
        """`task` sets these outputs apart in the cache."""

        def load() -> Callable[[list[Item]], Sequence[Vector]]:
            run, device = torch.inference_mode()(function), best_device().type
            assert self.loaded
            return run if device == "cpu" else Batcher(run, length=length, budget=TOKENS_PER_BATCH[device])

        keys, tokens = [f"{self._version}/{task}/{item}" for item in items], TOKENS_PER_BATCH[best_device().type]
        return run_by_length(items, load, length=length, keys=keys, cache=self.cache, label=label, batch_tokens=tokens)


def as_tensor(ids: Sequence[Sequence[int]]) -> Tensor:
    return torch.tensor(ids, device=best_device())
