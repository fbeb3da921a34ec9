from datetime import date

import numpy as np
import pandas as pd
import pytest

from benchmarks.verification_simulation import Voices
from bias_assets import InputError
from bias_assets.project import load_project
from bias_assets.readers.dates import parse_dates
from bias_assets.store import sign_offs
from bias_assets.workspace import Workspace
from tests.support import Folder, Listener, VendorProject

LATER = date(2999, 1, 1)
GAP = "FROM changes WHERE metric = 'conditional_gap' AND subgroup = 'tamil'"


@pytest.fixture
def vendor(tmp_path):
    return VendorProject(tmp_path)


def failed(project):
    return set(project.sql("FROM gated_findings WHERE counts_as = 'fail'")["metric"])


def test_a_worsening_inside_the_limit_fails_and_history_keeps_both_versions(vendor):
    vendor.scores -= 0.01 * vendor.tamil
    vendor.rescore(0)
    assert vendor.verdict() == "pass"
    vendor.accept("essays")
    assert vendor.verdict() == "pass"
    before = vendor.sql("FROM history ORDER BY ALL")
    vendor.rescore(-0.08 * vendor.tamil)
    assert vendor.verdict() == "fail"
    assert failed(vendor) == {"conditional_gap_worsening"}
    [change] = vendor.sql(GAP).itertuples()
    assert (change.from_model, change.from_gold, change.from_population) == pytest.approx((-0.08, 0, 0), abs=1e-9)
    crossed = vendor.sql("FROM findings WHERE unit = 'people' AND attribute IS NULL").set_index("metric")["estimate"]
    assert crossed.to_dict() == {
        "newly_fail": (vendor.tamil & (vendor.scores >= 5) & (vendor.scores < 5.08)).sum(),
        "newly_pass": 0,
    }

    assert Workspace(load_project(vendor.config)).clean(cache=True)[0] > 5
    assert vendor.stale("essays") == {}
    pd.testing.assert_frame_equal(vendor.sql("FROM history WHERE run < 3 ORDER BY ALL"), before)
    assert vendor.value("SELECT count(DISTINCT model_version) FROM history") == 2
    means = vendor.sql("SELECT avg(value) AS mean FROM essays.predictions_history GROUP BY run ORDER BY run")["mean"]
    assert list(means - means[0]) == pytest.approx([0, 0, -0.04])
    vendor.rescore(0.001)
    assert vendor.verdict() == "pass"


def test_a_change_is_split_into_model_gold_and_population(vendor):
    vendor.compute()
    vendor.accept("essays")
    vendor.rescore(0.02 * vendor.tamil)
    vendor.edit("vendor =", "vendor_v2 =")
    vendor.edit("pass_mark", 'gold = "median"\npass_mark')
    ratings = vendor.ratings.assign(value=vendor.ratings["value"] + 0.3 * np.tile(vendor.tamil, 3))
    ratings[ratings["item"] >= "essay0700"].to_csv(vendor.path / "ratings.csv", index=False)
    vendor.compute()
    [change] = vendor.sql(GAP).itertuples()
    assert (change.from_model, change.from_gold) == pytest.approx((0.02, -0.3), abs=0.01)
    assert 0 < abs(change.from_population) < 0.03
    assert change.accepted + change.from_model + change.from_gold + change.from_population == pytest.approx(
        change.current
    )
    assert "conditional_gap_worsening" not in failed(vendor)


def test_a_waiver_holds_until_it_expires_or_the_finding_worsens(vendor, monkeypatch):
    vendor.rescore(-0.2 * vendor.tamil)
    assert vendor.verdict() == "fail"
    with pytest.raises(InputError, match=r"(?s)matches none.*conditional_gap, l1: tamil"):
        vendor.accept("essays", waive=["qwk"], until=LATER)
    vendor.accept("essays", waive=["conditional_gap, L1"], until=LATER)
    assert vendor.verdict() == "pass"
    with monkeypatch.context() as patch:
        patch.setattr(sign_offs, "today", lambda: date(2999, 1, 2))
        assert vendor.verdict() == "fail"
        assert "expired after 2999-01-01" in vendor.value("SELECT flags FROM verdict")
    # The model is the same, but the raters now make its gap larger.
    vendor.ratings.assign(value=vendor.ratings["value"] + 0.1 * np.tile(vendor.tamil, 3)).to_csv(
        vendor.path / "ratings.csv", index=False
    )
    assert vendor.verdict() == "fail"
    assert set(vendor.sql("FROM gated_findings")["waiver"].dropna()) == {"lapsed"}


