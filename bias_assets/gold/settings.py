"""Settings of every audit that has annotations."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from bias_assets.errors import suggest
from bias_assets.settings import AuditSettings, RatingsSource, Settings

SCORE_RULES = ("mean", "median")

Reliability = Annotated[float, Field(gt=0, le=1)]
Tolerance = Annotated[float, Field(gt=0)]


class ReferenceSource(RatingsSource):
    reliability: Reliability | None = None
    advisory: bool = False


class ScoreTolerances(Settings):
    conditional_gap: Tolerance = 0.10
    smd: Tolerance = 0.15
    qwk: Annotated[float, Field(gt=-1, lt=1)] = 0.70


class AnnotatedSettings(AuditSettings):
    annotations: RatingsSource | None = None
    references: dict[str, ReferenceSource] = {}
    gold: str = "mean"
    scale: tuple[float, float] | None = None
    reliability: Reliability | None = None
    tolerances: ScoreTolerances = ScoreTolerances()

    @model_validator(mode="after")
    def _gold_can_be_built(self) -> Self:
        for name in self.references.keys() & SCORE_RULES:
            raise ValueError(f"the reference {name!r} has the name of a rule. Rename it.")
        if self.gold not in (choices := [*SCORE_RULES, *self.references]):
            raise ValueError(f"gold = {self.gold!r} is neither a rule nor a reference. {suggest(self.gold, choices)}")
        if self.annotations is None and self.gold not in self.references:
            raise ValueError("set `annotations`, or set `gold` to the name of one of the `references`.")
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("scale is [lowest, highest].")
        return self
