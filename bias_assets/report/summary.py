"""An audit's verdicts in the terminal, from the catalog alone."""

from itertools import groupby
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from bias_assets.report.labels import finding_label
from bias_assets.report.rows import console, plain
from bias_assets.store.layout import Store
from bias_assets.store.query import query

STYLES = {"fail": "bold red", "inconclusive": "yellow", "pass": "green"}  # worst first

HEADINGS = {
    "gold": "Against {} (the audit's gold)",
    "binding": "Against {} (a supplied reference)",
    "advisory": "Against {} (advisory, so it does not count)",
    "comparison": "From the gold to {}",
}

GATED = """
    SELECT * FROM findings_by_reference WHERE audit = ? AND verdict <> 'info' AND role <> 'built'
    ORDER BY role <> 'gold', role = 'comparison', reference NULLS LAST, metric, model, concept, attribute, subgroup
"""
HEADLINES = """
    SELECT * FROM findings WHERE audit = ? AND metric IN ('f1', 'accuracy', 'pearson_r', 'krippendorff_alpha', 'eer')
    AND variant IS NULL AND attribute IS NULL ORDER BY metric, model NULLS FIRST
"""
EXCLUDED = "SELECT asset, reason, count(*) FROM excluded_rows WHERE audit = ? GROUP BY ALL ORDER BY ALL"


def print_summary(store: Store, audit: str) -> None:
    out = console()
    findings = query(store, GATED, [audit]).records()
    verdicts = {row["verdict"] for row in findings if row["role"] != "advisory"}
    worst = next((verdict for verdict in STYLES if verdict in verdicts), "nothing is gated")
    out.print(Text.assemble((f"\n{audit}: ", "bold"), (worst, STYLES.get(worst, ""))))
    for (reference, role), rows in groupby(findings, lambda row: (row["reference"], row["role"])):
        out.print()
        if any(row["reference"] for row in findings):
            out.print(plain(HEADINGS[role].format(reference) if reference else "Whatever the gold"))
        out.print(_table(list(rows)))
    if scores := query(store, HEADLINES, [audit]).records():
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
        form = ("+" if row["limit"] == "within" else "") + (".4f" if row["unit"] == "share" else ".2f")
        estimate = "undefined" if row["estimate"] is None else f"{row['estimate']:{form}}"
        if row["ci_low"] is not None:
            estimate += f" [{row['ci_low']:{form}}, {row['ci_high']:{form}}]"
        table.add_row(
            plain(finding_label(row, with_model=several_models)),
            plain(estimate),
            "" if row["tolerance"] is None else f"{row['tolerance']:.2f}",
            plain(row["verdict"], STYLES.get(row["verdict"], "")),
            plain(row["note"] or ""),
        )
    return table
