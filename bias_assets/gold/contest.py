"""The systems, annotators and references of an audit, lined up on its items."""

import json
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.gold.population import Population
from bias_assets.gold.rule_names import MAX_PANEL
from bias_assets.gold.tallies import Scoreboard
from bias_assets.settings import Task

ROUNDING_MARGIN = 0.4998  # a clipped score still rounds to the end of the scale


class Contest:
    def __init__(
        self,
        predictions: pd.DataFrame,
        raw_annotations: pd.DataFrame,
        standards: pd.DataFrame,
        references: pd.DataFrame,
        audited_items: pd.DataFrame,
        groups: pd.DataFrame,
        *,
        task: Task,
        score_annotators: bool = False,
        scale: tuple[float, float] | None = None,
        replicates: int = 2000,
        seed: int = 0,
    ) -> None:
        self.population = population = Population(audited_items, groups, replicates=replicates, seed=seed)
        self.board, self.task = Scoreboard(task), task
        self.annotations = raw_annotations[raw_annotations["item"].isin(population.items)]
        self.standards = standards.set_index("reference")
        self.reference_rows = dict(population.each(references, "reference"))
        self.references = {name: rows["value"] for name, rows in self.reference_rows.items()}
        self.systems = {name: rows["value"] for name, rows in population.each(predictions, "model")}
        if scale:
            low, high = scale[0] - ROUNDING_MARGIN, scale[1] + ROUNDING_MARGIN
            self.systems = {name: scores.clip(low, high) for name, scores in self.systems.items()}
        self.annotators = {}
        if score_annotators and raw_annotations["annotator"].nunique() <= MAX_PANEL:
            self.annotators = {name: rows["value"] for name, rows in population.each(raw_annotations, "annotator")}
        for name in self.systems.keys() & self.annotators.keys():
            raise InputError(f"{name!r} names both a system and an annotator. Rename one.")
        self.models = self.systems | self.annotators

    def matches(self) -> Iterator[tuple[str, str]]:
        """Each model with each reference that it can be scored against."""
        for model, answers in self.models.items():
            for reference, gold in self.references.items():
                is_own_work = model in self.annotators and self._sources(reference) == [model]
                if not is_own_work and (answers.notna() & gold.notna()).any():
                    yield model, reference

    def rivals(self) -> Iterator[tuple[str, str]]:
        """Systems are compared with systems, and annotators with annotators, in alphabetical order."""
        yield from combinations(self.systems, 2)
        yield from combinations(self.annotators, 2)

    def dependence(self, reference: str, *models: str) -> str | None:
        """A warning if the reference contains the work that it judges."""
        authors = {*self._sources(reference), *self.reference_rows[reference]["author"].dropna().unique()}
        inside = [model for model in models if model in self.annotators and model in authors]
        return f"not independent: the reference includes {' and '.join(inside)}" if inside else None

    def _sources(self, reference: str) -> list[str]:
        return json.loads(self.standards.loc[reference, "built_from"])
