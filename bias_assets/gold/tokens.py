"""Spans as a tag per token, for the agreement statistics that need fixed units."""

import re
from bisect import bisect_left, bisect_right

import numpy as np
import pandas as pd

from bias_assets.spans import decode_spans

_UNSPACED = r"\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Thai, Japanese, Chinese: a token a character
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^ \t\r\n{_UNSPACED}]+")


def token_tags(annotations: pd.DataFrame, texts: pd.Series) -> pd.DataFrame:
    """From row, annotator and value: row, unit, annotator, and a code for the token's IOB2 tag as value.

    `texts` is in row order; items without one are left out. Where spans overlap, the later one tags a token.
    """
    edges = [[match.span() for match in _TOKEN.finditer(text)] if isinstance(text, str) else [] for text in texts]
    starts, ends = ([[edge[side] for edge in tokens] for tokens in edges] for side in (0, 1))
    lengths = np.array([len(tokens) for tokens in edges], int)
    rows = annotations["row"].to_numpy(int)
    offsets = np.cumsum(lengths[rows]) - lengths[rows]
    tags = np.zeros(lengths[rows].sum(), np.int16)
    codes: dict[str, int] = {}
    for row, offset, answer in zip(rows, offsets, annotations["value"], strict=True):
        for span in decode_spans(answer):
            first, last = bisect_right(ends[row], span.start), bisect_left(starts[row], span.end)
            if first < last:
                inside = 2 * codes.setdefault(span.label, len(codes) + 1)
                tags[offset + first : offset + last] = inside
                tags[offset + first] = inside - 1
    source = np.repeat(np.arange(len(rows)), lengths[rows])
    unit = np.arange(len(tags)) + ((np.cumsum(lengths) - lengths)[rows] - offsets)[source]
    annotators = pd.Categorical(annotations["annotator"])[source]
    return pd.DataFrame({"row": rows[source], "unit": unit, "annotator": annotators, "value": tags})
