"""Wiring from an audit's measurements to its findings."""

from collections.abc import Mapping, Sequence

from bias_assets.findings.tables import FINDINGS, FINDINGS_BY_REFERENCE, SENSITIVITY_INTERVALS
from bias_assets.steps import Step

GATED = "bias_assets.report.charts:gated_findings"


def finding_assets(
    audit: str,
    measurements: Sequence[str],
    *,
    tolerances: Mapping[str, float],
    gold: str = "",
    roles: Mapping[str, str] | None = None,
    information_only: Sequence[str] = (),
) -> list[Step]:
    rules = {"gold": gold, "roles": roles or {}, "tolerances": tolerances, "information_only": information_only}
    return [
        Step(
            FINDINGS_BY_REFERENCE,
            "bias_assets.findings.verdicts:judge_under_each_reference",
            tuple(measurements),
            {"audit": audit, **rules},
            chart=GATED,
        ),
        Step(FINDINGS, "bias_assets.findings.verdicts:under_own_gold", ("findings_by_reference",), chart=GATED),
        Step(
            SENSITIVITY_INTERVALS,
            "bias_assets.findings.sensitivity:sensitivity_intervals",
            ("findings_by_reference",),
            chart="bias_assets.report.charts:sensitivity",
        ),
    ]
