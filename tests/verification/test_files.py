"""Every toolkit's files give the same trials and scores, and bad ones a clear error or a counted exclusion."""

import contextlib
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.readers.trial_ids import match_ids
from bias_assets.settings import Source
from bias_assets.verification.attributes import label_utterances
from bias_assets.verification.hard_trials import trial_file
from bias_assets.verification.listing import read_scores, read_trials
from bias_assets.verification.settings import ScoreFile
from bias_assets.verification.speakers import choose_trials, list_utterances

ROWS = [
    (
        f"id1000{a}/x-{a}Y_video_{n % 2}/0000{n}",
        f"id1000{b}/-other_vid{b}/0000{n}",
        a == b,
        round(n / 7 + 2 * (a == b) - b / 9, 4),
    )
    for a in range(3)
    for b in range(3)
    for n in range(9)
]
KEYS = {
    "voxceleb": "{bit} {enrol}.wav {test}.wav",
    "kaldi": "{dashed_enrol} {dashed_test} {word}",
    "cn_celeb": "{dashed_enrol} test/{dashed_test}.wav {bit}",
    "tabs": "{enrol}\t{test}\t{word}",
}
SCORES = {
    "kaldi": "{dashed_enrol} {dashed_test} {score}",
    "wespeaker": "{enrol}.wav {test}.wav {score} {word}",
    "voxsrc": "{score} {enrol}.wav {test}.wav",
    "sunine": "{bit} /data/wav/{enrol}.wav /data/wav/{test}.wav {score}",
    "speechbrain": "{enrol} {test} {bit} {score}",
    "bt4vt": "ref_file,com_file,sc,lab\n{enrol}.wav,{test}.wav,{score},{bit}",
    "excel": "Scores of run 7;;\n;;\nEnrol;Test; Score\n{enrol}.WAV;{test}.WAV;{comma}",
    "untidy": "# run 7\n\n  {enrol}   {test}\t{score} ",
}


def write(path, form, rows=ROWS, encoding="utf-8", newline="\n"):
    *header, line = form.split("\n")
    lines = [
        line.format(
            enrol=enrol,
            test=test,
            dashed_enrol=enrol.replace("/", "-"),
            dashed_test=test.replace("/", "-"),
            bit=int(target),
            word="target" if target else "nontarget",
            score=score,
            comma=str(score).replace(".", ","),
        )
        for enrol, test, target, score in rows
    ]
    content = newline.join([*header, *lines, ""]).encode(encoding)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def load(key, scores, **options):
    trials = read_trials(source=Source(path=key), attributes=[])
    result = read_scores(trials, systems={"s": ScoreFile(path=scores, **options)})
    audited = choose_trials(trials, list_utterances(trials, source=None), result.rows, models=["s"])
    return audited.rows.merge(result.rows), [row.reason for row in result.excluded + audited.excluded]


@pytest.fixture
def key(tmp_path):
    return write(tmp_path / "key", KEYS["voxceleb"])


@pytest.mark.parametrize(("form", "scores"), [*zip(KEYS, SCORES, strict=False), *(("kaldi", name) for name in SCORES)])
def test_formats_agree(tmp_path, key, form, scores):
    expected, _ = load(key, write(tmp_path / "plain", SCORES["voxsrc"]))
    assert sorted(expected["score"]) == sorted(row[3] for row in ROWS)
    assert not expected["inferred"].any()
    theirs = write(tmp_path / "scores.gz", SCORES[scores], ROWS[::-1], "utf-16", "\r\n")
    found, excluded = load(write(tmp_path / "other", KEYS[form]), theirs)
    pd.testing.assert_frame_equal(found, expected)
    assert excluded == []


@pytest.mark.parametrize("form", [*KEYS.values(), "ref_file,com_file,lab\n{enrol}.wav,{test}.wav,{bit}"])
def test_a_list_is_exported_as_it_came(tmp_path, form):
    file = write(tmp_path / "key", form)
    [exported] = trial_file(read_trials(source=Source(path=file), attributes=[])).values()
    assert sorted(exported.splitlines()) == sorted(file.read_bytes().splitlines())


def test_numeric_ids_keep_their_zeros(tmp_path):
    rows = [(f"00{i % 7}", f"0{i}", i % 2 == 0, i % 2 * -1.5 + i / 100) for i in range(40)] + [("7", "07", True, 0.5)]
    found, _ = load(
        write(tmp_path / "k", "{bit} {enrol} {test}", rows), write(tmp_path / "s", "{score} {enrol} {test}", rows)
    )
    assert len(found) == 41
    whole = [(*row[:3], 30 + 9 * row[2]) for row in rows]
    with pytest.raises(InputError, match=r"could be .* header ="):
        load(tmp_path / "k", write(tmp_path / "s", "{score} {enrol} {test}", whole))
    assert len(load(tmp_path / "k", tmp_path / "s", header=["score", "enrol", "test"])[0]) == 41


