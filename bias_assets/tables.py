"""Table declarations. One declaration validates writes and describes the table in DuckDB and Dagster."""

from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["text", "integer", "number", "boolean", "vector", "bytes", "time"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    description: str
    nullable: bool = False
    private: bool = False  # may identify a person, so previews leave it out


@dataclass(frozen=True)
class Table:
    name: str
    description: str  # starts with the grain
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    has_attributes: bool = False  # further columns, named by the user, are kept
    transient: tuple[str, ...] = ()  # columns that a method returns and that are not stored
    across_audits: bool = False  # also stacked over all audits in the catalog's `main` schema

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


ITEM = Column("item", "text", "The item's id, as in the user's files.")
AUDIT = Column("audit", "text", "The audit's name in audits.toml.")


def files_table(name: str, holding: str) -> Table:
    return Table(
        name,
        f"One row per input file: {holding}",
        ("path",),
        (
            Column("path", "text", "The file, relative to audits.toml unless it was given as absolute."),
            Column("sha256", "text", "Hash of the content; NULL if the file cannot be opened.", nullable=True),
        ),
    )


EXCLUDED_ROWS = Table(
    "excluded_rows",
    "One row per input row that an asset left out, with the reason.",
    (),
    (
        AUDIT,
        Column("asset", "text", "The asset that left the row out."),
        Column("source", "text", "The file or asset that the row came from."),
        Column("item", "text", "The item concerned, if the row names one.", nullable=True),
        Column("reason", "text", "Why it was left out."),
    ),
    across_audits=True,
)

RUNS = Table(
    "runs",
    "One row per published result of an audit, with what is needed to reproduce it.",
    ("audit", "run"),
    (
        AUDIT,
        Column("run", "integer", "Counts from 1 within the audit; the highest is in the catalog."),
        Column("published_at", "time", "When the result was published, in UTC."),
        Column("verdict", "text", "The audit's verdict: pass, fail or inconclusive."),
        Column("seed", "integer", "Seed of every split, sample and bootstrap draw."),
        Column("model_version", "text", "Hash of the audited model."),
        Column("data_version", "text", "Hash of the audited data."),
        Column("gold_version", "text", "Hash of the gold standard."),
        Column("settings_version", "text", "Hash of the audit's settings."),
        Column("code_version", "text", "Hash of the code of every step."),
        Column("settings", "text", "The audit's settings with their defaults, as JSON."),
        Column("packages", "text", "Versions of Python and the main libraries, as JSON."),
        Column("receipts", "text", "Each asset's recipe and content hash, as JSON."),
        Column("kept", "text", "The content hash of each table that history keeps for this run, as JSON."),
    ),
    across_audits=True,
)


def pinned_table(name: str, holding: str) -> Table:
    return Table(
        name,
        f"One row: {holding}, pinned to the version that was first found.",
        ("model",),
        (
            Column("model", "text", "A Hugging Face name, or a folder."),
            Column("revision", "text", "The hub's commit, or hashes of the folder's files."),
            Column("architecture", "text", "The class that its config.json names.", nullable=True),
            Column("is_local", "boolean", "Whether the model is a folder."),
        ),
    )
