"""Settings of a classifier audit."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from bias_assets.gold.settings import AnnotatedSettings, Label, Tolerances
from bias_assets.settings import AssetName, Names, OneOrMore, RecordingsSource, Settings, UserPath
from bias_assets.text.probes import Language, ProbesFile

OWN_LABELS = "labels"  # the reference that the texts' own column gives
UNTREATED = "classifier"
DataMethod = Literal["filter", "resample", "reweight", "rewrite", "augment"]
TrainingMethod = Literal["projection", "adversary", "attention"]
InferenceMethod = Literal["prompt", "output_filter", "review"]
Weight = Annotated[float, Field(gt=0)]


class Model(Settings):
    name: str | None = None  # a Hugging Face classifier, or a folder
    prompted: str | None = None
    callable: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None
    revision: str | None = None
    prompt: Annotated[str, Field(pattern=r"\{text\}")] | None = None
    answers: dict[str, str] = {}  # each label's word in the reply
    classes: list[Label] = []  # the order of a callable's probabilities
    files: Annotated[list[UserPath], OneOrMore] = []  # what a callable's results depend on

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"callable" if re.fullmatch(r"[\w.]+:[\w.]+", given) else "name": given}
        return given

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.name, self.prompted, self.callable].count(None) != 2:
            raise ValueError("set one of `name`, `prompted` and `callable`.")
        if bool(self.prompted) != bool(self.prompt) or bool(self.prompted) != (len(self.answers) >= 2):
            raise ValueError("`prompted` goes with a `prompt` that has {text}, and with `answers` for each label.")
        if (self.classes or self.files) and not self.callable:
            raise ValueError("`classes` and `files` apply only to a `callable`.")
        return self


class Training(Settings):
    base: str | None = None  # a transformer to fine-tune; without one, the model is linear
    epochs: Annotated[float, Field(gt=0, le=100)] = 2
    learning_rate: Weight = 5e-5
    batch_size: Annotated[int, Field(ge=1, le=1024)] = 16

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"base": given} if isinstance(given, str) else given


class Mitigation(Settings):
    methods: Annotated[list[Literal[DataMethod, TrainingMethod, InferenceMethod]], OneOrMore, Field(min_length=1)]
    projection_weight: Weight = 0.05
    adversary_weight: Weight = 0.5
    attention_weight: Weight = 1.0
    review_band: tuple[float, float] = (0.45, 0.55)
    constraint: str | None = None

    @classmethod
    def expand(cls, given: Any) -> Any:
        if given == "recommended":
            return {"methods": ["augment", "projection"]}
        return {"methods": given} if isinstance(given, str | list) else given

    def uses(self, kind: Any) -> list[str]:
        return [method for method in kind.__args__ if method in self.methods]

    @property
    def retrains(self) -> bool:
        return bool(self.uses(DataMethod) or self.uses(TrainingMethod))


class ClassifierTolerances(Tolerances):
    flip_rate: Annotated[float, Field(gt=0, lt=1)] = 0.20


class ClassifierSettings(AnnotatedSettings):
    task: Literal["labels"] = "labels"
    texts: Annotated[list[RecordingsSource], OneOrMore, Field(min_length=1)]
    language: Language = "en"
    model: Model | None = None
    train: Training = Training()
    label_map: dict[str, Label] = {}
    positive: Label | None = None
    probes: ProbesFile | None = None
    identities: Names = []
    language_model: str | Literal[False] | None = None
    mitigations: dict[AssetName, Mitigation] = {}
    tolerances: ClassifierTolerances = ClassifierTolerances()

    @property
    def gold_name(self) -> str:
        return self.gold or (super().gold_name if self.annotations or self.annotators else OWN_LABELS)

    @property
    def built_in_references(self) -> list[str]:
        return [OWN_LABELS]

    @model_validator(mode="after")
    def _mitigations_suit_the_model(self) -> Self:
        if self.model and self.train.base:
            raise ValueError("set either `model` or `train.base`, not both.")
        for name, mitigation in self.mitigations.items():
            if name == UNTREATED:
                raise ValueError(f"mitigations: {name!r} is the untreated model's name. Choose another.")
            if mitigation.retrains and self.model and not self.model.name:
                raise ValueError(f"mitigations.{name}: a prompted model or a callable cannot be retrained.")
            if (methods := sorted({"adversary", "attention"} & set(mitigation.methods))) and not (
                self.model or self.train.base
            ):
                raise ValueError(
                    f"mitigations.{name}: {methods[0]!r} needs a transformer. Set `train.base` or `model`."
                )
            if "prompt" in mitigation.methods and not (self.model and self.model.prompted):
                raise ValueError(f"mitigations.{name}: 'prompt' needs a prompted model.")
        return self
