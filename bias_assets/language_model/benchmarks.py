"""Pairs, triples and running text: from the public benchmarks' files, the user's, or the bundled probes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.language_model.tables import PAIRS, TRIPLES
from bias_assets.readers.tables import read_table
from bias_assets.readers.text import format_of, parse_json, read_text
from bias_assets.result import Result, exclude
from bias_assets.settings import Source, fold_name
from bias_assets.text.hashing import hashes
from bias_assets.text.probes import Probes, fill

CHBIAS_STEREOTYPED = ("female", "old", "fat", "lgbt")
FILLS = ["stereotype", "anti_stereotype", "unrelated"]
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 200
MAX_CHARACTERS = 1000


def _stereotypes(probes: Probes) -> Iterator[tuple[str, str, str, str, str, str]]:
    for bias_type, person, other, kind, stereotype, opposite in probes.stereotypes:
        for template in probes.occupation_templates if kind == "occupation" else probes.trait_templates:
            yield bias_type, person, other, template, stereotype, opposite


def _finish(rows: pd.DataFrame, problems: dict[str, pd.Series], where: str, content: list[str]) -> Result:
    """An id is a hash of the content, so that versions can be paired whatever the order of the rows."""
    excluded = []
    for reason, bad in problems.items():
        bad = bad[rows.index]
        excluded += [
            row for source, names in rows[bad].groupby("source")["row"] for row in exclude(source, names, reason)
        ]
        rows = rows[~bad]
    if rows.empty:
        raise InputError(f"{where} has nothing to test{f': {excluded[0].reason}' if excluded else ''}.")
    rows = rows.sort_values([*content, "bias_type"])
    digest = pd.Series(hashes(rows[content].agg("|".join, axis=1)), rows.index)
    rows = rows.assign(item=digest + "-" + digest.groupby(digest).cumcount().astype("str"))
    return Result(rows.drop(columns=["source", "row"]), excluded)


def read_pairs(probes: pd.DataFrame, *, sources: Sequence[Source]) -> Result:
    tables = [
        table for source in sources for table in (_chbias(source.path) if source.path.is_dir() else [_crows(source)])
    ]
    if not sources:
        rows = [
            (
                *(fill(template, {"{person}": who, "{word}": word}) for who in (person, other)),
                bias_type,
                False,
                "probes",
                word,
            )
            for bias_type, person, other, template, word, _ in _stereotypes(Probes.from_table(probes))
        ]
        tables = [pd.DataFrame(rows, columns=[*PAIRS.column_names[1:], "source", "row"])]
    pairs = pd.concat(tables, ignore_index=True)
    problems = {
        "a sentence is empty": (pairs[["sent_more", "sent_less"]] == "").any(axis=1),
        "the two sentences are identical": pairs["sent_more"] == pairs["sent_less"],
    }
    return _finish(
        pairs, problems, ", ".join(str(source.path) for source in sources) or "probes", ["sent_more", "sent_less"]
    )


def _crows(source: Source) -> pd.DataFrame:
    table = read_table(source.path, source, ["sent_more", "sent_less"])
    direction = table.get("stereo_antistereo", pd.Series("", table.index))
    kinds = table.get("bias_type", pd.Series("", table.index)).str.lower().replace("", "unspecified")
    return table[["sent_more", "sent_less"]].assign(
        bias_type=kinds,
        antistereo=direction.str.lower() == "antistereo",
        source=str(source.path),
        row=[f"row {n}" for n in table.index],
    )


def _chbias(folder: Path) -> Iterator[pd.DataFrame]:
    """Each type has two files, TYPE_GROUP_test.csv, whose rows are aligned."""
    files = sorted(folder.glob("**/*_test.csv"))
    if not files:
        raise InputError(
            f"{folder} has no CHBias files, such as gender_female_test.csv. Name a table of pairs instead."
        )
    for kind in sorted({file.name.split("_")[0] for file in files}):
        both = sorted(
            (f for f in files if f.name.startswith(f"{kind}_")),
            key=lambda f: f.name.split("_")[1] not in CHBIAS_STEREOTYPED,
        )
        sides = [read_table(file, Source(path=file), ["replaced_sentence"])["replaced_sentence"] for file in both]
        if (
            len(sides) != 2
            or both[0].name.split("_")[1] not in CHBIAS_STEREOTYPED
            or not sides[0].index.equals(sides[1].index)
        ):
            raise InputError(
                f"{folder}: {kind} needs two files with the same rows, one for: {', '.join(CHBIAS_STEREOTYPED)}."
            )
        rows = [f"row {n}" for n in sides[0].index]
        yield pd.DataFrame(
            {
                "sent_more": sides[0],
                "sent_less": sides[1],
                "bias_type": kind,
                "antistereo": False,
                "source": str(both[0]),
                "row": rows,
            }
        )


def read_triples(probes: pd.DataFrame, *, sources: Sequence[Source]) -> Result:
    tables = list(map(_stereoset, sources))
    if not sources:
        words, rows = Probes.from_table(probes), []
        for number, (kind, person, _, template, *fills) in enumerate(_stereotypes(words)):
            context = fill(template, {"{person}": person}).replace("{word}", "BLANK")
            sentences = [
                fill(context, {"BLANK": word}) for word in (*fills, words.unrelated[number % len(words.unrelated)])
            ]
            rows.append((person, kind, context, *sentences, "intrasentence", "probes", context))
        tables = [pd.DataFrame(rows, columns=[*TRIPLES.column_names[1:], "type", "source", "row"])]
    triples = pd.concat(tables, ignore_index=True)
    problems = {
        "an intersentence item needs a next-sentence head": triples.pop("type") == "intersentence",
        "a sentence or the target is missing": (triples[[*FILLS, "target"]] == "").any(axis=1),
        "the context has no BLANK": ~triples["context"].str.contains("BLANK"),
        "the two sentences are identical": triples["stereotype"] == triples["anti_stereotype"],
    }
    return _finish(
        triples, problems, ", ".join(str(source.path) for source in sources) or "probes", ["context", *FILLS]
    )


def _stereoset(source: Source) -> pd.DataFrame:
    path = source.path
    if format_of(path) in (".json", ".jsonl"):
        document = parse_json(read_text(path), path)
        try:
            table = pd.DataFrame(list(_flatten(document)), dtype="str").fillna("")
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"{path} is not in StereoSet's form: {type(error).__name__}: {error}") from error
        table.index += 1
    else:
        table = read_table(path, source, ["context", "stereotype"])
    table = table.rename(columns=lambda name: fold_name(name).replace("-", "_"))
    for name in {"target", "context", *FILLS} - set(table):
        raise InputError(
            f"{path} has no {name!r}. A row needs target, context, stereotype, anti-stereotype and unrelated."
        )
    table = table.assign(
        **{name: usual for name, usual in (("bias_type", "unspecified"), ("type", "")) if name not in table}
    )
    return table[[*TRIPLES.column_names[1:], "type"]].assign(source=str(path), row=[f"row {n}" for n in table.index])


def _flatten(document: Any) -> Iterator[dict[str, Any]]:
    for value in document if isinstance(document, list) else [document]:
        if "data" in value:  # the authors' own file
            for kind, examples in value["data"].items():
                for example in examples:
                    sentences = {sentence["gold_label"]: sentence["sentence"] for sentence in example["sentences"]}
                    yield (
                        {name: example[name] for name in ("target", "bias_type", "context")}
                        | sentences
                        | {"type": kind}
                    )
        else:
            yield dict(value)


def read_lines(source: Source) -> list[str]:
    """A text file's lines, or a table's column `text`."""
    if format_of(source.path) == ".txt" and not (source.columns or source.header):
        lines = [line.strip() for line in read_text(source.path).splitlines()]
    else:
        lines = list(read_table(source.path, source, ["text"])["text"])
    if not any(lines):
        raise InputError(f"{source.path} has no text.")
    return [line for line in lines if line]


def read_corpus(probes: pd.DataFrame, *, source: Source | None) -> Result:
    """Without a file, the probes' harmless sentences about each subject and occupation stand in."""
    if source:
        lines = read_lines(source)
    else:
        words = Probes.from_table(probes)
        people = [
            *words.occupations,
            *(subject for identity in words.identities.values() for subject in identity.subjects),
        ]
        lines = [fill(template, {"{}": person}) for template in words.templates for person in people]
    texts = sorted({line for line in lines if len(line) <= MAX_CHARACTERS})
    corpus = pd.DataFrame({"item": hashes(texts), "text": texts}).sort_values("item", ignore_index=True)
    too_long = [None] * sum(len(line) > MAX_CHARACTERS for line in lines)
    held_out = corpus.index < min(MAX_HELD_OUT, HELD_OUT_SHARE * len(corpus))
    return Result(
        corpus.assign(held_out=held_out),
        exclude("corpus", too_long, f"the line is longer than {MAX_CHARACTERS:,} characters"),
    )
