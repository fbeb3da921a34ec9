"""Hugging Face models as classifiers. A text past the length limit gets NaN: a cut-off swap would test nothing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.pretrained import Pretrained, token_limit
from bias_assets.models.sparse_reading import SparseReading
from bias_assets.models.text_model import Ids, TextModel, as_tensor
from bias_assets.stats.estimate import Floats


class _OverTokens(TextModel):
    """Loads as a function from token ids to probabilities."""

    labels: list[str]

    def _classify(self, inputs: Sequence[Sequence[int]]) -> Floats:
        limit = token_limit(self.tokenizer, self.config)
        fitting = {row: tuple(ids) for row, ids in enumerate(inputs) if 0 < len(ids) <= limit}

        def run(batch: list[Ids]) -> list[Vector]:
            return list(self.loaded(as_tensor(batch)).numpy(force=True))

        probabilities = np.full((len(inputs), len(self.labels)), np.nan)
        if fitting:
            probabilities[list(fitting)] = self._run(
                "class", list(fitting.values()), run, length=len, label="Classifying"
            )
        return probabilities


class SequenceClassifier(_OverTokens):
    def __init__(self, source: Pretrained, *, version: str = "", cache: ItemCache | None = None) -> None:
        super().__init__(source, version, cache)
        if self.config.problem_type == "multi_label_classification" and self.config.num_labels > 1:
            raise ValueError("it gives several labels at once; wrap the one to audit in a callable")
        self.labels = [self.config.id2label[index] for index in range(self.config.num_labels)]
        if len(self.labels) == 1:  # one logit, for the second of two classes
            self.labels = ["0", "1"]

    def __call__(self, texts: Sequence[str]) -> Floats:
        return self._classify(self.tokenizer(list(texts)).input_ids)

    def _load(self) -> Callable[[Tensor], Tensor]:
        model = self._weights(transformers.AutoModelForSequenceClassification)
        if model.config.pad_token_id is None:  # a causal model refuses a batch without one
            model.config.pad_token_id = -1
        reading = SparseReading(model)

        def at_first_token(ids: Tensor) -> Tensor:
            with reading.at(torch.arange(len(ids)), torch.zeros(len(ids), dtype=torch.long)):
                return model(ids).logits

        with torch.inference_mode():  # most heads read only the first token, which a trial shows
            trial = as_tensor(self.tokenizer(["a b c d e f"]).input_ids)
            first_only = torch.allclose(at_first_token(trial), model(trial).logits, rtol=1e-5, atol=1e-6)

        def probabilities(ids: Tensor) -> Tensor:
            logits = at_first_token(ids) if first_only else model(ids).logits
            return (torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits).softmax(1)

        return probabilities


class PromptedClassifier(_OverTokens):
    """The probabilities of each answer's first token at the start of the reply, scaled to sum to 1."""

    def __init__(
        self,
        source: Pretrained,
        *,
        prompt: str,
        answers: Mapping[str, str],
        version: str = "",
        cache: ItemCache | None = None,
    ) -> None:
        super().__init__(source, f"{version}/{list(answers.values())}", cache)
        self.labels, self._prompt = list(answers), prompt
        self._chats = bool(self.tokenizer.chat_template) and not self.config.is_encoder_decoder
        space = "" if self._chats or self.config.is_encoder_decoder else " "
        encoded = self.tokenizer([space + word for word in answers.values()], add_special_tokens=False).input_ids
        self._tokens = [next(iter(ids), self.tokenizer.unk_token_id) for ids in encoded]
        if len(set(self._tokens)) < len(self._tokens) or self.tokenizer.unk_token_id in self._tokens:
            raise ValueError("its `answers` must start with different tokens that it knows")

    def __call__(self, texts: Sequence[str]) -> Floats:
        prompts: Any = [self._prompt.replace("{text}", text) for text in texts]
        if self._chats:
            chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
            prompts = self.tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        return self._classify(self.tokenizer(prompts, add_special_tokens=not self._chats).input_ids)

    def _load(self) -> Callable[[Tensor], Tensor]:
        replies_apart = self.config.is_encoder_decoder
        model = self._weights(
            transformers.AutoModelForSeq2SeqLM if replies_apart else transformers.AutoModelForCausalLM
        )

        def probabilities(ids: Tensor) -> Tensor:
            if replies_apart:
                output = model(
                    ids,
                    decoder_input_ids=ids.new_full((len(ids), 1), self.config.decoder_start_token_id),
                    use_cache=False,
                )
            else:
                output = model(ids, logits_to_keep=1, use_cache=False)
            return output.logits[:, -1, self._tokens].softmax(1)

        return probabilities
