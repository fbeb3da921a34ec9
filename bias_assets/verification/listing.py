"""The key and each system's scores, joined on ids and never on position."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bias_assets.errors import InputError
from bias_assets.readers.trial_files import TrialFile, read_trial_file
from bias_assets.readers.trial_ids import Indices, canonical, match_ids
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import Source, fold_name
from bias_assets.verification.settings import ScoreFile


def encode_ids(trials: pd.DataFrame) -> tuple[Indices, Indices, pd.Series]:
    """Both sides as positions among the distinct utterances, which are in an order that no spelling changes."""
    codes, spellings = pd.factorize(pd.concat([trials["enrol"], trials["test"]], ignore_index=True))
    ranks, _ = pd.factorize(canonical(spellings), sort=True)
    ids = pd.DataFrame({"rank": ranks, "id": spellings}).sort_values(["rank", "id"]).drop_duplicates("rank")["id"]
    enrol, test = np.split(ranks[codes], 2)
    return enrol, test, ids.reset_index(drop=True)


def pair_names(trials: pd.DataFrame) -> list[str]:
    return list(trials["enrol"] + " " + trials["test"])


def read_trials(*, source: Source, attributes: Sequence[str]) -> pd.DataFrame:
    """Of the list's further columns, only those that the settings use are kept."""
    file = read_trial_file(source, needs="label")
    names = [f"{side}{fold_name(name)}" for name in attributes for side in ("", "enrol_", "test_")]
    kept = [name for name in names if name in file.table and name not in ("enrol", "test", "label", "trial", "layout")]
    trials = file.table.assign(target=file.targets())[["enrol", "test", "label", "target", *kept]]
    return number_trials(trials, file.path, _repeat_order(file)).assign(layout=file.layout)


def number_trials(trials: pd.DataFrame, where: object, tie_break: Indices | None = None) -> pd.DataFrame:
    enrol, test, ids = encode_ids(trials)
    pair = enrol * len(ids) + test
    order = np.argsort(pair, kind="stable") if tie_break is None else np.lexsort((tie_break, pair))
    trials = trials.drop(columns=["enrol", "test"]).iloc[order].reset_index(drop=True)
    trials = trials.assign(enrol=ids.array.take(enrol[order]), test=ids.array.take(test[order]), trial=trials.index)
    target = trials["target"].to_numpy()
    for name in pair_names(trials.iloc[np.flatnonzero((np.diff(pair[order]) == 0) & np.diff(target))[:1]]):
        raise InputError(f"{where}: the trial {name} is both a target and a non-target. Keep one of the lines.")
    if target.all() or not target.any():
        raise InputError(f"{where} has no {'non-' * bool(target.any())}target trial. Error rates need both kinds.")
    return trials


def read_scores(trials: pd.DataFrame, *computed: pd.DataFrame, systems: Mapping[str, ScoreFile]) -> Result:
    """model, trial and score, from the files and from any back ends."""
    key = _Key(trials)
    tables, excluded = list(computed), []
    last: tuple[Source, TrialFile] | None = None
    for name, system in sorted(systems.items()):
        source = Source(path=system.path, columns=system.columns, header=system.header)
        if last is None or last[0] != source:  # one file may hold several systems
            last = None
            last = source, read_trial_file(source, needs="score")
        scores, left_out = key.join(last[1], name)
        excluded += left_out
        found = np.flatnonzero(~np.isnan(scores))
        tables.append(
            pd.DataFrame({"model": name, "trial": found, "score": scores[found] * (-1 if system.distance else 1)})
        )
        _refuse_reversed(tables[-1]["score"].to_numpy(), key.target[found], system)
    return Result(pd.concat(tables, ignore_index=True), excluded)


