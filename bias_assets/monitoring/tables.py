"""Tables that every audit has for monitoring."""

from dataclasses import replace
from functools import partial

from bias_assets.findings.tables import FINDINGS, FINDINGS_BY_REFERENCE, KEY, KEY_COLUMNS, measurements_table
from bias_assets.tables import AUDIT, RUNS, Column, Table

_optional = partial(Column, nullable=True)

BASELINE = Table(
    "baseline",
    "One row: the audit's latest sign-off, if it has one.",
    (),
    (
        _optional("sign_off", "text", "The record that `accept` wrote, as JSON.", private=True),
        _optional("waivers", "text", "active or expired; NULL if nothing is waived."),
    ),
)
TODAY = Table("today", "One row: the day on which the rolling window ends.", (), (Column("day", "text", "In UTC."),))

_measured = measurements_table(
    "paired_changes", "each gated finding against the accepted version, on the items that both have."
)
PAIRED_CHANGES = replace(
    _measured,
    columns=(
        *_measured.columns,
        _optional("accepted_model", "text", "The system's name in the accepted version."),
        _optional("old_model_old_gold", "number", "The finding on those items, as it was accepted."),
        _optional("old_model_new_gold", "number", "The accepted model against today's gold."),
        _optional("new_model_new_gold", "number", "Today's model against today's gold."),
    ),
)

CHANGES = Table(
    "changes",
    "One row per finding that is compared with the accepted version: how far it moved, and why.",
    ("audit", *KEY),
    (
        AUDIT,
        *KEY_COLUMNS,
        Column("unit", "text", "Of the finding and its changes."),
        _optional("accepted", "number", "The finding in the accepted version."),
        _optional("current", "number", "The finding now."),
        _optional("from_model", "number", "The change from the model, on the common items and today's gold."),
        _optional("from_gold", "number", "The change from the gold, on the common items and the accepted model."),
        _optional("from_population", "number", "The rest: items that came or went, and changed attributes."),
    ),
    across_audits=True,
)

GATED_FINDINGS = replace(
    FINDINGS_BY_REFERENCE,
    name="gated_findings",
    description="One row per finding that counts toward the verdict, under the gold and each binding reference.",
    columns=(
        *FINDINGS_BY_REFERENCE.columns,
        _optional("waiver", "text", "active, expired, or lapsed if the finding has worsened; NULL if it has none."),
        Column("counts_as", "text", "Its verdict, or pass while a waiver is active."),
    ),
)

VERDICT = Table(
    "verdict",
    "One row: may this version ship?",
    ("audit",),
    (
        AUDIT,
        Column("verdict", "text", "The worst of the gated findings; inconclusive if nothing is gated."),
        Column("n_pass", "integer", "Gated findings that pass."),
        Column("n_fail", "integer", "Those that fail and are not waived."),
        Column("n_inconclusive", "integer", "Those that are inconclusive and not waived."),
        Column("n_waived", "integer", "Those under an active waiver."),
        _optional("accepted_run", "integer", "The run that is the baseline."),
        _optional("flags", "text", "What a signer should know, a line each, such as a tolerance changed since then."),
        Column("rules", "text", "The tolerances and exemptions that were applied, as JSON."),
    ),
    across_audits=True,
)

_VERSION = tuple(
    column
    for column in RUNS.columns
    if column.name in ("run", "published_at", "model_version", "data_version", "gold_version")
)
HISTORY = Table(
    "history",
    "One row per published run and finding. Rows are only ever added.",
    (),
    (AUDIT, *_VERSION, Column("audit_verdict", "text", "The audit's verdict in that run."), *FINDINGS.columns[1:]),
    across_audits=True,
)

SIGN_OFFS = Table(
    "sign_offs",
    "One row per sign-off. An audit's latest is its baseline.",
    (),
    (
        AUDIT,
        Column("run", "integer", "The run that was accepted."),
        Column("accepted_by", "text", "Who signed."),
        Column("accepted_at", "time", "When, in UTC."),
        Column("reason", "text", "Why, which covers the waivers too."),
        Column("waivers", "text", "The waived findings, as JSON."),
        _optional("waived_until", "text", "The last day on which the waivers hold, in UTC."),
    ),
    across_audits=True,
)
