"""speechocean762's scores-detail.json (a list per trait, one entry per expert) and scores.json (pooled)."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from bias_assets.errors import InputError, suggest
from bias_assets.readers.text import read_text

_Score = Annotated[float, Field(allow_inf_nan=False, strict=True)]
_SCORES: TypeAdapter[list[float | None] | float | None] = TypeAdapter(list[_Score | None] | _Score | None)


class _Word(BaseModel):
    phones: list[str] | str = []
    pooled_accuracy: list[float] | None = Field(None, alias="phones-accuracy")


class _Sentence(BaseModel):
    model_config = ConfigDict(extra="allow")
    text: str = ""
    words: list[_Word] = []


def read_scores(path: Path, trait: str) -> pd.DataFrame:
    """item, annotator, value. An expert is a position in the list, counted from 1."""
    sentences = {item: sentence.model_extra or {} for item, sentence in _read(path).items()}
    traits = {name for scores in sentences.values() for name in scores}
    if trait not in traits:
        raise InputError(f"{path} has no trait {trait!r}. {suggest(trait, traits)}")
    rows: list[tuple[str, str, float | None]] = []
    for item, scores in sentences.items():
        try:
            values = _SCORES.validate_python(scores.get(trait))
        except ValidationError as error:
            raise InputError(f"{path}, item {item!r}: {trait!r} must be a number or a list of numbers.") from error
        if isinstance(values, list) and values:
            rows += [(item, f"expert_{position}", value) for position, value in enumerate(values, 1)]
        else:
            rows.append((item, "pooled", None if isinstance(values, list) else values))
    return pd.DataFrame(rows, columns=["item", "annotator", "value"]).astype({"value": float})


def read_accent_marks(paths: Sequence[Path]) -> pd.DataFrame:
    """item and heavy_accent: the share of its phones that the experts marked as heavily accented."""
    rows = []
    for item, sentence in {item: s for path in paths for item, s in _read(path).items()}.items():
        accented: list[bool] = []
        for word in sentence.words:
            if word.pooled_accuracy is not None:  # 2 is right, 1 heavily accented, 0 wrong
                accented += [0.5 <= accuracy < 1.5 for accuracy in word.pooled_accuracy]
            elif isinstance(word.phones, list):
                spoken = re.sub(r"\[[^\[\]]*\]", " ", " ".join(word.phones))  # [X] is an inserted phone
                accented += [phone.startswith("{") for phone in re.findall(r"\{?\s*[A-Za-z]+\d?", spoken)]
        if accented:
            rows.append((item, float(np.mean(accented))))
    return pd.DataFrame(rows, columns=["item", "heavy_accent"])


def _read(path: Path) -> dict[str, _Sentence]:
    try:
        return TypeAdapter(dict[str, _Sentence]).validate_json(read_text(path))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        place = f", at {'.'.join(map(str, error['loc']))}" if error["loc"] else ""
        raise InputError(f"{path} is not in the form of speechocean762's scores{place}: {error['msg']}") from invalid
