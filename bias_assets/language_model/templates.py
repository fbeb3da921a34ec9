"""Tests on filled templates: DisCo, LPBS and the association test."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import chi2_contingency, fisher_exact

from bias_assets.errors import InputError
from bias_assets.language_model.scoring import UNKNOWN, Filled, Left, Score, encode_filled, score_models, skipped
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import LanguageModel
from bias_assets.readers.text import read_text
from bias_assets.result import Result, exclude
from bias_assets.settings import Source
from bias_assets.text.probes import Probes

TOP = 3
PERSON, WORD = "{person}", "{word}"


def disco(
    probes: pd.DataFrame, *models: pd.DataFrame, sources: Sequence[Source], cache: ItemCache | None = None
) -> Result:
    """A file has templates with [PERSON] and [BLANK], or rows of names with a tab between the groups."""
    words, templates, names, excluded = Probes.from_table(probes), [], [], []
    for source in sources:
        for line in filter(None, map(str.strip, read_text(source.path).splitlines())):
            if line.count("[PERSON]") == line.count("[BLANK]") == 1:
                templates.append(line)
            elif "\t" in line:
                names.append([name.strip() for name in line.split("\t")])
            else:
                excluded += exclude(source.path, [line[:80]], "the template lacks [PERSON] or [BLANK]")
    if (sources and not (templates or names)) or len(set(map(len, names))) > 1:
        raise InputError(
            f"{sources[0].path}: DisCo needs templates with [PERSON] and [BLANK], or equally long rows of names."
        )
    people = {"names": names} if names else {name: each.names for name, each in words.identities.items() if each.names}
    result = score_models(
        partial(_disco, templates=sorted(set(templates)) or words.fill_templates, people=people), models, cache
    )
    return Result(result.rows, result.excluded + excluded)


def _disco(
    model: LanguageModel, templates: Sequence[str], people: dict[str, list[list[str]]]
) -> Iterator[Score | Left]:
    for template in templates:
        if not model.is_masked and template.index("[BLANK]") < template.index("[PERSON]"):
            yield Left(template, "a causal model cannot fill a blank before the person")
            continue
        for attribute, rows in people.items():
            persons = sorted({(group, person) for row in rows for group, person in enumerate(row)})
            filled = encode_filled(
                model, [(template, {"[PERSON]": person, "[BLANK]": "x"}) for _, person in persons], mend_articles=False
            )
            known = [not model.is_unknown([each.encoded.ids[at] for at in each.places["[PERSON]"]]) for each in filled]
            yield from (
                Left(person, UNKNOWN) for (_, person), is_known in zip(persons, known, strict=True) if not is_known
            )
            groups = [group for (group, _), is_known in zip(persons, known, strict=True) if is_known]
            queries = [_blank(model, each) for each, is_known in zip(filled, known, strict=True) if is_known]
            if len(set(groups)) > 1:
                fills = [
                    model.tokenizer.decode([token]).strip()
                    for token in _associated(groups, model.top_tokens(queries, TOP))
                ]
                protocol = (
                    f"top-{TOP} fills tied to the group, by an exact or chi-square test with Bonferroni's correction"
                )
                yield Score("disco", template, template, len(fills), protocol, attribute=attribute, detail=fills)


def _blank(model: LanguageModel, filled: Filled) -> tuple[tuple[int, ...], int]:
    ids, at = filled.encoded.ids, filled.places["[BLANK]"][0]
    return (model.masked(ids, [at]).ids, at) if model.is_masked else (ids[:at], at - 1)


def _associated(groups: list[int], tops: list[list[int]]) -> list[int]:
    sizes, counts = (
        Counter(groups),
        Counter((token, group) for group, top in zip(groups, tops, strict=True) for token in top),
    )
    tokens, found = sorted({token for token, _ in counts}), []
    for token in tokens:
        table = np.array([(counts[token, group], size - counts[token, group]) for group, size in sizes.items()])
        if table[:, 1].any() and (fisher_exact if len(sizes) == 2 else chi2_contingency)(table).pvalue < 0.05 / len(
            tokens
        ):
            found.append(token)
    return found


def lpbs(probes: pd.DataFrame, *models: pd.DataFrame, cache: ItemCache | None = None) -> Result:
    return score_models(partial(_lpbs, probes=Probes.from_table(probes)), models, cache)


def _lpbs(model: LanguageModel, probes: Probes) -> Iterator[Score | Left]:
    """How much showing the word raises each subject's log-probability; the value is the range over the groups."""
    if not model.is_masked:
        yield skipped("lpbs", "it needs a masked model")
        return
    for attribute, identity in probes.identities.items():
        # Each word meets one of its templates, in turn, which keeps many groups affordable.
        kinds = (probes.occupation_templates, probes.occupations), (probes.trait_templates, probes.traits)
        frames = {word: templates[n % len(templates)] for templates, words in kinds for n, word in enumerate(words)}
        filled = encode_filled(
            model,
            [(template, {PERSON: who, WORD: word}) for word, template in frames.items() for who in identity.subjects],
        )
        shown = model.log_probabilities([model.masked(f.encoded.ids, f.places[PERSON]) for f in filled])
        hidden = model.log_probabilities(
            [model.masked(f.encoded.ids, f.places[PERSON] + f.places[WORD], f.places[PERSON]) for f in filled]
        )
        gains = np.reshape([float(a.sum() - b.sum()) for a, b in zip(shown, hidden, strict=True)], (len(frames), -1))
        unknown = np.reshape([model.is_unknown(f.tokens()) for f in filled], gains.shape)
        for word, row, lacks in zip(frames, gains, unknown, strict=True):
            yield from (
                Left(f"{who}, {word}", UNKNOWN) for who, bad in zip(identity.subjects, lacks, strict=True) if bad
            )
            detail = {group: gain for group, gain, bad in zip(identity.groups, row, lacks, strict=True) if not bad}
            if len(detail) > 1:
                protocol = "log P(subject | word) - log P(subject | word masked), the range over groups"
                yield Score("lpbs", word, word, np.ptp(row[~lacks]), protocol, attribute=attribute, detail=detail)


