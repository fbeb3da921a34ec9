"""Timing, level and pitch, measured from the audio."""

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import binary_opening

from bias_assets.models.clip_runner import run_on_clips
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.readers.audio import SAMPLE_RATE, Samples
from bias_assets.result import Result
from bias_assets.streamed import blocks, gather

HOP = SAMPLE_RATE // 100
FRAME = SAMPLE_RATE // 40
MIN_PAUSE_FRAMES = 20  # shorter silences are stops and breaths
MIN_SOUND_FRAMES = 6  # shorter sounds are clicks
MEASURES = ["duration", "speech_seconds", "pause_distribution", "loudness", "noise", "narrowband", "pitch"]
NARROWBAND_DB = -30


def measure_acoustics(clips: pd.DataFrame, *, with_pitch: bool, cache: ItemCache | None = None) -> Result:
    def measure(clip: Samples) -> list[Vector]:
        vectors = [[*timing_and_level(clip), is_narrowband(clip)], *([[pitch(clip)]] if with_pitch else [])]
        return [np.array(vector, np.float32) for vector in vectors]

    outputs, columns = (["timing", "pitch"], MEASURES) if with_pitch else (["timing"], MEASURES[:-1])
    result = run_on_clips(clips, lambda: measure, outputs=outputs, label="Measuring", cache=cache)
    rows = pd.DataFrame(list(result.rows["vector"]), columns=columns, dtype=float).reindex(columns=MEASURES)
    return replace(result, rows=rows.assign(item=result.rows["item"], narrowband=rows["narrowband"] > 0))


def timing_and_level(clip: Samples) -> list[float]:
    """The first five MEASURES. Speech runs from the first sound to the last."""
    level = _frame_levels(clip)
    sounding = np.flatnonzero(_is_sound(level))
    if not sounding.size:
        return [len(clip) / SAMPLE_RATE, nan, nan, nan, nan]
    span = sounding[-1] - sounding[0] + 1
    silences = np.diff(sounding) - 1
    paused = silences[silences >= MIN_PAUSE_FRAMES].sum()
    loudness = 10 * np.log10(np.mean(10 ** (level[sounding] / 10)))
    noise = np.percentile(level, 5) - loudness
    return [len(clip) / SAMPLE_RATE, span * HOP / SAMPLE_RATE, paused / span, loudness, noise]


def is_narrowband(clip: Samples) -> bool:
    """Telephone audio, whatever its file's rate: the spectrum falls off a cliff at 4 kHz."""
    frames = clip[: len(clip) // 512 * 512].reshape(-1, 512)
    spectrum = np.abs(np.fft.rfft(frames[:: 1 + len(frames) // 4000] * np.hanning(512))) ** 2
    hertz = np.fft.rfftfreq(512, 1 / SAMPLE_RATE)
    below, above = (spectrum[:, (hertz > low) & (hertz < high)].mean() for low, high in ((2000, 3400), (4800, 7000)))
    return bool(above < below * 10 ** (NARROWBAND_DB / 10))


def pitch(clip: Samples) -> float:
    """Median fundamental frequency of the loud, voiced frames, in semitones above 100 Hz."""
    import librosa  # slow to import

    frames = sliding_window_view(clip, 800)[:: 2 * HOP * (1 + len(clip) // (600 * SAMPLE_RATE))]
    power = frames.var(axis=1)
    crossings = np.diff(frames > clip.mean(), axis=1).mean(axis=1)
    voiced = frames[(power > np.percentile(power, 95) / 30) & (crossings < 0.2)][:3000]
    if not len(voiced):
        return nan
    hertz = librosa.yin(voiced, fmin=60, fmax=600, sr=SAMPLE_RATE, frame_length=800, center=False)
    return float(12 * np.log2(np.median(hertz) / 100))


def _frame_levels(clip: Samples) -> NDArray[np.float32]:
    return 10 * np.log10(gather(part.var(axis=1) for part in blocks(sliding_window_view(clip, FRAME)[::HOP])) + 1e-10)


def _is_sound(level: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The threshold follows the clip's own noise floor, and stays 15 to 35 dB under its peaks."""
    floor, peak = np.percentile(level, [5, 95])
    threshold = np.clip(floor + 0.4 * (peak - floor), peak - 35, peak - 15)
    return np.asarray(binary_opening(level > threshold, np.ones(MIN_SOUND_FRAMES)))
