"""Reading audits.toml into a project: its audits and their assets."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from bias_assets.classifier.assets import ClassifierAudit
from bias_assets.errors import InputError, suggest
from bias_assets.gold.assets import GoldAudit
from bias_assets.language_model.assets import LanguageModelAudit
from bias_assets.readers.text import read_toml
from bias_assets.settings import AuditSettings, Services, Settings
from bias_assets.speaking.assets import SpeakingAudit
from bias_assets.steps import Asset
from bias_assets.verification.assets import VerificationAudit

Section = TypeVar("Section", bound=Settings)
KINDS: dict[str, type[AuditSettings]] = {
    "speaking": SpeakingAudit,
    "gold": GoldAudit,
    "verification": VerificationAudit,
    "classifier": ClassifierAudit,
    "language_model": LanguageModelAudit,
}

# An audit's name becomes a folder, a Dagster group and a DuckDB schema.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")
_RESERVED = {"main", "audits", "temp", "system", "information_schema", "pg_catalog"}


@dataclass(frozen=True)
class Audit:
    name: str
    settings: AuditSettings
    assets: dict[str, Asset]
    section: str  # in audits.toml; a section with several traits gives an audit for each


@dataclass(frozen=True)
class Project:
    file: Path
    audits: dict[str, Audit]
    services: Services

    @property
    def root(self) -> Path:
        return self.file.parent

    def select(self, names: list[str] | None) -> list[Audit]:
        for name in names or ():
            if name not in {*self.audits, *(audit.section for audit in self.audits.values())}:
                raise InputError(f"{self.file.name} has no audit {name!r}. {suggest(name, self.audits)}")
        return [audit for audit in self.audits.values() if not names or {audit.name, audit.section} & set(names)]


def load_project(file: Path) -> Project:
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name the file with -c, or write one: bias-assets init speaking")
    document = read_toml(file)
    for key in document.keys() - {"audits", "services"}:
        raise InputError(f"{file}: unknown key {key!r}. Settings go under [audits.NAME], or under [services].")
    sections = document.get("audits")
    if not sections or not isinstance(sections, dict):
        raise InputError(f"{file} names no audit. Add an [audits.NAME] section.")
    audits = [audit for name, section in sections.items() for audit in _load_audits(file, name, section)]
    if len({audit.name.lower() for audit in audits}) < len(audits):
        raise InputError(f"{file}: two audits' names are the same, or differ only in letter case. Rename one.")
    services = _validate(Services, document.get("services", {}), f"{file}: services")
    return Project(file.parent.resolve() / file.name, {audit.name: audit for audit in audits}, services)


def _load_audits(file: Path, name: str, section: Any) -> list[Audit]:
    where = f"{file}: audits.{name}"
    if not isinstance(section, dict):
        raise InputError(f"{where} is not a section. Put the settings under [audits.NAME].")
    if not _NAME.fullmatch(name) or name.lower() in _RESERVED:
        raise InputError(
            f"{where}: rename the audit. A name starts with a letter, has only A-Z, a-z, digits and "
            f"underscores, and is none of: {', '.join(sorted(_RESERVED))}."
        )
    kind = str(section.get("kind", ""))
    if kind not in KINDS:
        problem = f"unknown kind {kind!r}" if kind else "the key 'kind' is missing"
        raise InputError(f"{where}: {problem}. {suggest(kind, KINDS)}")
    settings = _validate(KINDS[kind], section, where)
    return [
        Audit(part, own, {asset.name: asset for asset in own.assets(part, file.parent)}, name)
        for part, own in settings.parts(name).items()
    ]


def _validate(kind: type[Section], section: Any, where: str) -> Section:
    try:
        return kind.model_validate(section)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = "".join(f".{part}" for part in error["loc"] if isinstance(part, str))
        message = "this key is required." if error["type"] == "missing" else error["msg"]
        raise InputError(f"{where}{key}: {message.removeprefix('Value error, ')}") from invalid
