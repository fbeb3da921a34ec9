"""One verdict for the audit: the worst of its gated findings, after waivers."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bias_assets.findings.tables import WORSENING
from bias_assets.monitoring.changes import badness
from bias_assets.monitoring.sign_off import SignOff, Waiver, finding_key

WORST_FIRST = ("fail", "inconclusive", "pass")


def apply_waivers(baseline: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    gated = findings[(findings["verdict"] != "info") & findings["role"].isin(["gold", "binding", "comparison"])]
    sign_off = SignOff.of(baseline)

    def state(row: Mapping[Any, Any]) -> str | None:
        waivers = [waiver for waiver in (sign_off.waivers if sign_off else ()) if waiver.finding == finding_key(row)]
        if not waivers or row["verdict"] == "pass":
            return None
        return "lapsed" if _has_worsened(row, waivers[0]) else baseline.loc[0, "waivers"]

    waiver = pd.Series(map(state, gated.to_dict("records")), gated.index, "str")
    return gated.assign(waiver=waiver, counts_as=gated["verdict"].mask(waiver == "active", "pass"))


def _has_worsened(row: Mapping[Any, Any], waiver: Waiver) -> bool:
    """The paired comparison catches a worse model. This catches a finding that new data or a new gold made worse."""
    if row["verdict"] == "fail" and waiver.verdict != "fail":
        return True
    if waiver.estimate is None or pd.isna(row["estimate"]):
        return waiver.estimate is not None
    before, after = (badness(value, row["limit"], row["neutral"]) for value in (waiver.estimate, row["estimate"]))
    return bool(after - before > waiver.margin + 1e-9)


def decide(baseline: pd.DataFrame, gated: pd.DataFrame, *, audit: str, rules: Mapping[str, Any]) -> pd.DataFrame:
    sign_off, waived = SignOff.of(baseline), gated["waiver"] == "active"
    flags = [] if len(gated) else ["Nothing is gated, so nothing has been shown. Add groups, systems or references."]
    if sign_off:
        flags += _flags(sign_off, gated, json.loads(json.dumps(rules)))
    row = {
        "audit": audit,
        "verdict": next((verdict for verdict in WORST_FIRST if (gated["counts_as"] == verdict).any()), "inconclusive"),
        **{f"n_{verdict}": (gated.loc[~waived, "verdict"] == verdict).sum() for verdict in WORST_FIRST},
        "n_waived": waived.sum(),
        "accepted_run": sign_off and sign_off.run,
        "flags": "\n".join(flags) or None,
        "rules": json.dumps(rules, sort_keys=True),
    }
    return pd.DataFrame([row])


def _flags(sign_off: SignOff, gated: pd.DataFrame, rules: Mapping[str, Any]) -> Iterator[str]:
    for setting, what in (
        ("tolerances", "tolerance of"),
        ("worsening", "tolerance for a worsening of"),
        ("roles", "reference"),
    ):
        before, now = sign_off.rules[setting], rules[setting]
        for name in sorted(before.keys() | now.keys()):
            if before.get(name) != now.get(name):
                yield (
                    f"Since the sign-off, the {what} {name} changed from {before.get(name, 'unset')} to "
                    f"{now.get(name, 'unset')}."
                )
    for name in sorted(set(rules["information_only"]) - set(sign_off.rules["information_only"])):
        yield f"Since the sign-off, {name} was made information only."

    def subject(key: Mapping[str, str]) -> tuple[str | None, ...]:
        return tuple(key.get(name) for name in ("metric", "variant", "concept", "attribute", "subgroup"))

    now_gated = {subject(finding_key(row)) for row in gated.to_dict("records")}
    if gone := {subject(key) for key in sign_off.gated if not key["metric"].endswith(WORSENING)} - now_gated:
        yield f"{len(gone)} findings that were gated at the sign-off are no longer gated."
    for state, what in (
        ("expired", f"expired after {sign_off.waived_until}"),
        ("lapsed", "lapsed, as the findings have worsened"),
    ):
        if count := (gated["waiver"] == state).sum():
            yield f"The waivers of {count} findings {what}."
