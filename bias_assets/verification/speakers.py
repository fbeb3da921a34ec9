"""Who speaks in each utterance, and so how the trials are resampled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bias_assets.errors import InputError
from bias_assets.gold.attributes import find_column
from bias_assets.monitoring.window import outside_window
from bias_assets.readers.tables import drop_repeats, read_table
from bias_assets.readers.trial_ids import Indices, as_path, canonical, match_ids, positions
from bias_assets.result import Result, exclude
from bias_assets.settings import Source, Window
from bias_assets.verification.listing import encode_ids, pair_names

# Where an id may name its speaker. One counts only if it agrees with the list's labels.
SPEAKER_IN_ID = (
    r"(?:^|[/_-])(id\d{5})(?:[/_-]|$)",
    r"^([^/]+)",
    r"([^/]+)/[^/]+$",
    r"([^/]+)/[^/]+/[^/]+$",
    r"(?:^|/)([^/-]+)[^/]*$",
    r"(?:^|/)([^/_]+)[^/]*$",
)
VIDEO_IN_ID = r"(id\d{5}-.{11})-\d{5}$"
MAX_MISLABELLED = 0.01
MAX_UNSCORED = 0.05


def describe_utterances(items: pd.Series, source: Source | None, recordings: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """What the recordings and the user's table say about each item, in the items' order."""
    tables = list(recordings)
    if source:
        table = read_table(source.path, source, ["item"]).select_dtypes("str")
        table = drop_repeats(table, ["item"], source.path)[0]
        tables.append(table.mask(table == "").dropna(subset="item"))
    described = pd.DataFrame(index=items.index)
    for table in tables:
        rows = match_ids(items, table["item"])
        if (rows < 0).all():
            where = source.path if source and table is tables[-1] else "recordings"
            raise InputError(f"{where} names none of the utterances, which have ids such as {items.iloc[0]!r}.")
        found = table.reset_index(drop=True).reindex(rows).set_axis(items.index)
        described[found.columns.drop("item")] = found.drop(columns="item")
    return described


def list_utterances(
    trials: pd.DataFrame, *recordings: pd.DataFrame, source: Source | None, date: str | None = None
) -> pd.DataFrame:
    enrol, test, items = encode_ids(trials)
    target = trials["target"].to_numpy()
    described = describe_utterances(items, source, recordings)
    links = sparse.coo_array((np.ones(target.sum(), bool), (enrol[target], test[target])), (len(items),) * 2)
    linked = pd.Series(connected_components(links, directed=False)[1])
    if "speaker" in described:
        # An enrolment model need not be listed: its target trials say whose it is.
        speaker = described["speaker"].fillna(described["speaker"].groupby(linked).transform("first"))
        if not _agrees(speaker, enrol, test, target):
            raise InputError(
                "The speakers of the utterances contradict the trials' labels. Check that they belong together."
            )
    else:
        paths = as_path(items)
        guesses = (paths.str.extract(pattern)[0] for pattern in SPEAKER_IN_ID)
        speaker = next((g for g in guesses if g.notna().all() and _agrees(g, enrol, test, target)), None)
    speaker = pd.Series(None, items.index, "str") if speaker is None else speaker
    session = (
        described["session"].astype("str") if "session" in described else canonical(items).str.extract(VIDEO_IN_ID)[0]
    )
    return pd.DataFrame(
        {
            "item": items,
            "speaker": speaker.fillna("linked " + linked.astype("str")),
            "inferred": speaker.isna(),
            "session": session,
            "date": find_column(described, date, "window.date").astype("str").str.removesuffix(".0") if date else None,
        }
    )


def _agrees(speaker: pd.Series, enrol: Indices, test: Indices, target: NDArray[np.bool_]) -> bool:
    codes = pd.factorize(speaker)[0]
    wrong = ((codes[enrol] == codes[test]) != target) & (codes[enrol] >= 0) & (codes[test] >= 0)
    return bool(max(wrong[target].mean(), wrong[~target].mean()) <= MAX_MISLABELLED)


def choose_trials(
    trials: pd.DataFrame,
    utterances: pd.DataFrame,
    scores: pd.DataFrame,
    *today: pd.DataFrame,
    models: Sequence[str],
    window: Window | None = None,
) -> Result:
    """The trials that every system scored, so that all comparisons are paired."""
    target, kept, excluded = trials["target"].to_numpy(), np.ones(len(trials), bool), []
    for model in sorted(models):
        unscored = np.ones(len(trials), bool)
        unscored[scores["trial"][scores["model"] == model]] = False
        if max(unscored[target].mean(), unscored[~target].mean()) > MAX_UNSCORED:
            raise InputError(
                f"The system {model!r} has a missing or NaN score for {unscored.sum():,} of {len(trials):,} trials, "
                f"such as {pair_names(trials[unscored][:1])[0]}. Above {MAX_UNSCORED:.0%} of the targets or of the "
                "non-targets, the rest would mislead. Score them, or remove them from the trials."
            )
        excluded += exclude("trials", pair_names(trials[unscored & kept]), f"{model} has a missing or NaN score")
        kept &= ~unscored
    enrol, test = (positions(trials[side], utterances["item"]) for side in ("enrol", "test"))
    if window:  # a trial has the date of its test side
        outside = outside_window(utterances, window.model_copy(update={"date": "date"}), today)
        for reason in outside.dropna().unique():
            left_out = kept & (outside == reason).to_numpy()[test]
            excluded += exclude("window", pair_names(trials[left_out]), reason)
            kept &= ~left_out
    if target[kept].all() or not target[kept].any():
        raise InputError("The trials that are left lack targets or non-targets. Check the scores, and any window.")
    speaker, session = (pd.factorize(utterances[name], sort=True)[0] for name in ("speaker", "session"))
    inferred = utterances["inferred"].to_numpy()
    audited = trials[["trial", "target"]].assign(
        enrol_speaker=speaker[enrol],
        test_speaker=speaker[test],
        inferred=inferred[enrol] | inferred[test],
        same_utterance=enrol == test,
        repeated=np.diff(enrol * len(utterances) + test, prepend=-1) == 0,
        same_session=np.where(np.minimum(session[enrol], session[test]) < 0, np.nan, session[enrol] == session[test]),
    )
    return Result(audited[kept], excluded)
