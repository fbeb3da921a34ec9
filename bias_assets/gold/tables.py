"""Tables of every audit that has annotations. The type of `value` depends on the task."""

from bias_assets.findings.tables import measurements_table
from bias_assets.settings import Task
from bias_assets.tables import ITEM, Column, Table, files_table

ANNOTATIONS_SOURCE = files_table("annotations_source", "the annotators' answers.")
REFERENCES_SOURCE = files_table("references_source", "the gold standards that the user supplies.")
SYSTEMS_SOURCE = files_table("systems_source", "the systems' predictions.")
ITEMS_SOURCE = files_table("items_source", "the items' attributes.")

_REFERENCE = Column("reference", "text", "The gold standard: a rule, an annotator, a group of them, or a supplied one.")
_ANNOTATOR = Column("annotator", "text", "Who gave the answer. An e-mail address is replaced by a pseudonym.")
_MODEL = Column("model", "text", "The system's name.")
_POSITION = Column("position", "number", "Orders an item's annotators, where the file does so.", nullable=True)
_TEXT = Column("text", "text", "The item's text, where the files hold it.", nullable=True, private=True)
_DOCUMENT = Column("document", "text", "The document that a CoNLL sentence is in.", nullable=True)
_SETTLED = Column("settled", "text", "How: supplied, one_answer, unanimous, plurality, tie, or the rule's name.")
_VALUES: dict[Task, Column] = {
    "scores": Column("value", "number", "The score."),
    "labels": Column("value", "text", "The label."),
    "spans": Column("value", "text", "JSON: a sorted list of [start, end, label] in code points; [] confirms none."),
}
_ABILITY = (
    Column("n_ratings", "integer", "Ratings of the item, in this reference or, for an annotator, in the whole panel."),
    Column("rating_mean", "number", "Their mean."),
    Column("rating_variance", "number", "Their sample variance; NULL for one rating.", nullable=True),
    Column("ability", "number", "The reference's mean rating, less each rater's steady harshness."),
    Column("error_variance", "number", "This item's estimate of the error variance of `ability`.", nullable=True),
    Column("rater_variance", "number", "This item's estimate of the error variance of one rating.", nullable=True),
    Column("reliability", "number", "The reference's reliability, if the settings state it.", nullable=True),
)


def answers(task: Task) -> Table:
    return Table(
        "answers",
        "One row per layer, annotator and item: all that the user's files say, joined on common item ids.",
        ("role", "layer", "annotator", "item"),
        (
            Column("role", "text", "annotator, reference or system."),
            Column("layer", "text", "Its name."),
            _ANNOTATOR,
            ITEM,
            _VALUES[task],
            _POSITION,
            _TEXT,
            _DOCUMENT,
            Column("attributes", "text", "JSON: the fields about the item that the settings use."),
        ),
    )


def raw_annotations(task: Task) -> Table:
    description = "One row per item and annotator who answered it. No row means not annotated."
    return Table("raw_annotations", description, ("item", "annotator"), (ITEM, _ANNOTATOR, _VALUES[task], _POSITION))


def supplied_references(task: Task) -> Table:
    description = "One row per supplied reference, item and author, as in the user's files."
    columns = (_REFERENCE, ITEM, _ANNOTATOR, _VALUES[task])
    return Table("supplied_references", description, ("reference", "item", "annotator"), columns)


def predictions(task: Task) -> Table:
    return Table("predictions", "One row per system and item.", ("model", "item"), (_MODEL, ITEM, _VALUES[task]))


def reference_values(task: Task) -> Table:
    author = Column("author", "text", "Whose answer it is, if it is one person's.", nullable=True)
    columns = (_REFERENCE, ITEM, _VALUES[task], _SETTLED, author, *(_ABILITY if task == "scores" else ()))
    description = "One row per gold standard and item, whether built from the annotations or supplied."
    return Table("reference_values", description, ("reference", "item"), columns)


def gold(task: Task) -> Table:
    description = "One row per item: the audit's own gold standard."
    return Table("gold", description, ("item",), (ITEM, _VALUES[task], _REFERENCE, _SETTLED))


