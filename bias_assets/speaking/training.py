"""Training the head. Penalties are tuned by speaker-wise cross-validation, within the training speakers."""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_factor, cho_solve, eigh, solve_triangular

from bias_assets.errors import InputError
from bias_assets.result import Result, exclude
from bias_assets.speaking.head import Head
from bias_assets.speaking.scorer import Description, Fit, Scorer, speaker_key, stack
from bias_assets.stats.estimate import Floats
from bias_assets.streamed import blocks, mean_row

FOLDS = 5
COMPONENTS = 512
LANDMARKS = 1024
BASIS_ROWS = 5000  # enough to find the components, so that time grows in step with the data
RIDGES = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
KERNEL_WEIGHTS = (0.1, 2.0)  # of the Gaussian kernel, against the linear one


def training_rows(embeddings: pd.DataFrame, gold: pd.DataFrame, splits: pd.DataFrame) -> Result:
    rows = splits[(splits["use"] != "test") & splits["item"].isin(embeddings["item"])]
    unrated = rows.loc[~rows["item"].isin(gold["item"]) & (rows["use"] == "train"), "item"]
    rows = rows.merge(gold[["item", "value"]], on="item")
    if (count := rows["speaker"].nunique()) < FOLDS:
        raise InputError(
            f"Training needs {FOLDS} speakers with embeddings and gold values, and has {count}. "
            "Add some, or name a checkpoint with `model`."
        )
    if rows["value"].nunique() < 2:
        raise InputError("Every training recording has the same gold value, so there is nothing to learn.")
    return Result(rows, exclude("splits", unrated, "the item has no gold value"))


def train_scorer(
    embeddings: pd.DataFrame, gold: pd.DataFrame, splits: pd.DataFrame, *, encoder: str | None, seed: int
) -> Result:
    training = training_rows(embeddings, gold, splits)
    rows = training.rows
    head, fits = fit_head(
        stack(embeddings, rows["item"]),
        rows["value"].to_numpy(),
        speakers=rows["speaker"],
        cross_fit=bool((rows["use"] == "cross-fit").all()),
        seed=seed,
    )
    scorer = Scorer(head, Description(format="bias-assets kernel ridge 1", encoder=encoder, fits=fits))
    return Result(scorer.to_table(), training.excluded)


def fit_head(
    inputs: NDArray[np.float32], scores: Floats, *, speakers: pd.Series, cross_fit: bool = False, seed: int = 0
) -> tuple[Head, list[Fit]]:
    """One fit on everyone or, when cross-fitting, one for each fold that is left out."""
    trainer = Trainer(inputs, scores, speakers=speakers, cross_fit=cross_fit, seed=seed)
    return trainer.head_under(), trainer.fits


class Trainer:
    """Tunes the ridge penalties once. With `erase`, a column per concept, no component is linearly tied to one."""

    def __init__(
        self,
        inputs: NDArray[np.float32],
        scores: Floats,
        *,
        speakers: pd.Series,
        cross_fit: bool,
        seed: int,
        erase: Floats | None = None,
    ) -> None:
        codes, names = pd.factorize(speakers, sort=True)
        self._folds = np.random.default_rng(seed).permutation(len(names))[codes] % FOLDS
        self._head = head = _fit_hidden_layers(inputs, FOLDS if cross_fit else 1, seed)
        if erase is not None:
            eraser = torch.from_numpy(leace(_project(head, inputs), erase)).float()
            head.projection.weight.copy_(eraser @ head.projection.weight)
            head.kernel.landmarks.copy_(head.kernel.landmarks @ eraser.T)
        self._ridge = ridge = _FoldedRidge(head, inputs, scores, self._folds)
        self._training = [
            frozenset(range(FOLDS)) - ({index} if cross_fit else set()) for index in range(head.output.out_features)
        ]
        self.fits = []
        for training in self._training:
            rows = np.isin(self._folds, list(training))
            trials = {
                penalty: ridge.cross_validate(training, *penalty)[rows] for penalty in product(RIDGES, KERNEL_WEIGHTS)
            }
            best = min(trials, key=lambda penalty: np.mean((trials[penalty] - scores[rows]) ** 2))
            varies = min(np.ptp(trials[best]), np.ptp(scores[rows])) > 0
            r = round(np.corrcoef(trials[best], scores[rows])[0, 1], 6) if varies else None
            trained_on = sorted(map(speaker_key, speakers[rows].unique()))
            self.fits.append(Fit(ridge=best[0], kernel_weight=best[1], cross_validated_r=r, trained_on=trained_on))

    def head_under(self, contrasts: Callable[[NDArray[np.bool_]], Floats] | None = None, strength: float = 0) -> Head:
        """For a fit's rows, `contrasts` gives weights whose products with the scores are penalised like errors."""
        head = deepcopy(self._head)
        for index, (training, fit) in enumerate(zip(self._training, self.fits, strict=True)):
            rows = np.isin(self._folds, list(training))
            penalised = contrasts(rows) * np.sqrt(strength * rows.sum()) if contrasts and strength else None
            weights, bias = self._ridge.output_layer(training, fit.ridge, fit.kernel_weight, penalised)
            head.output.weight[index], head.output.bias[index] = torch.from_numpy(weights), bias
        return head


