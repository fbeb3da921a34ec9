"""Settings of a speaking audit."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from bias_assets.errors import suggest
from bias_assets.gold.settings import AnnotatedSettings, Tolerance, Tolerances
from bias_assets.settings import (
    AssetName,
    AuditSettings,
    Layer,
    Names,
    OneOrMore,
    RecordingsSource,
    Settings,
    Source,
    UserPath,
    fold_name,
)
from bias_assets.speech.settings import Encoder

SCORER = "scorer"  # the audited model's name
HEAD_LAYERS = ("input", "projection", "kernel")
Function = Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")]
Edit = Literal["pitch", "tempo", "noise", "telephone", "pause"]


class Model(Settings):
    name: str | None = None  # a Hugging Face name, a checkpoint, or a folder of checkpoints
    revision: str | None = None
    factory: Function | None = None
    weights: UserPath | None = None
    input: Literal["audio", "embeddings"] = "audio"
    callable: Function | None = None
    files: Annotated[list[UserPath], OneOrMore] = []  # what a callable's scores depend on
    head: str | None = None  # the module whose input is the layer `input`
    output: Annotated[int, Field(ge=0)] | str | None = None  # which one, of several
    values: list[float] = []  # each class's score

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.name, self.factory, self.callable].count(None) != 2:
            raise ValueError("set one of `name`, `factory` and `callable`.")
        if bool(self.factory) != bool(self.weights):
            raise ValueError("`factory` goes with `weights`.")
        if self.input == "embeddings" and not self.factory:
            raise ValueError("`input` applies only to a `factory`.")
        return self


class ConceptSet(Settings):
    examples: Source
    counterexamples: Source | None = None  # by default, a sample of the audited recordings

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"examples": given} if isinstance(given, str) else given


class Mitigation(Settings):
    method: Literal["penalty", "erasure"]
    concepts: Names = []  # by default, all that are gated
    strength: Annotated[float, Field(gt=0)] = 10

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given


class SpeakingTolerances(Tolerances):
    concept_effect: Tolerance = 0.10
    counterfactual_effect: Tolerance = 0.10


class SpeakingSettings(AnnotatedSettings):
    task: Literal["scores"] = "scores"
    recordings: Annotated[list[RecordingsSource], OneOrMore, Field(min_length=1)]
    traits: Annotated[list[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,30}$")]], OneOrMore] = []
    concepts: Names = []
    concept_sets: dict[str, ConceptSet] = {}
    controls: Names = []
    match: Annotated[list[Literal["level", "device", "length"]], OneOrMore] = ["level", "device", "length"]
    information_only: Names = []
    encoder: Encoder = Encoder()
    embeddings: Source | None = None
    recogniser: str = "openai/whisper-base"
    model: Model | None = None
    predictions: Layer | None = None
    concept_layers: Names | None = None
    cav_repeats: Annotated[int, Field(ge=2, le=1000)] = 20
    counterfactuals: Annotated[list[Edit], OneOrMore, AfterValidator(lambda edits: sorted(set(edits)))] = []
    counterfactual_items: Annotated[int, Field(ge=5)] = 250
    mitigations: dict[AssetName, Mitigation] = {}
    tolerances: SpeakingTolerances = SpeakingTolerances()

    def parts(self, name: str) -> dict[str, AuditSettings]:
        """An audit for each trait. They share their embeddings and the model's outputs through the store."""

        def of(layer: Any, trait: str) -> Any:
            return layer and layer.model_copy(update={"trait": trait})

        parts: dict[str, AuditSettings] = {}
        for position, trait in enumerate(self.traits):
            layers = {key: of(getattr(self, key), trait) for key in ("annotations", "predictions")}
            layers |= {
                key: {who: of(layer, trait) for who, layer in getattr(self, key).items()}
                for key in ("annotators", "references")
            }
            model = self.model and self.model.model_copy(update={"output": f"{trait}|{position}"})
            parts[f"{name}_{trait}"] = self.model_copy(update={**layers, "model": model, "traits": []})
        return parts or {name: self}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.embeddings and "encoder" in self.model_fields_set:
            raise ValueError("set either `encoder` or `embeddings`, not both.")
        if self.model and self.predictions:
            raise ValueError("set either `model` or `predictions`, not both.")
        if (self.counterfactuals or self.concept_sets) and (self.embeddings or self.predictions):
            raise ValueError(
                "`counterfactuals` and `concept_sets` score new audio, which `embeddings` and `predictions` cannot."
            )
        if self.mitigations and (self.model or self.predictions):
            raise ValueError("`mitigations` retrain the built-in scorer. Remove `model` or `predictions`.")
        if SCORER in self.mitigations:
            raise ValueError(f"mitigations: {SCORER!r} is the untreated model's name. Choose another.")
        concepts = {*self.concepts, *(name.partition("=")[0] for name in self.concepts)}
        for name in set(map(fold_name, self.concept_sets)) & set(map(fold_name, concepts)):
            raise ValueError(f"{name!r} is in both `concepts` and `concept_sets`. Rename the set.")
        concepts |= {*self.concept_sets, *self.counterfactuals}
        for name in self.information_only:
            if fold_name(name) not in map(fold_name, concepts):
                raise ValueError(
                    f"information_only names {name!r}, which is not in concepts. {suggest(name, concepts)}"
                )
        return self


def encoder_block(layer: str) -> int | None:
    """encoder.N is the output of block N, counted from 1, and encoder.0 the first block's input."""
    found = re.fullmatch(r"encoder\.(\d+)", layer)
    return int(found[1]) if found else None
