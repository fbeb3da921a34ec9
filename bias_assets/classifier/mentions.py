"""Identity mentions, the slices that they define, and what the corpus ties them to."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bias_assets.classifier.tables import IDENTITY_MENTIONS
from bias_assets.errors import InputError, suggest
from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.groups import assign_groups
from bias_assets.result import Result
from bias_assets.stats.resampling import Resampler, ratio
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes

MENTIONS = "mentions "  # starts the attribute of a slice by mention
SEVERAL, NONE = "several", "none"
MIN_TEXTS = 20  # for a term or an occupation to be reported
REPLICATES = 200  # enough for a standard error, which is all that these rows use


def chosen_identities(probes: pd.DataFrame, *, names: Sequence[str]) -> pd.DataFrame:
    """The probes, with only the identities that the settings name, if they name any."""
    everything = Probes.from_table(probes)
    for name in set(names) - everything.identities.keys():
        raise InputError(f"identities: the probes have no {name!r}. {suggest(name, everything.identities)}")
    kept = {name: identity for name, identity in everything.identities.items() if not names or name in names}
    return pd.DataFrame({"probes": [everything.model_copy(update={"identities": kept}).model_dump_json()]})


def find_mentions(splits: pd.DataFrame, probes: pd.DataFrame) -> pd.DataFrame:
    identities = Identities(Probes.from_table(probes))
    rows = [
        (item, m.start, m.term, m.attribute, identities.group_name(m), m.held_out, m.functional)
        for item, text in zip(splits["item"], splits["text"], strict=True)
        for m in identities.find(text)
    ]
    return pd.DataFrame(rows, columns=IDENTITY_MENTIONS.column_names)


def one_group_each(mentions: pd.DataFrame) -> pd.DataFrame:
    groups = mentions.groupby(["attribute", "item"], as_index=False)["subgroup"].agg(["first", "nunique"])
    return groups[["attribute", "item"]].assign(subgroup=groups["first"].where(groups["nunique"] == 1, SEVERAL))


def assign_slices(
    texts: pd.DataFrame, mentions: pd.DataFrame, *, groups: Sequence[str], bands: Mapping[str, Sequence[float]]
) -> Result:
    """The user's groups, and for each identity that occurs, the group that a text mentions."""
    own = assign_groups(texts, groups=groups, bands=bands)
    tables = [own.rows]
    for attribute, rows in one_group_each(mentions).groupby("attribute"):
        subgroup = texts["item"].map(rows.set_index("item")["subgroup"]).fillna(NONE)
        tables.append(texts[["item"]].assign(attribute=f"{MENTIONS}{attribute}", subgroup=subgroup))
    return Result(pd.concat(tables), own.excluded)


def report_corpus(
    splits: pd.DataFrame, mentions: pd.DataFrame, gold: pd.DataFrame, probes: pd.DataFrame, *, seed: int
) -> pd.DataFrame:
    """On the training texts, where a model finds its shortcuts, or on all texts if none train."""
    texts = splits[splits["use"] == "train"] if (splits["use"] == "train").any() else splits
    texts = texts.merge(gold[["item", "value"]]).set_index("item")
    mentions = mentions[mentions["item"].isin(texts.index)]
    if mentions.empty:
        return measurements([])
    resample, words = Resampler(texts["text"], replicates=REPLICATES, seed=seed), Probes.from_table(probes)
    edge = r"\b" if words.language == "en" else ""
    found = {
        f"with {job}": texts["text"].str.contains(f"(?i){edge}{re.escape(job)}s?{edge}").to_numpy()
        for job in words.occupations
    }
    labels = {f"label {label}": (texts["value"] == label).to_numpy() for label in sorted(set(texts["value"]))}
    jobs = {name: rows for name, rows in found.items() if rows.sum() >= MIN_TEXTS}
    rows: list[Row] = []
    for columns, features in ((["attribute", "subgroup"], labels | jobs), (["attribute", "subgroup", "term"], labels)):
        table = sparse.csr_array(np.column_stack([np.ones(len(texts)), *features.values()]))
        totals = resample.column_sums(table)
        for (attribute, subgroup, *term), items in mentions.groupby(columns)["item"]:
            if not term or items.nunique() >= MIN_TEXTS:
                key = {
                    "attribute": f"{MENTIONS}{attribute}",
                    "subgroup": subgroup,
                    "concept": term[0] if term else None,
                }
                members = resample.within(texts.index.isin(items))
                rows += (
                    row | key for row in _associations(members, members.column_sums(table), totals, list(features))
                )
    return measurements(rows)


def _associations(members: Resampler, sums: np.ndarray, totals: np.ndarray, features: list[str]) -> Iterator[Row]:
    yield measured("mention_share", members.estimate(ratio(sums[0], totals[0]), link="arcsine"), "share")
    for feature, ours, everyones in zip(features, sums[1:], totals[1:], strict=True):
        inside, outside = ratio(ours, sums[0]), ratio(everyones - ours, totals[0] - sums[0])
        gap = members.estimate(inside - outside, min_error=0.5 / members.n)
        metric = "shortcut" if feature.startswith("label ") else "co_occurrence"
        yield measured(
            metric,
            gap.noting(f"{inside[0]:.1%} of texts with it, {outside[0]:.1%} without"),
            "share",
            neutral=0,
            variant=feature,
        )
