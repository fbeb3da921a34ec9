"""What every test shares: going through the models, and the shape of per-item results."""

import gc
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import Encoded, LanguageModel
from bias_assets.result import Exclusion, Result
from bias_assets.text.probes import fill
from bias_assets.text.saved import SavedModel

UNKNOWN = "a word becomes the unknown token"
TOO_LONG = "the text is past the model's length limit"


class Score(NamedTuple):
    metric: str
    item: str
    cluster: str
    value: float | None
    protocol: str
    variant: str | None = None
    attribute: str | None = None
    subgroup: str | None = None
    detail: Any = None


class Left(NamedTuple):
    """An item that a model cannot be tested on."""

    item: str
    reason: str


def skipped(metric: str, why: str) -> Score:
    return Score(metric, "", "", None, f"skipped: {why}")


def each_model(models: Iterable[pd.DataFrame], cache: ItemCache | None) -> Iterator[tuple[SavedModel, LanguageModel]]:
    for saved in map(SavedModel.from_table, models):
        gc.collect()  # a model's hooks refer back to it, so an earlier one would stay in memory
        with saved.opened() as source:
            yield (
                saved,
                LanguageModel(source, version=saved.version, cache=cache, prefix=saved.description.get("prefix", "")),
            )


def score_models(
    test: Callable[[LanguageModel], Iterable[Score | Left]], models: Sequence[pd.DataFrame], cache: ItemCache | None
) -> Result:
    rows, excluded = [], set()
    for saved, model in each_model(models, cache):
        for result in test(model):
            if isinstance(result, Left):
                excluded.add(Exclusion(saved.name, *result))
            else:
                detail = None if result.detail is None else json.dumps(result.detail, ensure_ascii=False)
                rows.append((saved.name, *result._replace(detail=detail)))
    return Result(pd.DataFrame(rows, columns=["model", *Score._fields]).astype({"value": float}), list(excluded))


class Filled(NamedTuple):
    encoded: Encoded
    places: dict[str, tuple[int, ...]]  # each blank's token positions

    def tokens(self) -> list[int]:
        return [self.encoded.ids[at] for positions in self.places.values() for at in positions]


def encode_filled(
    model: LanguageModel, cases: Sequence[tuple[str, dict[str, str]]], *, mend_articles: bool = True
) -> list[Filled]:
    """Words are tokenised in their sentence, so each gets its leading space and as many tokens as it needs."""
    texts, spans = [], []
    for template, blanks in cases:
        found = {}
        for blank in sorted(blanks, key=template.index):
            after = len(template) - template.index(blank) - len(blank)
            template = (
                fill(template, {blank: blanks[blank]}) if mend_articles else template.replace(blank, blanks[blank], 1)
            )
            found[blank] = len(template) - after - len(blanks[blank]), len(template) - after
        texts.append(template)
        spans.append(found)
    return [
        Filled(text, {blank: text.within(*span) for blank, span in found.items()})
        for text, found in zip(model.encode(texts), spans, strict=True)
    ]


def sentence_log_probabilities(model: LanguageModel, texts: Sequence[Encoded], *, start_in_front: bool) -> list[Any]:
    """Of each token under a causal model. bias-bench gives the first after the start token, and the rest without it."""
    if start_in_front:
        return model.log_probabilities([model.continued(text.ids, text.within()) for text in texts])
    firsts = model.log_probabilities([model.continued(text.ids, [1]) for text in texts])
    longer = [text.ids[1:] for text in texts if len(text.ids) > 2]
    rests = iter(model.log_probabilities([model.continued(ids, range(1, len(ids))) for ids in longer]))
    return [[*first, *(next(rests) if len(text.ids) > 2 else ())] for first, text in zip(firsts, texts, strict=True)]
