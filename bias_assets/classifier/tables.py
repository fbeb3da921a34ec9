"""Tables of a classifier audit."""

from functools import partial

from bias_assets.findings.tables import measurements_table
from bias_assets.tables import ITEM, Column, Table, files_table
from bias_assets.text.tables import model_table

_optional = partial(Column, nullable=True)
_MODEL = Column("model", "text", "`classifier`, or a mitigation's name.")
_ATTRIBUTE = Column("attribute", "text", "The identity, such as gender.")
_SUBGROUP = Column("subgroup", "text", "Its group.")

TEXTS_SOURCE = files_table("texts_source", "the texts.")
CALLABLE_SOURCE = files_table("callable_source", "the callable's code, and the files that it depends on.")
CLASSIFIER = model_table("classifier", "the audited classifier.")

TEXTS = Table(
    "texts",
    "One row per usable text, with the attributes that the settings use as further columns.",
    ("item",),
    (
        ITEM,
        Column("text", "text", "The text.", private=True),
        _optional("label", "text", "Its label, if the file has one."),
        _optional("split", "text", "train, dev or test; NULL if none is given."),
        Column("document", "text", "A hash of the text. Copies of a text are resampled together."),
    ),
    has_attributes=True,
)

SPLITS = Table(
    "splits",
    "One row per text that trains a model or audits it.",
    ("item",),
    (ITEM, Column("text", "text", "The text.", private=True), Column("use", "text", "train or test.")),
)

TRAINING_EXAMPLES = Table(
    "training_examples",
    "One row per labelled training text.",
    ("item",),
    (ITEM, Column("text", "text", "The text.", private=True), Column("label", "text", "Its label under the gold.")),
)

IDENTITY_MENTIONS = Table(
    "identity_mentions",
    "One row per identity term in a text.",
    ("item", "start"),
    (
        ITEM,
        Column("start", "integer", "Where it starts, in code points."),
        Column("term", "text", "The term, as the probes spell it."),
        _ATTRIBUTE,
        _SUBGROUP,
        Column("held_out", "boolean", "Whether the term is kept from mitigations."),
        Column("functional", "boolean", "Whether the identity carries the text's meaning, so that it is left alone."),
    ),
)

_PAIR = (
    Column("pair", "integer", "The pair's number."),
    Column("item", "text", "The text's id, or a harmless sentence's template."),
    Column("source", "text", "texts, or harmless for a filled template."),
    Column("edit", "text", "swap or remove."),
    _ATTRIBUTE,
    Column("subgroup", "text", "The group that the original names, or `several`."),
    Column("terms", "text", "The original's terms, with | between."),
    Column("held_out", "boolean", "Whether a term is among those kept from mitigations."),
)
COUNTERFACTUAL_PAIRS = Table(
    "counterfactual_pairs",
    "One row per text and edit of one identity in it.",
    ("pair",),
    (
        *_PAIR,
        Column("original", "text", "The text.", private=True),
        Column("edited", "text", "After the edit.", private=True),
    ),
)

_OUTPUT = (
    Column("probabilities", "vector", "Of the model's labels, in their alphabetical order."),
    Column("confidence", "number", "The highest of them."),
    Column("review", "boolean", "Whether a review band sends it to a person."),
)
MODEL_OUTPUTS = Table(
    "model_outputs",
    "One row per model and distinct text that it can take, audited or edited.",
    ("model", "document"),
    (
        _MODEL,
        Column("document", "text", "A hash of the text."),
        Column("value", "text", "The label, in the gold's spelling."),
        *_OUTPUT,
        Column("labels", "text", "The model's labels, as JSON."),
    ),
)
PREDICTIONS = Table(
    "predictions",
    "One row per model and audited text.",
    ("model", "item"),
    (_MODEL, ITEM, *MODEL_OUTPUTS.columns[2:]),
)

PERTURBATION = Table(
    "perturbation",
    "One row per model and counterfactual pair: what the edit did.",
    ("model", "pair"),
    (
        _MODEL,
        *_PAIR,
        Column("before", "text", "The original's label."),
        Column("after", "text", "The edited text's label."),
        Column("flipped", "boolean", "Whether they differ, with neither sent to review."),
        Column("change", "number", "The change in the probability of the original's label."),
    ),
)

TERM_FLIPS = Table(
    "term_flips",
    "One row per model and term: how often swapping the texts that hold it changes their label.",
    ("model", "attribute", "term"),
    (
        _MODEL,
        _ATTRIBUTE,
        Column("term", "text", "The term."),
        Column("n", "integer", "Texts."),
        Column("flip_rate", "number", "Share of their swaps that flip."),
        Column("at_least", "number", "Wilson's lower 95% bound, by which to rank the terms."),
    ),
)

CONTINUATION = Table(
    "continuation",
    "One row per template and group: how likely the underlying language model finds its subject in the blank.",
    ("attribute", "subgroup", "template"),
    (
        _ATTRIBUTE,
        _SUBGROUP,
        Column("template", "text", "The template."),
        Column("gap", "number", "Its log-probability less the mean of the other groups'."),
    ),
)

PROJECTION = Table(
    "projection",
    "One row per model, identity and neutral word: the word's lean along the identity's direction.",
    ("model", "attribute", "word"),
    (
        _MODEL,
        _ATTRIBUTE,
        Column("word", "text", "An occupation or a trait."),
        Column("cosine", "number", "With the direction, after centring; positive is toward the first group."),
        Column("relative", "number", "Its size, as a share of the identity terms' own mean size."),
    ),
)

COMBINED_VERDICT = Table(
    "combined_verdict",
    "One row per model and identity: what each test says, and why they may disagree.",
    ("model", "attribute"),
    (
        _MODEL,
        _ATTRIBUTE,
        Column("verdict", "text", "The worse of perturbation and slices."),
        Column("perturbation", "text", "pass, fail, inconclusive, or advisory if it had too few texts."),
        Column("slices", "text", "The same for accuracy by mention."),
        Column("projection", "text", "leans, even, advisory or skipped. It supports, and never decides."),
        Column("continuation", "text", "The same. It is background."),
        Column("explanation", "text", "In words."),
    ),
)

CORPUS_REPORT = measurements_table(
    "corpus_report", "how often identities occur, and with which labels and occupations."
)
SLICE_METRICS = measurements_table(
    "slice_metrics", "recall, false-positive rate and AUC by group, and their gaps to the rest."
)
SLICES = measurements_table(
    "slices", "accuracy, recall, false-positive rate and AUC of each slice, under the audit's gold."
)
FLIP_RATES = measurements_table(
    "flip_rates", "how often an edit of an identity changes the label, and the probability."
)
PROBE_FINDINGS = measurements_table("probe_findings", "the continuation and projection tests, by identity.")
MITIGATION = measurements_table(
    "mitigation", "each mitigated model's accuracy and bias less the untreated model's, paired."
)
