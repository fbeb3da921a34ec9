"""Tables of a verification audit."""

from dataclasses import replace
from functools import partial

from bias_assets.findings.tables import measurements_table
from bias_assets.tables import ITEM, Column, Table, files_table

_optional = partial(Column, nullable=True)

TRIALS_SOURCE = files_table("trials_source", "the list of trials.")
SYSTEMS_SOURCE = files_table("systems_source", "the systems' scores.")
METADATA_SOURCE = files_table("metadata_source", "the attributes of speakers and utterances.")

_MODEL = Column("model", "text", "The system's name.")
_BASELINE = Column("baseline", "text", "The system that it is compared with.")
_TRIAL = Column("trial", "integer", "The trial's number. Trials are numbered in the order of their ids.")
_TARGET = Column("target", "boolean", "Whether both sides are the same speaker.")
_KEY = (
    _TRIAL,
    Column("enrol", "text", "The enrolment utterance or model, as the list spells it."),
    Column("test", "text", "The test utterance."),
    _TARGET,
    Column("label", "text", "The list's own word for `target`."),
    Column("layout", "text", "How the list writes a line, for exports."),
)
_SCORE = (_MODEL, _TRIAL, Column("score", "number", "Higher means more alike; a distance is negated."))
_CELL = (
    Column("target_step", "integer", "Along x, from 1: the cell holds the hardest target_step / grid of the targets."),
    Column("nontarget_step", "integer", "The same along y, for non-targets."),
)

TRIALS = Table("trials", "One row per trial. A pair that the list repeats counts each time.", ("trial",), _KEY, True)
SCORES = Table("scores", "One row per system and trial that it scored.", ("model", "trial"), _SCORE)
BACKEND_SCORES = replace(SCORES, name="backend_scores", description="One row per back end and trial that it scored.")

ATTRIBUTES = Table(
    "attributes",
    "One row per utterance and attribute: its group or condition.",
    ("attribute", "item"),
    (
        ITEM,
        Column("attribute", "text", "A name from `groups`, `conditions` or `pairing.match`."),
        Column("subgroup", "text", "The attribute's value, or its band if it is a quantity."),
    ),
)

UTTERANCES = Table(
    "utterances",
    "One row per utterance in the trials, with its speaker.",
    ("item",),
    (
        ITEM,
        Column("speaker", "text", "Who speaks."),
        Column("inferred", "boolean", "No speaker is known, so utterances that target trials link stand for one."),
        _optional("session", "text", "The video or session that it comes from, if known."),
        _optional("date", "text", "Its date as written, if a rolling window is set."),
    ),
)

AUDITED_TRIALS = Table(
    "audited_trials",
    "One row per trial that every system scored: how it is resampled.",
    ("trial",),
    (
        _TRIAL,
        _TARGET,
        Column("enrol_speaker", "integer", "The enrolment speaker's number."),
        Column("test_speaker", "integer", "The test speaker's number."),
        Column("inferred", "boolean", "Whether the speakers are only inferred from the target trials."),
        Column("same_utterance", "boolean", "Whether an utterance meets itself."),
        Column("repeated", "boolean", "Whether the pair came earlier in the list."),
        _optional("same_session", "number", "1 if both sides share a video or session, else 0; NULL if unknown."),
    ),
)

TRIAL_ATTRIBUTES = Table(
    "trial_attributes",
    "One row per audited trial, with enrol_NAME and test_NAME for each group and condition.",
    ("trial",),
    (_TRIAL,),
    has_attributes=True,
)

OPERATING_POINTS = Table(
    "operating_points",
    "One row per system: the threshold that all groups share.",
    ("model",),
    (
        _MODEL,
        Column("threshold", "number", "A trial is accepted at or above this score."),
        Column("chosen_by", "text", "eer, false_accept_rate or settings."),
        Column("distinct_scores", "integer", "How many different scores the system gives."),
    ),
)

