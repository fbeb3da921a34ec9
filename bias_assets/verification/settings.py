"""Settings of a verification audit."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from bias_assets.errors import suggest
from bias_assets.settings import AuditSettings, Names, OneOrMore, RecordingsSource, Settings, Source, fold_name
from bias_assets.speech.settings import Encoder, Layers

Backend = Literal["cosine", "lda", "plda"]
Ratio = Annotated[float, Field(gt=1)]


class ScoreFile(Source):
    distance: bool | None = None  # lower means the same speaker; unset, reversed scores are refused


class SpeakerEncoder(Encoder):
    layers: Layers = [0, 1, 2]  # later layers of a recogniser forget who speaks


class Pairing(Settings):
    design: Literal["cross", "sampled", "matched"] = "matched"
    match: Names | None = None  # by default, the groups
    targets: Annotated[int, Field(ge=1, le=100_000)] = 200  # per speaker
    impostors: Annotated[int, Field(ge=1, le=100_000)] = 400

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"design": given} if isinstance(given, str) else given


class VerificationTolerances(Settings):
    false_accept_ratio: Ratio = 1.5
    false_reject_ratio: Ratio = 1.5


class VerificationSettings(AuditSettings):
    trials: Source | None = None
    systems: Annotated[dict[str, ScoreFile], Field(max_length=30)] = {}
    speakers: Source | None = None
    utterances: Source | None = None
    conditions: Names = []
    recordings: Annotated[list[RecordingsSource], OneOrMore] = []
    encoder: SpeakerEncoder = SpeakerEncoder()
    embeddings: Source | None = None
    backends: Annotated[list[Backend], OneOrMore, Field(min_length=1)] = ["cosine", "lda", "plda"]
    pairing: Pairing = Pairing()
    baselines: Names = []
    roadmap: Names = []
    grid: Annotated[int, Field(ge=2, le=50)] = 20
    tie_tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.01
    thresholds: dict[str, float] = {}
    false_accept_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    tolerances: VerificationTolerances = VerificationTolerances()

    @property
    def models(self) -> list[str]:
        return [*self.systems, *(dict.fromkeys(self.backends) if self.recordings else ())]

    @property
    def matched_on(self) -> list[str]:
        if self.trials or not self.recordings or self.pairing.design != "matched":
            return []
        return self.groups if self.pairing.match is None else self.pairing.match

    @property
    def banded(self) -> list[str]:
        return list({fold_name(name): name for name in [*self.matched_on, *self.conditions, *self.groups]}.values())

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if not self.models:
            raise ValueError("set `systems` to your score files, or `recordings` to score speech.")
        for name in sorted(given & {"encoder", "embeddings", "backends", "pairing"}) if not self.recordings else ():
            raise ValueError(f"`{name}` applies only with `recordings`.")
        for first, second in (("encoder", "embeddings"), ("trials", "pairing")):
            if {first, second} <= given:
                raise ValueError(f"set either `{first}` or `{second}`, not both.")
        if self.pairing.match is not None and self.pairing.design != "matched":
            raise ValueError('pairing.match applies only to design = "matched".')
        if len(set(self.models)) < len(self.models):
            raise ValueError("a system has the name of one of the `backends`. Rename it.")
        for setting in ("baselines", "roadmap", "thresholds"):
            for name in getattr(self, setting):
                if name not in self.models:
                    raise ValueError(f"{setting} names {name!r}, which is no system. {suggest(name, self.models)}")
        return self
