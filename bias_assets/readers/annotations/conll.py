"""CoNLL: a token a line, with one tag column per annotator, in IOB1, IOB2, BIOES or BILOU."""

import hashlib
import re
from collections.abc import Sequence
from itertools import accumulate, groupby

from bias_assets.errors import InputError
from bias_assets.readers.annotations.answer import Answer, RawSpan, Request

_TAG = re.compile(r"O|[BIESLU]-\S+|[BIESLU]")
_FIELDS = re.compile(r"[^ \t\r]+")  # other kinds of space can be tokens
Line = tuple[int, list[str]]


def looks_like_conll(text: str) -> bool:
    last = [fields[-1] for line in text[:50_000].split("\n") if len(fields := _FIELDS.findall(line)) > 1]
    return sum(bool(_TAG.fullmatch(field)) for field in last) > len(last) / 3


def read_conll(text: str, request: Request) -> list[Answer]:
    lines = [(number, _split(line)) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1)]
    # "# O" is the token "#"; a comment has no tag.
    lines = [(n, f) for n, f in lines if not (f and f[0].startswith("#") and not _TAG.fullmatch(f[-1]))]
    documents: list[list[list[Line]]] = [[]]
    for kind, run in groupby(lines, lambda line: line[1] and line[1][0] != "-DOCSTART-" and "tokens"):
        if kind == "tokens":
            documents[-1].append(list(run))
        elif kind is False:
            documents.append([])
    token, tags = _columns([line for document in documents for sentence in document for line in sentence], request)

    answers = []
    for document in documents:
        texts = [" ".join(fields[token] for _, fields in sentence) for sentence in document]
        # Named by content, so that layers in another order agree on it.
        name = hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12] if len(documents) > 1 else None
        for sentence, words in zip(document, texts, strict=True):
            starts = [0, *accumulate(len(fields[token]) + 1 for _, fields in sentence)]
            for position, column in enumerate(tags, 1):
                chunks = decode_tags([fields[column] for _, fields in sentence], strict=request.layer.strict_iob2)
                spans = [RawSpan(((starts[first], starts[last] - 1),), label) for first, last, label in chunks]
                annotator = f"A{position}" if len(tags) > 1 else None
                answers.append(Answer(spans, None, words, annotator, position, name))
    return answers


def decode_tags(tags: Sequence[str], *, strict: bool = False) -> list[tuple[int, int, str]]:
    """Half-open token ranges. A stray I- starts an entity, as in conlleval, unless `strict`."""
    chunks: list[tuple[int, int, str]] = []
    is_open = False
    for index, tag in enumerate(tags):
        prefix, label = tag[0], tag[2:] or "ENTITY"
        if prefix in "IEL" and is_open and chunks[-1][2] == label:
            chunks[-1] = (chunks[-1][0], index + 1, label)
        elif prefix == "O" or (strict and prefix in "IEL"):
            is_open = False
            continue
        else:
            chunks.append((index, index + 1, label))
        is_open = prefix in "BI"
    return chunks


def _split(line: str) -> list[str]:
    return (
        [field.strip(" ") for field in line.rstrip(" \t").split("\t")]
        if "\t" in line.strip()
        else _FIELDS.findall(line)
    )


def _columns(lines: list[Line], request: Request) -> tuple[int, list[int]]:
    """The token's column and the tags'. After parts of speech or chunks, only the last column is entities."""
    if not lines:
        raise InputError(f"{request.path} holds no token.")
    widths = sorted(len(fields) for _, fields in lines)
    width = max(2, widths[len(widths) // 2])
    for number, fields in lines:
        if len(fields) != width:
            raise InputError(f"{request.path}, line {number}: {len(fields)} columns where most lines have {width}.")
    token = int(width > 2 and all(fields[0].isdecimal() for _, fields in lines))
    tags = list(range(token + 1, width))
    if any(sum(bool(_TAG.fullmatch(fields[column])) for _, fields in lines) < len(lines) / 2 for column in tags):
        tags = tags[-1:]
    for number, fields in lines:
        for tag in (fields[column] for column in tags):
            if not _TAG.fullmatch(tag):
                raise InputError(f"{request.path}, line {number}: unknown tag {tag!a}. Write O, or B-PER or the like.")
    return token, tags
