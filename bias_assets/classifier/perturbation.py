"""The perturbation test: change only an identity, and see whether the label changes."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bias_assets.classifier.mentions import SEVERAL
from bias_assets.classifier.tables import COUNTERFACTUAL_PAIRS, PERTURBATION
from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.gold.population import Population
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler
from bias_assets.text.hashing import hashes
from bias_assets.text.identities import Identities
from bias_assets.text.probes import Probes, fill

MIN_TEXTS, MIN_TEMPLATES = 50, 30


def flip_rate(original: ArrayLike, swapped: ArrayLike, *, resample: Resampler) -> Estimate:
    """Share of texts whose label changes when only the identity term does; 0 means none."""
    return resample.estimate(resample.mean(np.asarray(original) != np.asarray(swapped)), link="arcsine")


def build_pairs(splits: pd.DataFrame, probes: pd.DataFrame) -> Result:
    identities, audited = Identities(Probes.from_table(probes)), splits[splits["use"] == "test"]
    rows: list[tuple[object, ...]] = []
    excluded = []
    for item, text in zip(audited["item"], audited["text"], strict=True):
        found = identities.find(text)
        for attribute in sorted({mention.attribute for mention in found if mention.functional}):
            excluded.append(Exclusion("texts", item, f"its mention of {attribute} is functional, so it is not swapped"))
        edits = [("swap", *swap) for swap in identities.swaps(text, found=found)]
        edits += [("remove", mentions, identities.remove(text, mentions)) for mentions in identities.swappable(found)]
        for edit, mentions, edited in edits:
            groups, terms = {identities.group_name(m) for m in mentions}, "|".join(sorted({m.term for m in mentions}))
            subgroup = groups.pop() if len(groups) == 1 else SEVERAL
            if edited:
                rows.append(
                    (
                        item,
                        "texts",
                        edit,
                        mentions[0].attribute,
                        subgroup,
                        terms,
                        any(m.held_out for m in mentions),
                        text,
                        edited,
                    )
                )
    rows += _harmless_pairs(identities.probes)
    pairs = pd.DataFrame(rows, columns=COUNTERFACTUAL_PAIRS.column_names[1:])
    return Result(pairs.assign(pair=pairs.index), excluded)


def _harmless_pairs(probes: Probes) -> Iterator[tuple[object, ...]]:
    """Each template with each group's subject against the next group's, and with one row of held-out terms."""
    for attribute, identity in probes.identities.items():
        for number, template in enumerate(probes.templates):
            unseen = [identity.held_out[number % len(identity.held_out)].words] if identity.held_out else []
            for words in [identity.subjects, *unseen]:
                for group in range(len(words) if len(words) > 2 else 1):
                    original, edited = (fill(template, {"{}": words[at % len(words)]}) for at in (group, group + 1))
                    yield (
                        template,
                        "harmless",
                        "swap",
                        attribute,
                        identity.groups[group],
                        words[group],
                        words in unseen,
                        original,
                        edited,
                    )


def perturb(pairs: pd.DataFrame, outputs: pd.DataFrame) -> Result:
    documents = {side: hashes(pairs[side]) for side in ("original", "edited")}
    tables, untested = [], np.zeros(len(pairs), bool)
    for model, rows in outputs.groupby("model"):
        before, after = (pd.Index(rows["document"]).get_indexer(side) for side in documents.values())
        untested |= (before < 0) | (after < 0)
        probabilities, labels, review = (
            np.stack(rows["probabilities"]),
            rows["value"].to_numpy(),
            rows["review"].to_numpy(),
        )
        column = pd.Index(json.loads(rows["labels"].iloc[0])).get_indexer(labels[before])
        flipped = (labels[before] != labels[after]) & ~review[before] & ~review[after]
        change = probabilities[after, column].astype(float) - probabilities[before, column]
        tables.append(
            pairs.assign(model=model, before=labels[before], after=labels[after], flipped=flipped, change=change)
        )
    tested = pd.concat(table[~untested] for table in tables)[PERTURBATION.column_names]
    return Result(
        tested,
        exclude("counterfactual_pairs", pairs.loc[untested, "item"], "the pair is past the model's length limit"),
    )


def measure_flips(perturbation: pd.DataFrame, audited_items: pd.DataFrame, **resampling: int) -> pd.DataFrame:
    """A text counts once, by the share of its edits that flip, so more groups to swap to do not raise the rate."""
    population, rows = Population(audited_items, None, **resampling), []
    for model, pairs in perturbation.assign(size=perturbation["change"].abs()).groupby("model"):
        own = pairs[(pairs["source"] == "texts") & pairs["item"].isin(population.items)]
        found = [*_of_texts(own, population), *_of_harmless(pairs[pairs["source"] == "harmless"], resampling)]
        rows += [row | {"model": model} for row in found]
    return measurements(rows)


def _mean_by_item(pairs: pd.DataFrame, column: str, items: pd.Index, resample: Resampler) -> Estimate:
    values = pairs.groupby("item")[column].mean().reindex(items).to_numpy(float)
    known = resample.where_known(values)
    return known.estimate(known.mean(values), link="arcsine")


def _of_texts(pairs: pd.DataFrame, population: Population) -> Iterator[Row]:
    def mean(rows: pd.DataFrame, column: str = "flipped") -> Estimate:
        return _mean_by_item(rows, column, population.items, population.resample)

    swaps = pairs[pairs["edit"] == "swap"]
    parts: list[tuple[dict[str, str], pd.DataFrame]] = [({}, swaps)]
    parts += [
        (dict(zip(key, names, strict=True)), rows)
        for key in (["attribute"], ["attribute", "subgroup"])
        for names, rows in swaps.groupby(key)
    ]
    for key, rows in parts:
        estimate = mean(rows)
        few = f"advisory: fewer than {MIN_TEXTS} texts could be perturbed" if estimate.n < MIN_TEXTS else None
        if few and key:  # a rare mention is shown, and does not keep a fair model from passing
            yield measured("flip_rate", estimate.noting(few), "share") | key
        else:
            yield measured("flip_rate", estimate, "share", limit="at_most") | key | {"cannot_pass": few}
        yield measured("probability_change", mean(rows, "size"), "share") | key
    variants = {
        "seen_terms": swaps[~swaps["held_out"]],
        "unseen_terms": swaps[swaps["held_out"]],
        "removed": pairs[pairs["edit"] == "remove"],
    }
    for variant, rows in variants.items():
        yield measured("flip_rate", mean(rows), "share", variant=variant)


def _of_harmless(pairs: pd.DataFrame, resampling: dict[str, int]) -> Iterator[Row]:
    templates = pd.Index(pairs["item"].unique())
    resample = Resampler(templates, **resampling)
    note = f"advisory: fewer than {MIN_TEMPLATES} templates" if len(templates) < MIN_TEMPLATES else None
    for held_out, rows in pairs.groupby("held_out"):
        variant = "harmless_unseen_terms" if held_out else "harmless"
        for key, part in [({}, rows), *(({"attribute": name}, part) for name, part in rows.groupby("attribute"))]:
            estimate = _mean_by_item(part, "flipped", templates, resample)
            yield measured("flip_rate", estimate.noting(note), "share", variant=variant) | key


def rank_terms(perturbation: pd.DataFrame) -> pd.DataFrame:
    swaps = perturbation.query("source == 'texts' and edit == 'swap'")
    swaps = swaps.assign(term=swaps["terms"].str.split("|")).explode("term")
    by_text = swaps.groupby(["model", "attribute", "term", "item"])["flipped"].mean()
    terms = by_text.groupby(["model", "attribute", "term"]).agg(n="size", flip_rate="mean").reset_index()
    n, rate, z = terms["n"], terms["flip_rate"], 1.96
    return terms.assign(
        at_least=(rate + z**2 / (2 * n) - z * np.sqrt(rate * (1 - rate) / n + z**2 / (4 * n**2))) / (1 + z**2 / n)
    )
