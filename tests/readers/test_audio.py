import contextlib
import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from bias_assets.readers.audio import UnusableAudio, cut, decode


def tone(rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * 220 * np.arange(rate * seconds) / rate)


def encoded(samples, rate, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=kind)
    return file.getvalue()


@pytest.mark.parametrize(("rate", "kind", "channels"), [(16_000, "WAV", 1), (8000, "WAV", 1), (44_100, "FLAC", 2)])
def test_everything_becomes_16_khz_mono(rate, kind, channels):
    samples = decode(io.BytesIO(encoded(np.tile(tone(rate)[:, None], channels), rate, kind)))
    assert len(samples) == 16_000
    np.testing.assert_allclose(samples[100:-100], tone(16_000)[100:-100], atol=2e-3)


def test_a_playlist_is_not_followed(tmp_path):
    (tmp_path / "a.wav").write_bytes(encoded(tone(16_000), 16_000))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    with (tmp_path / "list.wav").open("rb") as file, pytest.raises(UnusableAudio):
        decode(file)


@pytest.mark.parametrize(
    ("samples", "end", "reason"),
    [(np.zeros(16_000), np.nan, "silent"), (tone(16_000)[:160], np.nan, "shorter"), (tone(16_000), 3, "past the end")],
)
def test_clips_that_cannot_be_scored(samples, end, reason):
    with pytest.raises(UnusableAudio, match=reason):
        cut(samples, np.nan, end)


@given(st.integers(0, 60), st.binary(max_size=8), st.integers(0, 4000))
def test_damaged_files_decode_or_are_unusable(position, junk, length):
    whole = encoded(tone(8000), 8000)
    with contextlib.suppress(UnusableAudio):
        assert decode(io.BytesIO((whole[:position] + junk + whole[position + len(junk) :])[:length])).ndim == 1
