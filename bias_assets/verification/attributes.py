"""Groups and conditions: of each utterance, and then of each side of each trial."""

from collections.abc import Mapping, Sequence

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.gold.groups import assign_groups
from bias_assets.readers.tables import drop_repeats, read_table, typed_attribute
from bias_assets.readers.trial_ids import canonical, positions
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import Source, fold_name
from bias_assets.verification.speakers import describe_utterances

GENRE_IN_ID = r"id\d{5}-([a-z_]+)(?:-\d+-\d+)?$"  # CN-Celeb; its enrolments have the genre "enroll"
SIDES = ("enrol", "test")


def label_utterances(
    items: pd.DataFrame,
    *recordings: pd.DataFrame,
    names: Sequence[str],
    bands: Mapping[str, Sequence[float]],
    speakers: Source | None,
    utterances: Source | None,
    required: bool = False,
) -> Result:
    """item, attribute, subgroup. Unless `required`, a name that is found nowhere may yet be a column of the trials."""
    table = describe_utterances(items["item"], utterances, recordings)
    excluded: list[Exclusion] = []
    if speakers:
        of_speaker, excluded = _read_speakers(speakers, items)
        table[of_speaker.columns] = of_speaker
    if "genre" not in table and (genre := canonical(items["item"]).str.extract(GENRE_IN_ID)[0]).notna().any():
        table["genre"] = genre
    for name in names if required else ():
        if fold_name(name) not in table:
            raise InputError(f"The recordings have no attribute {name!r}. {suggest(fold_name(name), table.columns)}")
    found = [name for name in names if fold_name(name) in table]
    for name in map(fold_name, found):
        if not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = typed_attribute(table[name], repr(name))
    groups = assign_groups(table.assign(item=items["item"]), groups=found, bands=bands)
    return Result(groups.rows, excluded + groups.excluded)


def _read_speakers(source: Source, items: pd.DataFrame) -> tuple[pd.DataFrame, list[Exclusion]]:
    columns = source.columns or _speaker_column(source, items["speaker"])
    table = read_table(source.path, source.model_copy(update={"columns": columns}), ["speaker"]).select_dtypes("str")
    table, _ = drop_repeats(table.assign(item=table["speaker"]), ["speaker"], source.path)
    table = table.drop(columns="item").set_index("speaker")
    absent = items.loc[~items["speaker"].isin(table.index), "speaker"].unique()
    if len(absent) == items["speaker"].nunique():
        if "inferred" in items and items["inferred"].all():
            raise InputError(f"The trials' ids reveal no speaker to find in {source.path}. Give them in `utterances`.")
        raise InputError(f"{source.path} has none of the speakers, who have ids such as {absent[0]!r}.")
    found = table.mask(table == "").reindex(items["speaker"]).set_axis(items.index)
    return found, exclude(source.path, absent, "the speaker is missing from the metadata")


def _speaker_column(source: Source, speakers: pd.Series) -> dict[str, str]:
    """Whatever it is called, it is the one column that holds the speakers' ids."""
    table = read_table(source.path, source, []).select_dtypes("str")
    holding = [name for name in table if table[name].isin(speakers.unique()).any()]
    return {"speaker": holding[0]} if "speaker" not in table and len(holding) == 1 and holding != ["item"] else {}


def label_trials(
    trials: pd.DataFrame,
    audited: pd.DataFrame,
    attributes: pd.DataFrame,
    *,
    names: Sequence[str],
    bands: Mapping[str, Sequence[float]],
) -> Result:
    """A column of the trials that names no side describes the enrolment."""
    trials = trials if len(trials) == len(audited) else trials.iloc[audited["trial"]].reset_index(drop=True)
    table, excluded = trials[["trial"]], []
    by_name = {fold_name(name): rows for name, rows in attributes.groupby("attribute")}
    for name in names:
        key = fold_name(name)
        for side in SIDES:
            column = next((c for c in (f"{side}_{key}", key if side == "enrol" else "") if c in trials), None)
            if key in by_name:
                rows = positions(trials[side], by_name[key]["item"])
                table[f"{side}_{key}"] = by_name[key]["subgroup"].array.take(rows, allow_fill=True)
            elif column:
                cells = typed_attribute(trials[column].mask(trials[column] == ""), f"trials, column {column!r}")
                items = pd.DataFrame({"item": trials["trial"].astype("str"), key: cells})
                groups = assign_groups(items, groups=[name], bands=bands)
                table[f"{side}_{key}"] = items["item"].map(groups.rows.set_index("item")["subgroup"])
                excluded += groups.excluded
        if not {f"{side}_{key}" for side in SIDES} & set(table):
            raise InputError(
                f"No attribute {name!r} was found. It must be a column of `speakers`, `utterances`, `recordings` "
                "or `trials`."
            )
    return Result(table, excluded)
