"""The quick default: logistic regression on TF-IDF n-grams, saved without a pickle."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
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
        cls, texts: Sequence[str], labels: Sequence[str], weights: Floats, language: Language
    ) -> "LinearClassifier":
        options = FEATURES[language] | {"sublinear_tf": True}
        vectoriser = TfidfVectorizer(min_df=2, **options)
        try:
            features = vectoriser.fit_transform(texts)
        except ValueError as error:
            raise InputError("No word occurs in two training texts, so there is nothing to learn from.") from error
        model = LogisticRegression(C=10, max_iter=1000, tol=1e-6).fit(features, labels, sample_weight=weights)
        rows, intercepts = model.coef_, model.intercept_
        if len(rows) == 1:
            rows, intercepts = np.vstack([np.zeros_like(rows), rows]), np.append(0, intercepts)
        return cls(list(model.classes_), options, vectoriser, rows, intercepts)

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
