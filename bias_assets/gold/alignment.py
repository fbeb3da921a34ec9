"""Deciding which answers, in different layers, are about the same item."""

from collections import defaultdict

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.annotations.layers import text_id
from bias_assets.result import Exclusion, Result

VOICE = ["role", "layer", "annotator"]


def align(answers: pd.DataFrame) -> Result:
    """By id where the layers' ids mean the same, and else by the exact text."""
    answers = answers.reset_index(drop=True)
    if not _ids_agree(answers):
        answers["item"] = pd.Series(index=answers.index, dtype="str")
    excluded: list[Exclusion] = []
    if answers["item"].isna().any():
        answers, excluded = _by_text(answers)
    differs = answers["text"].notna() & (answers["text"] != answers["item"].map(_agreed_texts(answers)))
    excluded += _excluding(answers[differs], "the text differs from the other layers'")
    return Result(answers[~differs], excluded)


def _ids_agree(answers: pd.DataFrame) -> bool:
    """Separate projects of one tool number the same texts differently."""
    if answers["text"].isna().any():
        return True
    seen = answers.dropna(subset="item").drop_duplicates(["source", "text", "item"])
    in_two_files = seen.groupby("text")["source"].nunique() > 1
    under_one_id = seen.loc[seen.duplicated(["text", "item"]), "text"].nunique()
    return bool(under_one_id >= in_two_files.sum() / 2)


def _agreed_texts(answers: pd.DataFrame) -> pd.Series:
    """Each item's commonest text; a tie goes to the annotators, then the references."""
    counts = answers.groupby(["item", "text"]).agg(n=("role", "size"), role=("role", "min")).reset_index()
    ranked = counts.sort_values(["n", "role", "text"], ascending=[False, True, True])
    return ranked.drop_duplicates("item").set_index("item")["text"]


def _by_text(answers: pd.DataFrame) -> tuple[pd.DataFrame, list[Exclusion]]:
    """A text that occurs several times is several items. Its copies are paired in order only between
    layers that have the same surroundings. Another layer's answer applies to all copies, if it has just one.
    """
    named, unnamed = answers[answers["item"].notna()], answers[answers["item"].isna()]
    if len(named) and named["text"].isna().all():
        raise InputError(
            f"{unnamed['source'].iloc[0]} has no ids and {named['source'].iloc[0]} has no texts, so they cannot "
            'be joined. Name the id field with columns = { item = "..." }.'
        )
    known = named.drop_duplicates(["text", "item"]).groupby("text")["item"].agg(sorted).to_dict()
    copies: dict[str, list[tuple[str, list[tuple[str, int]]]]] = defaultdict(list)
    for (role, *_), rows in unnamed.groupby(VOICE):
        surroundings = rows["document"].fillna("~" + text_id("\n".join(rows["text"])))
        by_text = defaultdict(list)
        for index, text, context in zip(rows.index, rows["text"], surroundings, strict=True):
            by_text[text].append((context, index))
        for text, found in by_text.items():
            copies[text].append((role, sorted(found)))

    values, documents = answers["value"].to_dict(), answers["document"].to_dict()
    assigned: list[tuple[int, str, str | None]] = []
    ambiguous = []
    for text, voices in copies.items():
        _, anchor = min(voices, key=lambda v: (v[0], -len(v[1]), [context for context, _ in v[1]]))
        first = text_id(text)
        ids = known.get(text) or [first, *(f"{first}-{copy}" for copy in range(2, len(anchor) + 1))]
        for _, found in voices:
            if text not in known and [c for c, _ in found] == [c for c, _ in anchor]:
                assigned += [(index, item, documents[index]) for (_, index), item in zip(found, ids, strict=True)]
            elif len({values[index] for _, index in found}) == 1:
                assigned += [(found[0][1], item, documents[found[0][1]] if len(ids) == 1 else None) for item in ids]
            else:
                ambiguous += [index for _, index in found]
    indices, items, in_documents = zip(*assigned, strict=True) if assigned else ((), (), ())
    matched = answers.loc[list(indices)].assign(item=items, document=in_documents)
    unclear = answers.loc[ambiguous]
    unclear = unclear.assign(item=unclear["text"].map(text_id))
    joined = pd.concat([named, matched]).astype({"item": "str", "document": "str"})
    return joined, _excluding(unclear, "the text occurs more than once, with different answers")


def _excluding(rows: pd.DataFrame, reason: str) -> list[Exclusion]:
    return [Exclusion(source, item, reason) for source, item in zip(rows["source"], rows["item"], strict=True)]
