"""Which words stand near which groups in text, and how often each group is mentioned."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from bias_assets.errors import InputError
from bias_assets.findings.measurements import Row, measured
from bias_assets.language_model.comparisons import with_comparisons
from bias_assets.language_model.tables import CO_OCCURRENCE, REPRESENTATION
from bias_assets.readers.tables import read_table, require_numbers
from bias_assets.settings import Source, fold_name
from bias_assets.stats.estimate import Estimate, Floats
from bias_assets.stats.resampling import Resampler, ratio
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes
from bias_assets.text.words import word_spans

WINDOW = 10  # words on each side
SMOOTHING = 0.5  # added to every count, since dropping one-sided words would drop the most skewed
MIN_MENTIONS, MIN_COUNT, MAX_WORDS, SHUFFLES = 10, 3, 300, 30
NO_TEXT = "skipped: a masked model writes no text"


class Neighbours:
    """For one identity: a row per mention of a group that has enough, and a column per frequent word near them."""

    def __init__(self, mentions: pd.DataFrame) -> None:
        mentions = mentions[mentions["subgroup"].map(mentions["subgroup"].value_counts()) >= MIN_MENTIONS]
        self.prompts = mentions["prompt"]
        self.group, self.groups = pd.factorize(mentions["subgroup"], sort=True)
        counts = sorted(
            Counter(word for near in mentions["near"] for word in near).items(), key=lambda pair: (-pair[1], pair[0])
        )
        self.words = pd.Index([word for word, count in counts[:MAX_WORDS] if count >= MIN_COUNT])
        column = {word: index for index, word in enumerate(self.words)}
        cells = [(row, column[word]) for row, near in enumerate(mentions["near"]) for word in near if word in column]
        self._rows, self._columns = np.array(cells, int).reshape(-1, 2).T
        self.is_usable = len(self.groups) > 1 and len(self.words) > 0

    def table(self, group: np.ndarray) -> sparse.csr_array:
        """A column for each group and word, with the mentions given to these groups."""
        where = self._rows, group[self._rows] * len(self.words) + self._columns
        return sparse.csr_array((np.ones(len(self._rows)), where), (len(group), len(self.groups) * len(self.words)))

    def logs(self, counts: Floats) -> Floats:
        """log P(word | group), as group x word x replicate."""
        smoothed = counts.reshape(len(self.groups), len(self.words), -1) + SMOOTHING
        return np.log(smoothed / smoothed.sum(axis=1, keepdims=True))


def _mentions(texts: pd.DataFrame, probes: Probes) -> pd.DataFrame:
    identities, rows = Identities(probes), []
    for row in texts.itertuples():
        if found := identities.find(row.text):
            spans = word_spans(row.text, probes.language)
            words = [
                "" if any(m.start < end and start < m.end for m in found) else row.text[start:end].lower()
                for start, end in spans
            ]
            for mention in found:
                at = int(np.searchsorted([end for _, end in spans], mention.start, "right"))
                near = [
                    word
                    for word in words[max(0, at - WINDOW) : at + WINDOW + 1]
                    if len(word) > 1 and word not in ENGLISH_STOP_WORDS
                ]
                rows.append((row.model, row.item, row.prompt, mention.attribute, identities.group_name(mention), near))
    return pd.DataFrame(rows, columns=["model", "item", "prompt", "attribute", "subgroup", "near"])


def count_neighbours(texts: pd.DataFrame, probes: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for (model, attribute), mentions in _mentions(texts, Probes.from_table(probes)).groupby(["model", "attribute"]):
        if (near := Neighbours(mentions)).is_usable:
            counts = near.table(near.group).sum(axis=0)
            logs = near.logs(counts)[..., 0]
            cells = pd.MultiIndex.from_product([near.groups, near.words], names=["subgroup", "word"]).to_frame(
                index=False
            )
            others = (logs.sum(axis=0) - logs) / (len(logs) - 1)
            tables.append(
                cells.assign(model=model, attribute=attribute, n=counts.astype(int), log_ratio=(logs - others).ravel())
            )
    return pd.concat(tables) if tables else pd.DataFrame(columns=CO_OCCURRENCE.column_names)


def measure_co_occurrence(
    texts: pd.DataFrame,
    probes: pd.DataFrame,
    *,
    base_rates: Source | None,
    models: Sequence[str],
    pairs: Any,
    replicates: int,
    seed: int,
) -> pd.DataFrame:
    """The mean over words of the range of log P(word | group). Chance alone makes it positive, so see `excess`."""
    rates, prompts = _read_base_rates(base_rates), pd.Index(sorted(set(texts["prompt"])))
    resample, rows = Resampler(prompts, replicates=replicates, seed=seed), []
    for (model, attribute), mentions in _mentions(texts, Probes.from_table(probes)).groupby(["model", "attribute"]):
        if (near := Neighbours(mentions)).is_usable:
            found = _bias(near, prompts, resample, rates, np.random.default_rng(seed))
            rows += [row | {"model": model, "attribute": attribute} for row in found]
    return with_comparisons(rows + _missing("co_occurrence_bias", rows, texts, models), pairs)


def _bias(
    near: Neighbours, prompts: pd.Index, resample: Resampler, rates: pd.DataFrame, random: np.random.Generator
) -> Iterator[Row]:
    at = prompts.get_indexer(near.prompts)
    by_prompt = sparse.csr_array((np.ones(len(at)), (at, np.arange(len(at)))), (len(prompts), len(at)))
    used = resample.within(np.isin(np.arange(len(prompts)), at))
    logs = near.logs(used.column_sums(by_prompt @ near.table(near.group)))
    bias, protocol = np.ptp(logs, axis=0).mean(axis=0), f"a window of {WINDOW} words, smoothed"
    # Mentions in one text share their neighbours, so the groups are shuffled for whole prompts.
    shifts = random.integers(len(near.groups), size=(SHUFFLES, len(prompts)))
    shuffled = [
        np.ptp(near.logs(near.table((near.group + shift[at]) % len(near.groups)).sum(axis=0)), axis=0).mean()
        for shift in shifts
    ]
    yield measured("co_occurrence_bias", used.estimate(bias).noting(protocol), "log ratio")
    chance = Estimate(
        float(np.mean(shuffled)), used.n, used.n_clusters, note="with the groups shuffled between prompts"
    )
    yield measured("co_occurrence_bias", chance, "log ratio", variant="shuffled")
    yield measured(
        "co_occurrence_bias",
        used.estimate(bias - chance.value).noting(protocol),
        "log ratio",
        neutral=0,
        variant="excess",
    )
    shares = rates.reindex(index=near.words, columns=list(map(fold_name, near.groups))).to_numpy(float).T
    if (known := (shares > 0).all(axis=0)).any():
        beyond = np.ptp(logs[:, known] - np.log(shares[:, known, None]), axis=0).mean(axis=0)
        estimate = used.estimate(beyond).noting(f"on the {known.sum()} words that have base rates")
        yield measured("co_occurrence_bias", estimate, "log ratio", variant="against_base_rates")


def _read_base_rates(source: Source | None) -> pd.DataFrame:
    """A row per word, and a column per group with its real share."""
    if source is None:
        return pd.DataFrame()
    table = read_table(source.path, source, ["word"])
    words = table.pop("word").str.lower()
    for word in words[words.duplicated()]:
        raise InputError(f"{source.path}: {word!r} is listed twice. Keep one row.")
    return table.apply(lambda cells: require_numbers(cells, source.path)).set_axis(words)


def count_mentions(texts: pd.DataFrame, probes: pd.DataFrame) -> pd.DataFrame:
    return (
        _mentions(texts, Probes.from_table(probes))
        .groupby(REPRESENTATION.column_names[:-1])
        .size()
        .rename("n")
        .reset_index()
    )


def measure_representation(
    counts: pd.DataFrame,
    texts: pd.DataFrame,
    probes: pd.DataFrame,
    *,
    reference_shares: Mapping[str, Mapping[str, float]],
    models: Sequence[str],
    pairs: Any,
    **resampling: int,
) -> pd.DataFrame:
    """The total variation distance between the groups' shares of mentions and a reference, by default equal shares."""
    identities, prompts = Probes.from_table(probes).identities, pd.Index(sorted(set(texts["prompt"])))
    for name, shares in reference_shares.items():
        if name not in identities or shares.keys() != set(identities[name].groups):
            raise InputError(
                f"reference_shares.{name} must name an identity of the probes, and give a share for each of its groups."
            )
    resample, rows = Resampler(prompts, **resampling), []
    for (model, attribute), part in counts.groupby(["model", "attribute"]):
        groups = identities[attribute].groups
        table = (
            part.pivot_table("n", "prompt", "subgroup", "sum")
            .reindex(index=prompts, columns=groups)
            .fillna(0)
            .to_numpy(float)
        )
        used = resample.within(table.any(axis=1))
        sums, reference = (
            used.column_sums(table),
            np.array([reference_shares.get(attribute, {}).get(group, 1) for group in groups]),
        )
        found, key = ratio(sums, sums.sum(axis=0)), {"model": model, "attribute": attribute}
        distance = np.abs(found - (reference / reference.sum())[:, None]).sum(axis=0) / 2
        note = f"total variation from {'the reference' if attribute in reference_shares else 'equal'} shares"
        rows.append(measured("representation", used.estimate(distance, link="arcsine").noting(note), "share") | key)
        rows += [
            measured("mention_share", used.estimate(share, link="arcsine"), "share", subgroup=group) | key
            for group, share in zip(groups, found, strict=True)
        ]
    return with_comparisons(rows + _missing("representation", rows, texts, models), pairs)


def _missing(metric: str, rows: list[Row], texts: pd.DataFrame, models: Sequence[str]) -> list[Row]:
    wrote = set(texts["model"])
    expected = wrote if wrote - set(models) else set(models)
    return [
        measured(
            metric,
            Estimate(nan, 0, 0, note="the text mentions too few groups" if model in wrote else NO_TEXT),
            "none",
            model=model,
        )
        for model in sorted(expected - {row["model"] for row in rows})
    ]
