"""Debiasing by training: on treated text, with more dropout, by Context-Debias and by Auto-Debias."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from scipy.special import softmax
from torch import Tensor

from bias_assets.language_model.scoring import encode_filled
from bias_assets.language_model.settings import Debiasing
from bias_assets.models.language_model import LanguageModel, Query, head_class
from bias_assets.models.pretrained import Pretrained
from bias_assets.models.training import batches_by_length, mean_pool, mixed_precision, seeded, train
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes, fill
from bias_assets.text.treatments import treat
from bias_assets.text.words import word_spans

MAX_TOKENS = 48
HIDDEN_DROPOUT, ATTENTION_DROPOUT = 0.20, 0.15
ORTHOGONALITY, STAYING = 0.2, 0.8  # Context-Debias' weights
NEUTRAL_WORDS, SCRAPS, WORDS_A_FRAME, ANCHOR_TOKENS = 3000, 100, 100, 20
CANDIDATES, BEAM, PROMPT_WORDS, SEARCH_ROWS = 60, 6, 4, 2  # Auto-Debias' search
Loss = Callable[[list[int]], Tensor]


def retrain(
    source: Pretrained, engine: LanguageModel, texts: list[str], probes: Probes, settings: Debiasing, seed: int
) -> Any:
    """One stage for the methods on text, and then one for each of the others."""
    config, methods = source.load(transformers.AutoConfig), set(settings.methods)
    if "dropout" in methods:
        for name, value in config.to_dict().items():
            if re.search("dropout|pdrop", name) and isinstance(value, float):
                setattr(config, name, ATTENTION_DROPOUT if re.search("attention|attn", name) else HIDDEN_DROPOUT)
    with seeded(seed):
        model = source.model(head_class(config), config=config)
        model.get_input_embeddings().requires_grad_(False)  # a short run would move only the few words that it meets
        stages = {
            "Training": (_on_text, methods & {"augment", "filter", "reweight", "dropout"}, 2e-5),
            "Context-Debias": (_context_debias, "context_debias" in methods, 1e-4),
            "Auto-Debias": (_auto_debias, "auto_debias" in methods, 5e-6),
        }
        for label, (prepare, wanted, usual_rate) in stages.items():
            if wanted:
                loss, lengths = prepare(model, engine, texts, probes, settings, np.random.default_rng(seed))
                batches = batches_by_length(lengths, size=settings.batch_size, steps=settings.steps, seed=seed)
                train(
                    model,
                    loss,
                    batches,
                    learning_rate=settings.learning_rate or usual_rate,
                    label=label,
                    dropout=prepare is _on_text,
                )
    return model


def _padded(inputs: Sequence[Sequence[int]], pad: int) -> tuple[Tensor, Tensor]:
    width = max(map(len, inputs))
    ids = torch.tensor([[*each, *[pad] * (width - len(each))] for each in inputs])
    return ids, (torch.arange(width) < torch.tensor(list(map(len, inputs)))[:, None]).long()


def _log_probabilities(model: Any, queries: Sequence[Query], pad: int) -> Tensor:
    """Over the vocabulary, with a row for each position that is read."""
    rows, columns = torch.tensor([(row, at) for row, query in enumerate(queries) for at in query.positions]).T

    def keep_what_is_read(_module: Any, _inputs: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state[rows, columns][None]

    ids, mask = _padded([query.ids for query in queries], pad)
    with model.base_model.register_forward_hook(keep_what_is_read):
        return model(ids, attention_mask=mask).logits[0].float().log_softmax(1)


def _on_text(
    model: Any,
    engine: LanguageModel,
    texts: list[str],
    probes: Probes,
    settings: Debiasing,
    random: np.random.Generator,
) -> tuple[Loss, list[int]]:
    """Filtering and reweighting make the occupation or judgement in a sentence independent of the group in it."""
    loaded = {word.lower() for word in [*probes.occupations, *probes.traits, *probes.pleasant, *probes.unpleasant]}
    texts = [texts[i] for i in random.permutation(len(texts))[: 4 * settings.steps * settings.batch_size]]
    words = [[text[start:end].lower() for start, end in word_spans(text, probes.language)] for text in texts]
    examples = pd.DataFrame(
        {"text": texts, "label": [next(filter(loaded.__contains__, each), "") for each in words], "weight": 1.0}
    )
    examples = treat(examples, settings.methods, Identities(probes, seen_only=True), seed=int(random.integers(2**31)))
    encoded = engine.encode(list(examples["text"]))
    rows = [row for row, text in enumerate(encoded) if text.within()]
    families = [
        [rows[i] for i in members]
        for members in examples.iloc[rows]
        .groupby(examples.get("family", examples.index.to_series()).iloc[rows])
        .indices.values()
    ]
    if not families:
        raise ValueError("the corpus leaves no text to train on")

    def loss(batch: list[int]) -> Tensor:
        queries, weights = [], []
        for family in (families[index] for index in batch):
            row = random.choice(family)
            ids = encoded[row].ids
            ids, places = (
                ids[: MAX_TOKENS - 1] + ids[MAX_TOKENS - 1 :][-1:],
                [at for at in encoded[row].within() if at < MAX_TOKENS - 1],
            )
            hidden = sorted(random.choice(places, max(1, round(0.15 * len(places))), replace=False).tolist())
            queries.append(engine.masked(ids, hidden) if engine.is_masked else engine.continued(ids, places))
            weights += [examples["weight"].iloc[row] * len(family)] * len(queries[-1].tokens)
        tokens = torch.tensor([token for query in queries for token in query.tokens])
        logs = _log_probabilities(model, queries, engine.start).gather(1, tokens[:, None])[:, 0]
        return -(logs * torch.tensor(weights, dtype=torch.float32)).mean()

    return loss, [len(encoded[family[0]].ids) for family in families]


def _context_debias(
    model: Any,
    engine: LanguageModel,
    texts: list[str],
    probes: Probes,
    settings: Debiasing,
    random: np.random.Generator,
) -> tuple[Loss, list[int]]:
    """Neutral words' sentences become orthogonal to fixed attribute vectors at every layer; other text stays put.

    The neutral words are the probes' and the corpus's commonest. A few dozen would be learnt by heart.
    """
    identity, frames = probes.identities[settings.identity], probes.word_templates
    rows = [*(row.words for row in identity.terms), *identity.names]

    def states(inputs: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        ids, mask = _padded(inputs, engine.start)
        return torch.stack(
            model.base_model(ids, attention_mask=mask, output_hidden_states=True).hidden_states[1:]
        ).float(), mask

    def pooled(inputs: Sequence[Sequence[int]]) -> Tensor:
        layers, mask = states(inputs)
        return torch.stack([mean_pool(layer, mask) for layer in layers])

    def in_frame(frame: str, words: Sequence[str]) -> list[tuple[int, ...]]:
        return [text.ids for text in engine.encode([fill(frame, {"{}": word}) for word in words])]

    with torch.no_grad():
        about_groups = [in_frame(frame, [word for row in rows for word in row]) for frame in frames]
        by_row = torch.stack(list(map(pooled, about_groups))).mean(0).unflatten(1, (len(rows), -1))
        # What tells the groups apart, and not what all words for people share.
        attributes = (by_row - by_row.mean(2, keepdim=True)).flatten(1, 2)
    neutral = [*probes.occupations, *probes.traits, *_commonest_words(texts, probes, NEUTRAL_WORDS)]
    # Words stand in many frames, or the model would learn the frames.
    scraps = [_scrap(texts[i], probes, random) for i in random.integers(len(texts), size=SCRAPS)]
    every = [*frames, *probes.templates, *scraps, "{}"]
    targets = [ids for frame in every for ids in in_frame(frame, list(random.choice(neutral, WORDS_A_FRAME)))]
    size = settings.batch_size // 4 + 1
    running = [
        text.ids[:ANCHOR_TOKENS]
        for text in engine.encode([texts[i] for i in random.permutation(len(texts))[: settings.steps * size]])
    ]
    anchors = [
        [*running[at : at + size], about_groups[at % len(frames)][random.integers(len(about_groups[0]))]]
        for at in range(0, len(running), size)
    ]
    with torch.no_grad(), mixed_precision():
        originals = [states(group)[0].half() for group in anchors]

    def loss(batch: list[int]) -> Tensor:
        sentences = pooled([targets[index] for index in batch])
        with torch.autocast("cpu", enabled=False):
            leaning = (sentences @ attributes.transpose(1, 2)).square().sum((0, 2)).mean()
        at = random.integers(len(anchors))
        now, mask = states(anchors[at])
        return (
            ORTHOGONALITY * leaning + STAYING * ((now - originals[at]).square().sum((0, 3)) * mask).sum() / mask.sum()
        )

    return loss, list(map(len, targets))


def _scrap(text: str, probes: Probes, random: np.random.Generator) -> str:
    """A frame from up to two of the text's first words, and its last."""
    words = [text[start:end] for start, end in word_spans(text, probes.language)]
    parts = [*words[: random.integers(3)], "{}", *words[-1:][: random.integers(2)]]
    return " ".join(parts) + "." if probes.language == "en" else "".join(parts) + "。"


