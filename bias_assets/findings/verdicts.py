"""From measurements to findings. The rule knows no kind of audit."""

from collections.abc import Collection, Mapping
from math import ceil, nan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from bias_assets.findings.tables import COMPARISONS, FINDINGS, WORSENING
from bias_assets.settings import fold_name
from bias_assets.stats.estimate import Estimate, to_link
from bias_assets.stats.multiple_testing import holm

ALPHA = 0.05
POWER = 0.8  # of the sample size that an inconclusive finding asks for


def judge(
    measurements: pd.DataFrame, *, tolerances: Mapping[str, float], information_only: Collection[str] = ()
) -> pd.DataFrame:
    """Findings for the measurements under one reference.

    A gated row fails when it is shown to lie beyond its tolerance (one-sided 5%, Holm over the gated
    rows), passes when it is shown to lie within it, and is otherwise inconclusive.
    `information_only` names concepts that are not gated.
    """
    findings = measurements.reset_index(drop=True)
    findings["limit"] = findings["limit"].mask(
        [is_exempt(concept, information_only) for concept in findings["concept"]]
    )
    gated = findings["limit"].notna()
    findings["tolerance"] = findings["own_tolerance"].fillna(findings["metric"].map(tolerances)).where(gated)
    findings["tolerance"] *= findings["gold_sd"].fillna(1)

    rows = list(findings.itertuples())
    findings["p_value"] = np.array([_p_value(row) for row in rows], float)
    findings["p_adjusted"] = findings.groupby("metric")["p_value"].transform(holm)

    events = findings["limit"] == "never"  # the estimate is itself the outcome of a test: 1 or 0
    judged = [row for row in rows if gated[row.Index] and not events[row.Index]]
    # Comparisons with the accepted version are a family apart, so that a sign-off changes no other verdict.
    families = pd.Series([_p_beyond(row) for row in judged], dtype=float).groupby(
        np.array([row.metric.endswith(WORSENING) for row in judged], bool)
    )
    findings["verdict"], findings["clusters_needed"] = "info", nan
    findings.loc[events, "verdict"] = findings["estimate"].map({1: "fail", 0: "pass"}).fillna("inconclusive")
    for row, p_beyond, family in zip(judged, families.transform(holm), families.transform("size"), strict=True):
        verdict = "fail" if p_beyond < ALPHA else "pass" if _p_within(row) < ALPHA else "inconclusive"
        findings.loc[row.Index, "verdict"] = verdict
        if verdict == "pass" and isinstance(row.cannot_pass, str):
            findings.loc[row.Index, ["verdict", "note"]] = ["inconclusive", row.cannot_pass]
        elif verdict == "inconclusive" and not np.isnan(row.standard_error):
            needed = _clusters_needed(row, family)
            findings.loc[row.Index, ["clusters_needed", "note"]] = [needed, _what_is_known(row, needed)]
    return findings[FINDINGS.column_names[1:]]


def is_exempt(concept: object, information_only: Collection[str]) -> bool:
    names = {fold_name(concept), fold_name(concept.partition("=")[0])} if isinstance(concept, str) else set()
    return bool(names.intersection(map(fold_name, information_only)))


def judge_under_each_reference(
    *measurements: pd.DataFrame,
    audit: str,
    gold: str,
    roles: Mapping[str, str],
    tolerances: Mapping[str, float],
    information_only: Collection[str] = (),
) -> pd.DataFrame:
    """Each reference gets the findings that it would as the audit's gold. Rows without one appear once."""
    rows = pd.concat(measurements, ignore_index=True)
    compares = rows["metric"].isin(COMPARISONS)
    parts = []
    for reference in sorted({gold, *rows["reference"].dropna()}):
        belongs = rows["reference"].isna() | (rows["reference"] == reference)
        under = rows[belongs | compares if reference == gold else belongs & ~compares]
        findings = judge(under, tolerances=tolerances, information_only=information_only)
        if reference == gold:
            parts.append(findings.assign(role=np.where(findings["metric"].isin(COMPARISONS), "comparison", "gold")))
        else:
            parts.append(findings.dropna(subset="reference").assign(role=roles.get(reference, "built")))
    return pd.concat(parts).assign(audit=audit)


def under_own_gold(findings_by_reference: pd.DataFrame) -> pd.DataFrame:
    return findings_by_reference[findings_by_reference["role"].isin(["gold", "comparison"])].drop(columns="role")


def _tail(row: Any, margin: float) -> float:
    """The chance of a margin this large by sampling error alone."""
    return float(stdtr(row.degrees_of_freedom, -margin / np.maximum(row.standard_error, 1e-9)))


def _above(row: Any, bound: float) -> float:
    return float(to_link(row.lowest, row.link) - to_link(bound, row.link))


def _below(row: Any, bound: float) -> float:
    return float(to_link(bound, row.link) - to_link(row.highest, row.link))


def _p_value(row: Any) -> float:
    if not np.isnan(row.own_p_value):
        return float(row.own_p_value)
    if np.isnan(row.neutral + row.standard_error):
        return nan
    return min(1, 2 * _tail(row, max(_above(row, row.neutral), _below(row, row.neutral))))


def _margin_beyond(row: Any) -> float:
    if row.limit == "at_least":
        return _below(row, row.tolerance)
    if row.limit == "at_most":
        return _above(row, row.tolerance)
    return max(_above(row, row.neutral + row.tolerance), _below(row, row.neutral - row.tolerance))


def _margin_within(row: Any) -> float:
    if row.limit == "at_least":
        return _above(row, row.tolerance)
    if row.limit == "at_most":
        return _below(row, row.tolerance)
    return min(_below(row, row.neutral + row.tolerance), _above(row, row.neutral - row.tolerance))


def _p_beyond(row: Any) -> float:
    return _tail(row, _margin_beyond(row))


def _p_within(row: Any) -> float:
    return _tail(row, _margin_within(row))


def _clusters_needed(row: Any, family: int) -> float:
    """If the estimate stays where it is. NaN when no realistic sample would do."""
    inside, outside = _margin_within(row), _margin_beyond(row)
    margin, alpha = (inside, ALPHA) if inside > 0 else (outside, ALPHA / family)
    growth = ((ndtri(1 - alpha) + ndtri(POWER)) * row.standard_error / margin) ** 2 if margin > 0 else nan
    if not growth < 1000:
        return nan
    needed = row.n_clusters * max(growth, 1.2)
    step = 10 ** max(0, int(np.log10(needed)) - 1)
    return float(ceil(needed / step) * step)


def _what_is_known(row: Any, needed: float) -> str:
    evidence = ("standard_error", "degrees_of_freedom", "link", "lowest", "highest")
    estimate = Estimate(row.estimate, row.n, row.n_clusters, **{name: getattr(row, name) for name in evidence})
    low, high = estimate.bounds(1 - 2 * ALPHA)
    if row.limit == "at_least":
        known = f"at least {low:.2f}"
    elif row.limit == "at_most":
        known = f"at most {high:.2f}"
    elif row.gold_sd > 0:
        known = f"no effect above {max(-low, high) / row.gold_sd:.2f} SD"
    else:
        known = f"no effect above {max(row.neutral - low, high - row.neutral):.2f}"
    where = " in the group" if isinstance(row.subgroup, str) else ""
    outlook = (
        "more data alone would not settle it"
        if np.isnan(needed)
        else f"about {needed:,.0f} clusters{where} would settle it"
    )
    return "; ".join(part for part in (row.note, row.cannot_pass, known, outlook) if isinstance(part, str))
