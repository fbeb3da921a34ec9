"""Splitting a text into words. Chinese has no spaces, so it is segmented."""

import re
from itertools import accumulate, pairwise

import rjieba

from bias_assets.text.probes import Language


def word_spans(text: str, language: Language) -> list[tuple[int, int]]:
    if language == "en":
        return [match.span() for match in re.finditer(r"\w+", text)]
    edges = accumulate(map(len, rjieba.cut(text, False)), initial=0)
    return [(start, end) for start, end in pairwise(edges) if text[start].isalnum()]
