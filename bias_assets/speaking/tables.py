"""Tables of a speaking audit."""

from dataclasses import replace

from bias_assets.findings.tables import measurements_table
from bias_assets.speech.tables import CLIPS, SPEAKER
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
        Column("narrowband", "boolean", "Whether it has next to nothing above 4 kHz, as telephone audio has."),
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
        Column("model", "text", "`scorer`, or a mitigation's name."),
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
    ("model", "concept", "layer", "repeat"),
    (
        PREDICTIONS.columns[0],
        _CONCEPT,
        Column("layer", "text", "The model's layer."),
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
    (
        *PREDICTIONS.columns[:2],
        Column("layer", "text", "The gated layer."),
        Column("value", "number", "The head's input times the mean gradient, plus a constant."),
    ),
)

CODE_SOURCE = files_table("code_source", "the user's model code, and the files that a callable depends on.")
EXAMPLES_SOURCE = files_table("examples_source", "the concept sets.")

USER_SCORER = Table(
    "scorer",
    "One row: the user's own scorer, and the checkpoint of it that is audited.",
    (),
    (
        Column("source", "text", "The checkpoint, or the model's name."),
        Column("revision", "text", "The hub's commit.", nullable=True),
        Column("version", "text", "Hashes of its weights and code, and how it is read."),
        Column("outputs", "text", "The names of its outputs, as JSON."),
    ),
)

_READING = (
    Column("layer", "text", "A layer's name, or `score` for the output itself."),
    ITEM,
    Column("score", "number", "The model's output; NULL if it is not a number.", nullable=True),
    Column("activation", "vector", "The layer's mean over time."),
    Column("gradient", "vector", "The score's gradient at the layer, summed over time."),
)
MODEL_OUTPUTS = Table(
    "model_outputs",
    "One row per output, layer and recording of the user's model. All traits share it.",
    ("output", "layer", "item"),
    (Column("output", "integer", "Which of the model's outputs, from 0."), *_READING),
)
ACTIVATIONS = Table(
    "activations",
    "One row per model, layer and recording: what is read inside a user's model, or inside the encoder.",
    ("model", "layer", "item"),
    (PREDICTIONS.columns[0], *_READING, PREDICTIONS.columns[-1]),
)

TRANSCRIPTS = Table(
    "transcripts",
    "One row per recording that needed speech recognition.",
    ("item",),
    (ITEM, Column("recognised", "text", "What the recogniser heard.", private=True)),
)

COVARIATES = Table(
    "covariates",
    "One row per audited recording: what a concept's two sets are matched on. NULL is not matched.",
    ("item",),
    (
        ITEM,
        Column("level", "number", "The gold's value.", nullable=True),
        Column("device", "text", "The recordings' column `device`.", nullable=True),
        Column("length", "number", "In seconds.", nullable=True),
    ),
)

EXAMPLE_RECORDINGS = Table(
    "example_recordings",
    "One row per recording of a concept set.",
    ("item",),
    (
        *CLIPS.columns[:4],
        SPEAKER,
        _CONCEPT,
        Column("value", "number", "1 for an example, 0 for a counterexample."),
        *(Column(name, "text", f"Its {name}, if its list gives one.", nullable=True) for name in ("level", "device")),
    ),
)

EDITED_CLIPS = Table(
    "edited_clips",
    "One row per sampled recording and counterfactual edit or sham.",
    ("item",),
    (
        *CLIPS.columns,
        SPEAKER,
        Column("edit", "text", "What is done to it."),
        Column("original", "text", "The recording."),
    ),
)
COUNTERFACTUAL_SCORES = Table(
    "counterfactual_scores",
    "One row per model, edit and sampled recording.",
    ("model", "edit", "item"),
    (
        *PREDICTIONS.columns[:2],
        Column("edit", "text", "pitch, tempo, noise, telephone or pause."),
        Column("edited", "number", "The score after the edit."),
        Column("sham", "number", "The score after the sham, or the recording's own."),
    ),
)

SET_EFFECTS = measurements_table(
    "set_effects", "the effect, readability and balance of each concept that is given as sets."
)
COUNTERFACTUAL_EFFECTS = measurements_table(
    "counterfactual_effects", "the paired change in score from each edit of the audio."
)
_trade_off = measurements_table("trade_off", "accuracy and concept effects along each mitigation's strength.")
TRADE_OFF = replace(
    _trade_off, columns=(*_trade_off.columns, Column("strength", "number", "NULL for erasure.", nullable=True))
)
