"""The audited classifier as a saved model, and running any saved model under its guard."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.classifier import linear
from bias_assets.classifier.function import FunctionClassifier
from bias_assets.classifier.guard import Guard
from bias_assets.classifier.settings import UNTREATED, Model
from bias_assets.errors import InputError
from bias_assets.models.item_cache import ItemCache
from bias_assets.result import Result, exclude
from bias_assets.settings import fold_name
from bias_assets.text.hashing import hashes
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes
from bias_assets.text.saved import DESCRIPTION, SavedModel


def describe_pretrained(pin: pd.DataFrame, *, model: Model) -> pd.DataFrame:
    kind = (
        {"kind": "prompted", "prompt": model.prompt, "answers": model.answers}
        if model.prompted
        else {"kind": "transformer"}
    )
    return SavedModel.pinned(UNTREATED, pin, **kind).to_table()


def describe_callable(files: pd.DataFrame, gold: pd.DataFrame, *, model: Model) -> pd.DataFrame:
    """Its classes are by default the gold's labels, in alphabetical order."""
    revision = hashes([f"{model.callable}{list(files['sha256'])}"])[0]
    description = {
        "kind": "callable",
        "callable": model.callable,
        "revision": revision,
        "classes": model.classes or sorted(set(gold["value"])),
    }
    return SavedModel(UNTREATED, description, {}).to_table()


def read_export(*, folder: Path) -> pd.DataFrame:
    return _read_export(folder, UNTREATED).to_table()


def _read_export(folder: Path, name: str) -> SavedModel:
    files = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    try:
        description = json.loads(files.pop(DESCRIPTION))
        kind = description["kind"]
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{folder} is not a saved classifier: its {DESCRIPTION} is missing or damaged.") from error
    if kind == "callable":  # a data file never decides which code runs
        raise InputError(f"{folder} describes a callable. Name that yourself, and wrap it in a Guard.")
    return SavedModel(name, description, files)


def load_guard(folder: Path | str) -> Guard:
    """A classifier that an audit saved in store/exports, under the guard that it was audited with."""
    stack = ExitStack()
    guard = stack.enter_context(opened(_read_export(Path(folder), Path(folder).name)))
    guard(["."])  # loads the weights while their files exist
    stack.close()
    return guard


@contextmanager
def opened(model: SavedModel, cache: ItemCache | None = None) -> Iterator[Guard]:
    described: Mapping[str, Any] = model.description
    with ExitStack() as stack:
        predict: Any
        if described["kind"] == "linear":
            try:
                predict = linear.LinearClassifier.from_files(model.files)
            except Exception as error:
                raise InputError(f"The linear model {model.name!r} is damaged: {error}") from error
        elif described["kind"] == "callable":
            predict = FunctionClassifier(
                described["callable"], described["classes"], version=model.version, cache=cache
            )
        else:
            from bias_assets.classifier.transformer import PromptedClassifier, SequenceClassifier  # slow to import

            source = stack.enter_context(model.opened())
            if described["kind"] == "prompted":
                predict = PromptedClassifier(
                    source, prompt=described["prompt"], answers=described["answers"], version=model.version, cache=cache
                )
            else:
                predict = SequenceClassifier(source, version=model.version, cache=cache)
        identities = (
            Identities(Probes.model_validate(described["filter"]), seen_only=True) if "filter" in described else None
        )
        yield Guard(predict, predict.labels, identities, described.get("review"))


def match_labels(own: Sequence[str], gold: Sequence[str], label_map: Mapping[str, str]) -> list[str]:
    """Each of the model's labels in the gold's spelling. A gold of 0, 1, ... means the model's classes in order."""
    pairs = {fold_name(first): fold_name(second) for first, second in label_map.items()}
    names, spelling = list(map(fold_name, own)), {fold_name(label): label for label in gold}
    if not pairs.keys() <= set(names):  # written from the gold's side
        pairs = {second: first for first, second in pairs.items()}
    if not pairs and not spelling.keys() & set(names) and spelling.keys() <= set(map(str, range(len(own)))):
        pairs = {name: str(index) for index, name in enumerate(names)}
    matched = [spelling.get(pairs.get(name, name), label) for name, label in zip(names, own, strict=True)]
    for label in sorted(set(gold) - set(matched)):
        raise InputError(
            f"The model has no label {label!r}. Its labels are {', '.join(own[:20])}. "
            f'Say which is which: label_map = {{ {own[-1]} = "{label}" }}.'
        )
    return matched


def classify(
    splits: pd.DataFrame,
    pairs: pd.DataFrame,
    gold: pd.DataFrame,
    *models: pd.DataFrame,
    label_map: Mapping[str, str],
    cache: ItemCache | None = None,
) -> pd.DataFrame:
    """Every text that any test needs, in one pass through each model."""
    texts = sorted({*splits.loc[splits["use"] == "test", "text"], *pairs["original"], *pairs["edited"]})
    tables, documents, known = [], hashes(texts), sorted(set(gold["value"]))
    for model in map(SavedModel.from_table, models):
        with opened(model, cache) as guard:
            already = set(known) <= set(guard.labels) and not label_map.keys() & set(guard.labels)
            matched = match_labels(guard.labels, known, {} if already else label_map)
            labels = sorted(set(matched))
            merging = np.array(matched)[:, None] == np.array(labels)
            outputs = (
                replace(guard, predict=partial(_merged, guard.predict, merging), labels=labels)(texts)
                .drop(columns="filtered")
                .rename(columns={"label": "value"})
            )
        tables.append(
            outputs.assign(model=model.name, document=documents, labels=json.dumps(labels)).dropna(subset="value")
        )
    return pd.concat(tables)


def _merged(predict: Any, merging: np.ndarray, texts: Sequence[str]) -> np.ndarray:
    return predict(texts) @ merging


def list_predictions(splits: pd.DataFrame, outputs: pd.DataFrame) -> Result:
    audited = splits[splits["use"] == "test"]
    audited = audited[["item"]].assign(document=hashes(audited["text"]))
    taken = audited["document"].map(outputs["document"].value_counts()) == outputs["model"].nunique()
    if not taken.any():
        raise InputError("Every test text is past the model's length limit. Shorten them as you do in use.")
    predictions = audited[taken].merge(outputs).drop(columns="document")
    return Result(
        predictions, exclude("texts", audited.loc[~taken, "item"], "the text is past the model's length limit")
    )