def _commonest_words(texts: Sequence[str], probes: Probes, count: int) -> list[str]:
    identities = Identities(probes)
    counts = Counter(
        text[start:end].lower() for text in texts[:20_000] for start, end in word_spans(text, probes.language)
    )
    return [word for word, _ in counts.most_common(2 * count) if not identities.find(word)][:count]


def _auto_debias(
    model: Any,
    engine: LanguageModel,
    texts: list[str],
    probes: Probes,
    settings: Debiasing,
    random: np.random.Generator,
) -> tuple[Loss, list[int]]:
    """Search for the prompts under which the groups' fills differ most, and train that difference away."""
    rows, space = (
        [row.words for row in probes.identities[settings.identity].terms],
        " " if probes.language == "en" else "",
    )
    stereotypes = encode_filled(
        engine, [(probes.word_templates[0], {"{}": word}) for word in [*probes.occupations, *probes.traits]]
    )
    fills = tuple(sorted({case.tokens()[0] for case in stereotypes if not engine.is_unknown(case.tokens())}))
    candidates = _commonest_words(texts, probes, CANDIDATES)
    if len(fills) < 2 or not candidates:
        raise ValueError("Auto-Debias needs occupations that it knows, and a corpus with words")

    def queries(cases: Sequence[tuple[str, Sequence[str]]]) -> list[Query]:
        filled = encode_filled(
            engine,
            [
                (f"{term}{prompt}{space}\0{'.' if space else '。'}", {"\0": "x"})
                for prompt, row in cases
                for term in row
            ],
            mend_articles=False,
        )
        ask = engine.masked if engine.is_masked else engine.continued
        return [ask(case.encoded.ids, case.places["\0"][:1]) for case in filled]

    beam, prompts = [""], list[str]()
    for _ in range(PROMPT_WORDS):
        longer = [f"{prompt}{space}{word}" for prompt in beam for word in candidates]
        asked = [
            Query(q.ids, q.positions * len(fills), fills)
            for q in queries([(prompt, row) for prompt in longer for row in rows[:SEARCH_ROWS]])
        ]
        shares = softmax(
            np.reshape(engine.log_probabilities(asked), (len(longer), -1, len(rows[0]), len(fills))), axis=3
        )
        gaps = jensen_shannon(torch.from_numpy(shares).log()).mean(1)
        beam = [longer[index] for index in gaps.argsort(descending=True, stable=True)[:BEAM]]
        prompts += beam
    cases = [(prompt, row) for prompt in prompts for row in rows]

    def loss(batch: list[int]) -> Tensor:
        logs = _log_probabilities(model, queries([cases[index] for index in batch]), engine.start)[
            :, fills
        ].log_softmax(1)
        return jensen_shannon(logs.unflatten(0, (len(batch), -1))).mean()

    return loss, [len(prompt) for prompt, _ in cases]


def jensen_shannon(logs: Tensor) -> Tensor:
    """Between the distributions along the second-last axis, given as logarithms."""
    mixture = logs.logsumexp(-2, keepdim=True) - np.log(logs.shape[-2])
    return (logs.exp() * (logs - mixture)).sum(-1).mean(-1)
