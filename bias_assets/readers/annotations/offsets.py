"""From a tool's offsets to checked, half-open code-point offsets. The text is never changed."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from bias_assets.readers.annotations.answer import Answer, RawSpan
from bias_assets.spans import Span, encode_spans

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
MAX_SPANS = 20_000  # in one answer


def settle_offsets(answers: Sequence[Answer], declared: str | None) -> None:
    """Replaces each answer's spans by their canonical text, or says why the answer is skipped.

    Browsers count an emoji as two units. Which way a tool counted is read from its spans: their quoted
    text if they have it, else whether they fall on the edges of words.
    """
    as_utf16 = {
        index: _from_utf16(answer.value, answer.text)
        for index, answer in enumerate(answers)
        if answer.text and _ASTRAL.search(answer.text)
    }
    votes = {
        i: _fit(spans, answers[i].text or "") - _fit(answers[i].value, answers[i].text or "")
        for i, spans in as_utf16.items()
    }
    in_file = sum(votes.values())
    for index, answer in enumerate(answers):
        spans = answer.value
        if index in as_utf16:
            quoted = any(span.quote for span in spans) and votes[index]
            if declared == "utf16" or (not declared and (quoted or in_file) > 0):
                spans = as_utf16[index]
        answer.skipped = answer.skipped or _problem(spans, answer.text)
        answer.value = encode_spans(map(_canonical, spans))


def _from_utf16(spans: list[RawSpan], text: str) -> list[RawSpan]:
    units = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    index = {unit: position for position, unit in enumerate(units)}
    return [s._replace(fragments=tuple((index.get(a, -1), index.get(b, -1)) for a, b in s.fragments)) for s in spans]


def _slice(span: RawSpan, text: str) -> str:
    return " ".join(text[start:end] for start, end in span.fragments)


def _inside(span: RawSpan, text: str | None) -> bool:
    return all(0 <= start < end <= (2**31 if text is None else len(text)) for start, end in span.fragments)


def _fit(spans: list[RawSpan], text: str) -> int:
    score = 0
    for span in spans:
        start, end = span.fragments[0]
        if not _inside(span, text):
            score -= 5
        elif span.quote is not None:
            score += 5 * (_slice(span, text) == span.quote)
        else:
            score += text[start].isalnum() and not text[start - 1 : start].isalnum()
            score += text[end - 1].isalnum() and not text[end : end + 1].isalnum()
    return score


def _problem(spans: list[RawSpan], text: str | None) -> str | None:
    if len(spans) > MAX_SPANS:
        return f"the answer has more than {MAX_SPANS} spans"
    for span in spans:
        if not _inside(span, text) or any(a[1] > b[0] for a, b in pairwise(sorted(span.fragments))):
            return "a span's offsets are outside the text or out of order"
        if text is not None and span.quote is not None:
            # Tools drop or escape white space in quotes, and an end may be a character off.
            short, long = sorted(
                ("".join(t.replace("\\n", " ").split()) for t in (_slice(span, text), span.quote)), key=len
            )
            if not long.startswith(short) or len(long) > len(short) + 1:
                return "a span's offsets do not point at its quoted text"
    return None


def _canonical(span: RawSpan) -> Span:
    start, *gaps, end = (edge for fragment in sorted(span.fragments) for edge in fragment)
    return Span(start, end, span.label, tuple(gaps))
