import numpy as np
import pandas as pd
import pytest

from benchmarks.verification_simulation import Voices
from bias_assets.findings.exclusions import measure_exclusions
from tests.support import Folder, VendorProject

BLOCKING = "SELECT subgroup FROM gated_findings WHERE metric = 'excluded_share'"


def test_a_fair_scorer_cannot_pass_when_many_items_or_one_groups_go_unscored(tmp_path):
    project = VendorProject(tmp_path)
    scores = pd.read_csv(tmp_path / "scores.csv")  # even rows are one group's
    for lost, blocking in ((range(60), []), (range(0, 120, 2), ["tamil"]), (range(90), ["everyone"])):
        scores.drop(lost).to_csv(tmp_path / "scores.csv", index=False)
        assert project.verdict() == ("inconclusive" if blocking else "pass")
        assert project.sql(BLOCKING)["subgroup"].fillna("everyone").tolist() == blocking


def test_so_with_trials(tmp_path):
    trials = Voices(60, 20).write(tmp_path, 1)
    lines = pd.Series((tmp_path / "system_0.txt").read_text().splitlines())
    of_minority = np.flatnonzero(np.arange(len(trials)) // 2 % 60 < 30)
    (tmp_path / "system_0.txt").write_text("\n".join(lines.drop(of_minority[:80])))
    assert Folder(tmp_path).verdict() != "pass"
    assert Folder(tmp_path).value(BLOCKING) == "minority"


@pytest.mark.parametrize("count", [100, 1000])
def test_a_few_losses_at_random_rarely_block(count):
    random, items = np.random.default_rng(0), pd.DataFrame({"item": range(count), "cluster": range(count)})
    groups = items[["item"]].assign(attribute="a", subgroup=random.choice(list("xyz"), count, p=[0.6, 0.3, 0.1]))
    trials = [measure_exclusions(items.assign(lost=random.random(count) < 0.02), groups) for _ in range(100)]
    assert np.mean([rows["limit"].notna().any() for rows in trials]) <= 0.07
