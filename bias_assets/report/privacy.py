"""What a report must not show: groups of fewer than five people, annotators' names and paths."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from bias_assets.findings.tables import KEY
from bias_assets.stats.resampling import MIN_CLUSTERS

PATHS, MODELS = (
    ("path", "weights", "files", "audio"),
    ("model", "name", "prompted", "base", "language_model", "recogniser"),
)
NAMES_PEOPLE = ("model", "baseline", "reference", "variant", "note", "lowest_reference", "highest_reference", "flags")


class Privacy:
    def __init__(self, findings: pd.DataFrame, annotators: Iterable[str]) -> None:
        counted = findings.groupby(["attribute", "subgroup"])["n_clusters"].max()
        self.small_groups = set(counted.index[counted < MIN_CLUSTERS])
        # A rare level would show through a concept's name, or through "a against b" in its note.
        rare = findings["note"].str.contains(f"fewer than {MIN_CLUSTERS} clusters on one side").fillna(False)
        self._rare_concepts = set(findings.loc[rare & findings["attribute"].isna(), "concept"].dropna())
        # A letter or two identifies nobody, and would match ordinary words.
        self._aliases = {
            name: f"annotator {number}" for number, name in enumerate(sorted(annotators), 1) if len(name) > 2
        }
        longest_first = sorted(self._aliases, key=len, reverse=True)
        self._names = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?!\w)" for name in longest_first) or "(?!)")

    def text(self, text: str) -> str:
        return self._names.sub(lambda match: self._aliases[match[0]], text)

    def table(self, rows: pd.DataFrame) -> pd.DataFrame:
        if set(KEY) <= set(rows):
            small = pd.MultiIndex.from_frame(rows[["attribute", "subgroup"]]).isin(self.small_groups)
            beside_rare = rows["variant"].str.removeprefix("with ").isin(self._rare_concepts)
            rows = rows[~(small | rows["concept"].isin(self._rare_concepts) | beside_rare)]
        columns = [name for name in NAMES_PEOPLE if name in rows] if self._aliases else []
        return rows.assign(**{name: rows[name].map(self.text, na_action="ignore").astype("str") for name in columns})


def without_paths(settings: Any, key: str = "") -> Any:
    """Settings as JSON values. A model keeps its name only if that cannot be a path outside the project."""
    if isinstance(settings, dict):
        return {name: without_paths(value, name) for name, value in settings.items() if value not in (None, [], {})}
    if isinstance(settings, list):
        return [without_paths(value, key) for value in settings]
    is_hub_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(settings))
    return "(not shown)" if key in PATHS or (key in MODELS and not is_hub_name) else settings
