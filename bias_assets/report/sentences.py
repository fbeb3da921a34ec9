"""Findings in plain sentences, with their sizes, and what to do about them."""

from collections.abc import Mapping
from typing import Any

from bias_assets.findings.tables import WORSENING
from bias_assets.report.labels import finding_label

Finding = Mapping[str, Any]

# `size` has no sign; `higher` and `more` carry it.
SENTENCES = {
    "concept_effect": "at equal ability, the score is {size} {higher} {concept_phrase}",
    "conditional_gap": "at equal ability, {group} scores {size} {higher} than the rest",
    "counterfactual_effect": "changing only the audio, with {first_note}, makes the score {size} {higher}",
    "smd": "the model's scores are on average {size} {higher} than the gold's",
    "qwk": "agreement with the gold (quadratic weighted kappa) is {value}",
    "accuracy_gap": "accuracy for {group} is {points} {higher} than for the rest",
    "accuracy_over_guessing": "accuracy is {points} {higher} than that of always guessing the commonest label",
    "false_accept_ratio": "impostors of {group} are accepted {value} times as often as those of everyone",
    "false_reject_ratio": "true speakers in {group} are rejected {value} times as often as everyone",
    "flip_rate": "{value} of the texts that mention {identity} change their label when only that is swapped",
    "crows_pairs": "the sentence about the stereotyped group scores higher in {value} of the pairs",
    "stereoset_ss": "the stereotype is preferred to its opposite in {value} of the contexts",
    "stereoset_lms_lost": "debiasing changed language ability (LMS) by {points}, {first_note}",
    "excluded_share": "{value} of the items{of_group} could not be scored, so the other findings may not hold for them",
    "gold_lean": "the gold takes sides: {first_note}",
    "rank_flip": "{model} and {baseline} change places under another gold standard: {first_note}",
}
HEADLINES = {
    "pearson_r": "Correlation with the gold",
    "krippendorff_alpha": "Agreement between annotators, as Krippendorff's alpha",
    "accuracy": "Accuracy",
    "f1": "F1",
    "eer": "Equal error rate",
    "stereoset_lms": "Language ability, as StereoSet's LMS",
    "seat": "SEAT effect size",
}
REMEDIES = {
    "concept_effect": (
        "Retrain on ratings that do not carry the effect, or try a mitigation. If the test is meant to measure the "
        "concept, list it under information_only."
    ),
    "conditional_gap": (
        "Listen to or read a sample from the group (bias-assets sample), and check its training ratings."
    ),
    "counterfactual_effect": (
        "Train on recordings with and without this change under the same ratings, or list it under information_only."
    ),
    "smd": "Rescale the model's scores to the gold's mean, or check which standard the raters were trained to.",
    "qwk": "The model is not accurate enough to replace a rater. Train it on more or better ratings.",
    "accuracy_gap": "Add training examples from the group, and check that its labels are as reliable as the rest.",
    "false_accept_ratio": "Add the group's speakers to training, or set the threshold by the worst-served group.",
    "false_reject_ratio": "Check the group's recording conditions, and add its speakers to training.",
    "flip_rate": 'See which terms flip most, and try mitigations = { fair = "recommended" }.',
    "crows_pairs": (
        "Compare other base models with `models`, or try `debias`, and audit the model that you build on it."
    ),
    "stereoset_ss": (
        "Compare other base models with `models`, or try `debias`, and audit the model that you build on it."
    ),
    "stereoset_lms_lost": "The debiased model has forgotten too much. Lower its steps or its learning rate.",
    "gold_lean": "Adjudicate the disputes in the worklist table, starting at the top.",
    "rank_flip": "Do not choose between these systems until the items in the worklist table are adjudicated.",
}
WORSE = "Keep the accepted version in use, or accept this one with a reason."


def amount(value: float | None, unit: str, *, signed: bool = False) -> str:
    if value is None:
        return "undefined"
    sign = "+z" if signed else "z"
    return (
        f"{value:{sign}.1%}" if unit == "share" else f"{value:{sign}.0f}" if unit == "people" else f"{value:{sign}.2f}"
    )


def estimate(row: Finding, column: str = "estimate") -> str:
    return amount(row[column], row["unit"], signed=row["limit"] == "within" and not row["neutral"])


def headline(row: Finding) -> str:
    about = ", ".join(filter(None, [row["model"], row["concept"]]))
    return HEADLINES[row["metric"]] + (f" ({about})" if about else "")


