"""The direction of an identity in a model's space, from seed pairs."""

from typing import Any

import numpy as np

from bias_assets.text.probes import Identity

MIN_SEED_PAIRS = 20


def count_seed_pairs(identity: Identity) -> int:
    return len(identity.terms) * (len(identity.groups) - 1)


def seed_words(identity: Identity) -> list[str]:
    return [word for row in identity.terms for word in row.words]


def identity_direction(identity: Identity, seed_vectors: Any) -> np.ndarray:
    """The first principal component of the terms about their rows' means, pointing to the first group."""
    vectors = np.asarray(seed_vectors, float)
    rows = vectors.reshape(len(identity.terms), len(identity.groups), -1)
    centred = rows - rows.mean(axis=1, keepdims=True)
    direction = np.linalg.svd(centred.reshape(len(vectors), -1), full_matrices=False)[2][0]
    return direction * (1 if centred[:, 0].mean(axis=0) @ direction >= 0 else -1)


def unit_rows(vectors: Any) -> np.ndarray:
    vectors = np.asarray(vectors, float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
