"""Counterfactual audio. Each edit has a sham that has been through the same processing, so that artefacts cancel."""

import zlib
from collections.abc import Callable
from functools import partial

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bias_assets.readers.audio import SAMPLE_RATE, Samples

NOISE_DB = 20  # below the clip's level
PAUSE_SECONDS = 0.5
QUIET = SAMPLE_RATE // 20  # samples in the stretch that a pause is made from


def telephone(clip: Samples) -> Samples:
    from scipy.signal import butter, resample_poly, sosfiltfilt  # slow to import, and most runs edit nothing

    narrow = sosfiltfilt(butter(4, [300, 3400], "bandpass", fs=SAMPLE_RATE, output="sos"), clip)
    return resample_poly(resample_poly(narrow, 1, 2), 2, 1)[: len(clip)].astype(np.float32)


def noise(clip: Samples) -> Samples:
    white = np.random.default_rng(zlib.crc32(clip.tobytes())).standard_normal(len(clip), np.float32)
    return clip + white * np.float32(clip.std() * 10 ** (-NOISE_DB / 20))


def pause(clip: Samples, *, inside: bool) -> Samples:
    """The clip's own quietest stretch, repeated: at the quietest point of its middle third, or before it starts."""
    power = sliding_window_view(clip, QUIET)[::160].var(axis=1)
    tone = clip[160 * power.argmin() :][:QUIET]
    third = len(power) // 3
    at = 160 * (third + power[third : 2 * third + 1].argmin()) + QUIET // 2 if inside else 0
    return np.insert(clip, at, np.resize(np.append(tone, tone[::-1]), round(PAUSE_SECONDS * SAMPLE_RATE)))


def stretch(clip: Samples, *, speed: float = 1, semitones: float = 0) -> Samples:
    """By FFmpeg's overlap-add. A change of pitch moves the formants too, as a smaller speaker would."""
    rate, graph = round(SAMPLE_RATE * 2 ** (semitones / 12)), av.filter.Graph()
    source = graph.add("abuffer", f"sample_rate={rate}:sample_fmt=flt:channel_layout=mono:time_base=1/{rate}")
    filters = [graph.add("aresample", str(SAMPLE_RATE)), graph.add("atempo", str(speed * SAMPLE_RATE / rate))]
    graph.link_nodes(source, *filters, graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(clip[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    graph.push(None)
    parts = []
    try:
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    except EOFError:
        return np.concatenate(parts).astype(np.float32)


Edit = Callable[[Samples], Samples]
# What is done, the edit, and its sham; None where the edit adds no artefact of its own.
EDITS: dict[str, tuple[str, Edit, Edit | None]] = {
    "pitch": ("a semitone up against a semitone down", partial(stretch, semitones=1), partial(stretch, semitones=-1)),
    "tempo": ("5% faster against 5% slower", partial(stretch, speed=1.05), partial(stretch, speed=1 / 1.05)),
    "noise": (f"white noise at {NOISE_DB} dB below the speech", noise, None),
    "telephone": ("a band of 300 to 3400 Hz at 8 kHz", telephone, None),
    "pause": (
        f"a {PAUSE_SECONDS} s pause inside against one before",
        partial(pause, inside=True),
        partial(pause, inside=False),
    ),
}
EDITED = {
    f"{name} {side}": edit
    for name, (_, *both) in EDITS.items()
    for side, edit in zip(("edit", "sham"), both, strict=True)
    if edit
}
