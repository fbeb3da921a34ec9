"""Decoding any common audio file to 16 kHz mono."""

import os
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
MAX_HOURS = 4
# Playlists are left out, because they make the decoder open other files and addresses.
CONTAINERS = "wav,w64,flac,mp3,ogg,mov,mp4,m4a,matroska,webm,aac,aiff,nistsphere,amr,au,caf"

Samples = NDArray[np.float32]


class UnusableAudio(Exception):
    """The message is the reason under which the recording is excluded."""


def decode(file: BinaryIO) -> Samples:
    resampler = av.AudioResampler(format="fltp", rate=SAMPLE_RATE, frame_size=4 * SAMPLE_RATE)
    blocks: list[Samples] = []
    try:
        with av.open(file, "r", container_options={"format_whitelist": CONTAINERS}) as container:
            for frame in container.decode(audio=0):
                blocks += map(_mono, resampler.resample(frame))
                if 4 * len(blocks) > MAX_HOURS * 3600:
                    raise UnusableAudio(f"the audio is longer than {MAX_HOURS} hours")
            blocks += map(_mono, resampler.resample(None))
            if _is_cut_short(container, file, sum(map(len, blocks)) / SAMPLE_RATE):
                raise UnusableAudio("the file is cut short")
    except (av.FFmpegError, IndexError, ValueError, OSError) as error:
        raise UnusableAudio("the file is not readable audio") from error
    return np.concatenate(blocks) if blocks else np.zeros(0, np.float32)


def _is_cut_short(container: av.container.InputContainer, file: BinaryIO, seconds: float) -> bool:
    """FFmpeg decodes what there is without complaint, and half an answer would be scored as a whole one."""
    kind, stream, size = container.format.name, container.streams.audio[0], file.seek(0, os.SEEK_END)
    if kind == "wav":
        file.seek(4)
        declared = int.from_bytes(file.read(4), "little")
        return size + 1000 < declared < 0x7FFF0000  # a program that wrote to a pipe declares the most
    if kind == "ogg":
        file.seek(max(0, size - 2**17))
        page = file.read().rpartition(b"OggS\0")[2]
        return len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]])
    is_guessed = kind in ("aac", "amr") or (kind == "mp3" and not stream.start_time)  # from the bit rate
    return (
        not (is_guessed or container.streams.video) and seconds < 0.98 * (container.duration or 0) / av.time_base - 0.3
    )


def _mono(frame: av.AudioFrame) -> Samples:
    channels = np.asarray(frame.to_ndarray(), np.float32)
    return channels[0] if len(channels) == 1 else channels.mean(axis=0)


def cut(samples: Samples, start: float, end: float) -> Samples:
    """The clip between two times in seconds (NaN leaves that side open), if it can be scored."""
    # Segment lists are rounded, so a small overshoot is normal; a large one means a truncated file.
    if end > len(samples) / SAMPLE_RATE + 0.5:
        raise UnusableAudio("the segment runs past the end of the audio")
    first = None if np.isnan(start) else round(start * SAMPLE_RATE)
    last = None if np.isnan(end) else round(end * SAMPLE_RATE)
    clip = samples[first:last]
    if len(clip) < 0.1 * SAMPLE_RATE:
        raise UnusableAudio("the audio is shorter than 0.1 seconds")
    if not np.isfinite(clip).all():
        raise UnusableAudio("the audio holds samples that are not numbers")
    if np.ptp(clip) < 1e-4:
        raise UnusableAudio("the audio is silent")
    return clip
