"""Settings of a speaking audit."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from bias_assets.errors import suggest
from bias_assets.gold.settings import AnnotatedSettings, Tolerance, Tolerances
from bias_assets.settings import Names, OneOrMore, RecordingsSource, Source, fold_name
from bias_assets.speech.settings import Encoder


class SpeakingTolerances(Tolerances):
    concept_effect: Tolerance = 0.10


class SpeakingSettings(AnnotatedSettings):
    task: Literal["scores"] = "scores"
    recordings: Annotated[list[RecordingsSource], OneOrMore, Field(min_length=1)]
    concepts: Names = []
    controls: Names = []
    information_only: Names = []
    encoder: Encoder = Encoder()
    embeddings: Source | None = None
    model: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    concept_layers: Annotated[list[Literal["input", "projection", "kernel"]], OneOrMore] = [
        "input",
        "projection",
    ]
    cav_repeats: Annotated[int, Field(ge=2, le=1000)] = 20
    tolerances: SpeakingTolerances = SpeakingTolerances()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.embeddings and "encoder" in self.model_fields_set:
            raise ValueError("set either `encoder` or `embeddings`, not both.")
        concepts = {*self.concepts, *(name.partition("=")[0] for name in self.concepts)}
        for name in self.information_only:
            if fold_name(name) not in map(fold_name, concepts):
                raise ValueError(
                    f"information_only names {name!r}, which is not in concepts. {suggest(name, concepts)}"
                )
        return self
