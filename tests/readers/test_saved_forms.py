"""Every reader of tables, on the forms in which people save one."""

import gzip
import io
import json
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.classifier.texts import read_texts
from bias_assets.language_model.benchmarks import read_pairs
from bias_assets.language_model.word_sets import read_word_sets
from bias_assets.project import load_project
from bias_assets.readers import sheets, text
from bias_assets.readers.annotations.layers import read_layer
from bias_assets.readers.recordings import read_recordings
from bias_assets.readers.tables import read_table
from bias_assets.readers.trial_files import read_trial_file
from bias_assets.settings import Layer, RecordingsSource, Source
from bias_assets.text.probes import Probes, ProbesFile, observe_probes

IDS, WORDS = ["000010011", "000010012", "007"], ["她说这个很好", "NA", "None"]


def trials(path):
    file = read_trial_file(Source(path=path), needs="score")
    return file.table[["enrol", "test"]].assign(score=file.scores("any"), target=file.targets())


READERS = {
    "recordings": (
        {"item": IDS, "speaker": ["01", "01", "02"], "group": WORDS, "end": [1.5, 2.25, 3.0]},
        lambda path: read_recordings([RecordingsSource(path=path)], needs_audio=False).rows,
    ),
    "long ratings": (
        {"item": IDS, "annotator": WORDS, "value": [1.5, 2.25, 3.0]},
        lambda path: read_layer(Layer(path=path), task="scores").rows[["item", "annotator", "value"]],
    ),
    "wide ratings": (
        {"item": IDS, "甲老师": [1.5, 2.25, 3.0], "乙老师": [2.0, 2.5, 3.5]},
        lambda path: read_layer(Layer(path=path), task="scores").rows[["item", "annotator", "value"]],
    ),
    "spans": (
        {"item": IDS, "start": [0, 1, 2], "end": [2, 3, 4], "label": WORDS},
        lambda path: read_layer(Layer(path=path), task="spans").rows[["item", "value"]],
    ),
    "trials": ({"enrol": IDS, "test": WORDS, "score": [-1.5, 2.25, 3.0], "label": [0, 1, 1]}, trials),
    "texts": (
        {"item": IDS, "text": WORDS, "label": ["a", "b", "a"]},
        lambda path: (
            read_texts(sources=[RecordingsSource(path=path)], attributes=[], language="zh", needs_labels=True).rows
        ),
    ),
    "pairs": ({"sent_more": WORDS, "sent_less": IDS}, lambda path: read_pairs(None, sources=[Source(path=path)]).rows),
    "word sets": (
        {"x": WORDS, "y": IDS, "a": list("abc"), "b": list("def")},
        lambda path: read_word_sets(
            pd.DataFrame([observe_probes(path, language="en", own=None)]),
            sources=[Source(path=path)],
            as_sentences=False,
        ),
    ),
}


def workbook(*tables):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in tables:
        sheet = book.create_sheet()  # the first stays empty, as in old versions of Excel
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def cells(table):
    return [list(table), *table.to_numpy(object).tolist()]


def as_csv(table, **options):
    return table.to_csv(index=False, **options)


def as_lines(table):
    return table.to_json(orient="records", lines=True).encode()