ITEMS = Table(
    "items",
    "One row per item that an annotator or a reference covers, with its attributes as further columns.",
    ("item",),
    (ITEM, _TEXT, _DOCUMENT),
    has_attributes=True,
)

STANDARDS = Table(
    "standards",
    "One row per gold standard: what it is made from.",
    ("reference",),
    (
        _REFERENCE,
        Column("kind", "text", "supplied, rule, annotator or group."),
        Column("rule", "text", "The rule that pools its answers, where an item has several."),
        Column("built_from", "text", "JSON: the annotators whose answers it is built from."),
        Column("independent", "boolean", "Of the annotators; NULL if the settings do not say.", nullable=True),
    ),
)

_UNIT = (
    ITEM,
    Column("cluster", "text", "The independent unit that is resampled, such as the speaker or the document."),
    Column("stratum", "text", "Clusters are drawn within it; empty if no strata are set."),
    Column("adjudicated", "boolean", "Whether the data records an adjudication of the item."),
)
SAMPLING_UNITS = Table(
    "sampling_units", "One row per item, within any rolling window: how it is resampled.", ("item",), _UNIT
)
AUDITED_ITEMS = Table(
    "audited_items", "One row per item that systems are scored on: the gold and all of them cover it.", ("item",), _UNIT
)

GROUPS = Table(
    "groups",
    "One row per item and attribute: the group that it belongs to.",
    ("attribute", "item"),
    (
        ITEM,
        Column("attribute", "text", "A name from `groups`."),
        Column("subgroup", "text", "The attribute's value, or its band if it is a quantity."),
    ),
)

PROVENANCE = Table(
    "provenance",
    "One row per item with two annotations or more, for the gold and each supplied reference: where its value is from.",
    ("reference", "item"),
    (
        _REFERENCE,
        ITEM,
        Column("outcome", "text", "unanimous_kept, unanimous_overridden, copies_annotator or matches_nobody."),
        Column("copies", "text", "JSON: the annotators whose whole answer equals the reference's."),
        Column(
            "explained_by",
            "text",
            "For a dispute: adjudication, majority, mean, median, rule or nothing.",
            nullable=True,
        ),
    ),
)

CONFUSIONS = Table(
    "confusions",
    "One row per model, reference and pair of labels that the model confuses.",
    ("model", "reference", "gold_label", "predicted_label"),
    (
        _MODEL,
        _REFERENCE,
        Column("gold_label", "text", "The reference's label."),
        Column("predicted_label", "text", "The model's label, for the same item or the same boundaries."),
        Column("n", "integer", "How often."),
        Column("hidden_by_merge", "boolean", "Whether `merge` makes the two one label."),
    ),
)

WORKLIST = Table(
    "worklist",
    "One row per disputed item worth adjudicating again, the most consequential first.",
    ("rank",),
    (
        Column("rank", "integer", "Counts from 1."),
        ITEM,
        Column("alternative", "text", "The annotator's answer that would change most if it were the gold."),
        Column("support", "number", "Share of the item's annotators who gave it."),
        Column("finding", "text", "The finding that it would move most.", nullable=True),
        Column("change", "number", "By how much, in that finding's unit.", nullable=True),
        Column(
            "priority", "number", "The change, over the finding's distance from its tolerance or half its interval."
        ),
    ),
)

GOLD_RECORD = Table(
    "gold_record",
    "One row per item of the gold, with every annotation behind it. Also in store/exports/AUDIT/gold_record.",
    ("item",),
    (ITEM, Column("record", "text", "JSON: the value, how it was settled, and each annotator's answer.", private=True)),
)

SYSTEM_METRICS = measurements_table("system_metrics", "each model's scores and group gaps under each reference.")
AGREEMENT = measurements_table("agreement", "agreement between annotators, overall, by pair and by group.")
GOLD_LEAN = measurements_table("gold_lean", "whom each reference copies, and whether it favours an annotator.")
REFERENCE_EFFECTS = measurements_table(
    "reference_effects", "gaps between models, and the shifts, interactions and rank flips from a change of gold."
)
DEAD_METRICS = measurements_table("dead_metrics", "two metrics that should differ and are equal in every cell.")
CROSSINGS = measurements_table(
    "crossings", "how many people cross the pass mark between the accepted model and this one."
)