def test_only_fresh_results_are_signed_and_later_tolerances_are_flagged(vendor):
    with pytest.raises(InputError, match="out of date"):
        vendor.accept("essays")
    vendor.compute()
    vendor.accept("essays")
    vendor.append("tolerances = { smd = 0.5 }")
    vendor.edit('["l1"]', "[]")
    vendor.compute()
    assert vendor.value("SELECT flags FROM verdict").splitlines() == [
        "Since the sign-off, the tolerance of smd changed from 0.15 to 0.5.",
        "2 findings that were gated at the sign-off are no longer gated.",
    ]
    assert vendor.sql("FROM sign_offs")[["run", "accepted_by"]].to_numpy().tolist() == [[1, "the test"]]


def test_a_rolling_window(vendor, monkeypatch):
    vendor.append('window = { date = "date", days = 30 }')
    vendor.compute()
    assert list(vendor.sql("FROM essays.audited_items")["item"]) == list(vendor.items["item"][-300:])
    assert vendor.value("SELECT count(*) FROM excluded_rows WHERE reason LIKE '%outside the window'") == 1200
    assert vendor.value("SELECT max(n) FROM findings") == 300
    vendor.accept("essays")
    monkeypatch.setattr(sign_offs, "today", lambda: date(2026, 1, 20))
    vendor.edit("days = 30", 'days = 30, end = "today"')
    vendor.rescore(0.01)
    vendor.compute()
    assert vendor.value("SELECT max(n) FROM findings") == 200
    assert vendor.value("SELECT verdict FROM findings WHERE metric = 'any_worsening'") == "inconclusive"
    monkeypatch.setattr(sign_offs, "today", lambda: date(2026, 1, 21))
    assert "today" in vendor.stale("essays")


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-25",
        "25/03/2026",
        "3/25/26",
        "25.3.2026 14:05",
        "2026年3月25日",
        "March 25, 2026",
        "25 Mar 2026",
        20260325.0,
        "2026/3/25",
        "2026-03-25T23:30:00-08:00",
    ],
)
def test_dates_as_people_write_them(written):
    assert list(parse_dates(pd.Series([written, None]), "x")) == [pd.Timestamp("2026-03-25"), pd.NaT]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("03/04/2026", "day or the month"),
        ("46106", "not a date"),
        ("31/02/2026", "not a date"),
        ("25 March", "not a date"),
    ],
)
def test_doubtful_dates_are_refused(written, message):
    with pytest.raises(InputError, match=message):
        parse_dates(pd.Series([written]), "x")


def test_a_webhook_that_was_down_is_told_once_later(vendor, capsys):
    with Listener() as listener:
        vendor.append(f'webhook = "{listener.url}"')
        vendor.compute()
        listener.status = 500
        vendor.rescore(-0.5 * vendor.tamil)
        assert vendor.verdict() == "fail"
        assert "not told (status 500)" in capsys.readouterr().err
        listener.status = 200
        vendor.compute()
        vendor.compute()
    assert [(message["previous"], message["verdict"]) for message in listener.messages] == [("pass", "fail")]
    assert "secret-token" not in vendor.sql("FROM runs").to_csv()


def test_a_verifier_is_paired_on_its_trials_and_keeps_its_hard_list(tmp_path):
    project = Folder(tmp_path)
    trials = Voices(200, 60, minority=0.3).write(tmp_path, systems=1)
    project.append("replicates = 200\nworsening = { eer = 0.002 }")
    project.compute()
    project.accept("voice")
    hard = project.sql("SELECT enrol, test FROM voice.hard_trials")
    trials["system_0"] += 0.8 * (~trials["target"] & (trials["group"] == "minority"))
    trials = trials[trials["enrol"] >= "id10001"]
    trials[["system_0", "enrol", "test"]].to_csv(tmp_path / "system_0.txt", sep=" ", header=False, index=False)
    trials[["label", "enrol", "test"]].to_csv(tmp_path / "trials.txt", sep=" ", header=False, index=False)
    assert project.verdict() == "fail"
    assert {"eer_worsening", "false_accept_ratio_worsening"} <= failed(project)
    kept = hard[hard["enrol"] >= "id10001"].reset_index(drop=True)
    pd.testing.assert_frame_equal(project.sql("SELECT enrol, test FROM voice.hard_trials"), kept)
