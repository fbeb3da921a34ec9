"""The disputed items whose re-adjudication would move a verdict or a ranking most."""

from typing import Any

import numpy as np
import pandas as pd

from bias_assets.gold.contest import Contest
from bias_assets.gold.tallies import PRIMARY, Tally, share
from bias_assets.report.labels import finding_label
from bias_assets.stats.estimate import Floats

LENGTH = 200
GROUP_GAPS = ("accuracy_gap", "conditional_gap")
COLUMNS = ["rank", "item", "alternative", "support", "finding", "change", "priority"]


def build_worklist(findings: pd.DataFrame, *tables: pd.DataFrame, gold: str, **options: Any) -> pd.DataFrame:
    """Each answer that an annotator gave and the gold does not hold is tried in the gold's place.

    Priority is the largest change that this makes to a finding, over that finding's distance from its
    tolerance (or from 0, for a ranking), or over half its interval if that is more.
    """
    contest = Contest(*tables, **options)
    current, annotations = contest.references[gold], contest.annotations
    voters = annotations["item"].value_counts()
    given = annotations.groupby(["item", "value"]).size().rename("votes").reset_index()
    candidates = given[given.duplicated("item", keep=False) & (given["value"] != given["item"].map(current))]
    if candidates.empty:
        return pd.DataFrame(columns=COLUMNS)
    candidates = candidates.reset_index(drop=True)
    swaps = _Swaps(contest, current, candidates)

    best = pd.DataFrame({"finding": None, "change": np.nan, "priority": 0.0}, candidates.index)
    for finding in findings[findings["variant"].isna() & findings["ci_low"].notna()].to_dict("records"):
        if (change := swaps.change_in(finding)) is not None:
            limit = 0 if np.isnan(finding["tolerance"]) else finding["tolerance"]
            distance = max(abs(abs(finding["estimate"]) - limit), (finding["ci_high"] - finding["ci_low"]) / 2, 1e-9)
            priority = np.round(np.abs(change) / distance, 9)
            higher = priority > best["priority"]
            best.loc[higher, "finding"] = finding_label(finding, with_model=True)
            best.loc[higher, "change"], best.loc[higher, "priority"] = change[higher], priority[higher]
    ranked = best.assign(
        item=candidates["item"],
        alternative=candidates["value"].astype("str"),
        support=candidates["votes"] / candidates["item"].map(voters),
    ).sort_values(["priority", "support", "item"], ascending=[False, False, True])
    top = ranked.drop_duplicates("item").head(LENGTH)
    return top.assign(rank=range(1, len(top) + 1))[COLUMNS]


class _Swaps:
    """Scores are functions of sums, so swapping one item's gold needs only that item's row."""

    def __init__(self, contest: Contest, gold: pd.Series, candidates: pd.DataFrame) -> None:
        self._contest, self._gold = contest, gold
        self._rows, self._values = gold.index.get_indexer(candidates["item"]), candidates["value"]
        self._slices = {tuple(key.values()): (group, rest) for key, group, rest in contest.population.slices()}
        self._tallies: dict[tuple[str, bool], tuple[Tally, Tally]] = {}

    def change_in(self, finding: dict[str, Any]) -> Floats | None:
        """For each candidate; None if the finding is not one that the worklist follows."""
        metric, model, everyone = finding["metric"], finding["model"], self._contest.population.resample.rows
        if metric in GROUP_GAPS and finding["verdict"] != "info":
            group, rest = self._slices[finding["attribute"], finding["subgroup"]]
            assert rest is not None
            in_points = metric == "conditional_gap"  # to first order it moves as the groups' mean errors do
            return self._change(model, group.rows, in_points) - self._change(model, rest.rows, in_points)
        if isinstance(finding["attribute"], str):
            return None
        if metric == "score_gap":
            return self._change(model, everyone) - self._change(finding["baseline"], everyone)
        return self._change(model, everyone) if metric == PRIMARY[self._contest.task] else None

    def _change(self, model: str, members: np.ndarray, in_points: bool = False) -> Floats:
        if (model, in_points) not in self._tallies:
            answers = self._contest.models[model]
            now, swapped = (
                self._tally(answers, self._gold, in_points),
                self._tally(answers.iloc[self._rows], self._values, in_points),
            )
            self._tallies[model, in_points] = now, swapped
        now, swapped = self._tallies[model, in_points]
        counted = members & now.known
        total = now.columns[counted].sum(axis=0)
        moved = np.where(counted[self._rows, None], swapped.columns - now.columns[self._rows], 0)
        return now.statistic(*(total + moved).T) - now.statistic(*total)

    def _tally(self, answers: pd.Series, gold: pd.Series, in_points: bool) -> Tally:
        if in_points:
            error = answers.to_numpy() - gold.to_numpy()
            return share(error, np.ones(len(error)), ~np.isnan(error))
        return self._contest.board.tallies(answers, gold)[None]
