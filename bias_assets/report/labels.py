"""Naming a finding in a line."""

from collections.abc import Mapping
from typing import Any


def finding_label(row: Mapping[Any, Any], *, with_model: bool = False) -> str:
    text = {name: value for name, value in row.items() if isinstance(value, str)}
    parts = [text["metric"], text.get("variant"), text.get("concept")]
    if "attribute" in text:
        parts.append(f"{text['attribute']}: {text.get('subgroup', 'all groups')}")
    if text.get("baseline") == "accepted":  # the metric's name says so
        del text["baseline"]
    if "model" in text and (with_model or "baseline" in text):
        parts.append(" vs ".join(text[name] for name in ("model", "baseline") if name in text))
    return ", ".join(filter(None, parts))
