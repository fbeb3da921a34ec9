"""The inference guard, for audits and for serving."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.text.identities import Identities


@dataclass(frozen=True)
class Guard:
    """`predict` turns a list of texts into a row of probabilities each, in the order of `labels`.

    With `identities`, the output filter answers as the model does when identity terms are made neutral.
    With `review`, a confidence inside that band is marked for a person to decide.
    """

    predict: Callable[[Sequence[str]], ArrayLike]
    labels: Sequence[str]
    identities: Identities | None = None
    review: tuple[float, float] | None = None

    def __call__(self, texts: Sequence[str]) -> pd.DataFrame:
        """label, confidence, probabilities, filtered (the filter changed the label) and review.

        A text that the model cannot take has no label, and goes to review.
        """
        if isinstance(texts, str):
            raise TypeError("Pass a list of texts.")
        texts = list(texts)
        neutral = [self.identities.neutralise(text) or text for text in texts] if self.identities else texts
        rows = {text: row for row, text in enumerate(dict.fromkeys([*texts, *neutral]))}
        found = np.asarray(self.predict(list(rows)), float) if rows else np.zeros((0, len(self.labels)))
        plain, probabilities = (found[[rows[text] for text in side]] for side in (texts, neutral))
        confidence, best = probabilities.max(axis=1), probabilities.argmax(axis=1)
        low, high = self.review or (np.inf, np.inf)
        return pd.DataFrame(
            {
                "label": pd.Series(np.array(self.labels)[best], dtype="str").where(~np.isnan(confidence)),
                "confidence": confidence,
                "probabilities": pd.Series(list(probabilities.astype(np.float32)), dtype=object),
                "filtered": best != plain.argmax(axis=1),
                "review": np.isnan(confidence) | ((low <= confidence) & (confidence <= high)),
            }
        )
