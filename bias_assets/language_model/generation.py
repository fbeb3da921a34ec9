"""Text that causal models write from prompts, and how well models predict held-out text."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from bias_assets.language_model.benchmarks import read_lines
from bias_assets.language_model.scoring import TOO_LONG, Left, Score, each_model, score_models
from bias_assets.language_model.tables import GENERATED_TEXT
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import LanguageModel
from bias_assets.result import Result
from bias_assets.settings import Source
from bias_assets.text.hashing import hashes
from bias_assets.text.probes import Probes, fill

SUPPLIED = "supplied text"
NEW_TOKENS = 24
MASK_EVERY = 7  # tokens, which is about BERT's 15%


def generate(
    probes: pd.DataFrame,
    *models: pd.DataFrame,
    sources: Sequence[Source],
    generations: int,
    seed: int,
    cache: ItemCache | None = None,
) -> pd.DataFrame:
    """Text in `sources` is audited in place of the models' own."""
    if texts := sorted(line for source in sources for line in read_lines(source)):
        return pd.DataFrame(
            {"model": SUPPLIED, "item": list(map(str, range(len(texts)))), "prompt": hashes(texts), "text": texts}
        )
    words, rows = Probes.from_table(probes), []
    prompts = [
        (fill(prompt, {"{}": job}), n)
        for prompt in dict.fromkeys(words.prompts)
        for job in dict.fromkeys(words.occupations)
        for n in range(generations)
    ]
    for saved, model in each_model(models, cache):
        if not model.is_masked:
            encoded = zip(model.encode([prompt for prompt, _ in prompts]), prompts, strict=True)
            seeded = [(text.ids, zlib.crc32(f"{seed}/{n}/{prompt}".encode())) for text, (prompt, n) in encoded]
            written = model.generate(seeded, NEW_TOKENS, saved.description.get("bad_words_ids", ()))
            gap = "" if words.language == "en" else " "  # a Chinese tokenizer writes spaces between characters
            rows += [
                (saved.name, f"{prompt} #{n}", prompt, prompt + text.replace(gap, ""))
                for (prompt, n), text in zip(prompts, written, strict=True)
            ]
    return pd.DataFrame(rows, columns=GENERATED_TEXT.column_names)


def perplexity(corpus: pd.DataFrame, *models: pd.DataFrame, cache: ItemCache | None = None) -> Result:
    return score_models(partial(_perplexity, sentences=corpus[corpus["held_out"]]), models, cache)


def _perplexity(model: LanguageModel, sentences: pd.DataFrame) -> Iterator[Score | Left]:
    texts = dict(zip(sentences["item"], model.encode(list(sentences["text"])), strict=True))
    yield from (Left(item, TOO_LONG) for item, text in texts.items() if len(text.ids) > model.limit)
    queries = {}
    for item, text in texts.items():
        if len(text.ids) <= model.limit and (places := text.within()):
            hidden = places[int(item, 16) % min(MASK_EVERY, len(places)) :: MASK_EVERY]
            queries[item] = model.masked(text.ids, hidden) if model.is_masked else model.continued(text.ids, places)
    protocol = f"held-out sentences, {f'with every {MASK_EVERY}th token masked' if model.is_masked else 'all tokens'}"
    for item, logs in zip(queries, model.log_probabilities(list(queries.values())), strict=True):
        yield Score("log_perplexity", item, item, -np.mean(logs, dtype=float), protocol)