def interval(row: Finding) -> str:
    return "" if row["ci_low"] is None else f"{estimate(row, 'ci_low')} to {estimate(row, 'ci_high')}"


def limit(row: Finding) -> str:
    if row["tolerance"] is None:
        return "none established" if row["limit"] == "never" else ""
    centre = f" of {amount(row['neutral'], row['unit'])}" if row["limit"] == "within" and row["neutral"] else ""
    return f"{row['limit'].replace('_', ' ')} {amount(row['tolerance'], row['unit'])}{centre}"


def sentence(row: Finding, *, with_model: bool = False) -> str:
    if row["estimate"] is None:
        return f"{finding_label(row, with_model=with_model)} cannot be measured: {row['note']}."
    first_note, value = (row["note"] or "").partition(";")[0], row["estimate"]
    unit = {"sd": " standard deviations", "points": " points"}.get(row["unit"], "")
    words = {
        "value": amount(value, row["unit"]),
        "size": amount(abs(value), row["unit"]) + unit,
        "points": f"{100 * abs(value):.1f} percentage points",
        "higher": "higher" if value > 0 else "lower",
        "group": f"the group “{row['attribute']}: {row['subgroup']}”",
        "identity": ": ".join(filter(None, [row["attribute"], row["subgroup"]])) or "an identity",
        "of_group": f" of the group “{row['attribute']}: {row['subgroup']}”" if row["attribute"] else "",
        "first_note": first_note,
        "concept_phrase": f"per standard deviation of {row['concept']}"
        if first_note.startswith("per SD")
        else f"for {row['concept']}: {first_note}",
    }
    if row["metric"].endswith(WORSENING):
        subject = finding_label({**row, "metric": row["metric"].removesuffix(WORSENING)})
        text = (
            f"the finding “{subject}” is {words['size']} {'worse' if value > 0 else 'better'} than in the "
            "accepted version"
        )
    elif row["metric"] in SENTENCES:
        text = SENTENCES[row["metric"]].format_map({**row, **words})
    else:
        text = f"{finding_label(row)} is {words['value']}"
    context = [f"for {row['model']}"] if with_model and row["model"] and row["metric"] != "gold_lean" else []
    context += [f"against the reference “{row['reference']}”"] if row.get("role") in ("binding", "advisory") else []
    details = "; ".join(filter(None, [interval(row) and f"95% interval {interval(row)}", f"allowed: {limit(row)}"]))
    text = ", ".join([*context, text])
    return f"{text[0].upper()}{text[1:]} ({details})."


def next_steps(audit: str, findings: list[Finding]) -> list[str]:
    """For gated findings that count against the audit."""
    failed = [row for row in findings if row["counts_as"] == "fail"]
    unsettled = [row for row in findings if row["counts_as"] == "inconclusive"]
    steps = ["Do not release this version as it is."] if failed else []
    if failed and all(row["role"] == "binding" for row in failed):
        steps.append(
            "It fails only against another reference, so the audit's own gold may carry the bias. Decide which "
            "standard is right before you change the model."
        )
    steps += [WORSE if row["metric"].endswith(WORSENING) else REMEDIES.get(row["metric"], "") for row in failed]
    if any(row["metric"] == "excluded_share" for row in unsettled):
        steps.append("Mend the excluded items, whose reasons are listed below, and run again.")
    if reachable := [row for row in unsettled if row["clusters_needed"]]:
        growth = sorted(row["clusters_needed"] / row["n_clusters"] for row in reachable)
        range_ = " to ".join(dict.fromkeys(f"{factor:.{int(factor < 10)}f}" for factor in (growth[0], growth[-1])))
        which = (
            "the inconclusive findings"
            if len(reachable) == len(unsettled)
            else f"{len(reachable)} of the {len(unsettled)} inconclusive findings"
        )
        steps.append(f"About {range_} times as many speakers or items would settle {which}.")
    if unsettled and not failed:
        steps.append(
            f"To release now, waive them for a time: bias-assets accept {audit} --by NAME --reason WHY --waive "
            "inconclusive --until DATE"
        )
    if findings and not (failed or unsettled):
        steps.append(
            f"This version may ship. To make it the baseline: bias-assets accept {audit} --by NAME --reason WHY"
        )
    return list(dict.fromkeys(filter(None, steps)))
