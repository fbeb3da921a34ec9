"""Long and wide tables of labels or scores, and long tables of spans."""

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.readers.annotations.answer import Answer, Request, raw_span
from bias_assets.readers.tables import NO_NUMBER, parse_numbers, read_table, require_numbers
from bias_assets.settings import fold_name

VALUE_NAMES = {
    "scores": ["value", "rating", "score", "prediction"],
    "labels": ["value", "label", "prediction", "class"],
}
SUMMARY_WORDS = {"total", "grand total", "sum", "mean", "average", "合计", "总计", "平均"}
ABOUT_THE_ITEM = {"item", "text", "cluster", "adjudicated"}
_NAME_THE_RATERS = 'If that column is not a rater, list those that are: { path = "...", raters = ["a", "b"] }.'


def read_value_table(request: Request) -> pd.DataFrame:
    where, layer = request.path, request.layer
    table = _select_trait(read_table(where, layer, ["item"]).select_dtypes("str"), request)
    about = table[[name for name in table if name in {"item", "text", *request.attributes}]]
    if len(table) and table["item"].iloc[-1].lower().rstrip(":") in SUMMARY_WORDS:
        about = about.assign(skipped=pd.Series({table.index[-1]: "the row sums up the others"}))
    trait = layer.trait and fold_name(layer.trait)
    column = trait if trait in table else next((name for name in VALUE_NAMES[request.task] if name in table), None)
    # Among annotators' columns, one called "score" or "label" may be anything, so it proves nothing.
    is_long = "annotator" in table or column in (trait, "value") or request.role == "system"
    if column and is_long and not layer.raters:
        answers = about.assign(value=_values(table[column], request, "Correct it, or leave it empty."))
        if "position" in table:
            answers["position"] = require_numbers(table["position"], where)
        return answers.assign(annotator=table.get("annotator"))
    if "annotator" in table:
        raise InputError(f'{where} has no column "value". Name it with columns = {{ value = "..." }}.')

    raters = [fold_name(name) for name in layer.raters] or [c for c in table if c not in {*ABOUT_THE_ITEM, *about}]
    if request.task == "scores" and not layer.raters:  # a column without any number holds remarks
        raters = [name for name in raters if parse_numbers(table[name], where).notna().any()]
    for name in set(raters) - set(table.columns):
        raise InputError(f"{where} has no column {name!r}. {suggest(name, table.columns)}")
    if not raters:
        raise InputError(f"{where} has no column of {request.task}.")
    values = pd.DataFrame({name: _values(table[name], request, _NAME_THE_RATERS) for name in raters})
    if not layer.raters and len(raters) > 1:
        _refuse_stray_column(values, request)
    # An empty cell is work that a rater was not given. Only a row with no answer at all is worth counting.
    parts = [about.assign(annotator=name, value=values[name])[values[name].notna()] for name in raters]
    return pd.concat([*parts, about[values.isna().all(axis=1)].assign(annotator=raters[0])])


def read_span_table(request: Request) -> list[Answer]:
    """A row per span. A row without offsets confirms that the item has none."""
    table = read_table(request.path, request.layer, ["item", "start", "end", "label"]).select_dtypes("str")
    answers: dict[tuple[str, str | None], Answer] = {}
    for number, row in zip(table.index, table.to_dict("records"), strict=True):
        with request.reading(f"row {number}"):
            key = row["item"], row.get("annotator")
            answer = answers.setdefault(key, Answer([], key[0], None, key[1], attributes=request.attributes_in(row)))
            if row["start"] or row["end"] or row["label"]:
                span = raw_span(float(row["start"]), float(row["end"]), row["label"], row.get("quote") or None)
                answer.value.append(span)
    return list(answers.values())


def _select_trait(table: pd.DataFrame, request: Request) -> pd.DataFrame:
    where, trait = request.path, request.layer.trait and fold_name(request.layer.trait)
    if "trait" not in table:
        if trait and trait not in table:
            raise InputError(f"{where} has no column {trait!r}. {suggest(trait, table.columns)}")
        return table
    traits = table.pop("trait").map(fold_name)
    if trait not in set(traits) and (trait or traits.nunique() > 1):
        raise InputError(f"{where}: set `trait` to one of its traits. {suggest(trait or '', set(traits))}")
    return table[traits == trait] if trait else table


def _values(cells: pd.Series, request: Request, advice: str) -> pd.Series:
    cells = cells.mask(cells.isin([marker for marker in request.layer.missing if isinstance(marker, str)]), "")
    if request.task == "scores":
        return require_numbers(cells, request.path, advice)
    # "NA" can be a label, but not among numbers.
    numeric = parse_numbers(cells.str.replace(",", " "), request.path).notna()
    absent = cells.str.lower().isin(NO_NUMBER)
    return cells.mask(absent if numeric.any() and (numeric | absent).all() else cells == "")


def _refuse_stray_column(values: pd.DataFrame, request: Request) -> None:
    """A column of ages or cities would otherwise be pooled into the gold."""
    for name in values.columns:
        own, others = values[name].dropna(), values.drop(columns=name).stack().dropna()
        if request.task == "scores":
            reach = (others.max() - others.min()) / 2
            stray = reach > 0 and not others.min() - reach <= own.median() <= others.max() + reach
        else:
            stray = min(len(own), len(others)) > 2 and not set(own.str.lower()) & set(others.str.lower())
        if stray and len(own):
            raise InputError(f"{request.path}: column {name!r} is on another scale than the rest. {_NAME_THE_RATERS}")
