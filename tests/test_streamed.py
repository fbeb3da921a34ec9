import numpy as np
import pandas as pd
import pytest

from bias_assets import streamed
from bias_assets.readers import parquet


@pytest.fixture
def little_memory(monkeypatch):
    for module in (streamed, parquet):
        monkeypatch.setattr(module, "IN_MEMORY_BYTES", 1000)
        monkeypatch.setattr(module, "BLOCK_ROWS", 37)


def test_an_array_on_disk_acts_like_one_in_memory(little_memory):
    random = np.random.default_rng(0)
    plain, left, right = random.normal(size=(100, 7)), random.normal(size=(3, 100)), random.normal(size=(7, 2))
    spilled = streamed.stack(plain)
    assert type(spilled) is not np.ndarray
    for use in (
        lambda rows: rows @ right,
        lambda rows: rows @ right[:, 0],
        lambda rows: left @ rows,
        lambda rows: left[0] @ rows,
        lambda rows: rows[left[0] > 0],
        lambda rows: rows[np.array([99, 0, 50])],
        streamed.mean_row,
    ):
        np.testing.assert_allclose(use(spilled), use(plain))


def test_a_streamed_audit_has_the_same_findings(finished, project, little_memory):
    for file in (project.path / "store/receipts").iterdir():
        file.unlink()
    assert "tcav_scores" in project.compute()
    pd.testing.assert_frame_equal(project.findings(), finished.findings(), atol=2e-3, rtol=2e-3)
