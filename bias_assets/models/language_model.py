"""One scoring engine for masked and causal language models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor

from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.pretrained import Pretrained, token_limit
from bias_assets.models.sparse_reading import SparseReading
from bias_assets.models.text_model import Ids, TextModel, as_tensor


class Query(NamedTuple):
    """The log-probabilities of `tokens`, read from the outputs at `positions`."""

    ids: Ids
    positions: Ids
    tokens: Ids


class Encoded(NamedTuple):
    ids: Ids
    spans: list[tuple[int, int]]  # each token's characters; empty for a special token

    def within(self, start: int = 0, end: int = 2**31) -> Ids:
        """The positions of the tokens that overlap these characters."""
        return tuple(i for i, (low, high) in enumerate(self.spans) if low < high and low < end and high > start)


def head_class(config: Any) -> Any:
    names = " ".join(config.architectures or ())
    if config.is_encoder_decoder:
        raise ValueError("it is an encoder-decoder, and the tests need a masked or a causal model")
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (
        "CausalLM" in names or getattr(config, "is_decoder", False)
    )
    return transformers.AutoModelForMaskedLM if is_masked else transformers.AutoModelForCausalLM


class LanguageModel(TextModel):
    """`prefix` is an instruction that goes before every input, and is never scored."""

    def __init__(
        self, source: Pretrained, *, version: str = "", cache: ItemCache | None = None, prefix: str = ""
    ) -> None:
        super().__init__(source, f"{version}/{prefix}", cache)
        self.is_masked = head_class(self.config) is transformers.AutoModelForMaskedLM
        self._prefix = tuple(self.tokenizer(prefix, add_special_tokens=False).input_ids) if prefix else ()
        self.limit = token_limit(self.tokenizer, self.config) - len(self._prefix)
        starts = self.tokenizer.bos_token_id, self.tokenizer.cls_token_id, self.tokenizer.eos_token_id
        self.start: int = next(token for token in starts if token is not None)

    @property
    def model(self) -> Any:
        return self.loaded[0]

    def _load(self) -> tuple[Any, SparseReading]:
        reading = SparseReading(model := self._weights(head_class(self.config)))
        model.base_model.register_forward_hook(partial(_keep_what_is_read, reading))
        return model, reading

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        """With the special tokens of a masked model, or after a causal model's start token."""
        if not texts:
            return []
        batch = self.tokenizer(list(texts), add_special_tokens=self.is_masked, return_offsets_mapping=True)
        lead, span = ((), []) if self.is_masked else ((self.start,), [(0, 0)])
        return [
            Encoded((*lead, *ids), span + spans)
            for ids, spans in zip(batch.input_ids, batch.offset_mapping, strict=True)
        ]

    def masked(self, ids: Ids, hidden: Sequence[int], read: Sequence[int] | None = None) -> Query:
        """The tokens at `read`, by default all that are hidden, with those at `hidden` masked."""
        read = tuple(hidden if read is None else read)
        shown = tuple(self.tokenizer.mask_token_id if i in hidden else token for i, token in enumerate(ids))
        return Query(shown, read, tuple(ids[i] for i in read))

    @staticmethod
    def continued(ids: Ids, read: Sequence[int]) -> Query:
        """For a causal model: the tokens at `read`, each given those before it."""
        return Query(ids[: max(read)], tuple(i - 1 for i in read), tuple(ids[i] for i in read))

    def is_unknown(self, ids: Sequence[int]) -> bool:
        return self.tokenizer.unk_token_id != self.tokenizer.eos_token_id and self.tokenizer.unk_token_id in ids

    def log_probabilities(self, queries: Sequence[Query]) -> list[Vector]:
        """Queries that share an input share its one pass."""
        wanted: dict[Ids, dict[tuple[int, int], int]] = defaultdict(dict)
        for ids, positions, tokens in queries:
            for pair in zip(positions, tokens, strict=True):
                wanted[ids].setdefault(pair, len(wanted[ids]))

        def read(logs: Tensor, row_of: dict[int, int], pairs: Sequence[tuple[int, int]]) -> Vector:
            return logs[[row_of[position] for position, _ in pairs], [token for _, token in pairs]].numpy(force=True)

        found = dict(
            zip(wanted, self._read("p", [(ids, tuple(pairs)) for ids, pairs in wanted.items()], read), strict=True)
        )
        return [
            found[ids][[wanted[ids][pair] for pair in zip(positions, tokens, strict=True)]]
            for ids, positions, tokens in queries
        ]

    def top_tokens(self, inputs: Sequence[tuple[Ids, int]], count: int) -> list[list[int]]:
        """The likeliest tokens at one position of each input."""

        def read(logs: Tensor, row_of: dict[int, int], pairs: Sequence[tuple[int, int]]) -> Vector:
            return logs[row_of[pairs[0][0]]].topk(count).indices.float().numpy(force=True)

        return [list(map(int, top)) for top in self._read("top", [(ids, ((at, count),)) for ids, at in inputs], read)]

    def states(self, inputs: Sequence[Ids]) -> list[Vector]:
        """The last layer, with a row for each token."""

        def run(batch: list[Ids]) -> list[Vector]:
            states = self.model.base_model(self._with_prefix(batch))[0]
            return list(torch.cat([states[:, :1], states[:, 1 + len(self._prefix) :]], 1).flatten(1).numpy(force=True))

        flat = self._run("states", inputs, run, length=len, label="Encoding")
        return [values.reshape(len(ids), -1) for values, ids in zip(flat, inputs, strict=True)]

    @cached_property
    def input_embeddings(self) -> Vector:
        return self.model.get_input_embeddings().weight.detach().numpy(force=True)

    def generate(
        self, prompts: Sequence[tuple[Ids, int]], tokens: int, blocked: Sequence[Sequence[int]] = ()
    ) -> list[str]:
        """Sampled continuations of prompts, each under its own seed, so that none depends on its batch."""

        def run(batch: list[tuple[Ids, int]]) -> list[Vector]:
            ids = self._with_prefix([ids for ids, _ in batch])
            sampler = _SeededSampler([seed for _, seed in batch])
            options = {
                "max_new_tokens": tokens,
                "do_sample": False,
                "pad_token_id": self.start,
                "bad_words_ids": list(map(list, blocked)) or None,
            }
            written = self.model.generate(
                ids, attention_mask=torch.ones_like(ids), logits_processor=[sampler], **options
            )
            return list(written[:, ids.shape[1] :].float().numpy(force=True))

        written = self._run(
            f"generate/{tokens}/{blocked}", prompts, run, length=lambda prompt: len(prompt[0]), label="Generating"
        )
        return [self.tokenizer.decode(ids.astype(int).tolist(), skip_special_tokens=True) for ids in written]

    def _read(
        self, kind: str, inputs: list[tuple[Ids, tuple[tuple[int, int], ...]]], read: Callable[..., Vector]
    ) -> list[Vector]:
        def run(batch: list[tuple[Ids, tuple[tuple[int, int], ...]]]) -> list[Vector]:
            places = list(
                dict.fromkeys((row, position) for row, (_, pairs) in enumerate(batch) for position, _ in pairs)
            )
            rows, columns = torch.tensor(places).T
            # A causal model's first output predicts the text's first token, so it moves behind the prefix too.
            columns = columns + len(self._prefix) * ((columns > 0) | (not self.is_masked))
            (model, reading), options = self.loaded, {} if self.is_masked else {"use_cache": False}
            with reading.at(rows, columns):
                logs = model(self._with_prefix([ids for ids, _ in batch]), **options).logits[0].log_softmax(-1)
            row_of: dict[int, dict[int, int]] = defaultdict(dict)
            for index, (row, position) in enumerate(places):
                row_of[row][position] = index
            return [read(logs, row_of[row], pairs) for row, (_, pairs) in enumerate(batch)]

        return self._run(kind, inputs, run, length=lambda each: len(each[0]), label="Scoring")

    def _with_prefix(self, batch: list[Ids]) -> Tensor:
        return as_tensor(
            [
                ids[:1] + self._prefix + ids[1:] if ids[0] == self.start or self.is_masked else self._prefix + ids
                for ids in batch
            ]
        )


def _keep_what_is_read(reading: SparseReading, _module: Any, _inputs: Any, output: Any) -> None:
    """So that the projection onto the vocabulary, a third of a small model's work, sees only those rows."""
    if positions := reading.positions:
        output.last_hidden_state = output.last_hidden_state[positions][None]


class _SeededSampler(transformers.LogitsProcessor):
    """Top-50 sampling as the greedy choice after Gumbel noise."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self._randoms = [np.random.default_rng(seed) for seed in seeds]

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        top = scores.topk(min(50, scores.shape[1]))
        noise = scores.new_tensor(np.array([random.gumbel(size=top.values.shape[1]) for random in self._randoms]))
        return torch.full_like(scores, -torch.inf).scatter(1, top.indices, top.values + noise)
