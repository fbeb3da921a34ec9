import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.gold.answers import load_answers
from bias_assets.readers.annotations.conll import decode_tags
from bias_assets.settings import Layer

TEXT = "😀 Ana met Bo"
ANA = '[[2, 5, "PER"]]'


@pytest.fixture
def read(tmp_path):
    def read(*files, task="spans", labels=(), **options):
        """Each file is an annotator's, or names its own."""
        layers = []
        for number, content in enumerate(files):
            path = tmp_path / (f"f{number}.txt" if isinstance(content, str) else f"f{number}.jsonl")
            path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
            layers.append(("annotator", None, Layer(path=path, **options)))
        return load_answers(task=task, layers=layers, labels=labels)

    return read


def studio(*annotations):
    return [{"id": 1, "data": {"text": TEXT}, "annotations": list(annotations)}]


def work(user, start, end, **more):
    span = {"type": "labels", "value": {"start": start, "end": end, "text": "Ana", "labels": ["PER"]}}
    return {"completed_by": user, "result": [span, {"type": "choices", "value": {"choices": ["x"]}}], **more}


@pytest.mark.parametrize(
    "export",
    [
        studio(work(1, 2, 5)),
        studio(work(1, 3, 6)),
        [{"id": 1, "text": TEXT, "label": [[2, 5, "PER"]]}],
        [{"id": 1, "text": TEXT, "label": [[3, 6, "PER"]]}],
        [{"id": 1, "text": TEXT, "entities": [{"start_offset": 2, "end_offset": 5, "label": "PER"}]}],
        [{"id": 1, "text": TEXT, "annotations": [{"start_offset": 2, "end_offset": 5, "label": "PER", "user": 4}]}],
        [{"text": TEXT, "answer": "accept", "spans": [{"start": 2, "end": 5, "label": "PER"}]}],
        "\ufeff😀 O\nAna I-PER\nmet O\nBo O\n",
        "# a comment\n😀 SYM B-X O\nAna NNP B-NP S-PER\nmet VBD B-VP O\nBo NNP B-NP O\n",
        "item;start;end;label\n1;2;5;PER\n",
    ],
)
def test_every_format_gives_the_span_after_an_emoji_whichever_way_it_counts(read, export):
    assert list(read(export).rows["value"]) == [ANA]


def test_label_studio_keeps_finished_latest_work_and_no_address(read):
    ann = {"email": "ann@example.org"}
    result = read(
        studio(
            work(ann, 2, 5, updated_at="2024-02-02"),
            work(ann, 0, 1, updated_at="2024-01-01"),
            work(2, 2, 5, was_cancelled=True),
        )
    )
    assert list(result.rows["value"]) == [ANA]
    assert "@" not in result.rows.to_json()
    assert len(result.excluded) == 2
    assert "@" not in read("item,a@example.org,B@example.org\n1,x,y\n", task="labels").rows.to_json()


def test_a_span_of_a_misspelt_type_is_not_read_as_no_span(read):
    done = [work(user, 2, 5) for user in (1, 2)]
    for each, kind in zip(done, ("labels", "LABELS"), strict=True):
        each["result"][0] |= {"from_name": "names", "type": kind}
    assert list(read(studio(*done)).rows["value"]) == [ANA, ANA]


def test_nothing_is_not_the_same_as_not_annotated(read):
    prodigy = [{"text": answer, "answer": answer} for answer in ("accept", "ignore", "reject")]
    result = read([*prodigy, {"text": TEXT, "answer": "accept", "spans": [[2, 5, "PER"]]}])
    assert dict(result.rows[["text", "value"]].to_numpy()) == {"accept": "[]", TEXT: ANA}
    doccano = [{"id": n, "text": f"{TEXT} {n}", "label": [[2, 5, "PER"]] if n in (8, 10) else []} for n in range(8, 13)]
    assert sorted(read(doccano[::-1]).rows["item"]) == ["10", "8", "9"]
    assert len(read(doccano, empty="nothing").rows) == 5


def test_real_reviews_and_discontinuous_spans(shared):
    def rows(path):
        return load_answers(task="spans", layers=[("annotator", None, Layer(path=shared / "annotations" / path))]).rows

    assert rows("prodigy_neurotrial/neuro_matching_annotations_reviewed_55.jsonl")["item"].nunique() == 54
    assert rows("brat_eco_discontinuous")["value"].str.contains('[9532, 9626, "ECO", [9553, 9593]]', regex=False).any()


@pytest.mark.parametrize("tags", ["B-X I-X B-X O", "I-X I-X B-X O", "B-X E-X S-X O", "B-X L-X U-X O"])
def test_tag_schemes_agree(tags):
    assert decode_tags(tags.split()) == [(0, 2, "X"), (2, 3, "X")]


def test_layers_join_in_any_order_and_under_other_ids(read):
    rows = read("# O\na B-X\n\nb O\n", "b O\n\n# O\na B-X\n").rows
    assert rows.groupby("item")["value"].agg(["size", "nunique"]).to_numpy().tolist() == [[2, 1], [2, 1]]
    first, second = ([{"id": n + shift, "text": f"t{n}", "spans": []} for n in range(3)] for shift in (0, 1))
    assert (read(first, second).rows.groupby("item")["text"].nunique() == 1).all()


def test_bad_answers_are_counted_with_their_file_and_item(read):
    good = [{"id": n, "text": f"text {n}", "spans": [[0, 4, "X"]]} for n in range(6)]
    spoilt = [
        {"spans": [[0, 99, "X"]]},
        {"text": "zzzz 1"},
        {"spans": [[0, 4, "Y"]]},
        {"spans": [{"start": 0, "end": 4, "label": "X", "text": "else"}]},
    ]
    result = read(good, [a | b for a, b in zip(good, [*spoilt, {}, {}], strict=True)], labels=["X"])
    assert sorted((row.source[-8:], row.item) for row in result.excluded) == [("f1.jsonl", item) for item in "0123"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a B-PRE\n\nb B-PER\n", "'PRE' looks like a misspelling of 'PER'"),
        ("a B-P\u0415R\n\nb B-PER\n", "mixes alphabets"),
        ("a 0\n\nb B-PER\n", "line 1: unknown tag '0'"),
        ("c B-PER\n", "no item in common"),
        ([{"text": "a", "spans": [{"start": 0}]}], "record 1 is not as its format requires"),
    ],
)
def test_bad_layers_are_named(read, second, message):
    with pytest.raises(InputError, match=message):
        read("a B-PER\n\nb B-PER\n", second)


KEYS = "id text data annotations result type value labels label spans start end answer versions annotators user"
JSON = st.recursive(
    st.sampled_from([None, True, 0, 3, -1, 1.5, "", "ab 😀", "labels", "accept"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
)
CONLL = st.lists(st.sampled_from(["a O\n", "b B-X\n", "I-X", "\n", " ", "\t", "#", "-DOCSTART-", "O"])).map("".join)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), JSON), max_size=2), JSON, CONLL)
def test_fuzzed_exports_give_answers_or_a_clear_error(read, records, junk, conll):
    spoilt = [studio(junk), studio(work(junk, 2, junk)), [{"id": junk, "text": junk, "spans": [], "label": junk}]]
    for export in (records, conll, *spoilt):
        for task in ("spans", "labels", "scores"):
            with contextlib.suppress(InputError):
                assert read(export, task=task).rows["value"].notna().all()