def leace(points: ArrayLike, concepts: Floats) -> Floats:
    """The least change that leaves centred points uncorrelated with the concepts (Belrose and others, 2023)."""
    centred = np.asarray(points, float) - np.asarray(points, float).mean(axis=0)
    covariance, tied = centred.T @ centred, centred.T @ np.nan_to_num(concepts - np.nanmean(concepts, axis=0))
    readers = np.linalg.pinv(covariance, 1e-8, hermitian=True) @ tied
    return np.eye(len(covariance)) - tied @ np.linalg.pinv(tied.T @ readers, 1e-8, hermitian=True) @ readers.T


def _project(head: Head, inputs: NDArray[np.float32]) -> torch.Tensor:
    return torch.cat([head.projection(head.input(torch.from_numpy(part))) for part in blocks(inputs)])


def _fit_hidden_layers(inputs: NDArray[np.float32], fits: int, seed: int) -> Head:
    """They see no score, which is why folds can share them."""
    sample = inputs[np.random.default_rng(seed).permutation(len(inputs))[:BASIS_ROWS]]
    mean = mean_row(inputs)
    sample -= mean
    scale = sample.std(axis=0)
    constant = np.ptp(sample, axis=0) == 0
    if constant.all():
        raise InputError("Every training recording has the same embedding, so there is nothing to learn from.")
    scale[constant] = 1
    sample /= scale
    axes, variance = _principal_axes(sample)
    axes /= np.sqrt(variance)  # a total variance of 1 sets the kernel's width
    landmarks = sample[:LANDMARKS] @ axes.T
    head = Head(inputs=inputs.shape[1], components=len(axes), landmarks=len(landmarks), fits=fits)
    for parameter, values in (
        (head.input.mean, mean),
        (head.input.scale, scale),
        (head.projection.weight, axes),
        (head.kernel.landmarks, landmarks),
    ):
        parameter.copy_(torch.from_numpy(values))
    return head


def _principal_axes(centred: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
    """And the variance along them. From the smaller Gram matrix, which is twice as fast as a randomised SVD."""
    is_wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if is_wide else centred.T @ centred
    squares, vectors = eigh(gram, subset_by_index=(max(0, len(gram) - COMPONENTS), len(gram) - 1), overwrite_a=True)
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
    squares, axes = squares[kept], vectors[:, kept].T
    return (axes / np.sqrt(squares)[:, None]) @ centred if is_wide else axes, squares.sum() / len(centred)


class _FoldedRidge:
    """Ridge regression on the kernel layer for any set of folds, from one pass over the data."""

    def __init__(self, head: Head, inputs: NDArray[np.float32], scores: Floats, folds: NDArray[np.int64]) -> None:
        self._linear = head.projection.out_features
        # Whitening by the landmarks' own kernel makes a plain ridge the kernel ridge penalty (Nystrom).
        among_landmarks = head.kernel(head.kernel.landmarks)[:, self._linear :].double().numpy()
        self._root = np.linalg.cholesky(among_landmarks + 1e-3 * np.eye(len(among_landmarks)))
        hidden = head.kernel(_project(head, inputs))
        features = np.column_stack([hidden.numpy(), np.ones(len(hidden))])
        curved = features[:, self._linear : -1]
        curved[:] = solve_triangular(self._root, curved.T, lower=True).T
        self._rows = [folds == fold for fold in range(FOLDS)]
        self._features = [features[rows] for rows in self._rows]
        grams = [part.T @ part for part in self._features]
        self._gram = lru_cache(FOLDS)(lambda folds: sum(grams[fold] for fold in sorted(folds)))
        self._targets = [part.T @ scores[rows] for part, rows in zip(self._features, self._rows, strict=True)]
        self._solve = cache(self._solve_once)

    def cross_validate(self, folds: frozenset[int], ridge: float, kernel_weight: float) -> Floats:
        predictions = np.full(len(self._rows[0]), np.nan)
        for fold in folds:
            solution = self._solve(folds - {fold}, ridge, kernel_weight)
            # Not `@`: numpy's BLAS threads would then spin, and halve the speed of scipy's next factorisation.
            predictions[self._rows[fold]] = np.einsum("ij,j->i", self._features[fold], solution)
        return predictions

    def output_layer(
        self, folds: frozenset[int], ridge: float, kernel_weight: float, contrasts: Floats | None = None
    ) -> tuple[Floats, float]:
        if contrasts is None:
            solution = self._solve(folds, ridge, kernel_weight)
        else:
            patterns: Any = sum(
                contrasts[:, rows] @ part for rows, part in zip(self._rows, self._features, strict=True)
            )
            solution = self._solve_once(folds, ridge, kernel_weight, patterns.T @ patterns)
        linear, curved, bias = np.split(solution, [self._linear, -1])
        return np.concatenate([linear, solve_triangular(self._root.T, curved)]), float(bias[0])

    def _solve_once(self, folds: frozenset[int], ridge: float, kernel_weight: float, extra: Any = 0) -> Floats:
        gram = self._gram(folds) + extra
        penalties = np.repeat([ridge, ridge / kernel_weight, 0], [self._linear, len(self._root), 1])
        gram[np.diag_indices_from(gram)] += penalties
        factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, sum(self._targets[fold] for fold in sorted(folds)), check_finite=False))
