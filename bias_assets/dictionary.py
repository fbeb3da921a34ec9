"""The data dictionary, from the tables' declarations: python -m bias_assets.dictionary > docs/tables.md"""

from importlib import import_module
from inspect import isfunction, signature

from bias_assets.findings.tables import MEASUREMENT_COLUMNS
from bias_assets.project import KINDS
from bias_assets.tables import Column, Table, files_table

SHARED = {
    "Every audit": ("tables", "findings.tables", "monitoring.tables"),
    "Audits of speech": ("speech.tables",),
    "Audits of text": ("text.tables",),
}
INTRODUCTION = """# Data dictionary

Each audit has a schema with a table per asset. Tables marked *main* are also stacked across audits in `main`. The
same descriptions are DuckDB comments. `python -m bias_assets.dictionary` writes this page.
"""


def declared_tables(module: str) -> list[Table]:
    """A table that depends on the task is shown as it is for scores."""
    names = vars(import_module(f"bias_assets.{module}"))
    found = [value for name, value in names.items() if not name.startswith("_")]
    found += [value("scores") for value in found if isfunction(value) and list(signature(value).parameters) == ["task"]]
    found += names.get("EXAMPLES", ())
    return [value for value in found if isinstance(value, Table)]


def data_dictionary() -> str:
    shapes = {"measurements": MEASUREMENT_COLUMNS, "input files": files_table("", "").columns}
    parts = [INTRODUCTION, "## Shared columns\n"]
    for name, columns in shapes.items():
        parts.append(f"### Of {name}\n\n{_columns(list(columns))}")
    seen: list[Table] = []
    for heading, modules in (SHARED | {f"The {kind} audit": (f"{kind}.tables",) for kind in KINDS}).items():
        parts.append(f"## {heading}\n")
        for table in (table for module in modules for table in declared_tables(module) if table not in seen):
            seen.append(table)
            text, own = table.description, list(table.columns)
            for name, columns in shapes.items():
                if table.columns[: len(columns)] == columns:
                    text, own = (
                        f"{text} It has the columns [of {name}](#of-{name.replace(' ', '-')}).",
                        own[len(columns) :],
                    )
            if findings := next(
                (other for other in seen[:-1] if other.name == "findings" and set(other.columns) <= set(own)), None
            ):
                text, own = f"{text} It has the columns of `findings`.", [c for c in own if c not in findings.columns]
            parts.append(f"### `{table.name}`{' (*main*)' * table.across_audits}\n\n{text}\n")
            parts += [_columns(own)] if own else []
    return "\n".join(parts)


def _columns(columns: list[Column]) -> str:
    rows = [
        f"| `{c.name}` | {c.type}{', may be NULL' * c.nullable} | {c.description.replace('|', '&#124;')} |"
        for c in columns
    ]
    return "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *rows, ""])


if __name__ == "__main__":
    print(data_dictionary(), end="")
