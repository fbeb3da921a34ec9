import re

import pytest

from bias_assets.dictionary import data_dictionary
from bias_assets.project import KINDS, load_project
from tests.support import ROOT, Folder

DOCS = "\n".join(file.read_text() for file in sorted((ROOT / "docs").glob("*.md")))


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", DOCS, re.DOTALL)


@pytest.mark.parametrize("settings", blocks("toml"))
def test_settings_load(tmp_path, settings):
    assert load_project(Folder(tmp_path, settings).config).audits


@pytest.mark.parametrize("query", blocks("sql"))
def test_queries_run(finished, query):
    assert len(finished.sql(query).columns) > 1


def test_the_python_example_finds_its_planted_gap():
    names = {}
    exec(next(block for block in blocks("python") if "conditional_gap" in block), names)
    assert names["gap"].ci_low < -0.3 < names["gap"].ci_high < 0


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [key for kind in KINDS.values() for key in kind.model_fields if f"`{key}`" not in page] == []


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/tables.md").read_text() == data_dictionary(), (
        "python -m bias_assets.dictionary > docs/tables.md"
    )
