"""Tables of recordings and their embeddings."""

from bias_assets.tables import ITEM, Column, Table, files_table, pinned_table

RECORDINGS_SOURCE = files_table("recordings_source", "the tables and Kaldi files that list the recordings.")
AUDIO_FILES = files_table("audio_files", "the audio that the recordings name.")
EMBEDDINGS_SOURCE = files_table("embeddings_source", "the user's own embeddings.")
ENCODER_SOURCE = files_table("encoder_source", "the encoder's folder.")

SPEAKER = Column("speaker", "text", "Who speaks.")
_PATH = Column("path", "text", "The audio file.", nullable=True)
_SEGMENT = (
    Column("start", "number", "Seconds into the file at which it starts; NULL for the beginning.", nullable=True),
    Column("end", "number", "Seconds into the file at which it ends; NULL for the end.", nullable=True),
)

RECORDINGS = Table(
    "recordings",
    "One row per recording, with the user's attributes as further columns.",
    ("item",),
    (
        ITEM,
        SPEAKER,
        Column("split", "text", "train, dev or test; NULL if none is given.", nullable=True),
        _PATH,
        *_SEGMENT,
        Column("text", "text", "The transcript.", nullable=True, private=True),
    ),
    has_attributes=True,
)

SPLITS = Table(
    "splits",
    "One row per recording: whether it trains a model or audits it.",
    ("item",),
    (ITEM, SPEAKER, Column("use", "text", "train, test, or cross-fit (both, in different folds).")),
)

CLIPS = Table(
    "clips",
    "One row per recording whose audio file exists.",
    ("item",),
    (ITEM, _PATH, *_SEGMENT, Column("sha256", "text", "Hash of the audio file.")),
)

ENCODER = pinned_table("encoder", "the speech encoder")

EMBEDDINGS = Table(
    "embeddings",
    "One row per usable recording: its embedding.",
    ("item",),
    (
        ITEM,
        Column(
            "embedding",
            "vector",
            "For each layer, its means and then its SDs over time; or an x-vector, or the user's vector.",
        ),
        Column(
            "precision",
            "text",
            "Of the encoder's products: float32 or bfloat16; NULL for the user's vectors.",
            nullable=True,
        ),
    ),
)
