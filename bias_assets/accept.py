"""Signing off the published version of an audit as its baseline."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

from bias_assets.errors import InputError
from bias_assets.findings.tables import WORSENING
from bias_assets.monitoring.sign_off import SignOff, Waiver, finding_key
from bias_assets.project import Project
from bias_assets.report.labels import finding_label
from bias_assets.settings import fold_name
from bias_assets.store.runs import latest_run
from bias_assets.store.sign_offs import save_sign_off, today
from bias_assets.workspace import Workspace


def accept(
    project: Project, audit: str, *, by: str, reason: str, waive: Sequence[str] = (), until: date | None = None
) -> SignOff:
    """Each of `waive` is a list of words with commas between; it waives the findings that have them all."""
    if audit not in project.audits:
        raise InputError(f"Accept one trait at a time: {', '.join(part.name for part in project.select([audit]))}.")
    if not (by.strip() and reason.strip()):
        raise InputError("A sign-off needs --by and --reason.")
    if bool(waive) != bool(until):
        raise InputError("A waiver needs both --waive and --until, its last day.")
    if until and until < today():
        raise InputError(f"--until {until} has passed. Give today or a later day.")
    workspace = Workspace(project)
    store = workspace.store
    with store.writing():
        gated, [verdict] = (workspace.published(audit, name) for name in ("gated_findings", "verdict"))
        run = latest_run(store, audit)
        assert run is not None
        open_findings = [row for row in gated if row["verdict"] != "pass" and not row["metric"].endswith(WORSENING)]
        for words in waive:
            if not any(_matches(row, words) for row in open_findings):
                choices = "".join(f"\n  {finding_label(row)} ({row['verdict']})" for row in open_findings[:20])
                raise InputError(
                    f"--waive {words!r} matches none of the findings that do not pass:{choices or ' none'}"
                )
        sign_off = SignOff(
            audit=audit,
            run=run.number,
            accepted_by=by.strip(),
            accepted_at=datetime.now(UTC).replace(tzinfo=None),
            reason=reason.strip(),
            waivers=[_waiver(row) for row in open_findings if any(_matches(row, words) for words in waive)],
            waived_until=until,
            rules=json.loads(verdict["rules"]),
            gated=list(map(finding_key, gated)),
            tables={name: store.kept(content).relative_to(project.root) for name, content in run.kept.items()},
        )
        save_sign_off(store, sign_off)
    return sign_off


def _matches(row: Mapping[str, Any], words: str) -> bool:
    names = {row["verdict"], *finding_key(row).values(), f"{row['attribute']}: {row['subgroup']}"}
    return set(map(fold_name, words.split(","))) <= set(map(fold_name, names))


def _waiver(row: Mapping[str, Any]) -> Waiver:
    margin = 0 if row["ci_low"] is None else (row["ci_high"] - row["ci_low"]) / 2
    return Waiver(finding=finding_key(row), verdict=row["verdict"], estimate=row["estimate"], margin=margin)
