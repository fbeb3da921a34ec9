"""Each model's activations and gradients by layer, wherever they come from."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np
import pandas as pd

from bias_assets import streamed
from bias_assets.models.gradients import LayerView
from bias_assets.speaking.scorer import Scorer, stack
from bias_assets.speaking.settings import HEAD_LAYERS

SCORE = "score"  # the only layer of a scorer that cannot be opened
GATED_LAYERS = ("input", SCORE)


def layer_views(
    sources: Sequence[pd.DataFrame], items: pd.DataFrame, layers: Sequence[str]
) -> Iterator[tuple[str, str, LayerView]]:
    """Model, layer and view, for the `item` and `cluster` of each row.

    `sources` are stored activations, predictions, or built-in scorers with embeddings, which are cheap to read again.
    """
    for table in sources:
        if "weights" in table:
            model, embeddings = Scorer.from_table(table), next(t for t in sources if "embedding" in t)
            if own := [layer for layer in layers if layer in HEAD_LAYERS]:
                views = model.inspect(own, stack(embeddings, items["item"]), items["cluster"])
                yield from zip(repeat(model.name), own, views)
        elif "embedding" not in table:
            stored = table if "layer" in table else _as_activations(table)
            for (name, layer), rows in stored[stored["layer"].isin(layers)].groupby(["model", "layer"]):
                rows = rows.set_index("item").loc[items["item"]]
                fits = rows["fit"].to_numpy()
                yield (
                    name,
                    layer,
                    LayerView(
                        rows["score"].to_numpy(),
                        streamed.stack(rows["activation"]),
                        streamed.stack(rows["gradient"]),
                        fits,
                    ),
                )


def _as_activations(predictions: pd.DataFrame) -> pd.DataFrame:
    values = predictions[["value"]].to_numpy()
    return predictions.assign(
        layer=SCORE, score=predictions["value"], activation=list(values), gradient=list(np.ones_like(values))
    )
