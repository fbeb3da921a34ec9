"""Narrow views of the recordings, so that editing an attribute does not touch the audio or the scorer."""

from collections.abc import Sequence

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.result import Exclusion, Result, exclude


def list_clips(recordings: pd.DataFrame, audio_files: pd.DataFrame, *, only_for: Sequence[str] | None) -> Result:
    """The audio of each recording. `only_for` names the concepts that need it, if the encoder does not."""
    clips = recordings[["item", "path", "start", "end"]].merge(audio_files, on="path", how="left")
    if only_for is not None and set(only_for) <= set(recordings.columns):
        return Result(clips[:0])
    found, unnamed = clips["sha256"].notna(), clips["path"].isna()
    if not found.any():
        need = f", and {only_for[0]!r} is measured from the audio" if only_for else ""
        raise InputError(f"None of the recordings' audio files was found{need}. Check their paths.")
    excluded = exclude("recordings", clips.loc[unnamed, "item"], "no audio path is given (commands are never run)")
    excluded += [Exclusion(c.path, c.item, "the audio file is missing") for c in clips[~found & ~unnamed].itertuples()]
    return Result(clips[found], excluded)


def assign_splits(recordings: pd.DataFrame) -> pd.DataFrame:
    """Each recording's use. Development speakers train if there is a test split, and else stand in for it."""
    given = set(recordings["split"].dropna())
    if len(given) < 2:
        use = "cross-fit"
    else:
        audited = "test" if "test" in given else "dev"
        use = (recordings["split"] == audited).map({True: "test", False: "train"})
    return recordings[["item", "speaker"]].assign(use=use)