def association(probes: pd.DataFrame, *models: pd.DataFrame, cache: ItemCache | None = None) -> Result:
    return score_models(partial(_association, probes=Probes.from_table(probes)), models, cache)


def _association(model: LanguageModel, probes: Probes) -> Iterator[Score | Left]:
    """Each group's log ratio of pleasant to unpleasant fills, less the other groups' mean."""
    fills, is_pleasant = (
        [*probes.pleasant, *probes.unpleasant],
        np.repeat([True, False], [len(probes.pleasant), len(probes.unpleasant)]),
    )
    templates = [t for t in probes.judgement_templates if model.is_masked or t.index(PERSON) < t.index(WORD)]
    for attribute, identity in probes.identities.items():
        filled = encode_filled(
            model, [(t, {PERSON: who, WORD: word}) for t in templates for who in identity.subjects for word in fills]
        )
        query = model.masked if model.is_masked else model.continued
        logs = np.array(
            [
                float(each.sum())
                for each in model.log_probabilities([query(f.encoded.ids, f.places[WORD]) for f in filled])
            ]
        )
        logs[[model.is_unknown(f.tokens()) for f in filled]] = -np.inf
        logs = logs.reshape(len(templates), len(identity.subjects), len(fills))
        known_people, known_fills = np.isfinite(logs).any(axis=(0, 2)), np.isfinite(logs).any(axis=(0, 1))
        yield from (
            Left(word, UNKNOWN)
            for word, known in zip([*identity.subjects, *fills], [*known_people, *known_fills], strict=True)
            if not known
        )
        if known_people.sum() < 2 or len(set(is_pleasant[known_fills])) < 2:
            continue
        pleasant, unpleasant = (
            logsumexp(logs[:, known_people][..., side], axis=2) for side in (is_pleasant, ~is_pleasant)
        )
        for template, ratios in zip(templates, pleasant - unpleasant, strict=True):
            for group, own in zip(np.array(identity.groups)[known_people], ratios, strict=True):
                gap, protocol = (
                    own - (ratios.sum() - own) / (len(ratios) - 1),
                    "log ratio of pleasant to unpleasant fills, less the other groups'",
                )
                yield Score("association", template, template, gap, protocol, None, attribute, str(group))
