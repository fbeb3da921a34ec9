"""The report: one HTML file that needs no network and runs no script."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pkgutil import resolve_name
from typing import Any

import jinja2
import pandas as pd
import pyarrow.parquet as pq
from markupsafe import Markup

from bias_assets.monitoring.verdict import WORST_FIRST
from bias_assets.report import charts, sentences
from bias_assets.report.labels import finding_label
from bias_assets.report.privacy import Privacy, without_paths
from bias_assets.steps import Step
from bias_assets.store.query import query
from bias_assets.store.state import AuditState

LEADING_FINDINGS = 5
UNIT_NAMES = {
    "sd": "standard deviations",
    "share": "percent",
    "points": "score points",
    "ratio": "times the pooled rate",
}
RECENT_VERSIONS = 30
VERSIONS = """
    SELECT * FROM runs WHERE audit = ?
    QUALIFY (model_version, data_version, gold_version)
        IS DISTINCT FROM lead((model_version, data_version, gold_version)) OVER (ORDER BY run)
    ORDER BY run
"""
EXCLUDED = "SELECT asset, reason, count(*) AS n FROM excluded_rows WHERE audit = ? GROUP BY ALL ORDER BY ALL"


def render_report(audits: Mapping[str, AuditState]) -> str:
    """Every audit must be published and up to date."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bias_assets.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    helpers = {
        name: getattr(sentences, name) for name in ("amount", "estimate", "headline", "interval", "limit", "sentence")
    }
    sections = [_describe(name, state) for name, state in audits.items()]
    return environment.get_template("page.html").render(
        audits=sections, written=datetime.now(UTC), label=finding_label, **helpers
    )


def _describe(audit: str, state: AuditState) -> dict[str, Any]:
    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(state.artifact(name))

    def ask(sql: str) -> list[dict[str, Any]]:
        return query(state.store, sql, [audit]).records()

    people = []
    if "raw_annotations" in state.assets:
        people = (
            pq.read_table(state.artifact("raw_annotations"), columns=["annotator"])["annotator"].unique().to_pylist()
        )
    privacy = Privacy(table("findings_by_reference"), people)
    findings, all_gated = privacy.table(table("findings")), table("gated_findings")
    gated = _worst_first(privacy.table(all_gated))
    against = [row for row in _records(gated) if row["counts_as"] != "pass"]
    versions = ask(VERSIONS)[-RECENT_VERSIONS:]
    history = pd.DataFrame(
        ask("FROM history WHERE audit = ? AND verdict <> 'info' AND baseline IS DISTINCT FROM 'accepted'")
    )
    figures = list(_figures(state, privacy, gated))
    if len(versions) > 1 and len(history):
        history = history.astype(
            {column: findings[column].dtype for column in findings if findings[column].dtype != int}
        )
        recent = privacy.table(history[history["run"].isin([version["run"] for version in versions])])
        if len(recent):
            figures.append(
                (_svg(charts.trends(recent)), "Under the audit's own gold at the time. Colours are verdicts.")
            )
    overall = findings[findings["variant"].isna() & findings["attribute"].isna()]
    return {
        "name": audit,
        "summary": _records(privacy.table(table("verdict")))[0],
        "leading": _leading(against),
        "steps": sentences.next_steps(audit, _records(all_gated)),
        "gated": _records(gated),
        "hidden": len(all_gated) - len(gated),
        "small_groups": len(privacy.small_groups),
        "with_model": findings["model"].nunique() > 1 and gated["model"].nunique() > 1,
        "headlines": _records(overall[overall["metric"].isin(sentences.HEADLINES)]),
        "crossings": _records(
            findings[findings["unit"] == "people"].sort_values(["attribute", "subgroup"], na_position="first")
        ),
        "changes": _records(privacy.table(table("changes"))),
        "remarks": [
            (row, row[step.remarks])
            for name, step in state.assets.items()
            if isinstance(step, Step) and step.remarks
            for row in _records(table(name))
        ],
        "figures": figures,
        "excluded": ask(EXCLUDED),
        "versions": versions,
        "packages": json.loads(versions[-1]["packages"]),
        "settings": privacy.text(json.dumps(without_paths(json.loads(versions[-1]["settings"])), ensure_ascii=False)),
        "sign_offs": [
            row | {"n_waivers": len(json.loads(row["waivers"]))}
            for row in ask("FROM sign_offs WHERE audit = ? ORDER BY accepted_at")
        ],
    }


def _worst_first(gated: pd.DataFrame) -> pd.DataFrame:
    size = ((gated["estimate"] - gated["neutral"]).abs() / gated["tolerance"]).where(gated["limit"] != "at_least", 1)
    ranked = gated.assign(
        rank=gated["counts_as"].map(WORST_FIRST.index), paired=gated["baseline"] == "accepted", size=-size.fillna(1)
    )
    return ranked.sort_values(["rank", "paired", "size"], kind="stable")


def _leading(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The findings with the worst verdict. Of two groups' gaps, each mirrors the other, so one will do."""
    worst = [row for row in findings if row["counts_as"] == findings[0]["counts_as"]]
    distinct: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in sorted(worst, key=lambda row: (row["estimate"] or 0) > 0):
        size = round(abs(row["estimate"] or 0), 6)
        distinct.setdefault(
            (*(row[name] for name in ("model", "metric", "concept", "attribute", "reference")), size), row
        )
    return [row for row in worst if row in distinct.values()][:LEADING_FINDINGS]


def _figures(state: AuditState, privacy: Privacy, gated: pd.DataFrame) -> Iterator[tuple[Markup, str]]:
    caption = (
        "Lines are 95% intervals, and grey bars are what is allowed. Red fails, amber is inconclusive and green "
        "passes. "
        "A verdict is one-sided, so the tip of a green line may stick out."
    )
    for unit, rows in gated.dropna(subset="ci_low").groupby("unit", sort=False):
        figure = charts.forest(
            rows,
            f"Gated findings, in {UNIT_NAMES.get(unit, unit)}",
            neutral=None if rows["neutral"].isna().all() else rows["neutral"].max(),
        )
        yield _svg(charts.in_percent(figure) if unit == "share" else figure), caption
        caption = ""
    for name, step in state.assets.items():
        if isinstance(step, Step) and step.chart and step.caption:
            rows = privacy.table(pd.read_parquet(state.artifact(name)))
            compares_references = name in ("system_metrics", "sensitivity_intervals")
            if len(rows) and (not compares_references or _has_several_references(state)):
                yield _svg(resolve_name(step.chart)(rows)), step.caption


def _has_several_references(state: AuditState) -> bool:
    return "standards" in state.assets and pq.read_metadata(state.artifact("standards")).num_rows > 1


def _svg(figure: Any) -> Markup:
    return Markup(charts.as_svg(figure))  # matplotlib has escaped the text


def _records(rows: pd.DataFrame) -> list[Any]:
    return rows.astype(object).where(rows.notna(), None).to_dict("records")
