"""A Python callable as a classifier."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bias_assets.errors import InputError
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.text_runner import run_by_length
from bias_assets.models.user_code import import_function
from bias_assets.settings import fold_name
from bias_assets.stats.estimate import Floats

BATCH = 256


class FunctionClassifier:
    """The function takes a list of texts. For each it gives a label, a probability, or a dict or row of them."""

    def __init__(self, function: str, labels: Sequence[str], *, version: str, cache: ItemCache | None = None) -> None:
        self.labels, self._name, self._version = list(labels), function, f"{version}/{labels}"
        self._cache = cache or ItemCache()
        self._columns = {fold_name(label): column for column, label in enumerate(labels)}

    def __call__(self, texts: Sequence[str]) -> Floats:
        keys = [f"{self._version}/{text}" for text in texts]
        options: dict[str, Any] = {"batch_tokens": BATCH, "side_by_side": False, "label": "Classifying"}
        return np.array(
            run_by_length(texts, self._load, length=lambda _: 1, keys=keys, cache=self._cache, **options), float
        )

    def _load(self) -> Callable[[list[str]], list[Vector]]:
        function = import_function(self._name)

        def classify(texts: list[str]) -> list[Vector]:
            try:
                return [self._row(output) for output, _ in zip(function(texts), texts, strict=True)]
            except Exception as error:
                raise InputError(
                    f"{self._name} failed on {len(texts)} texts: {type(error).__name__}: {error}"
                ) from error

        return classify

    def _row(self, output: Any) -> Any:
        if isinstance(output, str | int | np.integer | np.bool_):
            name = fold_name(str(output))
            output = {name if name in self._columns or isinstance(output, str) else str(int(output)): 1}
        if isinstance(output, Mapping):
            row = np.zeros(len(self.labels))
            for label, probability in output.items():
                if fold_name(str(label)) not in self._columns:
                    raise ValueError(f"its label {label!r} is none of {self.labels}; list its own with `classes`")
                row[self._columns[fold_name(str(label))]] = probability
        else:
            row = np.asarray(output, float).ravel()
            row = np.append(1 - row, row) if len(row) == 1 else row
        if len(row) != len(self.labels) or not (row.min() >= 0 and abs(row.sum() - 1) < 0.02):
            raise ValueError(f"it must give labels, or probabilities of {self.labels}, and gave {str(output)[:60]}")
        return row.astype(np.float32)
