"""Spans, and the canonical text in which an answer is stored: equal answers are equal strings."""

import json
from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    start: int  # half-open, in code points
    end: int
    label: str
    gaps: tuple[int, ...] = ()  # for a discontinuous span, the start and end of each gap


def encode_spans(spans: Iterable[Span]) -> str:
    return json.dumps([span if span.gaps else span[:3] for span in sorted(set(spans))], ensure_ascii=False)


def decode_spans(answer: str) -> list[Span]:
    return [Span(start, end, label, *map(tuple, gaps)) for start, end, label, *gaps in json.loads(answer)]


def trim(span: Span, text: str) -> Span:
    """Without white space at its edges."""
    quote = text[span.start : span.end]
    if not quote.strip():
        return span
    return span._replace(start=span.end - len(quote.lstrip()), end=span.start + len(quote.rstrip()))
