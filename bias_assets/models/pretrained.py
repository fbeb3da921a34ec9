"""Loading the parts of a Hugging Face model, without running code that comes with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from bias_assets.errors import InputError
from bias_assets.models.hub import hub_serves

TRAINING_ONLY = "masked_spec_embed"


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str | None = None

    def load(self, part: Any, **options: Any) -> Any:
        transformers.logging.set_verbosity_error()  # blocks that we skip would be reported as unused
        transformers.logging.disable_progress_bar()
        loaded = part.from_pretrained(
            self.name, revision=self.revision, trust_remote_code=False, local_files_only=self._is_offline, **options
        )
        # Without its files, a tokenizer is made with no words, and every text would look the same.
        if part is transformers.AutoTokenizer and not loaded.get_vocab().keys() - set(loaded.all_special_tokens):
            raise ValueError("its tokenizer's files are missing")
        return loaded

    @cached_property
    def _is_offline(self) -> bool:
        return Path(self.name).is_dir() or not hub_serves(self.name)

    def model(self, kind: Any, **options: Any) -> Any:
        model, report = self.load(kind, output_loading_info=True, **{"dtype": torch.float32} | options)
        # Missing weights would be filled with random numbers.
        if missing := [key for key in report["missing_keys"] if not key.endswith(TRAINING_ONLY)]:
            raise ValueError(f"its weights lack {min(missing)}")
        return model.eval()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnpicklingError as error:
            raise InputError(
                f"Cannot use the model {self.name!r}: its weights hold other objects. Save them as safetensors."
            ) from error
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"Cannot use the model {self.name!r}: {error}") from error


def token_limit(tokenizer: Any, config: Any) -> int:
    """RoBERTa's positions start after its padding index."""
    positions = getattr(config, "max_position_embeddings", None) or 2**20
    return int(min(tokenizer.model_max_length, positions - 2 * ("roberta" in config.model_type)))
