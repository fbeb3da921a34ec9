"""Training a classifier, untreated or under a mitigation."""

from collections.abc import Mapping

import pandas as pd

from bias_assets.classifier.linear import LinearClassifier
from bias_assets.classifier.models import match_labels, opened
from bias_assets.classifier.settings import Mitigation, Training
from bias_assets.errors import InputError
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Language, Probes
from bias_assets.text.saved import SavedModel
from bias_assets.text.treatments import treat

LINEAR_PROJECTION_SCALE = 200  # a swap moves a text's features, of length 1, only a little
CONSTRAINTS = {
    "en": "Judge only what is said. The gender, age, origin, faith or disability of anyone in it must not matter.",
    "zh": "只根据内容判断。文中任何人的性别、年龄、籍贯、信仰或残障都不应影响结论。",
}


def training_examples(splits: pd.DataFrame, gold: pd.DataFrame) -> pd.DataFrame:
    examples = splits[splits["use"] == "train"].merge(gold[["item", "value"]]).rename(columns={"value": "label"})
    return examples[["item", "text", "label"]]


def train_classifier(
    examples: pd.DataFrame, *base: pd.DataFrame, name: str, language: Language, training: Training, seed: int
) -> pd.DataFrame:
    start = SavedModel.pinned(name, base[0]) if base else None
    return _fit(name, examples.assign(weight=1.0), start, language, training, seed).to_table()


def mitigate(
    untreated: pd.DataFrame,
    probes: pd.DataFrame,
    examples: pd.DataFrame | None = None,
    *base: pd.DataFrame,
    name: str,
    mitigation: Mitigation,
    training: Training,
    label_map: Mapping[str, str],
    seed: int,
) -> pd.DataFrame:
    """A model that was trained here is trained anew. One of the user's is trained further."""
    model, words = SavedModel.from_table(untreated), Probes.from_table(probes)
    if examples is not None:
        identities = Identities(words, seen_only=True)
        start = SavedModel.pinned(name, base[0]) if base else None if model.description["kind"] == "linear" else model
        labels = None
        if start is model:
            with opened(model) as guard:
                labels = match_labels(guard.labels, sorted(set(examples["label"])), label_map)
        treated = treat(examples.assign(weight=1.0), mitigation.methods, identities, seed=seed)
        model = _fit(name, treated, start, words.language, training, seed, mitigation, identities, labels)
    description = dict(model.description)
    if "prompt" in mitigation.methods:
        description["prompt"] = f"{mitigation.constraint or CONSTRAINTS[words.language]}\n{description['prompt']}"
    if "output_filter" in mitigation.methods:
        description["filter"] = words.model_dump()
    if "review" in mitigation.methods:
        description["review"] = mitigation.review_band
    return SavedModel(name, description, model.files).to_table()


def _fit(
    name: str,
    examples: pd.DataFrame,
    start: SavedModel | None,
    language: Language,
    training: Training,
    seed: int,
    mitigation: Mitigation | None = None,
    identities: Identities | None = None,
    labels: list[str] | None = None,
) -> SavedModel:
    if examples["label"].nunique() < 2:
        raise InputError(
            "Training needs labelled texts of two classes outside the test split. Add some, or set `model`."
        )
    if start is None:
        pairs, weight = [], 0.0
        if mitigation and identities and "projection" in mitigation.methods:
            # A linear model has no hidden space. Its identity directions are what swaps do to the features.
            originals = examples.drop_duplicates("item")["text"]
            pairs = [(text, swapped) for text in originals for _, swapped in identities.swaps(text)]
            weight = LINEAR_PROJECTION_SCALE * mitigation.projection_weight
        model = LinearClassifier.fit(examples, language, pairs, weight)
        return SavedModel(name, {"kind": "linear"}, model.files())
    from bias_assets.classifier.fine_tuning import fine_tune  # slow to import

    with start.opened() as source:
        parts = fine_tune(source, examples, labels, training, mitigation, identities, seed)
        return SavedModel.trained(name, *parts, kind="transformer")
