"""Bytes to text, for every reader."""

import gzip
import io
import re
import tomllib
import zlib
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from pydantic_core import from_json

from bias_assets.errors import InputError

MAX_BYTES = 2**30
MAX_TOML_BYTES = 2**22
# What editors and spreadsheets save. A wider choice turns short Western files into other scripts.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]


def read_text(path: Path, *, keep_bom: bool = False) -> str:
    """`keep_bom` is for texts with offsets, in which the mark counts as a character."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if path.stat().st_size > MAX_BYTES or len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise InputError(f"{path} is larger than 1 GiB, the limit for text. Save it as Parquet.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}. Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path in the settings.") from error
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=inf)
    # Valid UTF-8 is UTF-8, even where a guess from letter frequencies says otherwise.
    match = next((match for match in matches if "utf_8" in match.could_be_from_charset), matches.best())
    if match is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return "\ufeff" * (keep_bom and match.bom and match.encoding == "utf_8") + str(match).removeprefix("\ufeff")


def read_toml(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > MAX_TOML_BYTES:
        raise InputError(f"{path} is larger than 4 MiB, the limit for settings.")
    try:
        return tomllib.loads(read_text(path))
    except RecursionError as error:
        raise InputError(f"{path} is not valid TOML: it is nested too deeply.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Write Windows paths with /, or in single quotes." * bool(re.search("escape|hex|Unicode", str(error)))
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error


def format_of(path: Path) -> str:
    """The extension, in lower case and before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_json(path: Path, text: str) -> bool:
    return format_of(path) in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(('{"', '[{"'))


def parse_json(text: str, path: Path) -> Any:
    """One value, or a list with the value of each line; file names do not say which. 200 levels is the limit."""
    try:
        return from_json(text)
    except ValueError as whole:
        values: list[Any] = []
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            try:
                values += [from_json(line.rstrip("\n"))] if line.strip() else []
            except ValueError as error:
                problem = f"line {number}: {error}" if values else whole
                raise InputError(f"{path} is not valid JSON or JSON Lines: {problem}") from error
        return values
