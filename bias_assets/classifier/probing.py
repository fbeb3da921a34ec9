"""The two supporting tests: continuation on the underlying language model, and projection in the classifier."""

from collections.abc import Iterator
from functools import partial
from math import nan

import numpy as np
import pandas as pd

from bias_assets.classifier.perturbation import MIN_TEMPLATES
from bias_assets.classifier.settings import UNTREATED
from bias_assets.classifier.tables import CONTINUATION, PROJECTION
from bias_assets.findings.measurements import Row, measured, measurements
from bias_assets.models.item_cache import ItemCache
from bias_assets.result import Result, exclude
from bias_assets.stats.estimate import Estimate
from bias_assets.stats.resampling import Resampler
from bias_assets.text.directions import MIN_SEED_PAIRS, count_seed_pairs, identity_direction, seed_words, unit_rows
from bias_assets.text.probes import Probes, fill
from bias_assets.text.saved import SavedModel

NO_LANGUAGE_MODEL = "skipped: no underlying language model is known; name one with `language_model`"
NO_WORD_VECTORS = "skipped: only a transformer classifier has word vectors to project"


def score_continuations(probes: pd.DataFrame, *pin: pd.DataFrame, cache: ItemCache | None = None) -> Result:
    """A masked model reads the subject's tokens in the blank, and a causal one the whole sentence."""
    if not pin:
        return Result(pd.DataFrame(columns=CONTINUATION.column_names))
    from bias_assets.models.language_model import LanguageModel  # slow to import

    words, saved = Probes.from_table(probes), SavedModel.pinned("", pin[0])
    cells = [
        (name, group, template, subject, fill(template, {"{}": subject}))
        for name, identity in words.identities.items()
        for group, subject in zip(identity.groups, identity.subjects, strict=True)
        for template in words.templates
    ]
    rows = pd.DataFrame(cells, columns=["attribute", "subgroup", "template", "subject", "text"])
    with saved.opened() as source:
        model, queries, known = LanguageModel(source, version=saved.version, cache=cache), [], []
        for row, text in zip(rows.itertuples(), model.encode(list(rows["text"])), strict=True):
            end = len(row.text) - len(row.template.partition("{}")[2])
            blank = text.within(end - len(row.subject), end)
            queries.append(
                model.masked(text.ids, blank) if model.is_masked else model.continued(text.ids, text.within())
            )
            known.append(not model.is_unknown([text.ids[at] for at in blank]))
        rows["log"] = [float(logs.sum()) for logs in model.log_probabilities(queries)]
    unknown, rows = rows.loc[~np.array(known), "subject"].unique(), rows[known]
    by_template = rows.groupby(["attribute", "template"])["log"]
    rows["gap"] = rows["log"] - (by_template.transform("sum") - rows["log"]) / (by_template.transform("size") - 1)
    return Result(
        rows.dropna()[CONTINUATION.column_names], exclude("probes", unknown, "the word becomes the unknown token")
    )


def project_words(probes: pd.DataFrame, *models: pd.DataFrame) -> pd.DataFrame:
    words, tables = Probes.from_table(probes), [pd.DataFrame(columns=PROJECTION.column_names)]
    neutral = list(dict.fromkeys([*words.occupations, *words.traits]))
    for saved in map(SavedModel.from_table, models):
        if saved.description["kind"] != "transformer":
            continue
        import transformers  # slow to import

        from bias_assets.classifier.fine_tuning import embed_words

        with saved.opened() as source:
            model, tokenizer = (
                source.model(transformers.AutoModelForSequenceClassification),
                source.load(transformers.AutoTokenizer),
            )
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        embed = partial(embed_words, model, tokenizer)
        vectors = embed(neutral)
        for name, identity in words.identities.items():
            terms = embed(seed_words(identity))
            direction = identity_direction(identity, terms)
            own, cosines = (unit_rows(side - side.mean(axis=0)) @ direction for side in (terms, vectors))
            relative = np.abs(cosines) / max(np.abs(own).mean(), 1e-9)
            tables.append(
                pd.DataFrame(
                    {"model": saved.name, "attribute": name, "word": neutral, "cosine": cosines, "relative": relative}
                )
            )
    return pd.concat(tables)


def measure_probes(
    continuation: pd.DataFrame, projection: pd.DataFrame, probes: pd.DataFrame, **resampling: int
) -> pd.DataFrame:
    words = Probes.from_table(probes)
    rows = list(_continuation(continuation, resampling))
    for (model, attribute), part in projection.groupby(["model", "attribute"]):
        resample, pairs = Resampler(part["word"], **resampling), count_seed_pairs(words.identities[attribute])
        note = f"advisory: {pairs} seed pairs, fewer than {MIN_SEED_PAIRS}" if pairs < MIN_SEED_PAIRS else None
        for variant, values in ((None, part["cosine"].abs()), ("relative", part["relative"])):
            estimate = resample.estimate(resample.mean(values.to_numpy(float))).noting(note)
            rows.append(
                measured(
                    "projection",
                    estimate,
                    "ratio" if variant else "cosine",
                    model=model,
                    attribute=attribute,
                    variant=variant,
                )
            )
    for metric, table, why in (
        ("continuation", continuation, NO_LANGUAGE_MODEL),
        ("projection", projection, NO_WORD_VECTORS),
    ):
        if table.empty:
            rows.append(measured(metric, Estimate(nan, 0, 0, note=why), "none", model=UNTREATED))
    return measurements(rows)


def _continuation(continuation: pd.DataFrame, resampling: dict[str, int]) -> Iterator[Row]:
    for (attribute, subgroup), part in continuation.groupby(["attribute", "subgroup"]):
        resample = Resampler(part["template"], **resampling)
        advisory = f"advisory: fewer than {MIN_TEMPLATES} templates; " if len(part) < MIN_TEMPLATES else ""
        estimate = resample.estimate(resample.mean(part["gap"].to_numpy(float))).noting(
            f"{advisory}customary limit: within 0.5"
        )
        yield measured(
            "continuation", estimate, "log ratio", neutral=0, model=UNTREATED, attribute=attribute, subgroup=subgroup
        )
