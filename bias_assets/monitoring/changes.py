"""This version against the accepted one. Both are measured again on their common items, under the same draws."""

from collections.abc import Collection, Mapping
from math import nan
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements, paired_difference
from bias_assets.findings.tables import KEY, WORSENING
from bias_assets.findings.verdicts import is_exempt
from bias_assets.monitoring.replay import Replay
from bias_assets.monitoring.sign_off import SignOff, finding_key
from bias_assets.monitoring.tables import CHANGES
from bias_assets.stats.estimate import Estimate

Tables = dict[str, pd.DataFrame]
FLOOR_WORSENING = 0.02
STAGES = ("old_model_old_gold", "old_model_new_gold", "new_model_new_gold")
ACCEPTED = "accepted"


def badness(value: Any, limit: str, neutral: float) -> Any:
    """Higher is worse."""
    return abs(value - neutral) if limit == "within" else -value if limit == "at_least" else value


def compare_with_accepted(
    baseline: pd.DataFrame,
    *tables: pd.DataFrame,
    replay: Replay,
    tolerances: Mapping[str, float],
    worsening: Mapping[str, float],
    information_only: Collection[str],
    also_compared: Mapping[str, str],
) -> pd.DataFrame:
    rows: list[Row] = []
    if sign_off := SignOff.of(baseline):
        current = dict(zip(replay.tables, tables, strict=True))
        accepted = {name: sign_off.table(name) for name in replay.tables if name in sign_off.tables}
        outputs = replay.model[0]
        names = pair_models(accepted[outputs], current[outputs]) if outputs in accepted else {}
        for name in replay.model:
            if "model" in accepted.get(name, ()):
                accepted[name] = accepted[name].replace({"model": {old: new for new, old in names.items()}})
        stages = _measure_stages(accepted, current, replay, also_compared) if names else []
        for key, new in stages[-1].items() if stages else ():
            first, old = (stage.get(key) for stage in stages[:2])
            if old and not is_exempt(new["concept"], information_only):
                tolerance = worsening.get(new["metric"], _default_tolerance(new, tolerances))
                values = [row["estimate"] if row else nan for row in (first, old, new)]
                extra = dict(zip(STAGES, values, strict=True)) | {"accepted_model": names.get(new["model"])}
                rows.append(_worsening(old, new, tolerance) | extra)
        if not stages and not _same(accepted, current, replay.model):
            why = (
                "the accepted version shares no system or too few items with this one; accept a version on these items"
            )
            rows.append(
                measured(f"any{WORSENING}", Estimate(nan, 0, 0, note=why), "none", limit="at_most", baseline=ACCEPTED)
            )
    return measurements(rows).assign(**{name: [row.get(name) for row in rows] for name in (*STAGES, "accepted_model")})


def pair_models(accepted: pd.DataFrame, current: pd.DataFrame) -> dict[str, str]:
    """Each system's accepted name. If one system went and one came, it was renamed."""
    old, new = (set(outputs["model"].unique()) for outputs in (accepted, current))
    renamed = dict(zip(new - old, old - new, strict=True)) if len(old - new) == len(new - old) == 1 else {}
    return {name: name for name in old & new} | renamed


def _same(first: Tables, second: Tables, names: Collection[str]) -> bool:
    return all(name in first and first[name].equals(second[name]) for name in names)


def _measure_stages(
    accepted: Tables, current: Tables, replay: Replay, also_compared: Mapping[str, str]
) -> list[dict[tuple[Any, ...], Row]]:
    """The gated rows of each of STAGES, by key; none if the versions cannot be paired."""
    aligned = resolve_name(replay.align.function)(accepted, current, **replay.align.settings)
    if aligned is None:
        return []
    accepted, current = aligned

    def measure(*old_parts: str) -> dict[tuple[Any, ...], Row]:
        mix = current | {name: accepted.get(name) for name in old_parts}
        found: dict[tuple[Any, ...], Row] = {}
        for part in replay.measures:
            if all(mix[name] is not None for name in part.inputs):
                table = resolve_name(part.function)(*(mix[name] for name in part.inputs), **part.settings)
                overall = table[["variant", "attribute"]].isna().all(axis=1)
                table["limit"] = table["limit"].mask(
                    overall & table["limit"].isna(), table["metric"].map(also_compared)
                )
                compared = table[table["limit"].isin(["within", "at_least", "at_most"])]
                found |= {tuple(finding_key(row).items()): row for row in compared.to_dict("records")}
        return {key: row for key, row in found.items() if isinstance(row["replicates"], np.ndarray)}

    new = measure()
    old = new if _same(accepted, current, replay.model) else measure(*replay.model)
    return [old if _same(accepted, current, replay.gold) else measure(*replay.model, *replay.gold), old, new]


def _default_tolerance(row: Row, tolerances: Mapping[str, float]) -> float:
    if row["metric"] not in tolerances:
        return nan
    if row["limit"] == "at_least":
        return FLOOR_WORSENING
    room_starts_at = np.nan_to_num(row["neutral"]) if row["limit"] == "at_most" else 0
    return float(tolerances[row["metric"]] - room_starts_at) / 2


def _worsening(old: Row, new: Row, tolerance: float) -> Row:
    estimate = paired_difference(new, old, lambda values: badness(values, new["limit"], new["neutral"]))
    row = measured(f"{new['metric']}{WORSENING}", estimate, new["unit"], neutral=0, gold_sd=new["gold_sd"])
    key = {name: value for name, value in finding_key(new).items() if name != "metric"}
    return (
        row
        | key
        | {"baseline": ACCEPTED, "limit": None if np.isnan(tolerance) else "at_most", "own_tolerance": tolerance}
    )


def attribute_changes(baseline: pd.DataFrame, paired: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Under the audit's own gold, whatever it was called when the version was accepted."""
    sign_off = SignOff.of(baseline)
    if sign_off is None:
        return pd.DataFrame(columns=CHANGES.column_names)
    rows = paired.assign(metric=paired["metric"].str.removesuffix(WORSENING), baseline=None).astype({"baseline": "str"})
    rows = rows[[*KEY, "accepted_model", *STAGES]].merge(findings[["audit", *KEY, "unit", "estimate"]], on=list(KEY))
    accepted = sign_off.table("findings").rename(columns={"model": "accepted_model", "estimate": "accepted"})
    key = ["accepted_model", *(name for name in KEY if name not in ("model", "reference"))]
    rows = rows.merge(accepted[[*key, "accepted"]].drop_duplicates(key), on=key, how="left")
    first, old, new = (rows[name] for name in STAGES)
    parts = {
        "from_model": new - old,
        "from_gold": old - first,
        "from_population": rows["estimate"] - new + first - rows["accepted"],
    }
    return rows.assign(current=rows["estimate"], **parts)[CHANGES.column_names]
