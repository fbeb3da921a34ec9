"""The gold audit, from its files to its findings."""

import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from bias_assets.project import load_project
from bias_assets.scaffold import demo_folder, write_template
from tests.support import Folder

LABELS = """[audits.a]
kind = "gold"
task = "labels"
annotations = "votes.csv"
references = { released = "released.csv" }
systems = { fair = "fair.csv", biased = "biased.csv", constant = "constant.csv" }
gold = "released"
items = "items.csv"
groups = ["dialect"]
merge = { rude = "bad", hateful = "bad" }
replicates = 500
"""
N = 3000


def shuffle_rows(file, *, header):
    lines = file.read_text().splitlines()
    file.write_text("\n".join(lines[:header] + random.Random(0).sample(lines[header:], len(lines) - header)))


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Disputes go to whoever answered first, and one system errs more on one dialect."""
    folder, rng = Folder(tmp_path_factory.mktemp("labels"), LABELS), np.random.default_rng(0)
    items, names = (
        pd.DataFrame({"item": range(N), "dialect": rng.choice(["north", "south"], N)}),
        ["ok", "rude", "hateful"],
    )
    truth = rng.choice(names, N)

    def noisy(rate):
        return np.where(rng.random(N) < rate, rng.choice(names, N), truth)

    x, y, x_first = noisy(0.1), noisy(0.1), rng.random(N) < 0.5
    votes = [
        items[["item"]].assign(annotator=n, value=v, position=p)
        for n, v, p in (("x", x, 2 - x_first), ("y", y, 1 + x_first))
    ]
    pd.concat(votes).to_csv(folder.path / "votes.csv", index=False)
    items.to_csv(folder.path / "items.csv", index=False)
    layers = {"released": np.where(x_first, x, y), "fair": noisy(0.05), "constant": "ok"}
    for name, values in (layers | {"biased": noisy(np.where(items["dialect"] == "south", 0.3, 0.05))}).items():
        items[["item"]].assign(label=values).to_csv(folder.path / f"{name}.csv", index=False)
    folder.compute()
    return folder


def verdicts(folder, metric, by):
    rows = folder.sql(f"FROM findings WHERE metric = '{metric}' AND verdict <> 'info'").fillna({by: ""})
    return rows.groupby(by)["verdict"].agg(set).to_dict()


def test_a_planted_gap_fails_and_its_absence_passes(labels):
    found = verdicts(labels, "accuracy_gap", "model")
    assert (found["biased"], found["fair"]) == ({"fail"}, {"pass"})
    assert verdicts(labels, "accuracy_over_guessing", "model")["constant"] != {"pass"}


def test_a_default_by_position_fails_although_no_annotator_is_favoured(labels):
    found = verdicts(labels, "gold_lean", "variant")
    assert found["first_listed"] == {"fail"}
    assert found[""] != {"fail"}


def test_macro_f1_merges_and_what_they_hide(labels):
    pairs = labels.sql(
        "SELECT g.value g, p.value p FROM a.gold g JOIN a.predictions p USING (item) WHERE model = 'fair'"
    )
    scores = labels.sql("FROM findings WHERE model = 'fair' AND attribute IS NULL").fillna({"variant": ""})
    scores = scores.set_index(["metric", "variant"])["estimate"].to_dict()
    assert scores["macro_f1", ""] == pytest.approx(f1_score(pairs["g"], pairs["p"], average="macro"))
    hidden = labels.value(
        "SELECT sum(n) FROM a.confusions WHERE model = 'fair' AND reference = 'released' AND hidden_by_merge"
    )
    assert hidden / N == pytest.approx(scores["accuracy", "merged"] - scores["accuracy", ""])
    assert hidden > 0


def test_the_worklist_predicts_what_readjudication_does(labels, tmp_path):
    [top] = labels.sql("FROM a.worklist WHERE rank = 1").itertuples()
    changed = labels.copy_to(tmp_path / "p")
    released = pd.read_csv(changed.path / "released.csv", dtype=str)
    released.assign(label=released["label"].mask(released["item"] == top.item, top.alternative)).to_csv(
        changed.path / "released.csv", index=False
    )
    changed.compute()
    metric = top.finding.split(",")[0]
    query = f"SELECT estimate FROM findings WHERE metric = '{metric}' ORDER BY model, baseline, variant, subgroup"
    assert top.change != 0
    assert np.isclose(changed.sql(query) - labels.sql(query), top.change).any()


def test_shuffled_rows_change_no_finding(labels, tmp_path):
    shuffled = labels.copy_to(tmp_path / "p")
    for file in shuffled.path.glob("*.csv"):
        shuffle_rows(file, header=1)
    assert "answers" in shuffled.compute()
    pd.testing.assert_frame_equal(shuffled.findings(), labels.findings())


def test_spans_in_any_order_dead_metrics_and_the_export(tmp_path):
    shutil.copytree(demo_folder() / "pii", tmp_path / "pii")
    settings = (demo_folder() / "audits.toml").read_text()
    folder = Folder(
        tmp_path, settings[settings.index("[audits.pii]") : settings.index("[audits.voice]")] + "replicates = 200\n"
    )
    folder.compute()
    before = folder.findings()
    assert "f1 = f1 (boundary)" in set(before.loc[before["metric"] == "dead_metric", "variant"])  # no label is confused
    assert "f1 = f1 (overlap)" not in set(before["variant"])

    folder.edit('a = "pii/a.jsonl", b = "pii/b.jsonl"', 'b = "pii/b.jsonl", a = "pii/a.jsonl"')
    shutil.copy(tmp_path / "store/exports/pii/gold_record/gold.jsonl", tmp_path / "pii/released.jsonl")
    record = json.loads((tmp_path / "pii/released.jsonl").read_text().splitlines()[0])
    assert (set(record["annotations"]), record["settled"]) == ({"a", "b"}, "supplied")
    for file in tmp_path.glob("pii/*.jsonl"):
        shuffle_rows(file, header=0)
    folder.compute()
    pd.testing.assert_frame_equal(folder.findings(), before)


def test_everyone_giving_one_label(tmp_path):
    folder = Folder(tmp_path, '[audits.a]\nkind = "gold"\ntask = "labels"\nannotations = "votes.csv"')
    (tmp_path / "votes.csv").write_text("item,x,y\n" + "".join(f"{n},ok,ok\n" for n in range(20)))
    folder.compute()
    estimates = folder.sql("FROM a.agreement").set_index("metric")["estimate"]
    assert estimates[["krippendorff_alpha", "cohen_kappa"]].isna().all()
    assert estimates["raw_agreement"] == 1


def test_scores_with_a_pass_mark_and_no_annotators(tmp_path):
    settings = """[audits.a]
        kind = "gold"
        task = "scores"
        references = { human = { path = "s.csv", columns = { value = "human" } } }
        systems = { vendor = "s.csv", flat = { path = "s.csv", columns = { value = "flat" } } }
        groups = ["g", "h"]
        pass_mark = 3"""
    folder, n = Folder(tmp_path, settings), np.arange(200)
    table = pd.DataFrame({"id": n, "g": n % 2, "h": n // 100, "human": n % 5, "score": n % 5 - n % 2, "flat": 2})
    table.to_csv(tmp_path / "s.csv", index=False)
    folder.compute()
    rates = folder.sql("FROM findings WHERE model = 'vendor' AND metric LIKE 'selection%'").set_index(
        ["metric", "attribute", "subgroup"]
    )
    assert rates.loc[("selection_rate", "g x h", "0 x 1"), "estimate"] == pytest.approx(0.4)
    assert rates.loc[("selection_ratio", "g", "1"), "estimate"] == pytest.approx(0.5)
    assert verdicts(folder, "qwk", "model") == {"flat": {"fail"}, "vendor": {"pass"}}


def test_the_template_loads(tmp_path):
    assert "worklist" in load_project(write_template("gold", tmp_path)).audits["ner"].assets


def test_span_tables_without_texts_and_a_lone_annotator(tmp_path):
    settings = """[audits.two]
        kind = "gold"
        task = "spans"
        annotations = "marks.csv"
        [audits.one]
        kind = "gold"
        task = "spans"
        annotations = { path = "marks.csv", annotator = "x" }
        systems.s = { path = "marks.csv", annotator = "y" }"""
    folder = Folder(tmp_path, settings)
    rows = "".join(f"{n},x,0,4,A\n{n},y,0,{4 + n % 2},A\n" for n in range(20))
    (tmp_path / "marks.csv").write_text("item,annotator,start,end,label\n" + rows + "20,x,,,\n20,y,,,\n")
    folder.compute()
    assert folder.value("SELECT estimate FROM two.agreement WHERE metric = 'annotator_f1'") == 0.5
    scores = "SELECT estimate FROM findings WHERE audit = 'one' AND metric = 'f1' AND model = 's' AND variant IS NULL"
    assert folder.value(scores) == 0.5
