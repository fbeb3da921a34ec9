import contextlib
import csv
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.gold.answers import load_answers
from bias_assets.readers.annotations.speechocean import read_accent_marks
from bias_assets.readers.tables import read_table
from bias_assets.settings import Layer, TableOptions

CLEAN = "item,annotator,value\n007,Zoë,7.5\n007,NA,8\n010,Zoë,3\n"
EXPECTED = [("007", "NA", 8), ("007", "Zoë", 7.5), ("010", "Zoë", 3)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_answers(task="scores", layers=[("annotator", None, Layer(path=tmp_path / name, **options))])

    return read


def rows(result):
    return sorted(result.rows[["item", "annotator", "value"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        "Oral exam, spring\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("item,annotator,value", "ID, Rater ,SCORE"),
    ],
)
def test_files_as_people_save_them(read, content):
    assert rows(read(content)) == EXPECTED


def test_chinese_saved_by_excel(read):
    content = "item,annotator,value\n第一题,王老师,7\n第二题,李老师,8\n".encode("gb18030")
    assert rows(read(content)) == [("第一题", "王老师", 7), ("第二题", "李老师", 8)]


def test_a_wide_table_equals_the_long_one(read):
    assert rows(read("item,a,b\n1,7,8\n2,3,\n")) == rows(read("item,annotator,value\n1,a,7\n1,b,8\n2,a,3\n"))


def test_remarks_and_a_row_of_totals_are_not_ratings(read):
    result = read("item,a,remarks\n1,7,checked\n2,3,\nTotal,10,\n")
    assert rows(result) == [("1", "a", 7), ("2", "a", 3)]
    assert [row.reason for row in result.excluded] == ["the row sums up the others"]


def test_columns_raters_and_traits_can_be_named(read):
    assert rows(read("item,essay,h1,system\nx,1,7,9\n", columns={"item": "Essay"}, raters=["H1"])) == [("1", "h1", 7)]
    assert rows(read("item,rater,fluency,total\n1,a,7,9\n", trait="fluency")) == [("1", "a", 7)]
    assert rows(read("item,rater,trait,value\n1,a,fluency,7\n1,a,total,9\n", trait="Total")) == [("1", "a", 9)]


def test_parquet(read):
    table = pd.DataFrame({"item": [7, 10], "value": [7.5, None]}).to_parquet()
    assert rows(read(table, "ratings.parquet")) == [("7", "ratings", 7.5)]


def test_unusable_rows_are_counted(read):
    result = read(CLEAN + "007,NA,8\n,NA,5\n011,NA,n/a\n012,,4\n")
    assert rows(result) == EXPECTED
    assert {(row.item, row.reason) for row in result.excluded} == {
        ("007", "the row is given twice"),
        (None, "no item is given"),
        ("011", "the answer is empty"),
        ("012", "no annotator is given"),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("item,annotator,value\n", "holds no usable answer"),
        ("itme,annotator,value\n1,a,2\n", "no column 'item'. Did you mean 'itme'"),
        (CLEAN + "011,NA,seven\n", "row 5: 'seven' in column 'value' is not a number"),
        (CLEAN + "011,NA,inf\n", "row 5: 'inf'"),
        (CLEAN + "007,NA,2\n", "item '007' has two different answers from 'NA'"),
        (CLEAN + "011,NA,7,5\n", "row 5: 4 cells under a header of 3"),
        (CLEAN + '011,"NA,7\n012,NA,7\n', "row 5: a quote is never closed"),
        ('item,value\n1,"1,234"\n', "decimals or thousands"),
        ("item,a,a\n1,2,3\n", "two columns named 'a'"),
        ("item,a,b,years\n1,2,3,31\n2,4,5,45\n", "'years' is on another scale"),
        ("item,a,b,room\n1,2,3,4\n2,2,3,4b\n", "raters = "),
        ("item,rater,trait,value\n1,a,fluency,7\n1,a,total,9\n", "set `trait`"),
    ],
)
def test_bad_tables_are_named(read, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(content)
    assert "ratings.csv" in str(error.value)


def test_speechocean_in_both_forms(read, tmp_path):
    detail = {"01": {"text": "we", "total": [7, 9], "words": [{"phones": ["{W} IY0", "(W) [ L ] IY0"]}]}}
    assert rows(read(json.dumps(detail), "d.json")) == [("01", "expert_1", 7), ("01", "expert_2", 9)]
    assert read_accent_marks([tmp_path / "d.json"])["heavy_accent"].item() == 1 / 4
    pooled = {"01": {"total": 8, "words": [{"phones": ["W", "IY0"], "phones-accuracy": [1.2, 2.0]}]}}
    assert rows(read(json.dumps(pooled), "p.json")) == [("01", "pooled", 8)]
    assert read_accent_marks([tmp_path / "p.json"])["heavy_accent"].item() == 1 / 2
    with pytest.raises(InputError, match="Did you mean 'total'"):
        read(json.dumps(pooled), "p.json", trait="totl")
    with pytest.raises(InputError, match="recursion limit"):
        read('{"a": {"total": ' + "[" * 100_000, "deep.json")


CELL = st.text(st.characters(codec="utf-8", exclude_categories=["C", "Z"]) | st.sampled_from(',;"\t|\n'), min_size=1)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_a_round_trip(tmp_path, cells, separator):
    cells = [(f"a{first}z", f"a{second}z") for first, second in cells]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("item", "text"), *cells])
    assert list(read_table(tmp_path / "t.csv", TableOptions(), ["item"]).itertuples(index=False, name=None)) == cells


PIECES = st.sampled_from([*',;\t"\n\r\0 1-.e', "item", "value", "rater", "trait", "\nitem,a\n", "NA", "王", "1,5"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["total", "words", "phones", "text", "a"]), inner),
)


@given(st.lists(PIECES).map("".join) | st.binary(), st.sampled_from(["", "item,a\n", "item,rater,value\n"]), JSON)
def test_fuzzed_files_give_ratings_or_a_clear_error(read, content, header, document):
    content = header + content if isinstance(content, str) else content
    for file, name in ((content, "f.csv"), (content, "f.parquet"), (json.dumps({"1": document}), "f.json")):
        with contextlib.suppress(InputError):
            assert read(file, name).rows["value"].notna().all()
