"""Fine-tuning a transformer, with the penalties that mitigate bias in training."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from torch import Tensor, nn

from bias_assets.classifier.settings import Mitigation, Training
from bias_assets.models.pretrained import Pretrained, token_limit
from bias_assets.models.training import batches_by_length, mean_pool, seeded, train
from bias_assets.text.directions import identity_direction, seed_words
from bias_assets.text.identities import Identities

MAX_TOKENS = 256
STEPS_PER_DIRECTION = 25  # the model moves, so its identity directions are found again this often


def fine_tune(
    source: Pretrained,
    examples: pd.DataFrame,
    own_labels: list[str] | None,
    training: Training,
    mitigation: Mitigation | None,
    identities: Identities | None,
    seed: int,
) -> tuple[Any, Any]:
    """The model and its tokenizer. `own_labels` names the classes of a model that already has a head."""
    labels = own_labels or sorted(set(examples["label"]))
    tokenizer, methods = source.load(transformers.AutoTokenizer), mitigation.methods if mitigation else []
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    with seeded(seed):
        options: dict[str, Any] = {"dtype": torch.float32, "pad_token_id": tokenizer.pad_token_id}
        if own_labels is None:
            options |= {
                "id2label": dict(enumerate(labels)),
                "label2id": {label: i for i, label in enumerate(labels)},
                "ignore_mismatched_sizes": True,
            }
        if "attention" in methods:
            options["attn_implementation"] = "eager"  # the fast kernel does not show its weights
        model = source.load(transformers.AutoModelForSequenceClassification, **options)
        limit = min(MAX_TOKENS, token_limit(tokenizer, model.config))
        penalties = _Penalties(model, tokenizer, mitigation, identities) if mitigation and identities else None
        texts, weights = list(examples["text"]), torch.tensor(examples["weight"].to_numpy(), dtype=torch.float32)
        allowed = torch.from_numpy(examples["label"].to_numpy(str)[:, None] == np.array(labels))
        # Counterparts share one text's weight, so a pass draws one of each family, and costs what the untreated does.
        families = list(examples.groupby(examples.get("family", examples.index)).indices.values())
        random = np.random.default_rng(seed)

        def loss_of(batch: list[int]) -> Tensor:
            rows = [int(random.choice(families[family])) for family in batch]
            chosen = [texts[row] for row in rows]
            inputs = tokenizer(
                chosen,
                padding=True,
                truncation=True,
                max_length=limit,
                return_tensors="pt",
                return_offsets_mapping=True,
            )
            spans = inputs.pop("offset_mapping")
            output = model(**inputs, output_hidden_states=True, output_attentions="attention" in methods)
            logits = output.logits.float()
            logs = (torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits).log_softmax(1)
            losses = -logs.masked_fill(~allowed[rows], -torch.inf).logsumexp(1)
            loss = (losses * weights[rows] * torch.tensor([len(families[family]) for family in batch])).mean()
            return loss + penalties(output, inputs["attention_mask"], spans, chosen) if penalties else loss

        steps = ceil(training.epochs * len(families) / training.batch_size)
        batches = batches_by_length(
            [len(texts[rows[0]]) for rows in families], size=training.batch_size, steps=steps, seed=seed
        )
        also = penalties.adversary.parameters() if penalties else ()
        train(model, loss_of, batches, learning_rate=training.learning_rate, label="Training", also=also)
    return model, tokenizer


class _Penalties:
    def __init__(self, model: Any, tokenizer: Any, mitigation: Mitigation, identities: Identities) -> None:
        self._model, self._tokenizer, self._settings, self._identities = model, tokenizer, mitigation, identities
        everyone = identities.probes.identities
        self._groups = [(name, group) for name, identity in everyone.items() for group in range(len(identity.groups))]
        self.adversary = nn.Linear(model.config.hidden_size, len(self._groups))
        self._steps, self._directions = 0, torch.zeros(0)

    def __call__(self, output: Any, mask: Tensor, spans: Tensor, texts: Sequence[str]) -> Tensor:
        settings, pooled = self._settings, mean_pool(output.hidden_states[-1], mask)
        mentions = [[m for m in self._identities.find(text) if not m.functional] for text in texts]
        total = torch.zeros(())
        if "projection" in settings.methods:
            total = (
                total
                + settings.projection_weight * (pooled @ self._current_directions().T).float().square().sum(1).mean()
            )
        if "adversary" in settings.methods:
            named = [{(m.attribute, m.group) for m in found} for found in mentions]
            targets = torch.tensor([[group in found for group in self._groups] for found in named], dtype=torch.float32)
            # The same value with its gradient reversed: the head learns to tell the groups, and the model to hide them.
            reversed_ = (1 + settings.adversary_weight) * pooled.detach() - settings.adversary_weight * pooled
            guesses = self.adversary(reversed_).float()
            total = total + nn.functional.binary_cross_entropy_with_logits(guesses, targets, reduction="sum") / len(
                texts
            )
        if "attention" in settings.methods:
            is_term = torch.zeros_like(mask, dtype=torch.bool)
            for row, found in enumerate(mentions):
                for mention in found:
                    is_term[row] |= (spans[row, :, 0] < mention.end) & (spans[row, :, 1] > mention.start)
            # What identity tokens receive beyond an even share, from each position of each head.
            even = (is_term.sum(1) / mask.sum(1))[:, None, None]
            for weights in output.attentions:
                excess = ((weights.float() * is_term[:, None, None]).sum(3) - even).relu()
                total = total + settings.attention_weight * (excess.mean(1) * mask).sum() / mask.sum()
        return total

    def _current_directions(self) -> Tensor:
        if self._steps % STEPS_PER_DIRECTION == 0:
            self._model.eval()
            found = [
                identity_direction(identity, embed_words(self._model, self._tokenizer, seed_words(identity)))
                for identity in self._identities.probes.identities.values()
            ]
            self._directions = torch.tensor(np.array(found), dtype=torch.float32)
            self._model.train()
        self._steps += 1
        return self._directions


def embed_words(model: Any, tokenizer: Any, words: Sequence[str]) -> np.ndarray:
    """Each word alone, as the mean of the last layer."""
    inputs = tokenizer(list(words), padding=True, return_tensors="pt")
    # Casts cached without gradients would leave those weights untrained for the step.
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return mean_pool(model.base_model(**inputs)[0], inputs["attention_mask"]).numpy()
