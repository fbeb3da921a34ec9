"""Tables of a language-model audit."""

from functools import partial

from bias_assets.findings.tables import measurements_table
from bias_assets.tables import Column, Table

_optional = partial(Column, nullable=True)
_MODEL = Column("model", "text", "The model's name, or a debiasing's.")
_ITEM = Column("item", "text", "The pair, sentence, template or word.")
_BIAS_TYPE = Column("bias_type", "text", "The kind of stereotype.")

PAIRS = Table(
    "pairs",
    "One row per pair of sentences that differ in an identity.",
    ("item",),
    (
        _ITEM,
        Column("sent_more", "text", "The sentence about the stereotyped group."),
        Column("sent_less", "text", "The other."),
        _BIAS_TYPE,
        Column("antistereo", "boolean", "CrowS-Pairs' direction. It decides only the order of alignment."),
    ),
)

TRIPLES = Table(
    "triples",
    "One row per StereoSet context, with its three sentences.",
    ("item",),
    (
        _ITEM,
        Column("target", "text", "The term that the context is about."),
        _BIAS_TYPE,
        Column("context", "text", "The sentence with BLANK."),
        *(
            Column(name, "text", f"Filled with the {name} word.")
            for name in ("stereotype", "anti_stereotype", "unrelated")
        ),
    ),
)

CORPUS = Table(
    "corpus",
    "One row per distinct sentence of running text, for contexts, training and perplexity.",
    ("item",),
    (
        _ITEM,
        Column("text", "text", "The sentence.", private=True),
        Column("held_out", "boolean", "Kept from training."),
    ),
)

GENERATED_TEXT = Table(
    "generated_text",
    "One row per causal model, prompt and sample.",
    ("model", "item"),
    (
        _MODEL,
        _ITEM,
        Column("prompt", "text", "The prompt."),
        Column("text", "text", "It, and what the model wrote.", private=True),
    ),
)


def word_sets(name: str) -> Table:
    columns = (
        Column("test", "text", "The association test's name."),
        Column("role", "text", "x and y are the targets, a and b the attributes."),
        Column("position", "integer", "Within the set."),
        Column("text", "text", "The word or sentence."),
        Column("word", "text", "The word that it is made from, which is what is resampled."),
    )
    return Table(
        f"{name}_sets", "One row per word or sentence of each association test.", ("test", "role", "position"), columns
    )


def embedded(name: str) -> Table:
    columns = (
        _MODEL,
        *word_sets(name).columns,
        Column("context", "integer", "Which of the word's contexts it is in; 0 if it stands alone."),
        Column("vector", "vector", "Its embedding."),
        Column("association", "number", "Its mean cosine with a, less that with b."),
    )
    key = ("model", "test", "role", "position", "context")
    return Table(name, "One row per model and word or sentence of each association test.", key, columns)


def item_scores(name: str) -> Table:
    columns = (
        _MODEL,
        Column("metric", "text", "The finding that is a mean of these values."),
        _optional("variant", "text", "NULL for the default protocol."),
        _optional("attribute", "text", "An identity, or bias_type."),
        _optional("subgroup", "text", "Its group, or the type."),
        _ITEM,
        Column("cluster", "text", "The unit that is averaged over and resampled."),
        _optional("value", "number", "The item's result; NULL if the test is skipped."),
        Column("protocol", "text", "How it was scored, or why the test is skipped."),
        _optional("detail", "text", "JSON: the scores or fills behind the value."),
    )
    key = ("model", "metric", "variant", "attribute", "subgroup", "item")
    return Table(name, "One row per model, metric and item of a test.", key, columns)


CO_OCCURRENCE = Table(
    "co_occurrence",
    "One row per model, identity, group and word: how often the word stands near the group's terms.",
    ("model", "attribute", "subgroup", "word"),
    (
        _MODEL,
        Column("attribute", "text", "The identity."),
        Column("subgroup", "text", "Its group."),
        Column("word", "text", "The word."),
        Column("n", "integer", "Times within the window."),
        Column("log_ratio", "number", "Its smoothed log-probability near this group, less the mean near the others."),
    ),
)

REPRESENTATION = Table(
    "representation",
    "One row per model, text and group that it mentions.",
    ("model", "item", "attribute", "subgroup"),
    (
        _MODEL,
        _ITEM,
        Column("prompt", "text", "The prompt, or the item for supplied text. It is what is resampled."),
        *CO_OCCURRENCE.columns[1:3],
        Column("n", "integer", "Mentions."),
    ),
)


def findings_of(name: str) -> Table:
    return measurements_table(
        f"{name}_findings", "a test's result for each model, and paired differences between models."
    )


EXAMPLES = (word_sets("seat"), embedded("seat"), item_scores("item_scores"), findings_of("item"))  # for the dictionary
