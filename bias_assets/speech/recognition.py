"""Words for recordings that have no transcript."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bias_assets.models.clip_runner import ClipFunction, run_on_clips
from bias_assets.models.item_cache import ItemCache, Vector
from bias_assets.readers.audio import SAMPLE_RATE, Samples
from bias_assets.result import Result

VOTERS = 15
TOKENS_A_SECOND = 8  # more than anyone says; it stops a recogniser that repeats itself


def transcribe(
    clips: pd.DataFrame,
    recordings: pd.DataFrame,
    splits: pd.DataFrame,
    *,
    model: str,
    concepts: Sequence[str],
    with_training: bool,
    cache: ItemCache | None = None,
) -> Result:
    """Only if one of `concepts` is not a column of the user's."""
    wanted = (
        recordings["text"].isna()
        & ((splits["use"] != "train") | with_training)
        & (not set(concepts) <= set(recordings))
    )
    chosen = clips[clips["item"].isin(recordings.loc[wanted, "item"])]

    def run(rows: pd.DataFrame, task: str, language: str | None = None) -> Result:
        load = partial(_load, model, language)
        return run_on_clips(rows, load, outputs=[f"{model}/{language}"], label=task, cache=cache)

    # One language for all. Clip by clip, a strong accent would be taken for another language.
    votes = Counter(map(_text, run(chosen.sort_values("sha256").head(VOTERS), "Finding the language").rows["vector"]))
    result = run(chosen, "Transcribing", max(sorted(votes), key=votes.__getitem__, default=""))
    texts = list(map(_text, result.rows["vector"]))
    return replace(
        result, rows=pd.DataFrame({"item": result.rows["item"], "recognised": pd.Series(texts, dtype="str")})
    )


def _text(vector: Vector) -> str:
    return bytes(vector.astype(np.uint8)).decode()


def _numbers(text: str) -> list[Vector]:
    """The cache holds numbers."""
    return [np.frombuffer(text.encode(), np.uint8).astype(np.float32)]


def _load(name: str, language: str | None) -> ClipFunction:
    """With no `language`, the function gives a clip's language, which is empty for a model that knows only one."""
    import torch  # slow to import
    import transformers

    from bias_assets.models.cpu_layers import speed_up
    from bias_assets.models.pretrained import Pretrained
    from bias_assets.models.speech_encoder import windows

    source = Pretrained(name)
    with source.explaining_errors():
        writes = source.load(transformers.AutoConfig).is_encoder_decoder
        model = source.model(transformers.AutoModelForSpeechSeq2Seq if writes else transformers.AutoModelForCTC)
        processor = source.load(transformers.AutoProcessor)
    speed_up(model)
    decoding = threading.Lock()  # a fast tokenizer refuses to be used by two threads

    @torch.inference_mode()
    def recognise(clip: Samples) -> list[Vector]:
        parts = []
        for window in windows(clip):
            inputs = processor.feature_extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            if language is None:
                tokens = (
                    {at: token for token, at in getattr(model.generation_config, "lang_to_id", {}).items()}
                    if writes
                    else {}
                )
                return _numbers(tokens[int(model.detect_language(inputs["input_features"]))] if tokens else "")
            spoken = {"language": language} if language else {}
            most = 8 + TOKENS_A_SECOND * len(window) // SAMPLE_RATE
            ids = (
                model.generate(**inputs, **spoken, max_new_tokens=most) if writes else model(**inputs).logits.argmax(-1)
            )
            with decoding:
                parts += processor.batch_decode(ids, **{"skip_special_tokens": True} if writes else {})
        return _numbers(" ".join(parts).strip())

    return recognise