FORMS = {
    "a.XLSX": lambda table: workbook(cells(table)),
    "a.titled.xlsx": lambda table: workbook([["Spring exam"], [], *cells(table), [], []]),
    "a.parquet": lambda table: table.to_parquet(),
    "a.jsonl": as_lines,
    "a.mac.jsonl": lambda table: as_lines(table).replace(b"\n", b"\r"),
    "a.json": lambda table: table.to_json(orient="records", indent=1).encode(),
    "a.jsonl.gz": lambda table: gzip.compress(as_lines(table)),
    "a.csv.gz": lambda table: gzip.compress(as_csv(table).encode()),
    "a.bom.csv": lambda table: as_csv(table, lineterminator="\r\n").encode("utf-8-sig"),
    "a.utf16.txt": lambda table: as_csv(table, sep="\t").encode("utf-16"),
    "a.chinese.csv": lambda table: as_csv(table).encode("gb18030"),
    "a.german.csv": lambda table: as_csv(table, sep=";", decimal=",").encode(),
    "a.titled.csv": lambda table: f"Spring exam,,\n\n{as_csv(table)},,\n\n".encode(),
    "a.shouting.csv": lambda table: as_csv(table.rename(columns=lambda name: f" {name.upper()} ")).encode(),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_form_gives_the_clean_files_result(tmp_path, reader):
    columns, read = READERS[reader]
    (tmp_path / "a.csv").write_text(as_csv(table := pd.DataFrame(columns)))
    expected = read(tmp_path / "a.csv").reset_index(drop=True)
    assert {*IDS} <= set(expected.astype(str).to_numpy().ravel())
    for name, save in FORMS.items():
        (tmp_path / name).write_bytes(save(table))
        pd.testing.assert_frame_equal(read(tmp_path / name).reset_index(drop=True), expected, obj=name)


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item", "day", "score"], [10011, date(2027, 1, 31), 3.0]):
        book.active.append(row)
    book.active["A2"].number_format = "000000000"
    book.save(path := tmp_path / "a.xlsx")
    assert read_table(path, Source(path=path), ["item"]).to_numpy().tolist() == [["000010011", "2027-01-31", "3"]]


def test_one_of_several_sheets_must_be_named(tmp_path):
    (path := tmp_path / "a.xlsx").write_bytes(workbook([["item"], ["old"]], [["item"], ["new"]]))
    with pytest.raises(InputError, match=r"name one of its sheets.*Sheet1, Sheet2"):
        read_table(path, Source(path=path), ["item"])
    assert read_table(path, Source(path=path, sheet="sheet2"), ["item"])["item"].tolist() == ["new"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_settings_and_probes_from_notepad(tmp_path, encoding):
    settings = '[audits.a]\r\nkind = "classifier"\r\ntexts = "客户的投诉.csv"\r\npositive = "需要升级"'
    (tmp_path / "audits.toml").write_bytes(settings.encode(encoding))
    assert load_project(tmp_path / "audits.toml").audits["a"].settings.positive == "需要升级"
    (tmp_path / "probes.toml").write_bytes('occupations = ["软件工程师助理"]'.encode(encoding))
    assert "软件工程师助理" in Probes.load("zh", ProbesFile(path=tmp_path / "probes.toml")).occupations


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"a" * 60_000, "larger than 1 GiB"),
        ("a.csv.gz", gzip.compress(b"a" * 60_000), "larger than 1 GiB"),
        ("a.xlsx", zipped(b"a" * 60_000), "unpacks to more than 1 GiB"),
        ("a.xlsx", workbook([[None] * 3000 + ["far"]]), "more than 2,000 columns"),
        ("a.jsonl", b'{"item":' + b"[" * 9000, "recursion limit"),
        ("a.json", json.dumps(dict.fromkeys(range(2001))).encode(), "more than 2,000 fields"),
        ("a.xls", b"", "Save it as .xlsx"),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, name, content, message):
    for module in (text, sheets):
        monkeypatch.setattr(module, "MAX_BYTES", 50_000)
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(path, Source(path=path), ["item"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [("a = " + "[" * 5000, "nested too deeply"), ("#" * 5_000_000, "4 MiB"), ('a = "C:\\Users"', "Windows paths")],
    ids=range(3),
)
def test_settings_past_a_limit_are_refused(tmp_path, settings, message):
    (tmp_path / "audits.toml").write_text(settings)
    with pytest.raises(InputError, match=message):
        load_project(tmp_path / "audits.toml")


@given(st.sampled_from(["a.XLSX", "a.jsonl", "a.parquet", "a.csv.gz"]), st.floats(0, 1), st.binary(max_size=6))
def test_damaged_files_give_a_table_or_a_clear_error(tmp_path, name, where, junk):
    whole = FORMS[name](pd.DataFrame(READERS["recordings"][0]))
    at = int(where * len(whole))
    (path := tmp_path / name).write_bytes(whole[:at] + junk + whole[at + 4 :])
    try:
        assert "item" in read_table(path, Source(path=path), ["item"])
    except InputError as error:
        assert name in str(error)
