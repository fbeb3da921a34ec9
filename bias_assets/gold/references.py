"""Every defensible gold standard: those that the user supplies, and those built from the annotations."""

import json
from collections.abc import Mapping, Sequence

import pandas as pd

from bias_assets.errors import InputError, suggest
from bias_assets.gold.ability import measure_ability, measure_one_rater
from bias_assets.gold.dawid_skene import MAX_PARAMETERS
from bias_assets.gold.rule_names import DEFAULT_RULE, MAX_PANEL
from bias_assets.gold.rules import pool
from bias_assets.settings import Task


def list_standards(
    raw_annotations: pd.DataFrame,
    supplied_references: pd.DataFrame,
    *,
    task: Task,
    rules: Sequence[str],
    annotator_groups: Mapping[str, Sequence[str]],
    independent: Mapping[str, bool | None],
    also: str | None = None,
) -> pd.DataFrame:
    """Which references there are, what each is built from, and whether it is independent of the annotators.

    In a large pool the annotators are not references one by one, except the one named `also`.
    """
    annotators = sorted(raw_annotations["annotator"].unique())
    for group, members in annotator_groups.items():
        for member in set(members) - set(annotators):
            raise InputError(
                f"annotator_groups.{group}: there is no annotator {member!r}. {suggest(member, annotators)}"
            )
    if len(annotators) * raw_annotations["value"].nunique() ** 2 > MAX_PARAMETERS:
        rules = [rule for rule in rules if rule != "dawid_skene"]
    alone = [name for name in annotators if 1 < len(annotators) <= MAX_PANEL or name == also]
    built = [
        *((rule, "rule", rule, annotators) for rule in rules if annotators),
        *((name, "group", DEFAULT_RULE[task], sorted(members)) for name, members in annotator_groups.items()),
        *((name, "annotator", DEFAULT_RULE[task], [name]) for name in alone),
    ]
    rows: list[tuple[object, ...]] = [
        (name, kind, rule, json.dumps(members, ensure_ascii=False), False) for name, kind, rule, members in built
    ]
    for name in supplied_references["reference"].unique():
        rows.append((name, "supplied", DEFAULT_RULE[task], "[]", independent.get(name)))
    standards = pd.DataFrame(rows, columns=["reference", "kind", "rule", "built_from", "independent"])
    for name in standards.loc[standards.duplicated("reference"), "reference"]:
        raise InputError(
            f"{name!r} names two of: a rule, a reference, an annotator, a group of annotators. Rename one."
        )
    return standards


def build_references(
    standards: pd.DataFrame,
    raw_annotations: pd.DataFrame,
    supplied_references: pd.DataFrame,
    *,
    task: Task,
    ties: Sequence[str] = (),
    reliabilities: Mapping[str, float],
) -> pd.DataFrame:
    """One row per reference and item. For scores, rules over the same ratings share one measure of ability."""
    tables = {}
    for name, kind, rule, built_from in standards[["reference", "kind", "rule", "built_from"]].itertuples(index=False):
        if kind == "supplied":
            answers = supplied_references[supplied_references["reference"] == name]
        else:
            answers = raw_annotations[raw_annotations["annotator"].isin(json.loads(built_from))]
        rows = pool(answers, rule=rule, task=task, ties=ties)
        single = rows["settled"] == "one_answer"
        rows["author"] = answers.groupby("item")["annotator"].first().where(single)
        if kind == "supplied":
            rows["settled"] = rows["settled"].mask(single, "supplied")
        if task == "scores":
            rows = rows.join(
                measure_one_rater(raw_annotations, name) if kind == "annotator" else measure_ability(answers)
            )
            rows["reliability"] = reliabilities.get(name, float("nan"))
        tables[name] = rows
    return pd.concat(tables, names=["reference"]).reset_index()
