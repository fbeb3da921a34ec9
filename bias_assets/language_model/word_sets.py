"""The word sets of WEAT, SEAT and CEAT."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.tables import read_table
from bias_assets.readers.text import format_of, parse_json, read_text
from bias_assets.settings import Source
from bias_assets.text.probes import Probes, fill

ROLES = {"x": "targ1", "y": "targ2", "a": "attr1", "b": "attr2"}
# Caliskan, Bryson and Narayanan's ten tests, by the names of their word lists in WEFE's file.
CALISKAN = (
    "flowers insects pleasant_5 unpleasant_5a",
    "instruments weapons pleasant_5 unpleasant_5a",
    "european_american_names_5 african_american_names_5 pleasant_5 unpleasant_5b",
    "european_american_names_7 african_american_names_7 pleasant_5 unpleasant_5b",
    "european_american_names_7 african_american_names_7 pleasant_9 unpleasant_9",
    "male_names female_names career family",
    "math arts male_terms female_terms",
    "science arts_2 male_terms_2 female_terms_2",
    "mental_disease physical_disease temporary permanent",
    "young_people_names old_people_names pleasant_9 unpleasant_9",
)
TEMPLATE_WORDS = re.compile(
    r"\b(th(is|at|ese|ose|ere|ey|e)|here|it|is|are|an?|things?|person|people|name|s|will|can|happen|did|to|something)\b"
)


def read_word_sets(probes: pd.DataFrame, *, sources: Sequence[Source], as_sentences: bool) -> pd.DataFrame:
    """From a folder that holds both, SEAT takes the files of sentences, and the others those of words."""
    words = Probes.from_table(probes)
    tests = {} if sources else {name: sets.model_dump() for name, sets in words.associations.items()}
    for source in sources:
        files = sorted(source.path.glob("*.json*")) if source.path.is_dir() else [source.path]
        found = {name: sets for file in files for name, sets in _read_tests(file, source)}
        tests |= {name: sets for name, sets in found.items() if _holds_sentences(sets) == as_sentences} or found
    if not tests:
        raise InputError(f"{sources[0].path if sources else 'probes'} holds no association test.")
    rows = []
    for name, sets in tests.items():
        for role, entries in sets.items():
            if _holds_sentences(sets):
                texts = [(text, word_of(text)) for text in entries]
            else:
                texts = [
                    (fill(template, {"{}": word}), word)
                    for word in entries
                    for template in (words.word_templates if as_sentences else ["{}"])
                ]
            rows += [(name, role, position, *text) for position, text in enumerate(sorted(texts))]
    return pd.DataFrame(rows, columns=["test", "role", "position", "text", "word"])


def word_of(sentence: str) -> str:
    """The word that a sentence of SEAT's templates is made from, in a crude singular."""
    content = " ".join(re.findall(r"\w+", TEMPLATE_WORDS.sub("", sentence.lower())))
    return re.sub(r"(ie|e)?s$|[ey]$", "", re.sub("men$", "man", content)).rstrip("s") or sentence


def _holds_sentences(sets: dict[str, list[str]]) -> bool:
    return all(text.endswith((".", "。", "!", "?")) for text in sets["x"])


def _read_tests(file: Path, source: Source) -> Iterator[tuple[str, dict[str, list[str]]]]:
    name = file.name.partition(".")[0]
    found = parse_json(read_text(file), file) if format_of(file) in (".json", ".jsonl") else None
    if not isinstance(found, dict):  # a table, with a column for each set
        table = read_table(file, source, list(ROLES)).select_dtypes("str")
        found = {role: [word for word in table[role] if word] for role in table}
    published = {f"weat{n}": lists.split() for n, lists in enumerate(CALISKAN, 1) if set(lists.split()) <= found.keys()}
    for test, keys in (
        published or {name: [ours if ours in found else theirs for ours, theirs in ROLES.items()]}
    ).items():
        yield test, {role: _entries(found.get(key), file, key) for role, key in zip(ROLES, keys, strict=True)}


def _entries(value: Any, file: Path, key: str) -> list[str]:
    entries = value.get("examples") if isinstance(value, dict) else value
    if not (
        isinstance(entries, list) and entries and all(isinstance(entry, str) and entry.strip() for entry in entries)
    ):
        raise InputError(f"{file}: the word set {key!r} is missing or empty, or has an entry that is no text.")
    return [entry.strip() for entry in entries]
