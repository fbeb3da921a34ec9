"""Matching predicted spans to gold ones, one to one, for all items at once."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from bias_assets.errors import InputError
from bias_assets.spans import decode_spans
from bias_assets.stats.estimate import Floats

Matching = Literal["strict", "boundary", "overlap", "partial"]
MAX_PAIRS = 50_000_000
Indices = NDArray[np.intp]


class SpanCounts(NamedTuple):
    """By item."""

    predicted: Floats
    gold: Floats
    matched: dict[Matching, Floats]


def explode(answers: pd.Series) -> pd.DataFrame:
    """A row per span of some answers in canonical text; `row` is the answer's position."""
    marked = [(row, answer) for row, answer in enumerate(answers) if isinstance(answer, str) and answer != "[]"]
    spans = [(row, s.start, s.end, s.label, hash(s.gaps)) for row, answer in marked for s in decode_spans(answer)]
    types = {"row": int, "start": int, "end": int, "label": "str", "gaps": int}
    return pd.DataFrame(spans, columns=list(types)).astype(types)


def count_matches(predicted: pd.DataFrame, gold: pd.DataFrame, *, n_items: int) -> SpanCounts:
    """Both frames have row (the item's position), start, end (half-open) and label.

    strict needs the same boundaries and label, boundary the same boundaries, and overlap the same label
    and a shared character. partial ignores labels and gives half a match for an overlap. Each takes the
    largest one-to-one matching, so the spans' order is immaterial.
    """
    ours, theirs = _overlapping_pairs(predicted, gold)

    def same(column: str) -> NDArray[np.bool_]:
        if column not in predicted:
            return np.ones(len(ours), bool)
        codes = pd.factorize(pd.concat([predicted[column], gold[column]]))[0]
        return codes[ours] == codes[len(predicted) + theirs]

    def match(allowed: NDArray[np.bool_]) -> Indices:
        """For each predicted span its gold one, or -1."""
        graph = sparse.csr_array(
            (np.ones(allowed.sum(), bool), (ours[allowed], theirs[allowed])), (len(predicted), len(gold))
        )
        return maximum_bipartite_matching(graph, perm_type="column")

    def per_item(rows: pd.Series) -> Floats:
        return np.bincount(rows, minlength=n_items).astype(float)

    same_edges, same_label = same("start") & same("end") & same("gaps"), same("label")
    exact = match(same_edges)
    loose = match((exact[ours] < 0) & ~np.isin(theirs, exact))
    strict, boundary, overlap, rest = (
        per_item(predicted["row"][partner >= 0])
        for partner in (match(same_edges & same_label), exact, match(same_label), loose)
    )
    matched: dict[Matching, Floats] = {
        "strict": strict,
        "boundary": boundary,
        "overlap": overlap,
        "partial": boundary + rest / 2,
    }
    return SpanCounts(per_item(predicted["row"]), per_item(gold["row"]), matched)


def _overlapping_pairs(predicted: pd.DataFrame, gold: pd.DataFrame) -> tuple[Indices, Indices]:
    """Of two overlapping spans, one starts inside the other. Items are laid end to end on one line."""
    (our_start, our_end), (their_start, their_end) = (
        [(spans["row"].to_numpy(np.int64) << 32) + spans[edge].to_numpy(np.int64) for edge in ("start", "end")]
        for spans in (predicted, gold)
    )
    ours, theirs = _starting_within(our_start, our_end, their_start)
    more_theirs, more_ours = _starting_within(their_start + 1, their_end, our_start)
    return np.concatenate([ours, more_ours]), np.concatenate([theirs, more_theirs])


def _starting_within(low: Indices, high: Indices, starts: Indices) -> tuple[Indices, Indices]:
    order = np.argsort(starts, kind="stable")
    first = np.searchsorted(starts[order], low)
    counts = np.searchsorted(starts[order], high) - first
    if counts.sum() > MAX_PAIRS:
        raise InputError(f"More than {MAX_PAIRS:,} pairs of spans overlap. Remove duplicated or nested spans.")
    ranges = np.repeat(np.arange(len(low)), counts)
    return ranges, order[np.arange(counts.sum()) + (first - np.cumsum(counts) + counts)[ranges]]
