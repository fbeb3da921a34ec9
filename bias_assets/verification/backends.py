"""Scoring pairs of embeddings by cosine, LDA and PLDA.

Each back end maps an embedding to a point and an offset, and scores a pair as a.b + offset(a) + offset(b).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from bias_assets.errors import InputError
from bias_assets.readers.trial_ids import match_ids
from bias_assets.stats.estimate import Floats
from bias_assets.verification.listing import encode_ids

MAX_COMPONENTS = 400
MIN_SPEAKERS = 5


def cosine(vectors: Floats) -> tuple[Floats, Floats]:
    return normalize(vectors), np.zeros(len(vectors))


class SpeakerSpace:
    """Directions in which each speaker's recordings have unit variance, and speakers differ most."""

    def __init__(self, vectors: Floats, speakers: ArrayLike) -> None:
        codes = pd.factorize(np.asarray(speakers))[0]
        counts = np.bincount(codes)
        self._mean = vectors.mean(axis=0)
        means = pd.DataFrame(vectors).groupby(codes).mean().to_numpy()
        repeated = counts[codes] > 1
        residuals = (vectors - means[codes])[repeated] * np.sqrt(counts / np.maximum(counts - 1, 1))[
            codes[repeated], None
        ]
        within = ledoit_wolf(residuals, assume_centered=True)[0]
        within += 1e-9 * vectors.var() * np.eye(len(within))
        spread, directions = linalg.eigh(np.atleast_2d(np.cov(means.T)), within)
        kept = slice(None, -len(counts), -1)
        self._directions = directions[:, kept]
        self._between = np.maximum(spread[kept] - np.mean(1 / counts), 0)  # speakers' means carry some noise

    def project(self, vectors: Floats) -> Floats:
        return (vectors - self._mean) @ self._directions

    def lda(self, vectors: Floats) -> tuple[Floats, Floats]:
        return cosine(self.project(vectors))

    def plda(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood ratio of the two-covariance model."""
        x, between = self.project(vectors), self._between
        shared = between / (2 * between + 1)
        constant = np.sum(2 * np.log1p(between) - np.log1p(2 * between)) / 2
        return x * np.sqrt(shared), (constant - x**2 @ (shared * between / (between + 1))) / 2


def score_trials(
    trials: pd.DataFrame, splits: pd.DataFrame, embeddings: pd.DataFrame, *, backends: Sequence[str], seed: int
) -> pd.DataFrame:
    """LDA and PLDA are fitted on the speakers who are in no trial."""
    enrol, test, ids = encode_ids(trials)
    rows = match_ids(ids, embeddings["item"])
    if (rows < 0).all():
        raise InputError(f"The trials name none of the recordings: {ids[0]!r} against {embeddings['item'][0]!r}.")
    vectors = np.stack(embeddings["embedding"])
    speakers = embeddings["item"].map(splits.set_index("item")["speaker"])
    others = ~speakers.isin(speakers[rows[rows >= 0]]).to_numpy()
    mapped = {"cosine": cosine(vectors[rows].astype(float))} if "cosine" in backends else {}
    if fitted := sorted(set(backends) - {"cosine"}):
        if (speakers[others].value_counts() > 1).sum() < MIN_SPEAKERS:
            raise InputError(
                f"{fitted[0]} needs {MIN_SPEAKERS} speakers who are in no trial, with two recordings each. "
                'Add a train split, or set backends = ["cosine"].'
            )
        reduced = _reduce(vectors, others, speakers[others].nunique(), seed)
        space = SpeakerSpace(reduced[others], speakers[others])
        mapped |= {name: getattr(space, name)(reduced[rows]) for name in fitted}
    scored = np.flatnonzero((rows[enrol] >= 0) & (rows[test] >= 0))
    tables = []
    for name, (points, offsets) in mapped.items():
        blocks = np.array_split(scored, len(scored) * points.shape[1] // 200_000 + 1)
        products = np.concatenate([np.einsum("ij,ij->i", points[enrol[at]], points[test[at]]) for at in blocks])
        scores = products + offsets[enrol[scored]] + offsets[test[scored]]
        tables.append(pd.DataFrame({"model": name, "trial": scored, "score": scores}))
    return pd.concat(tables)


def _reduce(vectors: Floats, training: np.ndarray, speakers: int, seed: int) -> Floats:
    """Standardised, cut to as many components as the recordings can estimate, and of unit length."""
    vectors = StandardScaler().fit(vectors[training]).transform(vectors)
    components = min(MAX_COMPONENTS, max(2, (int(training.sum()) - speakers) // 2))
    if components < vectors.shape[1]:
        vectors = PCA(components, random_state=seed).fit(vectors[training]).transform(vectors)
    return normalize(vectors.astype(float))
