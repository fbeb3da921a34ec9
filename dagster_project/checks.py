"""An audit's verdict as asset checks on its catalog, which is published first and so stays queryable."""

import dagster as dg

from bias_assets.errors import InputError
from bias_assets.workspace import CATALOG
from dagster_project.resources import WORKSPACE, workspace_of


def verdict_checks(audit: str) -> list[dg.AssetChecksDefinition]:
    return [
        _check(
            audit,
            "verdict",
            {"pass"},
            "Every gated finding passes or is waived, as for `bias-assets gate`.",
            blocking=True,
        ),
        _check(
            audit, "nothing_fails", {"pass", "inconclusive"}, "No gated finding is shown to lie beyond its tolerance."
        ),
    ]


def _check(
    audit: str, name: str, allowed: set[str], description: str, *, blocking: bool = False
) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=dg.AssetKey([audit, CATALOG]),
        name=name,
        description=description,
        blocking=blocking,
        required_resource_keys={WORKSPACE},
    )
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        from bias_assets.report.ci import Gated, markdown  # loading the definitions needs no pandas

        try:
            [summary], findings = (
                workspace_of(context).published(audit, table) for table in ("verdict", "gated_findings")
            )
        except InputError as stale:
            return dg.AssetCheckResult(passed=False, description=str(stale))
        return dg.AssetCheckResult(
            passed=summary["verdict"] in allowed,
            severity=dg.AssetCheckSeverity.ERROR,
            description=f"The audit's verdict is: {summary['verdict']}.",
            metadata={
                "verdict": summary["verdict"],
                "findings": dg.MetadataValue.md(markdown([Gated(summary, findings)])),
            },
        )

    return check
