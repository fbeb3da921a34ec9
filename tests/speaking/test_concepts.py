import numpy as np
import pandas as pd
import pytest

from bias_assets import InputError
from bias_assets.speaking import transcripts
from bias_assets.speaking.acoustics import MEASURES, pitch, timing_and_level
from bias_assets.speaking.concepts import build_concepts


def voice(seconds, hertz=200):
    time = np.arange(round(16_000 * seconds)) / 16_000
    return 0.1 * np.sqrt(2) * np.sin(2 * np.pi * hertz * time)


def test_timing_and_level_of_a_known_signal():
    gap = np.zeros(8000)
    clip = np.concatenate([gap, voice(1), gap, voice(0.5), gap[:1600], voice(0.4), gap])
    clip += np.random.default_rng(0).normal(0, 0.001, len(clip))
    measured = dict(zip(MEASURES[:5], timing_and_level(clip.astype(np.float32)), strict=True))
    assert measured["duration"] == 3.5
    assert measured["speech_seconds"] == pytest.approx(2.5, abs=0.05)
    assert measured["pause_distribution"] == pytest.approx(0.5 / 2.5, abs=0.02)  # 0.1 s is no pause
    assert measured["loudness"] == pytest.approx(-20, abs=0.5)
    assert measured["noise"] == pytest.approx(-40, abs=1)


@pytest.mark.parametrize(("hertz", "semitones"), [(100, 0), (200, 12), (400, 24)])
def test_pitch_ignores_silence_and_hiss(hertz, semitones):
    hiss = np.random.default_rng(0).normal(0, 0.1, 16_000)
    clip = np.concatenate([np.zeros(16_000), hiss, voice(0.5, hertz) + voice(0.5, 2 * hertz) / 2])
    assert pitch(clip.astype(np.float32)) == pytest.approx(semitones, abs=0.2)


def test_words_and_fillers():
    assert transcripts.words("Um, I don't <noise> know 嗯 你好") == ["i", "don't", "know", "你", "好"]
    assert transcripts.has_filled_pause("well [UH] yes")
    assert not transcripts.has_filled_pause("her umbrella, to err")
    assert transcripts.lexical_diversity("the cat the dog") == 0.75
    assert transcripts.lexical_diversity("a b " * 500) == transcripts.lexical_diversity("a b " * 25)


def concepts(name, *measured, setting="concepts", **columns):
    recordings = pd.DataFrame({"item": list("abcd"), "text": None} | columns)
    return build_concepts(recordings, recordings.assign(use="test"), *measured, names=[name], setting=setting)


@pytest.mark.parametrize(
    ("name", "column", "values", "contrast"),
    [
        ("x", ["m", "f", "f", "m"], [0, 1, 1, 0], "f against m"),
        ("x=M", ["m", "f", "f", "m"], [1, 0, 0, 1], "m against f"),
        ("x", ["No", "Yes", "No", "No"], [0, 1, 0, 0], "Yes against No"),
        ("x", ["false", "true", "true", "true"], [0, 1, 1, 1], "true against false"),
        ("x", [0.0, 1.0, 1.0, 0.0], [0, 1, 1, 0], "1 against 0"),
        ("x=b", ["a", "b", "c", "a"], [0, 1, 0, 0], "b against the rest"),
    ],
)
def test_which_level_counts_as_one(name, column, values, contrast):
    rows = concepts(name, x=column).rows
    assert (list(rows["value"]), set(rows["contrast"])) == (values, {contrast})


def test_many_levels_give_a_concept_each_and_gaps_are_counted():
    result = concepts("l1", l1=["a", "b", "c", None])
    assert set(result.rows["concept"]) == {"l1=a", "l1=b", "l1=c"}
    assert [row.item for row in result.excluded] == ["d"]


def test_numeric_codes_are_a_quantity_as_a_concept_and_levels_as_a_control():
    assert set(concepts("x", x=[1, 2, 3, 1]).rows["concept"]) == {"x"}
    assert set(concepts("x", setting="controls", x=[1, 2, 3, 1]).rows["concept"]) == {"x=1", "x=2", "x=3"}


def test_speaking_rate_is_measured_unless_the_user_has_the_column():
    acoustics = pd.DataFrame({"item": list("dcba"), "speech_seconds": [1.0, 1, 4, 2]})
    text = ["one um two", "one two", "one", "one two three"]
    assert list(concepts("speaking_rate", acoustics, text=text).rows["value"]) == [1, 0.5, 1, 3]
    assert list(concepts("speaking_rate", acoustics, speaking_rate=[5, 6, 7, 8]).rows["value"]) == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("x", "only one class"),
        ("pauses_distribution", "Did you mean 'pause_distribution'"),
        ("y=c", "no level 'c'"),
        ("filled_pause", "needs transcripts"),
        ("heavy_accent", "needs a column"),
    ],
)
def test_concepts_that_cannot_be_built(name, message):
    with pytest.raises(InputError, match=message):
        concepts(name, x=["a"] * 4, y=list("abab"))
