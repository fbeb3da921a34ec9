"""The parts of audits.toml that every kind of audit shares."""

import datetime
import hashlib
import unicodedata
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, HttpUrl, model_validator

from bias_assets.errors import suggest
from bias_assets.steps import Asset


def fold_name(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().split())


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(names: list[str]) -> list[str]:
    return list({fold_name(name): name for name in names}.values())


def pseudonym(name: str) -> str:
    """An annotator's name, unless it holds an e-mail address."""
    return f"annotator_{hashlib.sha256(name.lower().encode()).hexdigest()[:8]}" if "@" in name else name


Task = Literal["spans", "labels", "scores"]
Role = Literal["annotator", "reference", "system"]
Person = Annotated[str, AfterValidator(pseudonym)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
AssetName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,40}$")]  # it becomes part of a table's name
OneOrMore = BeforeValidator(_as_list)
Names = Annotated[list[Annotated[str, Field(min_length=1)]], OneOrMore, AfterValidator(_distinct)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        given = cls.expand(given)
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return given

    @classmethod
    def expand(cls, given: Any) -> Any:
        """The table that a short form, such as a bare path, stands for."""
        return given


class TableOptions(Settings):
    columns: dict[str, str] = {}  # our column name -> the user's
    header: list[str] = []  # column names, for a file that has none
    sheet: str | None = None  # of a workbook that has several


class Source(TableOptions):
    """A file or folder."""

    path: UserPath

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path) else given


class RecordingsSource(Source):
    split: Literal["train", "dev", "test"] | None = None
    audio: str | None = None  # the folder, here or on S3, from which its paths start


class Layer(TableOptions):
    """Answers in one or more files: those of the annotators, of a reference or of a system."""

    path: Annotated[list[UserPath], OneOrMore, Field(min_length=1)]
    trait: str | None = None  # which question, where the file holds several
    raters: Annotated[list[Person], OneOrMore] = []  # the columns of a wide table that hold answers
    annotator: Person | None = None  # take only this annotator's answers
    missing: Annotated[list[str | float], OneOrMore] = []  # cells that mean no answer
    offsets: Literal["code_points", "utf16"] | None = None
    empty: Literal["nothing", "untouched"] | None = None  # what a doccano example without spans means
    strict_iob2: bool = False

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path | list) else given


class Window(Settings):
    date: str  # the items' column
    days: Annotated[int, Field(ge=1, le=36_500)]
    end: Literal["latest", "today"] | datetime.date = "latest"
    day_first: bool | None = None


class Schedule(Settings):
    cron: str
    timezone: str = "UTC"

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"cron": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_valid(self) -> "Schedule":
        try:
            if len(self.cron.split()) != 5:
                raise CronSimError("It needs five fields")
            CronSim(self.cron, datetime.datetime.now(ZoneInfo(self.timezone)))
        except CronSimError as error:
            raise ValueError(
                f'{self.cron!r} is not a cron expression. {error}. "0 3 * * *" is daily at 3:00.'
            ) from error
        except (ZoneInfoNotFoundError, IsADirectoryError) as error:
            raise ValueError(f'unknown timezone {self.timezone!r}. Write one such as "Asia/Shanghai".') from error
        return self


class Webhook(Settings):
    url: HttpUrl | None = None
    env: str | None = None  # a variable that holds the address, to keep a secret one out of the file

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_one_address(self) -> "Webhook":
        if (self.url is None) == (self.env is None):
            raise ValueError("set either `url` or `env`.")
        return self


class Services(Settings):
    """Where the work runs. None changes a result, so none is recorded."""

    dask: Annotated[str, Field(pattern=r"^((tcp|tls)://)?[^/\s]+:\d+$")] | None = None
    cache: Annotated[str, Field(pattern=r"^s3://[^/]")] | None = None
    postgres: Annotated[str, Field(pattern=r"^postgresql(\+psycopg2)?://")] | None = None


class AuditSettings(Settings):
    kind: str
    groups: Names = []
    bands: dict[str, Annotated[list[float], Field(min_length=1)]] = {}
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    replicates: Annotated[int, Field(ge=200, le=100_000)] = 2000
    window: Window | None = None
    worsening: dict[str, Annotated[float, Field(gt=0)]] = {}
    # Neither changes a result, and a webhook's address may be a secret, so they are never recorded.
    schedule: Schedule | None = Field(None, exclude=True)
    webhook: Webhook | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _bands_belong_to_groups(self) -> "AuditSettings":
        for name in self.bands:
            if fold_name(name) not in map(fold_name, self.banded):
                raise ValueError(f"bands names {name!r}, which is not in groups. {suggest(name, self.banded)}")
        return self

    @property
    def banded(self) -> list[str]:
        """The attributes that are cut into groups."""
        return self.groups

    @property
    def resampling(self) -> dict[str, int]:
        return {"replicates": self.replicates, "seed": self.seed}

    def parts(self, name: str) -> dict[str, "AuditSettings"]:
        """The audits that this section stands for, by name."""
        return {name: self}

    @abstractmethod
    def assets(self, name: str, root: Path) -> list[Asset]:
        """The audit's assets, each after those that it depends on."""
