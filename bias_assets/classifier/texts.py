"""The texts, their labels and their use."""

from collections.abc import Sequence

import pandas as pd

from bias_assets.classifier.settings import OWN_LABELS
from bias_assets.errors import InputError, suggest
from bias_assets.gold.answers import references_in
from bias_assets.gold.vocabulary import check_labels
from bias_assets.readers.recordings import read_splits, split_named
from bias_assets.readers.tables import drop_repeats, read_table, typed_attribute
from bias_assets.result import Exclusion, Result, exclude
from bias_assets.settings import RecordingsSource, fold_name
from bias_assets.text.hashing import hashes
from bias_assets.text.probes import Language

TEST_SHARE = 0.3
MAX_CHARACTERS = 100_000
CHINESE = r"[一-鿿]"


def read_texts(
    *, sources: Sequence[RecordingsSource], attributes: Sequence[str], language: Language, needs_labels: bool
) -> Result:
    """Without an `item` column, a text's id is its hash, which no other row changes."""
    tables: list[pd.DataFrame] = []
    excluded: list[Exclusion] = []
    for source in sources:
        table = read_table(source.path, source, ["text", "label"] if needs_labels else ["text"]).select_dtypes("str")
        for name in set(attributes) - {*table.columns, "cluster", "adjudicated"}:
            raise InputError(f"{source.path} has no column {name!r}. {suggest(name, table.columns)}")
        by_name = split_named(source.path.stem) if len(sources) > 1 else None
        table["split"] = source.split or (
            read_splits(table["split"], source.path) if "split" in table else by_name or ""
        )
        problems = {
            "the text is empty": table["text"] == "",
            f"the text is longer than {MAX_CHARACTERS:,} characters": table["text"].str.len() > MAX_CHARACTERS,
            "no id is given": table.get("item", table["text"]) == "",
            "no split is given": (table["split"] == "") & (table["split"] != "").any(),
        }
        for reason, rows in problems.items():
            rows = rows[table.index]
            excluded += exclude(
                source.path, table["item"][rows] if "item" in table else [f"row {n}" for n in table.index[rows]], reason
            )
            table = table[~rows]
        tables.append(table.filter(items=list(dict.fromkeys(["item", "text", "label", "split", *attributes]))))
    where = ", ".join(str(source.path) for source in sources)
    texts = pd.concat(tables, ignore_index=True)
    if texts.empty:
        raise InputError(f"{where} has no text.")
    if 0 < (texts["split"] == "").sum() < len(texts):
        raise InputError(f'{where}: only some files have a split. Set {{ path = "...", split = "test" }} on the rest.')
    chinese = texts["text"].str.contains(CHINESE).mean()
    if chinese > 0.5 if language == "en" else chinese < 0.05:
        raise InputError(
            f'{where}: {chinese:.0%} of the texts are Chinese. Set language = "{"zh" if language == "en" else "en"}".'
        )
    texts["document"] = hashes(texts["text"])
    if "item" not in texts or texts["item"].isna().any():
        texts = texts.drop(columns="item", errors="ignore")
        texts = texts.sort_values(list(texts.columns))
        copy = texts.groupby("document").cumcount()
        texts["item"] = texts["document"].where(copy == 0, texts["document"] + "-" + copy.astype("str"))
    texts, repeats = drop_repeats(texts, ["item"], where)
    texts = texts.reindex(columns=texts.columns.union(["label"])).mask(lambda cells: cells == "").astype("str")
    for name in texts.columns.difference(["item", "text", "label", "split", "document"]):
        texts[name] = typed_attribute(texts[name], f"{where}, column {name!r}")
    if len(labelled := texts.dropna(subset="label")):
        answers = labelled.assign(value=labelled["label"], source=where, role="reference", layer=OWN_LABELS)
        texts.loc[labelled.index, "label"] = check_labels(answers, task="labels", labels=()).rows["value"].to_numpy()
    return Result(texts, excluded + repeats)


def assign_splits(texts: pd.DataFrame, *, trains: bool) -> Result:
    """Development texts train if there is a test split, and else stand in for it. No text both trains and tests."""
    given = set(texts["split"].dropna())
    if len(given) > 1:
        is_test = texts["split"] == ("test" if "test" in given else "dev")
    elif trains:  # by cluster, if there is one, so that no author is on both sides
        units = hashes(texts["cluster"].astype("str").fillna("")) if "cluster" in texts else texts["document"]
        is_test = pd.Series([int(unit, 16) % 1000 < 1000 * TEST_SHARE for unit in units], texts.index)
    else:
        is_test = pd.Series(True, texts.index)
    leaked = ~is_test & texts["document"].isin(texts.loc[is_test, "document"])
    splits = texts[["item", "text"]].assign(use=is_test.map({True: "test", False: "train"}))
    if not is_test.any():
        raise InputError("texts: too few to hold some out for testing. Add more, or give a split column.")
    return Result(
        splits[~leaked], exclude("texts", texts.loc[leaked & trains, "item"], "the training text is also a test text")
    )


def no_annotations() -> pd.DataFrame:
    return pd.DataFrame(columns=["item", "annotator", "value", "position"])


def list_references(texts: pd.DataFrame, *answers: pd.DataFrame) -> pd.DataFrame:
    """The texts' own labels, in the spelling of any other answers, and the references among those."""
    own = texts.dropna(subset="label")[["item", "label"]].rename(columns={"label": "value"})
    spelling = {fold_name(label): label for table in answers for label in table["value"].unique()}
    own["value"] = own["value"].map({label: spelling.get(fold_name(label), label) for label in own["value"].unique()})
    return pd.concat([own.assign(reference=OWN_LABELS, annotator=OWN_LABELS), *map(references_in, answers)])