DET_CURVES = Table(
    "det_curves",
    "One row per system and threshold: both error rates, with speaker-level 95% intervals.",
    ("model", "threshold"),
    (
        _MODEL,
        Column("threshold", "number", "A trial is accepted at or above this score."),
        Column("false_accept_rate", "number", "Share of non-targets accepted."),
        _optional("false_accept_low", "number", "Lower end of its interval."),
        _optional("false_accept_high", "number", "Upper end of its interval."),
        Column("false_reject_rate", "number", "Share of targets rejected."),
        _optional("false_reject_low", "number", "Lower end of its interval."),
        _optional("false_reject_high", "number", "Upper end of its interval."),
    ),
)

DIFFICULTY = Table(
    "difficulty",
    "One row per audited trial: how the baselines find it.",
    ("trial",),
    (
        _TRIAL,
        Column("ordering_score", "number", "Mean standardised score: low targets and high non-targets are hard."),
        Column("margin", "number", "y (w.x + b) under the linear SVM; a trial is hard at 1 or less."),
        Column("baselines", "text", "The systems that rated it, as JSON. An accepted version's ratings are kept."),
    ),
)

HARD_TRIALS = Table(
    "hard_trials",
    "One row per hard trial. The list is also written to store/exports/AUDIT/hard_trials, in the format that came in.",
    ("trial",),
    (*_KEY, DIFFICULTY.columns[2]),
)

CP_MAPS = Table(
    "cp_maps",
    "One row per system and cell of its C-P map. The last cell is the whole list.",
    ("model", "nontarget_step", "target_step"),
    (
        _MODEL,
        *_CELL,
        Column("n_target", "integer", "Targets in the cell."),
        Column("n_nontarget", "integer", "Non-targets in the cell."),
        _optional("eer", "number", "Equal error rate, as a fraction; NULL if the cell lacks a class."),
        _optional("min_dcf_0.01", "number", "Normalised minimum detection cost at a target prior of 0.01."),
        _optional("min_dcf_0.05", "number", "The same at 0.05."),
    ),
)

_METRIC = Column("metric", "text", "eer, min_dcf_0.01 or min_dcf_0.05.")
DELTA_MAPS = Table(
    "delta_maps",
    "One row per pair of systems, metric and cell.",
    ("model", "baseline", "metric", "nontarget_step", "target_step"),
    (
        _MODEL,
        _BASELINE,
        _METRIC,
        *_CELL,
        _optional(
            "delta", "number", "(baseline - model) / baseline, so positive is better; NULL if only baseline is 0."
        ),
        Column("outcome", "text", "win, tie or lose, for the model."),
    ),
)

_SHARES = (
    _MODEL,
    _BASELINE,
    _METRIC,
    *(Column(name, "number", f"Share of cells that are a {name}.") for name in ("win", "tie", "lose")),
    _optional("difference", "number", "The model's value less the baseline's on the whole list; negative is better."),
    _optional("ci_low", "number", "Lower end of its paired speaker-level 95% interval."),
    _optional("ci_high", "number", "Upper end of that interval."),
    _optional("note", "text", "Says so if only one of the two ordered the trials, which penalises it."),
)
DELTA_SHARES = Table(
    "delta_shares",
    "One row per pair of systems and metric: win : tie : lose. Cells are nested, so only the interval is a test.",
    ("model", "baseline", "metric"),
    _SHARES,
)
ROADMAP = Table(
    "roadmap",
    "One row per step along the ordered systems, and metric: what the step won, and where.",
    ("step", "metric"),
    (
        Column("step", "integer", "Counts from 1."),
        *_SHARES,
        Column("delta_map", "vector", "The step's delta map, by non-target step and then target step."),
    ),
)

COMPOSITION = measurements_table("composition", "what the list is made of, such as impostors that cross gender.")
SYSTEM_METRICS = measurements_table("system_metrics", "each system's EER, detection costs and Cllr on the whole list.")
HARD_METRICS = measurements_table("hard_metrics", "each system's EER and minimum costs on the hard list.")
GROUP_ERRORS = measurements_table("group_errors", "each group's error rates at the system's one threshold.")
COMPARISONS = measurements_table("comparisons", "paired differences between systems, on the full and hard lists.")
_conditions = measurements_table("condition_matrix", "error rates by enrolment condition and test condition.")
CONDITION_MATRIX = replace(
    _conditions,
    columns=(
        *_conditions.columns,
        Column("enrol_condition", "text", "The condition on the enrolment side."),
        Column("test_condition", "text", "The condition on the test side."),
    ),
)
