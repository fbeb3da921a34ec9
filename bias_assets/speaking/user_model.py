"""The user's scorer, run as it is deployed: one clip at a time, in its own precision."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from torch import Tensor, nn

from bias_assets.errors import InputError, suggest
from bias_assets.models.cpu_layers import speed_up
from bias_assets.models.encoder_memory import remember, weights_version
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.pretrained import Pretrained
from bias_assets.models.taps import Taps
from bias_assets.models.user_code import import_function
from bias_assets.models.wav2vec2_layers import fuse
from bias_assets.readers.audio import SAMPLE_RATE, Samples, UnusableAudio
from bias_assets.readers.checkpoints import weight_files
from bias_assets.speaking.settings import Model

MAX_MINUTES = 10  # it hears a clip whole, and attention costs the square of the length


class UserModel:
    """Gives what `Taps.read` does, for a clip or an embedding. A model of embeddings needs an `example`."""

    def __init__(
        self,
        settings: Model,
        source: str,
        revision: str | None,
        layers: Sequence[str],
        cache: ItemCache | None = None,
        example: Samples | None = None,
    ) -> None:
        self._settings, self._name, self._values = settings, settings.factory or source, settings.values
        self.output_names: list[str] = []
        self._prepare: Callable[[Samples], Any] = lambda values: {"": torch.tensor(values)[None]}
        self.module = (
            self._from_factory(Path(source)) if settings.factory else self._from_hub(Pretrained(source, revision))
        )
        self.module.eval().requires_grad_(False)
        self._dtype = next((p.dtype for p in self.module.parameters() if p.is_floating_point()), torch.float32)
        inner = [
            part
            for part in self.module.modules()
            if isinstance(part, transformers.PreTrainedModel) and part is not self.module
        ]
        encoder = next((part for part in inner if part.base_model is part), None)
        version = encoder and weights_version(encoder)
        places = {name: self._place(name, example is not None, encoder) for name in layers}
        parts = list(encoder.modules()) if encoder else []
        is_read_inside = any(module in parts for module, _ in places.values())
        if encoder:
            (speed_up if is_read_inside else fuse)(encoder)  # it replaces layers, so they are looked up again
            places = {name: self._place(name, example is not None, encoder) for name in layers}
        self._taps = Taps(places)
        noise = np.random.default_rng(0).normal(0, 0.1, 2 * SAMPLE_RATE).astype(np.float32)
        short, long = (noise[:SAMPLE_RATE], noise) if example is None else (example, example)
        self._taps.find_axes(lambda: self._scores(short), lambda: self._scores(long))
        if encoder and version and cache and not is_read_inside:
            remember(encoder, version, cache, lambda: self(long))

    def __call__(self, values: Samples) -> list[Vector]:
        if self._settings.input == "audio" and len(values) > MAX_MINUTES * 60 * SAMPLE_RATE:
            raise UnusableAudio(f"your own model takes clips of up to {MAX_MINUTES} minutes")
        return self._taps.read(lambda: self._scores(values))

    def _scores(self, values: Samples) -> Tensor:
        inputs = {
            name: value.to(self._dtype) if value.is_floating_point() else value
            for name, value in self._prepare(values).items()
        }
        try:
            output = self.module(inputs[""]) if "" in inputs else self.module(**inputs)
            logits = (
                (output if isinstance(output, Tensor) else output["logits"] if hasattr(output, "keys") else output[0])
                .float()
                .reshape(-1)
            )
            return (
                (logits.softmax(0) @ torch.tensor(self._values, dtype=torch.float32))[None] if self._values else logits
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self._name} failed on an input of {len(values)} values: {type(error).__name__}: {error}"
            ) from error

    def _from_hub(self, source: Pretrained) -> Any:
        with source.explaining_errors():
            model = source.model(transformers.AutoModelForAudioClassification, dtype="auto")
            extractor = source.load(transformers.AutoFeatureExtractor)
            if extractor.sampling_rate != SAMPLE_RATE:
                raise ValueError(f"it takes audio at {extractor.sampling_rate} Hz; wrap it in a factory that resamples")
        self._prepare = lambda clip: extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
        if len(labels) == 1 or model.config.problem_type == "regression" or self._settings.output is not None:
            self.output_names = labels
        elif not self._values:
            try:
                self._values = list(map(float, labels))
            except ValueError as error:
                raise InputError(
                    f"{self._name} has the outputs {', '.join(labels[:12])}. If they are classes, give each one's "
                    "score with "
                    "`values`. If they are scores, pick one with `output`, or list them as `traits`."
                ) from error
        return model

    def _from_factory(self, checkpoint: Path) -> nn.Module:
        factory, files = import_function(self._name), weight_files(checkpoint)
        if not files:
            raise InputError(
                f"{checkpoint} holds no complete weights: .safetensors, or a state dict in .pt, .pth or .bin."
            )
        try:
            module, weights = factory(), dict[str, Tensor]()
            for file in files:
                found = (
                    safetensors.torch.load_file(file)
                    if file.suffix == ".safetensors"
                    else torch.load(file, "cpu", weights_only=True)
                )
                weights |= next(
                    (
                        found[key]
                        for key in ("state_dict", "model_state_dict", "model")
                        if isinstance(found.get(key), dict)
                    ),
                    found,
                )
            module.load_state_dict(weights)
        except Exception as error:
            problem = (
                "it holds more than tensors, and is never unpickled; save a state dict"
                if "Unpickling" in type(error).__name__
                else error
            )
            raise InputError(f"Cannot load {checkpoint} into {self._name}: {problem}") from error
        return module

    def _place(self, layer: str, takes_embeddings: bool, encoder: Any) -> tuple[nn.Module, bool]:
        """`input` is the input of `head`: by default all of a model of embeddings, or what follows the encoder."""
        named = {
            name: part for name, part in self.module.named_modules() if name and not isinstance(part, nn.ModuleList)
        }
        name = (self._settings.head or "") if layer == "input" else layer
        if name and name not in named:
            shallow = sorted(named, key=lambda each: each.count("."))[:60]
            raise InputError(
                f"The model has no layer {name!r}. {suggest(name, named)} Its layers include: input, "
                f"{', '.join(shallow)}."
            )
        if name or takes_embeddings:
            return named.get(name, self.module), layer == "input"
        weighty = [part for part in self.module.children() if list(part.parameters()) or hasattr(part, "weight")]
        before = [index for index, part in enumerate(weighty) if encoder in list(part.modules())]
        if not (after := weighty[before[0] + 1 :] if before else weighty[-1:]):
            raise InputError(f"Name the first module of the model's head with `head`. {suggest('', named)}")
        return after[0], True
