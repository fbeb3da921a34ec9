"""The audited models, and their debiased versions, as saved models."""

import json

import pandas as pd
import transformers

from bias_assets.errors import InputError, suggest
from bias_assets.language_model.retraining import retrain
from bias_assets.language_model.settings import Debiasing
from bias_assets.models.language_model import LanguageModel
from bias_assets.text.probes import Probes
from bias_assets.text.saved import SavedModel


def debias(
    original: pd.DataFrame, probes: pd.DataFrame, *corpus: pd.DataFrame, name: str, settings: Debiasing, seed: int
) -> pd.DataFrame:
    model, words = SavedModel.from_table(original), Probes.from_table(probes)
    if settings.identity not in words.identities:
        raise InputError(
            f"debias.{name}: the probes have no identity {settings.identity!r}. "
            f"{suggest(settings.identity, words.identities)}"
        )
    with model.opened() as source:
        engine = LanguageModel(source)
        if settings.trains:
            texts = list(corpus[0].loc[~corpus[0]["held_out"], "text"])
            model = SavedModel.trained(name, retrain(source, engine, texts, words, settings, seed), engine.tokenizer)
    description, files = dict(model.description), dict(model.files)
    if "prefix" in settings.methods:
        description["prefix"] = settings.prefix or words.instruction
    if "block" in settings.methods:
        if engine.is_masked:
            raise InputError(f"debias.{name}: 'block' acts on decoding, and a masked model does not decode. Remove it.")
        phrases = settings.blocked or words.unpleasant
        forms = sorted(
            {
                space + form
                for phrase in phrases
                for form in (phrase, phrase.lower(), phrase.capitalize())
                for space in ("", " ")
            }
        )
        description["bad_words_ids"] = [
            ids for ids in engine.tokenizer(forms, add_special_tokens=False).input_ids if ids
        ]
        usual = json.loads(files.get("generation_config.json", "{}"))
        decoding = transformers.GenerationConfig(**usual | {"bad_words_ids": description["bad_words_ids"]})
        files["generation_config.json"] = decoding.to_json_string().encode()
    return SavedModel(name, description, files).to_table()
