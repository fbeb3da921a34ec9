import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.readers.recordings import read_recordings
from bias_assets.readers.vectors import read_embeddings
from bias_assets.settings import RecordingsSource, Source


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read(*paths, **options):
    return read_recordings([RecordingsSource(path=path) for path in paths], **options)


def test_kaldi_with_segments_attributes_and_a_command():
    write(
        {
            "c/wav/a b.wav": "",
            "c/test/wav.scp": "r1 wav/a b.wav\nr2 touch ran |\n",
            "c/test/segments": "u1 r1 0.5 2\nu2 r1 2 -1\nu3 r2 0 1\nu4 r1 3 4\n",
            "c/test/utt2spk": "u1 007\nu2\t007\nu3 008\n",
            "c/test/spk2age": "007 9\n008 30\n",
            "c/test/spk2utt": "007 u1 u2\n",
            "c/test/text": "u1 HELLO THERE\n",
        }
    )
    result = read("c/test")
    rows = result.rows.set_index("item")
    assert rows.loc["u1"].to_dict() == {
        "speaker": "007",
        "start": 0.5,
        "end": 2,
        "path": "c/wav/a b.wav",
        "text": "HELLO THERE",
        "age": 9,
        "split": "test",
    }
    assert np.isnan(rows.loc["u2", "end"])
    assert pd.isna(rows.loc["u3", "path"])
    assert not Path("ran").exists()
    assert [(row.item, row.reason) for row in result.excluded] == [("u4", "no speaker is given")]


def test_a_table_keeps_codes_and_unifies_spellings():
    table = "Item,Path,Speaker,Split,sex,site\n1,a.wav,s,Training,F,01\n2,a.wav,t,TEST, f,02\n3,a.wav,u,test,f,NA\n"
    write({"lists/r.csv": table, "lists/a.wav": ""})
    rows = read("lists/r.csv").rows
    assert rows[["split", "sex", "site"]].to_numpy().tolist() == [
        ["train", "f", "01"],
        ["test", "f", "02"],
        ["test", "f", "NA"],
    ]
    assert set(rows["path"]) == {"lists/a.wav"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,path,speaker,split\n1,a.wav,s,train\n2,a.wav,s,test\n", "speaker 's' is in both the test and train"),
        ("item,path,speaker,split\n1,a.wav,s,tset\n", "row 2: unknown split 'tset'"),
        ("item,path,speaker\n1,a.wav,s\n1,a.wav,t\n", "row 3: item '1' appeared before"),
        ("item,path,speaker\n1,gone.wav,s\n", "none of its audio files was found"),
        ("item,path\n1,a.wav\n", "no column 'speaker'"),
        ("item,path,speaker,start,end\n1,a.wav,s,2,1\n", "end after it starts"),
    ],
)
def test_bad_lists_are_named(table, message):
    write({"r.csv": table, "a.wav": ""})
    with pytest.raises(InputError, match=message):
        read("r.csv")


LINES = st.lists(st.sampled_from([*"ab \n\t|1", "-1", "0.5", "\0", "a b 0 1\n", "a s\n"])).map("".join)


@given(st.fixed_dictionaries(dict.fromkeys(["wav.scp", "utt2spk", "segments", "spk2x", "utt2y", "text"], LINES)))
def test_fuzzed_kaldi_folders_give_recordings_or_a_clear_error(files):
    write({f"k/{name}": text for name, text in files.items()})
    with contextlib.suppress(InputError):
        rows = read("k", needs_audio=False).rows
        assert rows["item"].is_unique
        assert rows["speaker"].notna().all()


def test_the_real_corpus(shared):
    result = read(shared / "speechocean762/train", shared / "speechocean762/test")
    assert result.rows.groupby("split")["speaker"].agg(["size", "nunique"]).to_numpy().tolist() == [[2500, 125]] * 2
    assert all(Path(path).is_file() for path in result.rows["path"])
    assert not result.excluded


def vectors(**rows):
    pd.DataFrame({"item": list(rows), "embedding": list(rows.values())}).to_parquet("v.parquet")
    return read_embeddings(pd.DataFrame({"item": list("abcd")}), source=Source(path="v.parquet"))


def test_unusable_vectors_are_counted():
    result = vectors(a=[1.0, 2], b=[np.nan, 1], c=None, z=[1.0, 2])
    assert list(result.rows["item"]) == ["a"]
    assert sorted(row.item for row in result.excluded) == ["b", "c", "d", "z"]


def test_vectors_of_two_lengths_are_refused():
    with pytest.raises(InputError, match="'a' has 2 and 'b' has 1"):
        vectors(a=[1.0, 2], b=[1.0])
