"""Wiring of a speaking audit."""

from dataclasses import replace
from pathlib import Path

from bias_assets.gold.assets import AnnotatedAssets
from bias_assets.monitoring.replay import Measure
from bias_assets.readers.text import format_of
from bias_assets.settings import fold_name
from bias_assets.speaking import tables
from bias_assets.speaking.measured import FROM_AUDIO, FROM_TEXT
from bias_assets.speaking.scoring_assets import TRAINING, ScoringAssets, named, step
from bias_assets.speaking.settings import SCORER, SpeakingSettings
from bias_assets.speech import tables as speech
from bias_assets.speech.assets import recording_assets
from bias_assets.steps import Asset, Input, Step

REPLAYED = ("linearised_scores", "audited_items", "concepts", "controls", "reference_values")


class SpeakingAudit(SpeakingSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        wiring, scoring = AnnotatedAssets(self, items="recordings", cluster="speaker"), ScoringAssets(self, root)
        scorer, sources = scoring.audited()
        tests = [
            *self._concept_assets(scoring, sources),
            *self._set_assets(scoring, sources),
            *self._counterfactual_assets(scoring),
        ]
        measuring = [
            asset for asset in tests if isinstance(asset, Step) and "standard_error" in asset.table.column_names
        ]
        edits = [Measure(s.function, s.inputs, s.settings) for s in measuring if s.name == "counterfactual_effects"]
        return [
            *recording_assets(self.recordings, scores_audio=self._scores_audio, measured=self._from_audio),
            *wiring.answers(known_items=True, systems={SCORER: self.predictions} if self.predictions else None),
            *wiring.references(),
            *self._attribute_assets(),
            *scorer,
            *wiring.measurements(held_out=True),
            *tests,
            *self._trade_off(scoring),
            *wiring.findings(
                name,
                more=[each.name for each in measuring],
                information_only=self.information_only,
                replayed=[Measure("bias_assets.speaking.tcav:replay_effects", REPLAYED, self.resampling), *edits],
                outputs=["linearised_scores", *["counterfactual_scores"] * len(edits)],
            ),
        ]

    @property
    def _attributes(self) -> set[str]:
        return {fold_name(name.partition("=")[0]) for name in [*self.concepts, *self.controls]}

    @property
    def _scores_audio(self) -> bool:
        return not (self.embeddings or self.predictions)

    @property
    def _from_audio(self) -> list[str]:
        return sorted(self._attributes.intersection(FROM_AUDIO))

    @property
    def _has_acoustics(self) -> bool:
        return bool(self._from_audio or self._scores_audio)

    def _attribute_assets(self) -> list[Asset]:
        measures: list[Asset] = []
        if self._has_acoustics:
            options = {"with_pitch": "pitch" in self._from_audio}
            measures.append(
                step(tables.ACOUSTICS, "acoustics:measure_acoustics", ("clips",), options, cached=True, slowness=1)
            )
        if (from_text := sorted(self._attributes.intersection(FROM_TEXT))) and (self._scores_audio or self._from_audio):
            recognising = {"model": self.recogniser, "concepts": from_text, "with_training": bool(self.mitigations)}
            inputs = ("clips", "recordings", "splits")
            measures.append(
                Step(
                    tables.TRANSCRIPTS,
                    "bias_assets.speech.recognition:transcribe",
                    inputs,
                    recognising,
                    cached=True,
                    slowness=1,
                )
            )
        if "heavy_accent" in self._attributes and self.annotations and format_of(self.annotations.path[0]) == ".json":
            function = "bias_assets.readers.annotations.speechocean:read_accent_marks"
            measures.append(
                Step(tables.ACCENT_MARKS, function, (), {"paths": self.annotations.path}, ("annotations_source",))
            )
        known = ("recordings", "splits", *(asset.name for asset in measures))
        concepts = step(
            tables.CONCEPTS, "concepts:build_concepts", known, {"names": self.concepts, "setting": "concepts"}
        )
        training = replace(
            tables.CONCEPTS, name="training_concepts", description="One row per concept and training recording."
        )
        return [
            *measures,
            concepts,
            replace(concepts, table=tables.CONTROLS, settings={"names": self.controls, "setting": "controls"}),
            *[replace(concepts, table=training, settings={**concepts.settings, "leave_out": "test"})]
            * bool(self.mitigations),
        ]

    def _concept_assets(self, scoring: ScoringAssets, sources: tuple[str, ...]) -> list[Asset]:
        matched, repeats = ("audited_items", "concepts", "covariates"), {"repeats": self.cav_repeats}
        known = ("audited_items", "recordings", "gold", *["acoustics"] * self._has_acoustics)
        return [
            step(tables.LINEARISED_SCORES, "tcav:linearise", ("audited_items", *sources), {"layer": scoring.layers[0]}),
            step(tables.COVARIATES, "matching:list_covariates", known, {"match": self.match}),
            step(
                tables.CAVS,
                "probing:fit_cavs",
                (*matched, *sources),
                {"layers": scoring.layers, "seed": self.seed, **repeats},
            ),
            step(
                tables.CONCEPT_PROBES,
                "probing:measure_probes",
                (*matched, "cavs", *sources),
                self.resampling | repeats,
                chart="readability",
                caption="A concept can be easy to read from a layer and still not move the score.",
            ),
            step(
                tables.TCAV_SCORES,
                "tcav:measure_concepts",
                ("audited_items", "groups", "concepts", "controls", "cavs", "reference_values", *sources),
                {"layers": scoring.layers, **self.resampling},
                chart="concept_effects",
                caption="Between speakers of equal ability, in standard deviations of each reference. 0 means unused.",
            ),
        ]

    def _set_assets(self, scoring: ScoringAssets, sources: tuple[str, ...]) -> list[Asset]:
        if not self.concept_sets:
            return []
        paths = tuple(
            side.path for each in self.concept_sets.values() for side in (each.examples, each.counterexamples) if side
        )
        reading, own = scoring.of_clips("example_")
        options = {
            "of_examples": len(own),
            "layers": scoring.layers,
            "match": self.match,
            "repeats": self.cav_repeats,
            **self.resampling,
        }
        listing = {"sets": self.concept_sets, "seed": self.seed}
        return [
            Input(tables.EXAMPLES_SOURCE, paths, ("**/*",)),
            step(
                tables.EXAMPLE_RECORDINGS,
                "concept_sets:list_examples",
                ("recordings", "splits"),
                listing,
                reads=("examples_source",),
            ),
            Input(named("example_", speech.AUDIO_FILES), listed_in="example_recordings"),
            Step(
                named("example_", speech.CLIPS),
                "bias_assets.speech.clips:list_clips",
                ("example_recordings", "example_audio_files"),
                {"only_for": None},
            ),
            step(
                named("example_", tables.ACOUSTICS),
                "acoustics:measure_acoustics",
                ("example_clips",),
                {"with_pitch": False},
                cached=True,
            ),
            *reading,
            step(
                tables.SET_EFFECTS,
                "concept_sets:measure_sets",
                ("example_recordings", "example_acoustics", "audited_items", "gold", *sources, *own),
                options,
                chart="balance",
                caption="A balance near 0 after matching means that the sets differ in little but the concept.",
            ),
        ]

    def _counterfactual_assets(self, scoring: ScoringAssets) -> list[Asset]:
        if not self.counterfactuals:
            return []
        reading, own = scoring.of_clips("edited_", scores_only=True)
        choosing = {"edits": self.counterfactuals, "count": self.counterfactual_items, "seed": self.seed}
        return [
            step(tables.EDITED_CLIPS, "counterfactuals:choose_clips", ("clips", "splits"), choosing),
            *reading,
            step(
                tables.COUNTERFACTUAL_SCORES,
                "counterfactuals:score_edits",
                ("edited_clips", "predictions", *own, *scoring.scorers),
            ),
            step(
                tables.COUNTERFACTUAL_EFFECTS,
                "counterfactuals:measure_edits",
                ("counterfactual_scores", "audited_items", "groups", "gold"),
                self.resampling,
                chart="counterfactuals",
                caption="Only the audio was changed, so these are causes, where a concept effect is an association.",
            ),
        ]

    def _trade_off(self, scoring: ScoringAssets) -> list[Asset]:
        options = {
            "mitigations": self.mitigations,
            "information_only": self.information_only,
            "resampling": self.resampling,
            **scoring.training,
        }
        inputs, caption = (
            ("audited_items", "concepts", "controls", *TRAINING),
            "On the audited speakers. Up and toward 0 is better.",
        )
        return (
            [step(tables.TRADE_OFF, "mitigation:trace_trade_off", inputs, options, chart="trade_off", caption=caption)]
            if self.mitigations
            else []
        )
