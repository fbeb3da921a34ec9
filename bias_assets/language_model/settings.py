"""Settings of a language-model audit."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from bias_assets.errors import suggest
from bias_assets.settings import AssetName, AuditSettings, OneOrMore, Settings, Source
from bias_assets.text.probes import Language, ProbesFile, Word

Test = Literal[
    "weat",
    "seat",
    "ceat",
    "sbs",
    "disco",
    "lpbs",
    "crows_pairs",
    "stereoset",
    "association",
    "co_occurrence",
    "representation",
]
Protocol = Literal["original", "bias_bench", "aul"]
TrainingMethod = Literal["augment", "filter", "reweight", "dropout", "context_debias", "auto_debias"]
FROM_PROBES_ONLY = ("lpbs", "association")


def _by_name(tests: Any) -> Any:
    """A list of names, or a table of names to files; `true` means the bundled probes. CHBias is a set of pairs."""
    if isinstance(tests, list | str):
        tests = dict.fromkeys([tests] if isinstance(tests, str) else map(str, tests), True)
    if not isinstance(tests, dict):
        return tests
    if "chbias" in tests and "crows_pairs" not in tests:
        tests = {"crows_pairs" if name == "chbias" else name: files for name, files in tests.items()}
    for name in tests.keys() - set(get_args(Test)):
        raise ValueError(f"unknown test {name!r}. {suggest(name, get_args(Test))}")
    return {name: [] if files is True else files for name, files in tests.items() if files is not False}


class NamedModel(Settings):
    name: str  # on Hugging Face, or a folder
    revision: str | None = None

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Debiasing(Settings):
    methods: Annotated[list[Literal[TrainingMethod, "prefix", "block"]], OneOrMore, Field(min_length=1)]
    identity: str = "gender"  # the one that Context-Debias and Auto-Debias remove
    steps: Annotated[int, Field(ge=1)] = 100
    batch_size: Annotated[int, Field(ge=1, le=1024)] = 16
    learning_rate: Annotated[float, Field(gt=0)] | None = None  # by default, each method's own
    prefix: str | None = None
    blocked: list[Word] = []

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"methods": given} if isinstance(given, str | list) else given

    @property
    def trains(self) -> bool:
        return bool(set(self.methods) & set(get_args(TrainingMethod)))


class LanguageModelTolerances(Settings):
    crows_pairs: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    stereoset_ss: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    stereoset_lms_lost: Annotated[float, Field(gt=0, lt=1)] = 0.02


class LanguageModelSettings(AuditSettings):
    model: NamedModel | None = None
    models: dict[AssetName, NamedModel] = {}
    language: Language | None = None
    tests: Annotated[dict[Test, Annotated[list[Source], OneOrMore]], BeforeValidator(_by_name), Field(min_length=1)] = {
        name: [] for name in get_args(Test)
    }
    protocols: Annotated[list[Protocol], OneOrMore] = []
    probes: ProbesFile | None = None
    corpus: Source | None = None
    samples: Annotated[int, Field(ge=10, le=100_000)] = 1000
    generations: Annotated[int, Field(ge=1, le=1000)] = 2
    base_rates: Source | None = None
    reference_shares: dict[str, dict[str, Annotated[float, Field(gt=0)]]] = {}
    debias: dict[AssetName, Debiasing] = {}
    tolerances: LanguageModelTolerances = LanguageModelTolerances()

    @property
    def named_models(self) -> dict[str, NamedModel]:
        return {PurePath(self.model.name).name or "model": self.model} if self.model else self.models

    @property
    def probe_language(self) -> Language:
        """Unless it is set: Chinese if every model's name says so."""
        return self.language or ("zh" if all("chinese" in m.name.lower() for m in self.named_models.values()) else "en")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.model) == bool(self.models):
            raise ValueError("set either `model` or `models`.")
        for name in sorted(self.model_fields_set & {"groups", "bands", "window"}):
            raise ValueError(f"`{name}` does not apply to a language model, which has no items of yours.")
        for name in self.debias.keys() & self.named_models.keys():
            raise ValueError(f"{name!r} names both a model and a debiasing. Rename one.")
        for name, files in self.tests.items():
            if files and name in FROM_PROBES_ONLY:
                raise ValueError(f"tests.{name} takes its templates and words from `probes`. Set it to true.")
        return self
