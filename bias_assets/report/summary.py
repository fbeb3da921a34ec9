"""An audit's verdicts in the terminal, from the catalog alone."""

from itertools import groupby
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from bias_assets.report import sentences
from bias_assets.report.labels import finding_label
from bias_assets.report.rows import console, plain
from bias_assets.report.sentences import estimate, interval, limit
from bias_assets.store.layout import Store
from bias_assets.store.query import query

STYLES = {"fail": "bold red", "inconclusive": "yellow", "pass": "green"}

HEADINGS = {
    "gold": "Against {} (the audit's gold)",
    "binding": "Against {} (a supplied reference)",
    "advisory": "Against {} (advisory, so it does not count)",
    "comparison": "From the gold to {}",
}

GATED = """
    SELECT * FROM (
        FROM gated_findings UNION ALL BY NAME FROM findings_by_reference WHERE verdict <> 'info' AND role = 'advisory'
    ) WHERE audit = ?
    ORDER BY role <> 'gold', role = 'comparison', reference NULLS LAST, metric, model, concept, attribute, subgroup
"""
HEADLINES = """
    SELECT * FROM findings WHERE audit = ? AND (list_contains(?, metric) OR unit = 'people')
    AND variant IS NULL AND attribute IS NULL ORDER BY metric, model NULLS FIRST
"""
EXCLUDED = "SELECT asset, reason, count(*) FROM excluded_rows WHERE audit = ? GROUP BY ALL ORDER BY ALL"


def print_summary(store: Store, audit: str) -> None:
    out = console()
    findings = query(store, GATED, [audit]).records()
    [(verdict, flags)] = query(store, "SELECT verdict, flags FROM verdict WHERE audit = ?", [audit]).values
    out.print(Text.assemble((f"\n{audit}: ", "bold"), (verdict, STYLES[verdict])))
    for flag in (flags or "").splitlines():
        out.print(plain(flag, "yellow"))
    # Comparisons with the accepted version would double the list, so those that pass are left to the catalog.
    findings = [row for row in findings if row["baseline"] != "accepted" or row["verdict"] != "pass"]
    for (reference, role), rows in groupby(findings, lambda row: (row["reference"], row["role"])):
        out.print()
        if any(row["reference"] for row in findings):
            out.print(plain(HEADINGS[role].format(reference) if reference else "Whatever the gold"))
        out.print(_table(list(rows)))
    if scores := query(store, HEADLINES, [audit, list(sentences.HEADLINES)]).records():
        out.print("\nFor information")
        out.print(_table(scores))
    for asset, reason, count in query(store, EXCLUDED, [audit]).values:
        out.print(plain(f"Excluded from {asset}: {count} ({reason})"))


def _table(findings: list[dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("finding", overflow="fold")
    for name in ("estimate [95% interval]", "limit", "verdict"):
        table.add_column(name, no_wrap=True)
    table.add_column("note", overflow="fold")
    several_models = len({row["model"] for row in findings} - {None}) > 1
    for row in findings:
        table.add_row(
            plain(finding_label(row, with_model=several_models)),
            plain(estimate(row) + (f" [{interval(row)}]" if interval(row) else "")),
            limit(row),
            plain(row["verdict"] + ", waived" * (row.get("waiver") == "active"), STYLES.get(row["verdict"], "")),
            plain(row["note"] or ""),
        )
    return table
