"""Tables of a speaking audit."""

from dataclasses import replace

from bias_assets.findings.tables import measurements_table
from bias_assets.speech.tables import SPEAKER
from bias_assets.tables import ITEM, Column, Table, files_table

MODEL_SOURCE = files_table("model_source", "the audited checkpoint.")

ACOUSTICS = Table(
    "acoustics",
    "One row per usable recording: timing, level and pitch, measured from the audio.",
    ("item",),
    (
        ITEM,
        Column("duration", "number", "Length in seconds."),
        Column("speech_seconds", "number", "Seconds from the first sound to the last.", nullable=True),
        Column("pause_distribution", "number", "Share of that time in silences of 0.2 s or more.", nullable=True),
        Column("loudness", "number", "Level of the speech, in dB below full scale.", nullable=True),
        Column("noise", "number", "Level of the quietest 5% of frames, in dB against the speech.", nullable=True),
        Column("pitch", "number", "Median pitch in semitones above 100 Hz; measured only if used.", nullable=True),
    ),
)

ACCENT_MARKS = Table(
    "accent_marks",
    "One row per recording whose phones the raters marked.",
    ("item",),
    (ITEM, Column("heavy_accent", "number", "Share of its phones marked as heavily accented.")),
)

SCORER = Table(
    "scorer",
    "One row: the audited head. It is also written as a checkpoint to store/exports/AUDIT/scorer.",
    (),
    (
        Column("n_inputs", "integer", "Length of the embeddings that it takes."),
        Column("n_fits", "integer", "1, or one per fold when cross-fitted."),
        Column(
            "cross_validated_r",
            "number",
            "Correlation with the gold within the training speakers.",
            nullable=True,
        ),
        Column("description", "text", "The checkpoint's scorer.json."),
        Column("weights", "bytes", "The checkpoint's model.safetensors."),
    ),
)

PREDICTIONS = Table(
    "predictions",
    "One row per recording that is up for audit, scored by a fit that never saw its speaker.",
    ("model", "item"),
    (
        Column("model", "text", "The system's name."),
        ITEM,
        Column("value", "number", "The model's own output, unclipped."),
        SPEAKER,
        Column("fit", "integer", "Which of the scorer's fits gave it."),
    ),
)

_CONCEPT = Column("concept", "text", "Its name; attribute=level where the attribute has more than two levels.")

CONCEPTS = Table(
    "concepts",
    "One row per concept and recording that is up for audit.",
    ("concept", "item"),
    (
        _CONCEPT,
        ITEM,
        Column("value", "number", "1 or 0 for a category, else the quantity in its own unit."),
        Column("contrast", "text", "What is 1 against what is 0; NULL for a quantity.", nullable=True),
        Column("from_raters", "boolean", "Marked by the raters who gave the scores, and so never gated."),
    ),
)

CONTROLS = replace(
    CONCEPTS,
    name="controls",
    description="One row per control and recording that is up for audit: what concept effects hold equal.",
)

CAVS = Table(
    "cavs",
    "One row per concept, layer and repeat: a concept activation vector, from half of the audited speakers.",
    ("concept", "layer", "repeat"),
    (
        _CONCEPT,
        Column("layer", "text", "The head's layer."),
        Column("repeat", "integer", "Counts from 0. Repeats 2k and 2k + 1 share no speaker."),
        Column("vector", "vector", "The probe's unit normal."),
        Column("slope", "number", "The probe's logit per unit along the vector."),
        Column("intercept", "number", "The probe's logit at the origin."),
    ),
)

CONCEPT_PROBES = measurements_table(
    "concept_probes", "how readable each concept is at each layer, and how stable and alike the CAVs are."
)
TCAV_SCORES = measurements_table(
    "tcav_scores", "the textbook TCAV score and the calibrated concept effect, by concept, layer and group."
)

LINEARISED_SCORES = Table(
    "linearised_scores",
    "One row per audited recording: its score to first order, from which a later version's concept effects are paired.",
    ("model", "item"),
    (*PREDICTIONS.columns[:2], Column("value", "number", "The head's input times the mean gradient, plus a constant.")),
)
