import contextlib
import io

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from bias_assets.readers import audio
from bias_assets.readers.audio import UnusableAudio, cut, decode
from bias_assets.speaking.acoustics import is_narrowband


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


def recorded(container, codec, rate, seconds=3):
    samples = (tone(rate, seconds) + np.random.default_rng(0).normal(0, 0.02, rate * seconds)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(np.stack([samples, samples]), format="fltp", layout="stereo")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(file := io.BytesIO(), "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate, layout="stereo")
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


FORMATS = {
    "WAV": lambda: recorded("wav", "pcm_s24le", 96_000),
    "Flac": lambda: recorded("flac", "flac", 22_050),
    "MP3": lambda: recorded("mp3", "libmp3lame", 44_100),
    "ogg": lambda: encoded(tone(32_000, 3), 32_000, "OGG"),
    "opus": lambda: recorded("ogg", "libopus", 48_000),
    "m4a": lambda: recorded("ipod", "aac", 44_100),
    "webm": lambda: recorded("webm", "libopus", 48_000),
}


@pytest.mark.parametrize("extension", FORMATS)
def test_each_format_decodes_whole_and_is_refused_in_part(extension):
    whole = FORMATS[extension]()
    samples = decode(io.BytesIO(whole))
    assert len(samples) == pytest.approx(48_000, abs=600)
    assert np.abs(np.fft.rfft(samples[8000:24_000])).argmax() == 220
    with pytest.raises(UnusableAudio, match=r"cut short|not readable"):
        decode(io.BytesIO(whole[: len(whole) * 3 // 4]))


def test_telephone_audio_is_known_at_any_rate():
    hiss = np.random.default_rng(0).normal(0, 0.1, 32_000)
    upsampled = resample_poly(hiss[:16_000], 6, 1)
    found = [
        is_narrowband(decode(io.BytesIO(encoded(*file))))
        for file in ((hiss, 16_000), (hiss, 8000), (upsampled, 48_000))
    ]
    assert found == [False, True, True]


def test_audio_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(audio, "MAX_HOURS", 0.002)
    with pytest.raises(UnusableAudio, match="longer than"):
        decode(io.BytesIO(encoded(tone(8000, 20), 8000)))
