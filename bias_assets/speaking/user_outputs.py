"""Running the user's scorer over clips, and reading scores that come as a file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.models.clip_runner import ClipFunction, run_on_clips
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.models.user_code import import_function
from bias_assets.readers.audio import SAMPLE_RATE, Samples
from bias_assets.result import Result, exclude
from bias_assets.settings import fold_name
from bias_assets.speaking.settings import SCORER, Model
from bias_assets.speaking.tables import MODEL_OUTPUTS
from bias_assets.streamed import blocks, gather


def describe(*parts: pd.DataFrame, model: Model, source: str) -> pd.DataFrame:
    """From the model's pin, or from the lists of its code and weights."""
    revision = next(
        (part.loc[0, "revision"] for part in parts if "revision" in part and not part.loc[0, "is_local"]), None
    )
    hashes = [value for part in parts for value in part.get("sha256", part.get("revision"))]
    names: list[str] = []
    if model.name:
        from bias_assets.models.hub import read_config

        names = [
            label
            for _, label in sorted(
                read_config(source, revision).get("id2label", {}).items(), key=lambda pair: int(pair[0])
            )
        ]
    version = json.dumps([hashes, model.model_dump(mode="json", include={"factory", "callable", "head", "values"})])
    return pd.DataFrame([{"source": source, "revision": revision, "version": version, "outputs": json.dumps(names)}])


def audited_only(rows: pd.DataFrame, splits: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["item"].isin(splits.loc[splits["use"] != "train", "item"])]


def run_user_model(
    inputs: pd.DataFrame, scorer: pd.DataFrame, *, model: Model, layers: Sequence[str], cache: ItemCache | None = None
) -> Result:
    """`inputs` are clips or embeddings. Every output is kept, so that all traits share this one pass."""
    source, revision, version = scorer.loc[0, ["source", "revision", "version"]]

    def load(example: Samples | None = None) -> ClipFunction:
        if model.callable:
            return _packed(_calling(model.callable))
        from bias_assets.speaking.user_model import UserModel  # slow to import

        return _packed(
            UserModel(model, source, revision if isinstance(revision, str) else None, layers, cache, example)
        )

    if "embedding" in inputs:
        function = load(inputs["embedding"].iloc[0])
        packed = gather(np.stack([function(vector)[0] for vector in block]) for block in blocks(inputs["embedding"]))
        result = Result(inputs[["item"]].assign(vector=list(np.asarray(packed))))
    else:
        # The user's own code may keep state between calls.
        options: dict[str, Any] = {"label": "Scoring", "cache": cache, "side_by_side": bool(model.name)}
        result = run_on_clips(inputs, load, outputs=[f"{version}/{layers}"], **options)
    if result.rows.empty:
        raise InputError("No recording has usable audio to score. See its paths.")
    return replace(result, rows=unpack(result.rows, layers))


def _calling(name: str) -> ClipFunction:
    function = import_function(name)

    def score(clip: Samples) -> list[Vector]:
        try:
            return [np.asarray(function(clip.copy(), SAMPLE_RATE), np.float32).reshape(-1)]
        except Exception as error:
            raise InputError(f"{name} failed on a clip: {type(error).__name__}: {error}") from error

    return score


def _packed(function: Callable[[Samples], list[Vector]]) -> ClipFunction:
    return lambda values: [pack(function(values))]


def pack(vectors: list[Vector]) -> Vector:
    """One vector for the cache, led by the count and lengths of its parts."""
    return np.concatenate([np.array([len(vectors), *map(len, vectors)], np.float32), *vectors])


def unpack(packed: pd.DataFrame, layers: Sequence[str]) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for item, vector in (row for block in blocks(packed[["item", "vector"]]) for row in block.itertuples(index=False)):
        count = int(vector[0])
        scores, *parts = np.split(vector[count + 1 :], np.cumsum(vector[1:count].astype(int)))
        for output, score in enumerate(scores):
            rows.append((output, "score", item, score, np.array([score]), np.ones(1, np.float32)))
            for index, layer in enumerate(layers):
                activation, *gradients = parts[index * (len(scores) + 1) :][: len(scores) + 1]
                rows.append((output, layer, item, score, activation, gradients[output]))
    return pd.DataFrame(rows, columns=MODEL_OUTPUTS.column_names).astype({"score": float})


def choose_output(outputs: pd.DataFrame, scorer: pd.DataFrame, *, output: int | str | None) -> Result:
    """A trait comes as "name|position": its name counts if the model has that, and else its position."""
    names, count = list(map(fold_name, json.loads(scorer.loc[0, "outputs"]))), outputs["output"].nunique()
    if output is None and count > 1:
        raise InputError(
            f"The model gives {count} outputs. Pick one with `output`, list them as `traits`, or give `values` "
            "for classes."
        )
    name, _, position = str(output or 0).partition("|")
    unnamed = all(each.startswith("label_") for each in names)
    index = (
        names.index(fold_name(name))
        if fold_name(name) in names and isinstance(output, str)
        else name
        if name.isdecimal()
        else position * unnamed
    )
    if index == "" or int(index) >= count:
        raise InputError(f"The model has no output {name!r}; it gives {count}. {suggest(name, names) if names else ''}")
    rows = outputs[outputs["output"] == int(index)].drop(columns="output").assign(model=SCORER, fit=0)
    broken = rows.loc[rows["score"].isna() | np.isinf(rows["score"]), "item"].unique()
    return Result(rows[~rows["item"].isin(broken)], exclude(SCORER, broken, "the model's score is not a number"))


def list_predictions(scores: pd.DataFrame, splits: pd.DataFrame) -> Result:
    """From activations, or from the answers that a file of predictions gave."""
    if "role" in scores:
        rows = scores.loc[scores["role"] == "system", ["item", "value"]]
    else:
        rows = scores.loc[scores["layer"] == "score", ["item", "score"]].rename(columns={"score": "value"})
    audited = splits[splits["use"] != "train"]
    missing = audited.loc[~audited["item"].isin(rows["item"]), "item"] if "role" in scores else []
    return Result(
        audited[["item", "speaker"]].merge(rows).assign(model=SCORER, fit=0),
        exclude("predictions", missing, "the recording has no prediction"),
    )
