"""Wiring from an audit's measurements to its findings and its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from bias_assets.errors import InputError, suggest
from bias_assets.findings.tables import FINDINGS, FINDINGS_BY_REFERENCE, SENSITIVITY_INTERVALS
from bias_assets.monitoring import tables
from bias_assets.monitoring.replay import Replay
from bias_assets.settings import AuditSettings, Window
from bias_assets.steps import Asset, Input, Step

GATED = "bias_assets.report.charts:gated_findings"


def baseline_asset(audit: str) -> Input:
    return Input(tables.BASELINE, observe="bias_assets.store.sign_offs:observe_baseline", settings={"audit": audit})


def clock_assets(window: Window | None) -> list[Input]:
    ends_today = window and window.end == "today"
    return [Input(tables.TODAY, observe="bias_assets.store.sign_offs:observe_today")] if ends_today else []


def verdict_assets(
    audit: str,
    settings: AuditSettings,
    measurements: Sequence[str],
    replay: Replay,
    *,
    tolerances: Mapping[str, float],
    gold: str = "",
    roles: Mapping[str, str] | None = None,
    information_only: Sequence[str] = (),
    also_compared: Mapping[str, str],
) -> list[Asset]:
    """The audit lists `baseline_asset` itself. `also_compared` has the limits of what only `worsening` gates."""
    for metric in settings.worsening.keys() - {*tolerances, *also_compared}:
        choices = suggest(metric, [*tolerances, *also_compared])
        raise InputError(f"audits.{audit}.worsening: {metric!r} is not a gated metric. {choices}")
    limits: dict[str, Any] = {"tolerances": tolerances, "information_only": information_only}
    rules = limits | {"worsening": settings.worsening, "roles": roles or {}}
    return [
        Step(
            tables.PAIRED_CHANGES,
            "bias_assets.monitoring.changes:compare_with_accepted",
            ("baseline", *replay.tables),
            {"replay": replay, "worsening": settings.worsening, "also_compared": also_compared, **limits},
            calls=tuple(part.function for part in (*replay.measures, replay.align)),
            keeps_inputs=True,
        ),
        Step(
            FINDINGS_BY_REFERENCE,
            "bias_assets.findings.verdicts:judge_under_each_reference",
            (*measurements, "paired_changes"),
            {"audit": audit, "gold": gold, "roles": roles or {}, **limits},
            chart=GATED,
        ),
        Step(FINDINGS, "bias_assets.findings.verdicts:under_own_gold", ("findings_by_reference",), chart=GATED),
        Step(
            SENSITIVITY_INTERVALS,
            "bias_assets.findings.sensitivity:sensitivity_intervals",
            ("findings_by_reference",),
            chart="bias_assets.report.charts:sensitivity",
            caption=(
                "A blue bar that is longer than its line means that the choice of gold matters more than the sample."
            ),
        ),
        Step(
            tables.CHANGES,
            "bias_assets.monitoring.changes:attribute_changes",
            ("baseline", "paired_changes", "findings"),
            keeps_inputs=True,
        ),
        Step(
            tables.GATED_FINDINGS, "bias_assets.monitoring.verdict:apply_waivers", ("baseline", "findings_by_reference")
        ),
        Step(
            tables.VERDICT,
            "bias_assets.monitoring.verdict:decide",
            ("baseline", "gated_findings"),
            {"audit": audit, "rules": rules},
            keeps_inputs=True,
        ),
    ]
