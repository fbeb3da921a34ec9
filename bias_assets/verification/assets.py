"""Wiring of a verification audit."""

from functools import partial
from pathlib import Path

from bias_assets.findings.tables import EXCLUSIONS
from bias_assets.monitoring.assets import baseline_asset, clock_assets, verdict_assets
from bias_assets.monitoring.replay import Measure, Replay
from bias_assets.settings import Source
from bias_assets.speech.assets import embedding_assets, recording_assets
from bias_assets.steps import Asset, Input, Step, step_in
from bias_assets.verification import tables
from bias_assets.verification.settings import VerificationSettings

_step = partial(step_in, "bias_assets.verification")
SCORED = ("audited_trials", "scores")
BY_GROUP = (*SCORED, "trial_attributes", "operating_points")


class VerificationAudit(VerificationSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        speech: list[Asset] = []
        if self.recordings:
            speech = [
                *recording_assets(self.recordings, scores_audio=not self.embeddings),
                *embedding_assets(self.encoder, self.embeddings, root),
            ]
        measuring = self._measuring_assets()
        measured = [step.name for step in measuring if "standard_error" in step.table.column_names]
        again = [
            Measure(step.function, step.inputs, step.settings)
            for step in measuring
            if step.name in ("system_metrics", "group_errors")
        ]
        align = Measure("bias_assets.verification.versions:align_versions", ("trials", "difficulty"))
        replay = Replay(tuple(again), model=("scores", "operating_points"), gold=(), align=align)
        return [
            baseline_asset(name),
            *clock_assets(self.window),
            *speech,
            *self._trial_assets(),
            *self._score_assets(),
            *measuring,
            *verdict_assets(
                name,
                self,
                measured,
                replay,
                tolerances=self.tolerances.model_dump(),
                also_compared=dict.fromkeys(["eer", "min_dcf_0.01", "min_dcf_0.05"], "at_most"),
            ),
        ]

    def _trial_assets(self) -> list[Asset]:
        paths = tuple(source.path for source in (self.speakers, self.utterances) if source)
        metadata = [Input(tables.METADATA_SOURCE, paths)] if paths else []
        reads, recordings = tuple(source.name for source in metadata), ("recordings",) if self.recordings else ()
        labelling = {
            "names": self.banded,
            "bands": self.bands,
            "speakers": self.speakers,
            "utterances": self.utterances,
        }
        utterances = _step(
            tables.UTTERANCES,
            "speakers:list_utterances",
            ("trials", *recordings),
            {"source": self.utterances, "date": self.window and self.window.date},
            reads=reads,
        )
        if self.recordings and not self.trials:
            design = {
                "pairing": self.pairing,
                "match": self.matched_on,
                "hold_back": self.backends != ["cosine"],
                "seed": self.seed,
            }
            return [
                *metadata,
                _step(
                    tables.ATTRIBUTES,
                    "attributes:label_utterances",
                    recordings * 2,
                    labelling | {"required": True},
                    reads=reads,
                ),
                _step(
                    tables.TRIALS,
                    "pairing:build_trials",
                    ("recordings", "splits", "embeddings", "attributes"),
                    design,
                    export="bias_assets.verification.hard_trials:trial_file",
                    versions="gold",
                ),
                utterances,
            ]
        first = self.trials or self.systems[min(self.systems)]  # a score file may carry its own labels
        key = Source(**first.model_dump(include=set(Source.model_fields)))
        return [
            *metadata,
            Input(tables.TRIALS_SOURCE, (key.path,)),
            _step(
                tables.TRIALS,
                "listing:read_trials",
                (),
                {"source": key, "attributes": self.banded},
                reads=("trials_source",),
                versions="gold",
            ),
            utterances,
            _step(
                tables.ATTRIBUTES,
                "attributes:label_utterances",
                ("utterances", *recordings),
                labelling,
                reads=reads,
                versions="data",
            ),
        ]

    def _score_assets(self) -> list[Asset]:
        sources: list[Asset] = []
        if self.systems:
            sources.append(Input(tables.SYSTEMS_SOURCE, tuple(system.path for system in self.systems.values())))
        if self.recordings:
            fitting = {"backends": sorted(self.backends), "seed": self.seed}
            sources.append(
                _step(tables.BACKEND_SCORES, "backends:score_trials", ("trials", "splits", "embeddings"), fitting)
            )
        return [
            *sources,
            _step(
                tables.SCORES,
                "listing:read_scores",
                ("trials", "backend_scores") if self.recordings else ("trials",),
                {"systems": self.systems},
                reads=("systems_source",) if self.systems else (),
                chart="score_distributions",
                versions="model",
            ),
            _step(
                tables.AUDITED_TRIALS,
                "speakers:choose_trials",
                ("trials", "utterances", "scores", *(today.name for today in clock_assets(self.window))),
                {"models": sorted(self.models), "window": self.window},
                versions="data",
            ),
            _step(
                tables.TRIAL_ATTRIBUTES,
                "attributes:label_trials",
                ("trials", "audited_trials", "attributes"),
                {"names": self.banded, "bands": self.bands},
            ),
        ]

    def _measuring_assets(self) -> list[Step]:
        draws, baselines = self.resampling, {"baselines": sorted(self.baselines or self.models)}
        roadmap = self.roadmap or self.models
        models = {"models": [*roadmap, *(model for model in self.models if model not in roadmap)]}
        distances = {name for name, system in self.systems.items() if system.distance}
        thresholds = {name: -value if name in distances else value for name, value in self.thresholds.items()}
        rated = (*SCORED, "difficulty")
        steps = [
            _step(EXCLUSIONS, "unscored:of_recordings", ("splits", "embeddings", "attributes"))
            if self.recordings and not self.trials
            else _step(
                EXCLUSIONS,
                "unscored:of_trials",
                ("trials", "scores", "utterances", "attributes"),
                {"models": sorted(self.models)},
            ),
            _step(
                tables.COMPOSITION,
                "metrics:describe_trials",
                ("audited_trials", "trial_attributes"),
                {"names": self.banded},
                chart="composition",
            ),
            _step(
                tables.OPERATING_POINTS,
                "metrics:choose_thresholds",
                SCORED,
                {"thresholds": thresholds, "false_accept_rate": self.false_accept_rate},
            ),
            _step(tables.SYSTEM_METRICS, "metrics:measure_systems", SCORED, draws, chart="equal_error_rates"),
            _step(
                tables.DET_CURVES,
                "metrics:trace_det_curves",
                SCORED,
                draws,
                chart="det_curves",
                caption="Each system's trade between its two errors. Lower and further left is better.",
            ),
            _step(
                tables.GROUP_ERRORS,
                "groups:measure_groups",
                BY_GROUP,
                {"groups": self.groups, **draws},
                chart="group_rates",
                caption="All groups meet one threshold, as they do in use.",
            ),
            _step(tables.DIFFICULTY, "hard_trials:rate_difficulty", (*SCORED, "trials", "baseline"), baselines),
            _step(
                tables.HARD_TRIALS,
                "hard_trials:list_hard_trials",
                ("trials", "difficulty"),
                chart="margins",
                export="bias_assets.verification.hard_trials:trial_file",
            ),
            _step(
                tables.HARD_METRICS, "comparisons:measure_on_hard", rated, baselines | draws, chart="equal_error_rates"
            ),
            _step(
                tables.COMPARISONS,
                "comparisons:compare_systems",
                rated,
                models | baselines | draws,
                chart="differences",
                caption="The test of whether two systems differ, under the same draws of speakers.",
            ),
            _step(
                tables.CP_MAPS,
                "cp_maps:draw_cp_maps",
                rated,
                {"grid": self.grid},
                chart="cp_maps",
                caption=(
                    "The top right corner is the whole list. Toward the bottom left, only the hardest trials remain."
                ),
            ),
            _step(
                tables.DELTA_MAPS,
                "delta_maps:draw_delta_maps",
                ("cp_maps",),
                {**models, "tie_tolerance": self.tie_tolerance},
                chart="delta_maps",
                caption="Where one system beats another. Cells are nested, so their shares are not a test.",
            ),
            _step(
                tables.DELTA_SHARES,
                "delta_maps:count_outcomes",
                ("delta_maps", "comparisons"),
                baselines,
                chart="outcome_shares",
            ),
            _step(
                tables.ROADMAP,
                "delta_maps:chain_steps",
                ("delta_maps", "delta_shares"),
                {"roadmap": roadmap, "grid": self.grid},
                chart="roadmap",
            ),
        ]
        if self.conditions:
            matrix = {"conditions": self.conditions, **draws}
            steps.append(
                _step(
                    tables.CONDITION_MATRIX,
                    "groups:measure_conditions",
                    BY_GROUP,
                    matrix,
                    chart="condition_matrix",
                    caption="A verifier may fail only when enrolment and test differ in kind.",
                )
            )
        return steps
