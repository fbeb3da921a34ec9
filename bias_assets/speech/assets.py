"""Wiring from the user's recordings to their embeddings."""

from collections.abc import Sequence
from pathlib import Path

from bias_assets.settings import RecordingsSource, Source
from bias_assets.speech import tables
from bias_assets.speech.settings import DEFAULT_ENCODER, Encoder
from bias_assets.steps import MODEL_FILES, Asset, Input, Step

KALDI_FILES = ("wav.scp", "segments", "text", "utt2*", "spk2*")


def recording_assets(
    recordings: Sequence[RecordingsSource], *, scores_audio: bool, measured: Sequence[str] = ()
) -> list[Asset]:
    """`measured` names what needs the audio even when the model does not."""
    listing: list[Asset] = [
        Input(tables.RECORDINGS_SOURCE, tuple(source.path for source in recordings), KALDI_FILES),
        Step(
            tables.RECORDINGS,
            "bias_assets.readers.recordings:read_recordings",
            settings={"sources": recordings, "needs_audio": scores_audio},
            reads=("recordings_source",),
            versions="data",
        ),
        Step(tables.SPLITS, "bias_assets.speech.clips:assign_splits", ("recordings",)),
    ]
    if not (scores_audio or measured):
        return listing
    return [
        *listing,
        Input(tables.AUDIO_FILES, listed_in="recordings", versions="data"),
        Step(
            tables.CLIPS,
            "bias_assets.speech.clips:list_clips",
            ("recordings", "audio_files"),
            {"only_for": None if scores_audio else measured},
        ),
    ]


def embedding_assets(
    encoder: Encoder, embeddings: Source | None, root: Path, *, for_our_scorer: bool = False
) -> list[Asset]:
    if embeddings:
        return [
            Input(tables.EMBEDDINGS_SOURCE, (embeddings.path,), versions="data"),
            Step(
                tables.EMBEDDINGS,
                "bias_assets.readers.vectors:read_embeddings",
                ("recordings",),
                {"source": embeddings},
                reads=("embeddings_source",),
            ),
        ]
    # Only this pairing is shown, in a benchmark, to keep its findings in bfloat16.
    precision = encoder.precision or ("fastest" if for_our_scorer and encoder.model == DEFAULT_ENCODER else "float32")
    folder = Path(encoder.model)
    local = [Input(tables.ENCODER_SOURCE, (folder,), MODEL_FILES)] if (root / folder).is_dir() else []
    sources = tuple(source.name for source in local)
    return [
        *local,
        Step(
            tables.ENCODER,
            "bias_assets.models.hub:pin_model",
            sources,
            {"model": encoder.model, "revision": encoder.revision},
            versions="model",
        ),
        Step(
            tables.EMBEDDINGS,
            "bias_assets.speech.embeddings:embed",
            ("clips", "encoder"),
            {"layers": encoder.layers, "precision": precision},
            reads=sources,
            cached=True,
            slowness=2,
        ),
    ]
