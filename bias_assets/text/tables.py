"""Tables that the audits of text share."""

from bias_assets.tables import Column, Table

PROBES = Table(
    "probes",
    "One row: the identity terms, templates and word lists in use, bundled and the user's.",
    (),
    (Column("probes", "text", "All of them, as JSON."),),
)


def model_table(name: str, holding: str) -> Table:
    return Table(
        name,
        f"One row per file of {holding} It is also written to store/exports/AUDIT.",
        ("file",),
        (
            Column("model", "text", "The model's name in the findings."),
            Column("file", "text", "The file's name. bias_assets.json says what the model is and how it is used."),
            Column("content", "bytes", "The file."),
        ),
    )
