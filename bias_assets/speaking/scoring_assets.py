"""Wiring of the scorer, whatever its kind: how it is obtained, and how it reads a table of clips."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from bias_assets.errors import InputError, suggest
from bias_assets.gold.assets import HISTOGRAM
from bias_assets.models.user_code import source_paths
from bias_assets.readers.checkpoints import newest_checkpoint
from bias_assets.speaking import tables
from bias_assets.speaking.settings import HEAD_LAYERS, SpeakingSettings, encoder_block
from bias_assets.speech import tables as speech
from bias_assets.speech.assets import embedding_assets
from bias_assets.steps import MODEL_FILES, Asset, Input, Step, step_in
from bias_assets.tables import Table, pinned_table

step = partial(step_in, "bias_assets.speaking")
EXPORT = "bias_assets.speaking.scorer:checkpoint_files"
TRAINING = ("embeddings", "gold", "splits", "training_concepts", "reference_values")


def named(prefix: str, table: Table) -> Table:
    return replace(table, name=f"{prefix}{table.name}")


@dataclass(frozen=True)
class ScoringAssets:
    audit: SpeakingSettings
    root: Path

    @cached_property
    def checkpoint(self) -> Path | None:
        """None for a model on the hub."""
        model = self.audit.model
        if model and model.weights:
            return newest_checkpoint(self.root, model.weights, described=False)
        path = Path(model.name).expanduser() if model and model.name else None
        return newest_checkpoint(self.root, path, described=True) if path and (self.root / path).exists() else None

    @cached_property
    def kind(self) -> Literal["built_in", "user", "file"]:
        if self.audit.model:
            is_ours = (
                self.audit.model.name and self.checkpoint and not (self.root / self.checkpoint / "config.json").exists()
            )
            return "built_in" if is_ours else "user"
        return "file" if self.audit.predictions else "built_in"

    @property
    def embeds(self) -> bool:
        return self.kind == "built_in" or bool(self.audit.model and self.audit.model.input == "embeddings")

    @cached_property
    def layers(self) -> list[str]:
        """The gated one comes first."""
        audit, asked = self.audit, self.audit.concept_layers
        if self.kind == "file" or (audit.model and audit.model.callable):
            if asked:
                raise InputError("concept_layers: this scorer gives only its scores, so it has no layers to read.")
            return ["score"]
        if self.kind == "built_in":
            inside = [] if audit.embeddings else [f"encoder.{block}" for block in range(max(audit.encoder.layers) + 1)]
            for layer in set(asked or ()) - {*HEAD_LAYERS, *inside}:
                choices = [*HEAD_LAYERS, *inside]
                raise InputError(
                    f"concept_layers: the scorer has no layer {layer!r}. {suggest(layer, choices)} It has: "
                    f"{', '.join(choices)}."
                )
        return list(dict.fromkeys(["input", *(["projection"] * (self.kind == "built_in") if asked is None else asked)]))

    @property
    def scorers(self) -> tuple[str, ...]:
        return ("scorer", *(f"mitigated_{name}" for name in self.audit.mitigations)) if self.kind == "built_in" else ()

    @property
    def training(self) -> dict[str, object]:
        encoder = self.audit.encoder
        return {
            "encoder": None if self.audit.embeddings else f"{encoder.model}, layers {encoder.layers}",
            "seed": self.audit.seed,
        }

    def audited(self) -> tuple[list[Asset], tuple[str, ...]]:
        """The assets up to `predictions`, and the sources of the audited recordings' views."""
        assets = self._embedding() if self.embeds else []
        predictions = partial(step, tables.PREDICTIONS)
        if self.kind == "file":
            return [
                replace(
                    predictions("user_outputs:list_predictions", ("answers", "splits"), versions="model"),
                    chart=HISTOGRAM,
                )
            ], ("predictions",)
        if self.kind == "user":
            table, whole = (speech.EMBEDDINGS, "embeddings") if self.embeds else (speech.CLIPS, "clips")
            assets += [
                *self._user_scorer(),
                step(named("audited_", table), "user_outputs:audited_only", (whole, "splits")),
            ]
            assets += self._run_user_model("", f"audited_{whole}", self.layers)
            return [
                *assets,
                replace(predictions("user_outputs:list_predictions", ("activations", "splits")), chart=HISTOGRAM),
            ], ("activations",)
        assets += [
            *self._built_in_scorers(),
            replace(predictions("scorer:predict_each", ("embeddings", "splits", *self.scorers)), chart=HISTOGRAM),
        ]
        inside = self._read_encoder("", "clips", "predictions")
        return [*assets, *inside], (*self.scorers, "embeddings", *(each.name for each in inside))

    def of_clips(self, prefix: str, *, scores_only: bool = False) -> tuple[list[Asset], tuple[str, ...]]:
        """The same for the table PREFIXclips. The built-in scorers are left out of the sources."""
        inputs, assets = f"{prefix}clips", list[Asset]()
        if self.embeds:
            embedding = self._embedding()[-1]
            assert isinstance(embedding, Step)
            assets.append(replace(embedding, table=named(prefix, embedding.table), inputs=(inputs, "encoder")))
            inputs = assets[-1].name
        if self.kind == "user":
            assets += self._run_user_model(prefix, inputs, [] if scores_only else self.layers)
            return assets, (assets[-1].name,)
        assets += [] if scores_only else self._read_encoder(prefix, f"{prefix}clips")
        return assets, tuple(asset.name for asset in assets)

    def _embedding(self) -> list[Asset]:
        audit = self.audit
        return embedding_assets(audit.encoder, audit.embeddings, self.root, for_our_scorer=self.kind == "built_in")

    def _built_in_scorers(self) -> list[Asset]:
        if self.checkpoint:
            settings = {"folder": self.checkpoint, "encoder": self.training["encoder"]}
            return [
                Input(tables.MODEL_SOURCE, (self.checkpoint,), MODEL_FILES),
                step(
                    tables.SCORER,
                    "scorer:load_checkpoint",
                    (),
                    settings,
                    reads=("model_source",),
                    export=EXPORT,
                    versions="model",
                ),
            ]
        assets: list[Asset] = [
            step(tables.SCORER, "training:train_scorer", TRAINING[:3], self.training, export=EXPORT, versions="model")
        ]
        for name, mitigation in self.audit.mitigations.items():
            options = {
                "name": name,
                "mitigation": mitigation,
                "information_only": self.audit.information_only,
                **self.training,
            }
            table = replace(
                tables.SCORER,
                name=f"mitigated_{name}",
                description="One row: the head after a mitigation. It is also exported as a checkpoint.",
            )
            assets.append(step(table, "mitigation:mitigate", TRAINING, options, export=EXPORT, versions="model"))
        return assets

    def _read_encoder(self, prefix: str, clips: str, *predictions: str) -> list[Asset]:
        inside = [layer for layer in self.layers if encoder_block(layer) is not None]
        settings = {"layers": inside, "embedded": self.audit.encoder.layers}
        inputs = (clips, "scorer", "encoder", *predictions)
        return (
            [
                step(
                    named(prefix, tables.ACTIVATIONS),
                    "inside_encoder:read_encoder",
                    inputs,
                    settings,
                    cached=True,
                    slowness=2,
                )
            ]
            if inside
            else []
        )

    def _user_scorer(self) -> list[Asset]:
        model = self.audit.model
        assert model is not None
        source = str(self.checkpoint or model.name or model.callable)
        assets: list[Asset] = [Input(tables.MODEL_SOURCE, (self.checkpoint,), MODEL_FILES)] if self.checkpoint else []
        if function := model.factory or model.callable:
            assets.append(Input(tables.CODE_SOURCE, (*source_paths(function, self.root), *model.files), ("**/*",)))
            parts = tuple(asset.name for asset in assets)
        else:
            pinning = {"model": source, "revision": model.revision}
            assets.append(
                Step(
                    pinned_table("pinned_model", "the audited model"),
                    "bias_assets.models.hub:pin_model",
                    tuple(a.name for a in assets),
                    pinning,
                )
            )
            parts = ("pinned_model",)
        describing = {"model": model.model_copy(update={"output": None}), "source": source}
        return [*assets, step(tables.USER_SCORER, "user_outputs:describe", parts, describing, versions="model")]

    def _run_user_model(self, prefix: str, inputs: str, layers: list[str]) -> list[Asset]:
        model = self.audit.model
        assert model is not None
        # Which output is chosen later must not matter here, or traits could not share the result.
        shared = {
            "model": model.model_copy(update={"output": None if model.output is None else 0}),
            "layers": [x for x in layers if x != "score"],
        }
        reads = ("model_source",) * bool(self.checkpoint) + ("code_source",) * (not model.name)
        return [
            step(
                named(prefix, tables.MODEL_OUTPUTS),
                "user_outputs:run_user_model",
                (inputs, "scorer"),
                shared,
                reads=reads,
                cached=True,
                slowness=2,
            ),
            step(
                named(prefix, tables.ACTIVATIONS),
                "user_outputs:choose_output",
                (f"{prefix}model_outputs", "scorer"),
                {"output": model.output},
            ),
        ]
