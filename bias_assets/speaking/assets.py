"""Wiring of a speaking audit."""

from pathlib import Path

from bias_assets.gold.assets import HISTOGRAM, AnnotatedAssets
from bias_assets.monitoring.replay import Measure
from bias_assets.settings import fold_name
from bias_assets.speaking import tables
from bias_assets.speaking.measured import FROM_AUDIO
from bias_assets.speaking.settings import SpeakingSettings
from bias_assets.speech.assets import embedding_assets, recording_assets
from bias_assets.steps import MODEL_FILES, Asset, Input, Step

REPLAYED = ("linearised_scores", "audited_items", "concepts", "controls", "reference_values")


class SpeakingAudit(SpeakingSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        measures = self._measure_assets()
        wiring = AnnotatedAssets(self, items="recordings", cluster="speaker")
        return [
            *recording_assets(self.recordings, self.embeddings, self._from_audio),
            *wiring.answers(known_items=True),
            *wiring.references(),
            *embedding_assets(self.encoder, self.embeddings, root),
            *self._scorer_assets(root),
            *wiring.measurements(held_out=True),
            *measures,
            *self._concept_assets(tuple(step.name for step in measures)),
            *wiring.findings(
                name,
                more=["tcav_scores", "concept_probes"],
                information_only=self.information_only,
                replayed=[Measure("bias_assets.speaking.tcav:replay_effects", REPLAYED, self.resampling)],
                outputs=["linearised_scores"],
            ),
        ]

    @property
    def _attributes(self) -> set[str]:
        return {fold_name(name.partition("=")[0]) for name in [*self.concepts, *self.controls]}

    @property
    def _from_audio(self) -> list[str]:
        return sorted(self._attributes.intersection(FROM_AUDIO))

    def _scorer_assets(self, root: Path) -> list[Asset]:
        encoder = None if self.embeddings else f"{self.encoder.model}, layers {self.encoder.layers}"
        export = "bias_assets.speaking.scorer:checkpoint_files"
        scorer: list[Asset]
        if self.model:
            folder = self.model.parent if (root / self.model).is_file() else self.model
            scorer = [
                Input(tables.MODEL_SOURCE, (folder,), MODEL_FILES),
                Step(
                    tables.SCORER,
                    "bias_assets.speaking.scorer:load_checkpoint",
                    settings={"folder": folder, "encoder": encoder},
                    reads=("model_source",),
                    export=export,
                    versions="model",
                ),
            ]
        else:
            scorer = [
                Step(
                    tables.SCORER,
                    "bias_assets.speaking.training:train_scorer",
                    ("embeddings", "gold", "splits"),
                    {"encoder": encoder, "seed": self.seed},
                    export=export,
                    versions="model",
                )
            ]
        inputs = ("scorer", "embeddings", "splits")
        return [
            *scorer,
            Step(tables.PREDICTIONS, "bias_assets.speaking.scorer:predict", inputs, chart=HISTOGRAM),
        ]

    def _measure_assets(self) -> list[Step]:
        steps = []
        if self._from_audio:
            function = "bias_assets.speaking.acoustics:measure_acoustics"
            steps.append(
                Step(
                    tables.ACOUSTICS,
                    function,
                    ("clips",),
                    {"with_pitch": "pitch" in self._from_audio},
                    cached=True,
                    slowness=1,
                )
            )
        if (
            "heavy_accent" in self._attributes
            and self.annotations
            and self.annotations.path[0].suffix.lower() == ".json"
        ):
            function = "bias_assets.readers.annotations.speechocean:read_accent_marks"
            steps.append(
                Step(
                    tables.ACCENT_MARKS,
                    function,
                    (),
                    {"paths": self.annotations.path},
                    ("annotations_source",),
                )
            )
        return steps

    def _concept_assets(self, measures: tuple[str, ...]) -> list[Asset]:
        layers = sorted({"input", *self.concept_layers})
        attributes = ("recordings", "splits", *measures)
        model = ("scorer", "embeddings", "audited_items")
        build = "bias_assets.speaking.concepts:build_concepts"
        return [
            Step(tables.CONCEPTS, build, attributes, {"names": self.concepts, "setting": "concepts"}),
            Step(tables.CONTROLS, build, attributes, {"names": self.controls, "setting": "controls"}),
            Step(tables.LINEARISED_SCORES, "bias_assets.speaking.tcav:linearise", model),
            Step(
                tables.CAVS,
                "bias_assets.speaking.probing:fit_cavs",
                (*model, "concepts"),
                {"layers": layers, "repeats": self.cav_repeats, "seed": self.seed},
            ),
            Step(
                tables.CONCEPT_PROBES,
                "bias_assets.speaking.probing:measure_probes",
                (*model, "concepts", "cavs"),
                self.resampling,
                chart="bias_assets.speaking.charts:readability",
                caption="A concept can be easy to read from a layer and still not move the score.",
            ),
            Step(
                tables.TCAV_SCORES,
                "bias_assets.speaking.tcav:measure_concepts",
                (*model, "groups", "concepts", "controls", "cavs", "reference_values"),
                {"layers": layers, **self.resampling},
                chart="bias_assets.speaking.charts:concept_effects",
                caption="Between speakers of equal ability, in standard deviations of each reference. 0 means unused.",
            ),
        ]
