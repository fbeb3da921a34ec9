"""The record of an accepted version."""

import hashlib
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from bias_assets.errors import InputError
from bias_assets.findings.tables import KEY

if TYPE_CHECKING:
    import pandas as pd


def finding_key(row: Mapping[Any, Any]) -> dict[str, str]:
    return {name: row[name] for name in KEY if isinstance(row.get(name), str)}


class Waiver(BaseModel):
    finding: dict[str, str]
    verdict: str
    estimate: float | None
    margin: float  # half of its interval


class SignOff(BaseModel):
    audit: str
    run: int
    accepted_by: str
    accepted_at: datetime
    reason: str
    waivers: list[Waiver]
    waived_until: date | None
    rules: dict[str, Any]
    gated: list[dict[str, str]]
    tables: dict[str, Path]  # what history keeps of that run, from the project's folder

    @classmethod
    def of(cls, baseline: "pd.DataFrame") -> "SignOff | None":
        record = baseline.loc[0, "sign_off"]
        return cls.model_validate_json(record) if isinstance(record, str) else None

    def table(self, name: str) -> "pd.DataFrame":
        import pandas as pd  # planning reads sign-offs, and should start quickly

        file = self.tables[name]
        if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != file.stem:
            raise InputError(
                f"{file}, a table of the accepted run {self.run}, is missing or damaged. Restore it from "
                f"a backup, or move store/sign_offs/{self.audit} away to go on without a baseline."
            )
        return pd.read_parquet(file)
