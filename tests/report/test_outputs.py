"""The gate, the report and the exports, with awkward group names."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.support import VendorProject, cli

NAMES = ["<script>alert(1)</script>", "=1+1", "广东话"]


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    project = VendorProject(tmp_path_factory.mktemp("vendor"))
    project.items["l1"] = np.tile(NAMES, 500)
    project.items.loc[:3, "l1"] = "Ainu"
    project.items.assign(text="a private essay").to_csv(project.path / "items.csv", index=False)
    project.compute()
    project.accept("essays")
    project.rescore(-0.4 * (project.items["l1"] == NAMES[0]))
    return project


def test_the_gate_runs_first_and_writes_both_formats(vendor):
    done = cli("gate", "--markdown", "gate.md", "--junit", "gate.xml", cwd=vendor.path)
    assert done.returncode == 1, done.stderr
    text, suite = (vendor.path / "gate.md").read_text(), ElementTree.parse(vendor.path / "gate.xml").find("testsuite")
    assert "## essays: fail" in text
    assert "<script>" not in text
    assert "Ainu" not in text
    assert int(suite.get("failures")) == vendor.value("SELECT n_fail FROM verdict") > 0
    assert any(NAMES[0] in case.get("name") for case in suite.findall("testcase[failure]"))


def test_the_gates_other_exits(vendor, tmp_path):
    project = vendor.copy_to(tmp_path / "copy")
    vendor.items[["item"]].assign(value=vendor.scores).to_csv(project.path / "scores.csv", index=False)
    assert cli("gate", cwd=project.path).returncode == 3
    signing = ["--by", "me", "--reason", "too few", "--waive", "inconclusive", "--until", "2999-01-01"]
    assert cli("accept", "essays", *signing, cwd=project.path).returncode == 0
    assert cli("gate", "--markdown", "gate.md", cwd=project.path).returncode == 0
    (project.path / "scores.csv").write_text("nothing")
    assert cli("gate", "--markdown", "gate.md", cwd=project.path).returncode == 2
    assert (project.path / "gate.md").read_text() == ""


def test_the_report_works_offline_and_names_nobody(vendor, browser):
    done = cli("report", cwd=vendor.path)
    assert done.returncode == 0, done.stderr
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.goto(address := (vendor.path / done.stdout.strip()).as_uri())
    assert events == [address]
    assert page.locator("script").count() == 0
    assert (
        f"At equal ability, the group “l1: {NAMES[0]}” scores 0.40 points lower"
        in page.locator("li").first.inner_text()
    )
    drawn = " ".join(page.locator("svg text").all_text_contents())
    assert all(name in drawn for name in [*NAMES, "across versions"])
    for secret in ("Ainu", "Ada Obi", "essay0", "a private essay", "ratings.csv", str(vendor.path)):
        assert secret not in page.content()
    page.close()


def test_the_spot_check_is_seeded_and_safe_in_a_spreadsheet(vendor):
    for name in ("first.csv", "second.csv"):
        assert cli("sample", "essays", "--size", 6, "-o", name, cwd=vendor.path).returncode == 0
    assert (vendor.path / "first.csv").read_bytes() == (vendor.path / "second.csv").read_bytes()
    sides = pd.read_csv(vendor.path / "first.csv")["side"].value_counts().to_dict()
    assert sides == {NAMES[0]: 6, "'=1+1": 6, "广东话": 6, "Ainu": 4}
