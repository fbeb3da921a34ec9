"""Settings of every audit that has annotations, and of the gold audit."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bias_assets.errors import suggest
from bias_assets.gold.rule_names import DEFAULT_RULE, ON_REQUEST, RULES
from bias_assets.settings import AuditSettings, Layer, OneOrMore, Person, Settings, Source, Task, pseudonym

Reliability = Annotated[float, Field(gt=0, le=1)]
Tolerance = Annotated[float, Field(gt=0)]
Label = Annotated[str, BeforeValidator(lambda label: str(label) if isinstance(label, int) else label)]


class ReferenceLayer(Layer):
    reliability: Reliability | None = None
    advisory: bool = False
    independent: bool | None = None  # made without sight of the annotators' answers


class Tolerances(Settings):
    conditional_gap: Tolerance = 0.10
    smd: Tolerance = 0.15
    qwk: Annotated[float, Field(gt=-1, lt=1)] = 0.70
    gold_lean: Annotated[float, Field(gt=0, le=1)] = 0.20
    accuracy_gap: Tolerance = 0.05
    accuracy_over_guessing: Annotated[float, Field(ge=-1, le=1)] = 0


class AnnotatedSettings(AuditSettings):
    task: Task
    annotations: Layer | None = None
    annotators: dict[Person, Layer] = {}
    annotator_groups: dict[str, Annotated[list[Annotated[Label, AfterValidator(pseudonym)]], Field(min_length=1)]] = {}
    references: dict[str, ReferenceLayer] = {}
    gold: Person = ""
    score_annotators: bool = False
    scale: tuple[float, float] | None = None
    reliability: Reliability | None = None
    pass_mark: float | None = None
    tolerances: Tolerances = Tolerances()

    @property
    def gold_name(self) -> str:
        """By default the task's first rule or, with no annotators, the only reference."""
        if self.gold or self.annotations or self.annotators:
            return self.gold or DEFAULT_RULE[self.task]
        return next(iter(self.references)) if len(self.references) == 1 else ""

    @property
    def built_in_references(self) -> list[str]:
        return []

    @property
    def rules(self) -> list[str]:
        return [*RULES[self.task], *(rule for rule in ON_REQUEST[self.task] if rule == self.gold)]

    @model_validator(mode="after")
    def _gold_can_be_built(self) -> Self:
        annotated = self.annotations or self.annotators
        if not (annotated or self.gold_name):
            raise ValueError("set `annotations` or `annotators`, or set `gold` to the name of one of the `references`.")
        choices = [
            *self.built_in_references,
            *self.references,
            *self.annotators,
            *self.annotator_groups,
            *(self.rules if annotated else ()),
        ]
        # Any other name may be an annotator inside `annotations`, which only reading it can tell.
        if self.gold_name not in choices and not self.annotations:
            raise ValueError(f"gold = {self.gold!r} is neither a rule nor a reference. {suggest(self.gold, choices)}")
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("scale is [lowest, highest].")
        return self


class GoldSettings(AnnotatedSettings):
    systems: dict[str, Layer] = {}
    items: Source | None = None
    cluster: str | None = None
    strata: str | None = None
    score_annotators: bool = True
    labels: Annotated[list[Label], OneOrMore] = []
    merge: dict[str, Label] = {}
    ties: Annotated[list[Label], OneOrMore] = []
    trim_whitespace: bool = False

    @model_validator(mode="after")
    def _settings_suit_the_task(self) -> Self:
        for name, tasks in ONLY_FOR.items():
            if name in self.model_fields_set and self.task not in tasks:
                raise ValueError(f"`{name}` applies only to {' and '.join(tasks)}, and the task is {self.task}.")
        return self


ONLY_FOR = {
    "scale": ["scores"],
    "reliability": ["scores"],
    "pass_mark": ["scores"],
    "labels": ["labels", "spans"],
    "merge": ["labels", "spans"],
    "ties": ["labels"],
    "trim_whitespace": ["spans"],
}
