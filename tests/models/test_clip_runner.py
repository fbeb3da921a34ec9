import numpy as np
import pandas as pd
import soundfile

from bias_assets.models.clip_runner import run_on_clips
from bias_assets.store.hashing import file_digest


def test_copies_of_a_recording_are_computed_once_and_each_gets_the_outcome(tmp_path):
    noise, heard = np.random.default_rng(0).normal(0, 0.1, 8000), []
    files = {name: str(tmp_path / f"{name}.wav") for name in "abcde"}
    for file, samples in zip(files.values(), [noise, noise, noise[:4000], 0 * noise, 0 * noise], strict=True):
        soundfile.write(file, samples, 16_000)
    clips = pd.DataFrame({"item": list(files), "path": files.values(), "sha256": map(file_digest, files.values())})

    def length(clip):
        heard.append(len(clip))
        return [np.float32([len(clip)])]

    result = run_on_clips(clips.assign(start=np.nan, end=np.nan), lambda: length, outputs=["length"], label="")
    assert sorted(heard) == [4000, 8000]
    assert dict(zip(result.rows["item"], np.concatenate(result.rows["vector"]), strict=True)) == {
        "a": 8000,
        "b": 8000,
        "c": 4000,
    }
    assert [(row.source, row.item) for row in result.excluded] == [(files["d"], "d"), (files["e"], "e")]
