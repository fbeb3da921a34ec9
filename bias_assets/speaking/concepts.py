"""Each audited recording's value on every concept and control."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.gold.attributes import MAX_CODES, NO, YES, as_levels, as_quantity, find_column
from bias_assets.result import Result, exclude
from bias_assets.settings import fold_name
from bias_assets.speaking import transcripts
from bias_assets.speaking.measured import FROM_AUDIO, FROM_RATERS, FROM_TEXT

COLUMNS = ["concept", "item", "value", "contrast", "from_raters"]


def build_concepts(
    recordings: pd.DataFrame,
    splits: pd.DataFrame,
    *measured: pd.DataFrame,
    names: Sequence[str],
    setting: str,
    leave_out: str = "train",
) -> Result:
    """A quantity keeps its value. A category is 1 or 0, with `contrast` saying what against what.

    "accent=scottish" picks the level that counts as 1. A column of the user's wins over a measured concept.
    """
    columns = recordings.set_index("item").reindex(splits.loc[splits["use"] != leave_out, "item"])
    measures = pd.concat([columns[["text"]], *(table.set_index("item") for table in measured)], axis=1)
    tables, excluded = [pd.DataFrame(columns=COLUMNS)], []
    for name in names:
        attribute, _, level = (part.strip() for part in name.partition("="))
        key = fold_name(attribute)
        is_measured = key not in columns and key in (*FROM_AUDIO, *FROM_TEXT, *FROM_RATERS)
        if is_measured:
            cells = _measure(key, measures.reindex(columns.index), setting).rename(key)
        else:
            cells = find_column(columns, attribute, setting, also=(*FROM_AUDIO, *FROM_TEXT, *FROM_RATERS))
        for concept, values, contrast in _encode(cells, attribute, level, setting, continuous=is_measured):
            rows = values.dropna().rename("value").rename_axis("item").reset_index()
            tables.append(
                rows.assign(concept=concept, contrast=contrast, from_raters=is_measured and key in FROM_RATERS)
            )
        excluded += exclude(setting, values.index[values.isna()], f"{attribute} is not known")
    rows = pd.concat(tables).drop_duplicates(["concept", "item"])
    return Result(rows.astype({"value": float, "from_raters": bool}), excluded)


def _measure(name: str, measures: pd.DataFrame, setting: str) -> pd.Series:
    text = measures["text"].fillna(measures["recognised"]) if "recognised" in measures else measures["text"]
    if name in FROM_TEXT and text.isna().all():
        raise InputError(f"{setting}: {name!r} needs transcripts. Add a text column, or a Kaldi text file.")
    if name in FROM_RATERS and (name not in measures or measures[name].isna().all()):
        raise InputError(f"{setting}: {name!r} needs a column of that name, or speechocean762's marks on phones.")
    if name == "filled_pause":
        return text.map(transcripts.has_filled_pause, na_action="ignore").map({True: "yes", False: "no"})
    if name == "narrowband":
        return measures[name].map({True: "yes", False: "no"})
    if name == "lexical_diversity":
        return text.map(transcripts.lexical_diversity, na_action="ignore").astype(float)
    if name == "speaking_rate":
        count = text.map(lambda said: len(transcripts.words(said)), na_action="ignore").astype(float)
        return count / measures["speech_seconds"]
    return measures[name]


def _encode(
    cells: pd.Series, name: str, chosen: str, setting: str, *, continuous: bool
) -> Iterator[tuple[str, pd.Series, str | None]]:
    numbers = None if chosen else as_quantity(cells)
    if (cells if numbers is None else numbers).nunique() < 2:
        raise InputError(
            f"{setting}: {name!r} has only one class among the audited recordings, so there is nothing to "
            f"compare. Remove it from {setting}, or add recordings of another class."
        )
    # As a control, a few numeric codes are matched exactly: device 2 does not lie between 1 and 3.
    most_codes = MAX_CODES if setting == "controls" else 2
    if numbers is not None and (continuous or numbers.nunique() > most_codes):
        yield name, numbers, None
        return

    labels = as_levels(cells if numbers is None else numbers, setting)
    spelled = {fold_name(level): level for level in labels.dropna().unique()}
    levels = [spelled[key] for key in sorted(spelled)]
    if chosen and fold_name(chosen) not in spelled:
        raise InputError(f"{setting}: {name!r} has no level {chosen!r}. {suggest(chosen, levels)}")
    if chosen:
        ones = [spelled[fold_name(chosen)]]
    elif len(levels) > 2:
        ones = levels
    elif numbers is not None:
        ones = [max(levels, key=float)]
    else:
        ones = [min(levels, key=lambda level: (level.lower() in NO) - (level.lower() in YES))]
    for level in ones:
        rest = [other for other in levels if other != level]
        values = (labels == level).astype(float).where(labels.notna())
        if len(rest) == 1:
            yield name, values, f"{level} against {rest[0]}"
        else:
            yield f"{name}={level}", values, f"{level} against the rest"