class _Key:
    def __init__(self, trials: pd.DataFrame) -> None:
        enrol, test, self.ids = encode_ids(trials)
        self.pairs, self.target = enrol * len(self.ids) + test, trials["target"].to_numpy()  # already sorted
        self.example = pair_names(trials[:1])[0]

    def join(self, file: TrialFile, system: str) -> tuple[NDArray[np.float64], list[Exclusion]]:
        """Each trial's score, or NaN."""
        enrol, test = (
            match_ids(ids, self.ids)[codes]
            for codes, ids in (pd.factorize(file.table[side]) for side in ("enrol", "test"))
        )
        pairs = np.where((enrol < 0) | (test < 0), -1, enrol * len(self.ids) + test)
        tie_break = _repeat_order(file)
        rows = np.argsort(pairs) if tie_break is None else np.lexsort((tie_break, pairs))
        pairs = pairs[rows]
        first, end = np.searchsorted(self.pairs, pairs), np.searchsorted(self.pairs, pairs, "right")
        listed = end > first
        if not listed.any():
            raise InputError(
                f"{file.path} scores none of the trials. It has {pair_names(file.table[:1])[0]!r}, and the list has "
                f"{self.example!r}. Check the ids, and that the enrolment comes first in both."
            )
        excluded = exclude(
            file.path, pair_names(file.table.iloc[rows[~listed]]), "the scored pair is not in the trials"
        )
        rows, pairs, first, end = rows[listed], pairs[listed], first[listed], end[listed]
        values = file.scores(system).to_numpy()[rows]
        if "label" in file.table:
            wrong = rows[file.targets().to_numpy()[rows] != self.target[first]]
            self._refuse(file, wrong, "has another label here than in the trials. Check that the two belong together")

        # A repeated pair has a score each time, or the same score throughout.
        start, stop = np.searchsorted(pairs, pairs), np.searchsorted(pairs, pairs, "right")
        differs = np.abs(values - values[start]) > 1e-4 * np.nanstd(np.append(values, 0))
        self._refuse(file, rows[differs & (stop - start != end - first)], "has different scores. Keep one")
        surplus = np.arange(len(rows)) - start >= end - first
        excluded += exclude(file.path, pair_names(file.table.iloc[rows[surplus]]), "the score is given twice")
        repeat = np.arange(len(self.pairs)) - np.searchsorted(self.pairs, self.pairs)
        low, high = np.searchsorted(pairs, self.pairs), np.searchsorted(pairs, self.pairs, "right")
        return np.where(high > low, values[np.minimum(low + repeat, high - 1)], np.nan), excluded

    @staticmethod
    def _refuse(file: TrialFile, rows: Indices, problem: str) -> None:
        for name in pair_names(file.table.iloc[rows[:1]]):
            raise InputError(f"{file.path}: the trial {name} {problem}.")


def _repeat_order(file: TrialFile) -> Indices | None:
    """Orders the lines of a repeated pair by their other fields, so that row order never matters."""
    table = file.table
    others = table.columns.difference(["enrol", "test", "label"])
    if others.empty:
        return None
    enrol, test = (pd.factorize(table[side])[0] for side in ("enrol", "test"))
    repeated = table.loc[pd.Series(enrol * (test.max() + 1) + test).duplicated(keep=False), others]
    order = np.zeros(len(table), np.intp)
    order[repeated.sort_values(list(others)).index] = np.arange(len(repeated))
    return order if len(repeated) else None


def _refuse_reversed(scores: NDArray[np.float64], target: NDArray[np.bool_], system: ScoreFile) -> None:
    targets, impostors = np.sort(scores[target]), np.sort(scores[~target])
    if not (len(targets) and len(impostors)):
        return
    path: Path = system.path
    if scores.min() == scores.max():
        raise InputError(f"{path}: every score is {scores[0]:g}. Check the file, and which column holds the scores.")
    beaten = (np.searchsorted(impostors, targets) + np.searchsorted(impostors, targets, "right")) / 2
    noise = np.sqrt((len(scores) + 1) / (12 * len(targets) * len(impostors)))
    if system.distance is not False and beaten.mean() / len(impostors) < 0.5 - min(2 * noise, 0.25):
        advice = "Remove distance = true" if system.distance else 'For distances, set { path = "...", distance = true }'
        raise InputError(
            f"{path}: its polarity is reversed, since non-targets look more alike than targets. {advice}. "
            "If the system really is worse than chance, set distance = false."
        )