def test_exclusions_are_counted(tmp_path, key):
    rows = [*ROWS[1:9], (*ROWS[9][:3], "nan"), *ROWS[10:], ROWS[20], ("a", "b", True, 0.5)]
    found, excluded = load(key, write(tmp_path / "s", SCORES["kaldi"], rows))
    assert len(found) == len(ROWS) - 2
    assert pd.Series(excluded).value_counts().to_dict() == {
        "s has a missing or NaN score": 2,
        "the scored pair is not in the trials": 1,
        "the score is given twice": 1,
    }


def test_a_repeated_pair_counts_each_time(tmp_path):
    key = write(tmp_path / "k", KEYS["kaldi"], [*ROWS, ROWS[0]])
    found, excluded = load(key, write(tmp_path / "s", SCORES["kaldi"]))
    assert (len(found), found["repeated"].sum(), excluded) == (len(ROWS) + 1, 1, [])


@pytest.mark.parametrize(
    ("rows", "form", "message"),
    [
        (ROWS[:60], "kaldi", "missing or NaN score for 21 of 81"),
        ([(*row[:3], -row[3]) for row in ROWS], "kaldi", "polarity is reversed.*distance = true"),
        ([(*row[:3], 0.5) for row in ROWS], "kaldi", "every score is 0.5"),
        ([(b, a, *rest) for a, b, *rest in ROWS], "kaldi", "scores none of the trials"),
        ([*ROWS, (*ROWS[3][:3], 9.5)], "kaldi", "has different scores"),
        ([(*ROWS[0][:2], False, 1.5), *ROWS[1:]], "wespeaker", "another label"),
        ([*ROWS, (*ROWS[3][:3], "1.5 2")], "kaldi", "Expected 3 columns"),
        ([(*ROWS[0][:3], "(1.5)"), *ROWS[1:]], "bt4vt", "not a plain number"),
        ([], "bt4vt", "lists no trial"),
    ],
)
def test_bad_scores_are_refused(tmp_path, key, rows, form, message):
    with pytest.raises(InputError, match=message):
        load(key, write(tmp_path / "s", SCORES[form], rows))


def test_distances_are_negated(tmp_path, key):
    distances = write(tmp_path / "d", SCORES["kaldi"], [(*row[:3], -row[3]) for row in ROWS])
    pd.testing.assert_frame_equal(
        load(key, distances, distance=True)[0], load(key, write(tmp_path / "s", SCORES["kaldi"]))[0]
    )


@pytest.mark.parametrize(
    ("rows", "form", "message"),
    [
        (ROWS[:9], KEYS["kaldi"], "no non-target trial"),
        ([*ROWS, (*ROWS[0][:2], False, 0)], KEYS["kaldi"], "both a target and a non-target"),
        (ROWS, SCORES["kaldi"], "Name the key with `trials`"),
    ],
)
def test_bad_keys_are_refused(tmp_path, rows, form, message):
    with pytest.raises(InputError, match=message):
        read_trials(source=Source(path=write(tmp_path / "k", form, rows)), attributes=[])


def test_a_cut_off_gzip_file_is_refused(tmp_path, key):
    file = write(tmp_path / "s.gz", SCORES["kaldi"])
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole gzip file"):
        load(key, file)


def test_ids_match_only_where_one_ends_with_the_other():
    known = ["a/1.wav", "b/1.wav", "b/2.wav"]
    assert list(match_ids(["c/2.wav", "1", "2", "x/a/1.flac", "b-1"], known)) == [-1, -1, 2, 0, 1]


def test_cn_celeb_names_its_speakers_and_genres(tmp_path):
    genres = ["singing", "live_broadcast"]
    lines = [
        f"id0080{a}-enroll test/id0080{b}-{g}-01-005.wav {int(a == b)}"
        for a in range(3)
        for b in range(3)
        for g in genres
    ]
    (tmp_path / "k").write_text("\n".join(lines))
    utterances = list_utterances(read_trials(source=Source(path=tmp_path / "k"), attributes=[]), source=None)
    assert set(utterances["speaker"]) == {"id00800", "id00801", "id00802"}
    labels = label_utterances(utterances, names=["genre"], bands={}, speakers=None, utterances=None).rows
    assert set(labels["subgroup"]) == {"enroll", *genres}


TOKENS = ["a", "b/c.wav", "1", "0", "0.5", "nan", "target", "enrol", "test", "score", "label", '"', "#", "é", ""]


@given(st.lists(st.lists(st.sampled_from(TOKENS), min_size=2, max_size=4), max_size=8), st.sampled_from(" ,\t;"))
def test_any_lines_give_scores_or_an_input_error(tmp_path, rows, separator):
    (tmp_path / "f").write_text("\n".join(map(separator.join, rows)))
    (tmp_path / "k").write_text("a b/c.wav 1\na a 0")
    for key in ("f", "k"):
        with contextlib.suppress(InputError):
            assert np.isfinite(load(tmp_path / key, tmp_path / "f")[0]["score"]).all()
