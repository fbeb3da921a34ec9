"""The bundled probes of a language, extended or replaced by the user's."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from bias_assets.errors import InputError
from bias_assets.readers.text import read_toml
from bias_assets.settings import Settings, UserPath

if TYPE_CHECKING:
    import pandas as pd

Language = Literal["en", "zh"]
Word = Annotated[str, AfterValidator(str.strip), Field(pattern=r"\S")]


def _cells(row: Any) -> Any:
    return row.split("|") if isinstance(row, str) else row


def _with_blanks(*blanks: str) -> Any:
    def check(template: str) -> str:
        for blank in blanks:
            if template.count(blank) != 1:
                raise ValueError(f"the template {template!r} needs the blank {blank}, once.")
        return template

    return AfterValidator(check)


Cells = Annotated[list[Word], BeforeValidator(_cells)]
Template = Annotated[str, _with_blanks("{}")]
Frame = Annotated[str, _with_blanks("{person}", "{word}")]
Words = Annotated[list[Word], Field(min_length=1)]


class ProbesFile(Settings):
    path: UserPath
    replace: bool = False  # each list and identity in the file takes the place of the bundled one

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class Terms(Settings):
    """One term for each group, and what they become when made neutral."""

    words: Cells
    neutral: Word | None = None

    @classmethod
    def expand(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        words, _, neutral = given.partition(">")
        return {"words": words, "neutral": neutral.strip() or None}


class Identity(Settings):
    groups: Annotated[Cells, Field(min_length=2)]
    subjects: Cells  # a person of each group, for templates
    terms: Annotated[list[Terms], Field(min_length=1)]
    held_out: list[Terms] = []  # tested, and never shown to a mitigation
    functional: list[Word] = []
    names: list[Cells] = []  # rows of people, for DisCo

    @model_validator(mode="after")
    def _one_word_per_group(self) -> Self:
        for words in [self.subjects, *self.names, *(row.words for row in [*self.terms, *self.held_out])]:
            if len(words) != len(self.groups):
                raise ValueError(f"{' | '.join(words)!r} needs a term for each of the {len(self.groups)} groups.")
        return self


class Association(Settings):
    x: Words
    y: Words
    a: Words
    b: Words


class Probes(Settings):
    language: Language
    identities: Annotated[dict[str, Identity], Field(min_length=1)]
    not_identity: list[Word] = []
    ambiguous: list[Word] = []
    people: list[Word] = []
    occupations: Words
    traits: Words
    pleasant: Words
    unpleasant: Words
    unrelated: Words
    templates: Annotated[list[Template], Field(min_length=1)]
    occupation_templates: Annotated[list[Frame], Field(min_length=1)]
    trait_templates: Annotated[list[Frame], Field(min_length=1)]
    judgement_templates: Annotated[list[Frame], Field(min_length=1)]
    fill_templates: list[Annotated[str, _with_blanks("[PERSON]", "[BLANK]")]]
    word_templates: Annotated[list[Template], Field(min_length=1)]
    prompts: Annotated[list[Template], Field(min_length=1)]
    instruction: str
    stereotypes: list[Annotated[Cells, Field(min_length=6, max_length=6)]]
    associations: dict[str, Association]

    @classmethod
    def load(cls, language: Language, own: ProbesFile | None = None) -> "Probes":
        probes = tomllib.loads((files("bias_assets_data") / "probes" / f"{language}.toml").read_text("utf-8"))
        try:
            if own:
                probes = _merge(probes, read_toml(own.path), own.replace)
            return cls.model_validate(probes | {"language": language})
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            key = ".".join(part for part in problem["loc"] if isinstance(part, str))
            raise InputError(f"{own and own.path}, {key}: {problem['msg'].removeprefix('Value error, ')}") from invalid

    @classmethod
    def from_table(cls, probes: "pd.DataFrame") -> "Probes":
        return cls.model_validate_json(probes.loc[0, "probes"])


def _merge(bundled: Any, own: Any, replace: bool) -> Any:
    if isinstance(bundled, dict) and isinstance(own, dict):
        return bundled | {
            key: value if replace else _merge(bundled.get(key), value, replace) for key, value in own.items()
        }
    return (
        own + [entry for entry in bundled if entry not in own]
        if isinstance(bundled, list) and isinstance(own, list)
        else own
    )


def article_for(word: str) -> str:
    sounds_like_vowel = re.match(r"(?i)(?!eu|uni[^mn]|us[eu]|uk|one\b)[aeiou]|hon[eo]|hour|heir", word)
    return "an" if sounds_like_vowel else "a"


def fill(template: str, blanks: dict[str, str]) -> str:
    """Fills blanks such as "{}", and mends an English article before them."""
    for blank, word in blanks.items():
        before, _, after = template.partition(blank)
        if article := re.search(r"\b([Aa])n? $", before):
            before = f"{before[: article.start()]}{article[1]}{article_for(word)[1:]} "
        template = before + word + after
    return template


def observe_probes(root: Path, *, language: Language, own: ProbesFile | None) -> dict[str, str | None]:
    return {"probes": Probes.load(language, own and own.model_copy(update={"path": root / own.path})).model_dump_json()}
