import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.simulation import simulate_exam
from bias_assets import InputError
from bias_assets.speaking.scorer import Scorer, checkpoint_files, load_checkpoint, predict
from bias_assets.speaking.training import fit_head, train_scorer
from bias_assets.speech.clips import assign_splits

EXAM = simulate_exam(train=40, test=20)
GOLD = EXAM.ratings.groupby("item", as_index=False)["value"].mean()
SPLITS = assign_splits(EXAM.recordings)


def train(gold=GOLD, splits=SPLITS, embeddings=EXAM.embeddings):
    return train_scorer(embeddings, gold, splits, encoder="a", seed=0).rows


def test_the_head_is_kernel_ridge_regression():
    inputs = np.stack(EXAM.embeddings["embedding"])
    scores = GOLD["value"].to_numpy() + 2 * np.sin(2 * inputs[:, 0])
    head, [fit] = fit_head(inputs[:160], scores[:160], speakers=EXAM.recordings["speaker"][:160])
    points = head.projection(head.input(torch.from_numpy(inputs))).double().numpy()
    kernel = points @ points.T + fit.kernel_weight * rbf_kernel(points, gamma=0.5) + 1e5  # a free intercept
    expected = KernelRidge(alpha=fit.ridge, kernel="precomputed").fit(kernel[:160, :160], scores[:160])
    np.testing.assert_allclose(head(torch.from_numpy(inputs))[:, 0], expected.predict(kernel[:, :160]), atol=0.02)


def test_nothing_about_the_test_split_reaches_the_scorer():
    test = (SPLITS["use"] == "test").to_numpy()
    other_gold = GOLD.assign(value=np.where(test, 0, GOLD["value"]))
    other_vectors = EXAM.embeddings.assign(embedding=EXAM.embeddings["embedding"] * np.where(test, 9, 1).astype("f4"))
    assert train(other_gold, embeddings=other_vectors)["weights"][0] == train()["weights"][0]


def test_a_cross_fitted_score_ignores_its_own_speakers_gold():
    splits = assign_splits(EXAM.recordings.assign(split=None))
    before = predict(train(splits=splits), EXAM.embeddings, splits).rows
    own = (splits["speaker"] == "0003").to_numpy()
    after = predict(train(GOLD.assign(value=GOLD["value"] + 50 * own), splits), EXAM.embeddings, splits).rows
    assert len(before) == len(splits)
    assert np.corrcoef(before["value"], GOLD["value"])[0, 1] > 0.8
    np.testing.assert_array_equal(before["value"][own], after["value"][own])
    assert not np.allclose(before["value"][~own], after["value"][~own])


def test_gradients_match_finite_differences():
    scorer, inputs = Scorer.from_table(train()), np.stack(EXAM.embeddings["embedding"][-5:])
    view, _ = scorer.inspect(["input", "kernel"], inputs, pd.Series(["new"] * 5))
    step = 0.01 * torch.eye(inputs.shape[1])[3]
    up, down = (
        scorer.head.output(scorer.head.kernel(scorer.head.projection(torch.from_numpy(view.activations) + s)))
        for s in (step, -step)
    )
    np.testing.assert_allclose(view.gradients[:, 3], (up - down)[:, 0] / 0.02, atol=2e-3)


@pytest.fixture
def checkpoint(tmp_path):
    for name, content in checkpoint_files(train()).items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_a_checkpoint_is_never_audited_on_its_training_speakers(checkpoint):
    result = predict(load_checkpoint(folder=checkpoint, encoder="a"), EXAM.embeddings, SPLITS.assign(use="cross-fit"))
    pd.testing.assert_frame_equal(result.rows, predict(train(), EXAM.embeddings, SPLITS).rows)
    assert len(result.excluded) == 160


def test_checkpoints_that_do_not_fit_are_refused(checkpoint):
    with pytest.raises(InputError, match="trained on a, but this audit embeds with b"):
        load_checkpoint(folder=checkpoint, encoder="b")
    short = EXAM.embeddings.assign(embedding=[vector[:5] for vector in EXAM.embeddings["embedding"]])
    with pytest.raises(InputError, match="12 numbers, but these have 5"):
        predict(load_checkpoint(folder=checkpoint, encoder=None), short, SPLITS)
    (checkpoint / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="is damaged"):
        load_checkpoint(folder=checkpoint, encoder="a")
    (checkpoint / "scorer.json").write_text(json.dumps({"format": "other"}))
    with pytest.raises(InputError, match=r"scorer\.json, format"):
        load_checkpoint(folder=checkpoint, encoder="a")
