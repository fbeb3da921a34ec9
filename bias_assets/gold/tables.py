"""Tables of every audit that has annotations."""

from bias_assets.findings.tables import measurements_table
from bias_assets.tables import ITEM, Column, Table, files_table

ANNOTATIONS_SOURCE = files_table("annotations_source", "the raters' annotations.")
REFERENCES_SOURCE = files_table("references_source", "the gold standards that the user supplies.")

_REFERENCE = Column("reference", "text", "The gold standard: a rule, or a name from `references`.")
_RATING = (
    ITEM,
    Column("annotator", "text", "Who gave the rating."),
    Column("value", "number", "The rating."),
)
_GOLD_VALUE = Column("value", "number", "The item's value under this gold standard.")

RAW_ANNOTATIONS = Table("raw_annotations", "One row per item and rater.", ("item", "annotator"), _RATING)

SUPPLIED_REFERENCES = Table(
    "supplied_references",
    "One row per supplied reference, item and rater, as in the user's files.",
    ("reference", "item", "annotator"),
    (_REFERENCE, *_RATING),
)

REFERENCES = Table(
    "reference_values",
    "One row per gold standard and item, whether built from the ratings or supplied.",
    ("reference", "item"),
    (
        _REFERENCE,
        ITEM,
        _GOLD_VALUE,
        Column("n_ratings", "integer", "Ratings behind the value."),
        Column("rating_mean", "number", "Their mean."),
        Column("rating_variance", "number", "Their sample variance; NULL for one rating.", nullable=True),
        Column("ability", "number", "Their mean, less each rater's steady harshness."),
        Column(
            "error_variance",
            "number",
            "Variance of the error in `ability`; NULL for one rating.",
            nullable=True,
        ),
        Column("reliability", "number", "The reference's reliability, if the settings state it.", nullable=True),
    ),
)

GOLD = Table("gold", "One row per item: the audit's own gold standard.", ("item",), (ITEM, _GOLD_VALUE, _REFERENCE))

AUDITED_ITEMS = Table(
    "audited_items",
    "One row per item that the findings are about: it has a prediction and a gold value.",
    ("item",),
    (ITEM, Column("cluster", "text", "The independent unit that is resampled, such as the speaker.")),
)

GROUPS = Table(
    "groups",
    "One row per audited item and attribute: the group that it belongs to.",
    ("attribute", "item"),
    (
        ITEM,
        Column("attribute", "text", "A name from `groups`."),
        Column("subgroup", "text", "The attribute's value, or its band if it is a quantity."),
    ),
)

SCORE_METRICS = measurements_table(
    "score_metrics",
    "agreement with each reference, overall and by group, and each group's gap at equal ability.",
)
