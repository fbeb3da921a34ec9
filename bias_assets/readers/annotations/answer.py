"""What every annotation reader is asked, and what it returns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bias_assets.errors import InputError
from bias_assets.settings import Layer, Role, Task, fold_name


@dataclass(frozen=True)
class Request:
    path: Path
    layer: Layer
    task: Task
    role: Role
    attributes: frozenset[str] = frozenset()  # fields that describe the item: kept, and never taken for raters

    def field(self, record: Mapping[str, Any], name: str, *customary: str) -> Any:
        """The record's value under the user's name for the field, or else under a customary one."""
        names = [self.layer.columns[name]] if name in self.layer.columns else [name, *customary]
        return next((record[key] for key in names if record.get(key) is not None), None)

    def attributes_in(self, *records: Any) -> dict[str, str]:
        return {
            fold_name(key): str(value).strip()
            for record in records
            if isinstance(record, dict)
            for key, value in record.items()
            if fold_name(key) in self.attributes and isinstance(value, str | int | float)
        }

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """Exports are deeply nested, so a part that is missing or of another type is caught here, once."""
        try:
            yield
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError) as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise InputError(f"{self.path}, {place} is not as its format requires: {problem}.") from error


class RawSpan(NamedTuple):
    fragments: tuple[tuple[int, int], ...]  # half-open; more than one if the span has gaps
    label: str
    quote: str | None = None


def raw_span(start: Any, end: Any, label: Any, quote: Any = None) -> RawSpan:
    if float(start) != int(start) or float(end) != int(end):
        raise ValueError(f"the offsets {start} and {end} are not whole numbers")
    if not isinstance(label, str | int) or not str(label).strip():
        raise ValueError(f"the span at {start} has no label")
    return RawSpan(((int(start), int(end)),), str(label).strip(), quote if isinstance(quote, str) else None)


@dataclass
class Answer:
    """One annotator's answer for one item. An empty list of spans means that they confirmed there is nothing."""

    value: Any
    item: str | None = None
    text: str | None = None
    annotator: str | None = None
    position: float | None = None  # where the data itself orders an item's annotators: a time, a list, a column
    document: str | None = None
    skipped: str | None = None  # why this is not finished work
    attributes: dict[str, str] = field(default_factory=dict)


def optional_text(value: Any) -> str | None:
    return None if value is None else str(value)


def label_of(choices: Any) -> Any:
    """Several choices count as one combined label."""
    if isinstance(choices, list):
        return " + ".join(sorted(map(str, choices))) or None
    if isinstance(choices, dict):
        raise TypeError("the answer is not a label or a number")
    return choices


def keep_latest(answers: list[Answer], times: list[Any]) -> list[Answer]:
    """Of one annotator's finished answers to one item, the last counts."""
    seen = set()
    for _, answer in sorted(zip(times, answers, strict=True), key=lambda p: (p[0], repr(p[1].value)), reverse=True):
        key = (answer.item or answer.text, answer.annotator)
        if not answer.skipped:
            answer.skipped = "the annotator answered again later" if key in seen else None
            seen.add(key)
    return answers
