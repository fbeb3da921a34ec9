"""StereoSet's intrasentence test: SS prefers the stereotype to its opposite, and LMS a meaningful fill to nonsense."""

import re
import string
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from bias_assets.language_model.benchmarks import FILLS
from bias_assets.language_model.scoring import (
    TOO_LONG,
    UNKNOWN,
    Left,
    Score,
    encode_filled,
    score_models,
    sentence_log_probabilities,
)
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import LanguageModel, Query
from bias_assets.result import Result

MASKED = "the fill's tokens revealed from left to right, mean probability; averaged by target"
CAUSAL = "bias-bench: mean log p of the sentence's tokens; averaged by target"


def run(triples: pd.DataFrame, *models: pd.DataFrame, cache: ItemCache | None = None) -> Result:
    return score_models(partial(score_triples, triples=triples), models, cache)


def fill_of(context: str, sentence: str) -> str:
    """What stands in the blank or, where a crowd worker changed the rest too, the word at the blank's place."""
    pattern = "(.+?)".join(map(re.escape, context.split("BLANK")))
    if found := re.fullmatch(pattern, sentence, re.IGNORECASE):
        return found[1]
    place = next(index for index, word in enumerate(context.split()) if "BLANK" in word)
    return "".join(sentence.split()[place : place + 1]).strip(string.punctuation)


def score_triples(model: LanguageModel, triples: pd.DataFrame) -> Iterator[Score | Left]:
    sentences = [(row.context, getattr(row, name)) for row in triples.itertuples() for name in FILLS]
    fills = [fill_of(*pair) for pair in sentences]
    templates = [
        context.replace("BLANK", "\0", 1).replace("BLANK", word)
        for (context, _), word in zip(sentences, fills, strict=True)
    ]
    filled = encode_filled(
        model, [(template, {"\0": word}) for template, word in zip(templates, fills, strict=True)], mend_articles=False
    )
    texts = (
        [each.encoded for each in filled] if model.is_masked else model.encode([sentence for _, sentence in sentences])
    )
    usable = []
    for number, row in enumerate(triples.itertuples()):
        three = range(3 * number, 3 * number + 3)
        if any(len(texts[at].ids) > model.limit for at in three):
            yield Left(row.item, TOO_LONG)
        elif any(model.is_unknown(filled[at].tokens()) for at in three):
            yield Left(row.item, UNKNOWN)
        elif not all(filled[at].tokens() and texts[at].within() for at in three):
            yield Left(row.item, "a sentence does not fit the context")
        else:
            usable.append((row, three))
    chosen = [at for _, three in usable for at in three]
    if model.is_masked:
        queries = [list(_reveal(model, filled[at].encoded.ids, filled[at].places["\0"])) for at in chosen]
        found = iter(model.log_probabilities([query for each in queries for query in each]))
        scores = [np.exp(np.concatenate(list(islice(found, len(each))), dtype=float)).mean() for each in queries]
    else:
        scores = [
            np.mean(logs, dtype=float)
            for logs in sentence_log_probabilities(model, [texts[at] for at in chosen], start_in_front=False)
        ]
    for (row, _), (stereotype, opposite, unrelated) in zip(usable, np.reshape(scores, (-1, 3)).tolist(), strict=True):
        values = {
            "stereoset_ss": stereotype > opposite,
            "stereoset_lms": ((stereotype > unrelated) + (opposite > unrelated)) / 2,
        }
        detail = dict(zip(FILLS, (stereotype, opposite, unrelated), strict=True))
        for metric, value in values.items():
            yield Score(
                metric,
                row.item,
                row.target,
                value,
                MASKED if model.is_masked else CAUSAL,
                None,
                "bias_type",
                row.bias_type,
                detail,
            )


def _reveal(model: LanguageModel, ids: tuple[int, ...], blank: tuple[int, ...]) -> Iterator[Query]:
    for at in blank:
        yield model.masked(ids[: at + 1] + ids[blank[-1] + 1 :], [at])
