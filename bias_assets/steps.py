"""How an audit describes its assets. Nothing here computes, and nothing imports a method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bias_assets.tables import Table

MODEL_FILES = (
    "*.json",
    "*.safetensors",
    "*.bin",
    "*.pt",
    "*.pth",
    "*.txt",
    "*.model",
)  # what counts in a model's folder


@dataclass(frozen=True)
class Input:
    """Files of the user's. The asset lists them with their content hashes."""

    table: Table
    paths: tuple[Path, ...] = ()
    patterns: tuple[str, ...] = ("*",)  # the files that count inside a folder
    listed_in: str | None = None  # an asset whose `path` column names more files
    versions: Literal["model", "data", "gold"] | None = None  # the version in `runs` that it is part of
    observe: str | None = None  # in place of files: function(project folder, **settings) -> one row of text
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def upstream(self) -> tuple[str, ...]:
        return (self.listed_in,) if self.listed_in else ()

    @property
    def is_model(self) -> bool:
        return self.patterns == MODEL_FILES


@dataclass(frozen=True)
class Step:
    """A table computed by one function, which is called in the project's folder.

    Functions are named as "module:function". So planning imports no method, and a step's code
    version covers just that module and the project modules that it imports.
    """

    table: Table
    function: str
    inputs: tuple[str, ...] = ()  # assets, passed as DataFrames in this order
    settings: Mapping[str, Any] = field(default_factory=dict)  # passed as keywords
    reads: tuple[str, ...] = ()  # inputs whose files the function opens by itself
    cached: bool = False  # also passes `cache`, an ItemCache
    slowness: int = 0  # of the steps that are ready, the least slow runs first
    calls: tuple[str, ...] = ()  # functions that it is given by name, whose code counts too
    keeps_inputs: bool = False  # in history, with every published version
    chart: str | None = None  # function: the table -> a matplotlib Figure
    caption: str | None = None  # puts the chart in the report
    remarks: str | None = None  # a column of sentences for the report
    export: str | None = None  # function: the table -> {file name: bytes}, written when published
    versions: Literal["model", "data", "gold"] | None = None

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def upstream(self) -> tuple[str, ...]:
        return self.inputs + self.reads


Asset = Input | Step


def step_in(
    package: str,
    table: Table,
    function: str,
    inputs: tuple[str, ...] = (),
    settings: Any = None,
    *,
    chart: str | None = None,
    **more: Any,
) -> Step:
    """A step whose function and chart are named from inside an audit's package."""
    return Step(
        table, f"{package}.{function}", inputs, settings or {}, chart=chart and f"{package}.charts:{chart}", **more
    )
