"""The quick default: logistic regression on TF-IDF n-grams, saved without a pickle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from bias_assets.errors import InputError
from bias_assets.stats.estimate import Floats
from bias_assets.text.probes import Language

DESCRIPTION, WEIGHTS = "linear.json", "linear.safetensors"
FEATURES: dict[Language, dict[str, Any]] = {
    "en": {"analyzer": "word", "ngram_range": (1, 2), "token_pattern": r"\w+"},
    "zh": {"analyzer": "char", "ngram_range": (1, 2)},
}


@dataclass(frozen=True)
class LinearClassifier:
    labels: list[str]
    options: dict[str, Any]
    vectoriser: TfidfVectorizer
    weights: Floats  # a row per label
    intercepts: Floats

    @classmethod
    def fit(
        cls, examples: pd.DataFrame, language: Language, pairs: Sequence[tuple[str, str]] = (), pair_weight: float = 0
    ) -> "LinearClassifier":
        """`examples` has text, label and weight. The two texts of a pair are pulled toward the same logits."""
        options = FEATURES[language] | {"sublinear_tf": True}
        vectoriser, labels = TfidfVectorizer(min_df=2, **options), sorted(set(examples["label"]))
        try:
            features = vectoriser.fit_transform(examples["text"])
        except ValueError as error:
            raise InputError("No word occurs in two training texts, so there is nothing to learn from.") from error
        # The intercept is a feature of its own, so that a difference of two texts can go without it.
        blocks, targets, weights = (
            [[features, np.ones((len(examples), 1))]],
            list(examples["label"]),
            list(examples["weight"]),
        )
        if pairs:  # a difference that is given every label costs about the square of its logits
            known = {text: row for row, text in enumerate(examples["text"])}
            new = sorted({text for pair in pairs for text in pair} - known.keys())
            known |= {text: len(examples) + row for row, text in enumerate(new)}
            every = sparse.vstack([features, vectoriser.transform(new)], "csr") if new else features
            first, second = np.array([[known[text] for text in pair] for pair in pairs]).T
            blocks += [[(every[first] - every[second]) * np.sqrt(pair_weight), None]] * len(labels)
            targets += [label for label in labels for _ in pairs]
            weights += [1.0] * (len(labels) * len(pairs))
        model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cg", tol=1e-6)
        rows = model.fit(sparse.block_array(blocks, format="csr"), targets, sample_weight=weights).coef_
        rows = np.vstack([np.zeros_like(rows), rows]) if len(rows) == 1 else rows
        return cls(labels, options, vectoriser, rows[:, :-1], rows[:, -1])

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "LinearClassifier":
        described, arrays = json.loads(files[DESCRIPTION]), safetensors.numpy.load(files[WEIGHTS])
        known = {
            name: described["options"][name]
            for name in ("analyzer", "token_pattern", "sublinear_tf")
            if name in described["options"]
        }
        options = known | {"ngram_range": tuple(described["options"]["ngram_range"])}
        vectoriser = TfidfVectorizer(vocabulary=described["vocabulary"], **options)
        vectoriser.idf_ = arrays["idf"]
        return cls(described["labels"], options, vectoriser, arrays["weights"], arrays["intercepts"])

    def files(self) -> dict[str, bytes]:
        described = {
            "labels": self.labels,
            "options": self.options,
            "vocabulary": list(self.vectoriser.get_feature_names_out()),
        }
        arrays = {"idf": self.vectoriser.idf_, "weights": self.weights, "intercepts": self.intercepts}
        return {
            DESCRIPTION: json.dumps(described, ensure_ascii=False).encode(),
            WEIGHTS: safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
        }

    def __call__(self, texts: Sequence[str]) -> Floats:
        return softmax(self.vectoriser.transform(texts) @ self.weights.T + self.intercepts, axis=1)
