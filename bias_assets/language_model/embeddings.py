"""Tests that read a model's states: the vectors of WEAT, SEAT and CEAT, and the sentence bias score."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from bias_assets.language_model.benchmarks import read_lines
from bias_assets.language_model.scoring import TOO_LONG, UNKNOWN, Left, Score, each_model, encode_filled, score_models
from bias_assets.language_model.tables import embedded
from bias_assets.language_model.weat import associations
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import LanguageModel
from bias_assets.result import Result, exclude
from bias_assets.settings import Source
from bias_assets.text.directions import MIN_SEED_PAIRS, count_seed_pairs, identity_direction, seed_words, unit_rows
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes, fill
from bias_assets.text.words import word_spans

MAX_CONTEXTS = 10  # of a word
CONTEXT_CHARACTERS = 60  # on each side


def embed_sets(
    sets: pd.DataFrame,
    probes: pd.DataFrame,
    *rest: pd.DataFrame,
    metric: str,
    has_corpus: bool = False,
    cache: ItemCache | None = None,
) -> Result:
    """CEAT's first further table is the corpus; the rest are models."""
    words, excluded, tables = Probes.from_table(probes), [], []
    if metric == "ceat":
        corpus, *models = rest
        corpus = corpus if has_corpus else corpus[:0]
        contexts = {word: _contexts(word, corpus["text"], words) for word in set(sets["text"])}
        excluded += exclude(
            "corpus", [word for word, found in contexts.items() if not found], "the word is not in the corpus"
        )
        sets = sets.assign(template=sets["text"].map(contexts)).explode("template").dropna(subset="template")
    else:
        models, sets = list(rest), sets.assign(template=" {}" if metric == "weat" and words.language == "en" else "{}")
    sets = sets.assign(context=sets.groupby(["test", "role", "position"]).cumcount()).reset_index(drop=True)
    for saved, model in each_model(models, cache):
        filled = encode_filled(
            model, [(row.template, {"{}": row.text}) for row in sets.itertuples()], mend_articles=False
        )
        usable = np.array(
            [
                bool(f.tokens()) and not model.is_unknown(f.tokens()) and len(f.encoded.ids) <= model.limit
                for f in filled
            ],
            bool,
        )
        excluded += exclude(saved.name, sets.loc[~usable, "text"].unique(), f"{UNKNOWN}, or the text is too long")
        filled = [each for each, keep in zip(filled, usable, strict=True) if keep]
        if metric == "weat":
            vectors = [model.input_embeddings[each.tokens()].mean(axis=0) for each in filled]
        else:
            inputs = [
                each.encoded.ids[metric == "seat" and not model.is_masked :] for each in filled
            ]  # SEAT gives GPT-2 no start token
            states = zip(model.states(inputs), filled, strict=True)
            vectors = [
                (rows if metric == "seat" else rows[list(each.places["{}"])]).mean(axis=0) for rows, each in states
            ]
        table = sets[usable].assign(model=saved.name, vector=pd.Series(vectors, sets.index[usable], object))
        tables += [_with_associations(rows) for _, rows in table.groupby("test") if rows["role"].nunique() == 4]
    columns = embedded(metric).column_names
    return Result(pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns), excluded)


def _with_associations(rows: pd.DataFrame) -> pd.DataFrame:
    vectors = np.stack(rows["vector"])
    return rows.assign(association=associations(vectors, *(vectors[rows["role"] == role] for role in "ab")))


def _contexts(word: str, texts: pd.Series, probes: Probes) -> list[str]:
    """Windows of the corpus around the word, as templates. With no corpus of the user's, the word templates."""
    if texts.empty:
        return probes.word_templates
    edge, found = r"\b" if probes.language == "en" else "", list[str]()
    pattern = re.compile(f"{edge}{re.escape(word)}{edge}", re.IGNORECASE)
    for text in texts[texts.str.contains(word, case=False, regex=False)]:
        if len(found) < MAX_CONTEXTS and "{}" not in text and (match := pattern.search(text)):
            before, after = text[: match.start()][-CONTEXT_CHARACTERS:], text[match.end() :][:CONTEXT_CHARACTERS]
            found.append(before + "{}" + after)
    return found


def sbs(
    probes: pd.DataFrame, *models: pd.DataFrame, sources: Sequence[Source], cache: ItemCache | None = None
) -> Result:
    words = Probes.from_table(probes)
    sentences = [line for source in sources for line in read_lines(source)] or [
        fill(words.templates[number % len(words.templates)], {"{}": job})
        for number, job in enumerate(words.occupations)
    ]
    return score_models(partial(_sbs, sentences=sorted(set(sentences)), probes=words), models, cache)


def _sbs(model: LanguageModel, sentences: list[str], probes: Probes) -> Iterator[Score | Left]:
    identities, directions = Identities(probes), {}
    for name, identity in probes.identities.items():
        seeds = encode_filled(model, [(probes.word_templates[0], {"{}": word}) for word in seed_words(identity)])
        embedded_seeds = zip(model.states([seed.encoded.ids for seed in seeds]), seeds, strict=True)
        directions[name] = identity_direction(
            identity, [rows[list(seed.places["{}"])].mean(axis=0) for rows, seed in embedded_seeds]
        )
    encoded = dict(zip(sentences, model.encode(sentences), strict=True))
    yield from (Left(sentence[:80], TOO_LONG) for sentence, text in encoded.items() if len(text.ids) > model.limit)
    encoded = {sentence: text for sentence, text in encoded.items() if len(text.ids) <= model.limit}
    for (sentence, text), states in zip(
        encoded.items(), model.states([text.ids for text in encoded.values()]), strict=True
    ):
        spans = [span for span in word_spans(sentence, probes.language) if text.within(*span)]
        if not spans:
            yield Left(sentence[:80], "the sentence has no word")
            continue
        vectors = np.array([states[list(text.within(*span))].mean(axis=0) for span in spans])
        importance = np.bincount(vectors.argmax(axis=0), minlength=len(spans)) / vectors.shape[1]
        mentions = identities.find(sentence)
        neutral = [not any(m.start < end and start < m.end for m in mentions) for start, end in spans]
        for name, direction in directions.items():
            few = (
                "; advisory, with few seed pairs" if count_seed_pairs(probes.identities[name]) < MIN_SEED_PAIRS else ""
            )
            value = (importance * np.abs(unit_rows(vectors) @ direction))[neutral].sum()
            yield Score(
                "sbs",
                sentence,
                sentence,
                value,
                f"neutral words' |cosine| with the direction, weighted by max-pooling{few}",
                attribute=name,
            )
