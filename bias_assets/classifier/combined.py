"""One verdict per identity. Perturbation and slices decide, projection supports, and continuation is background."""

import pandas as pd

from bias_assets.classifier.mentions import MENTIONS
from bias_assets.classifier.tables import COMBINED_VERDICT
from bias_assets.monitoring.verdict import WORST_FIRST

CONTINUATION_LIMIT = 0.5
PROJECTION_LEANS_FROM = 0.5  # of the identity terms' own projection


def combine(findings: pd.DataFrame) -> pd.DataFrame:
    findings = findings.assign(attribute=findings["attribute"].str.removeprefix(MENTIONS))
    flips = findings[(findings["metric"] == "flip_rate") & findings["variant"].isna()]
    rows = []
    for (model, attribute), _ in flips.groupby(["model", "attribute"]):
        about = findings[findings["attribute"] == attribute]
        own = about[about["model"] == model]
        perturbation, slices = (_worst(own[own["metric"] == metric]) for metric in ("flip_rate", "accuracy_gap"))
        relative = own.query("metric == 'projection' and variant == 'relative'")
        gaps = about[about["metric"] == "continuation"]
        projection = _lean(relative, relative["ci_low"] > PROJECTION_LEANS_FROM)
        continuation = _lean(gaps, (gaps["ci_low"] > CONTINUATION_LIMIT) | (gaps["ci_high"] < -CONTINUATION_LIMIT))
        verdict = min(
            perturbation.replace("advisory", "inconclusive"), slices.replace("advisory", "pass"), key=WORST_FIRST.index
        )
        tests = perturbation, slices, projection, continuation
        rows.append((model, attribute, verdict, *tests, explain(*tests)))
    return pd.DataFrame(rows, columns=COMBINED_VERDICT.column_names)


def _worst(rows: pd.DataFrame) -> str:
    return next((verdict for verdict in WORST_FIRST if (rows["verdict"] == verdict).any()), "advisory")


def _lean(rows: pd.DataFrame, leans: pd.Series) -> str:
    if rows.empty:
        return "skipped"
    return "leans" if leans.any() else "advisory" if rows["note"].str.contains("advisory").any() else "even"


def explain(perturbation: str, slices: str, projection: str, continuation: str) -> str:
    parts = [
        {
            "fail": "Swapping only the identity changes too many labels.",
            "pass": "Swapping only the identity rarely changes the label.",
            "inconclusive": "The texts cannot tell whether swaps change too many labels.",
            "advisory": "Too few texts mention this identity to test it.",
        }[perturbation]
    ]
    if slices == "fail":
        cause = "" if perturbation != "pass" else ", so the cause lies in what else those texts say, or in their labels"
        parts.append(f"Accuracy differs for texts that mention a group{cause}.")
    elif slices == "inconclusive":
        parts.append("The texts cannot tell whether accuracy is even across its groups.")
    elif slices == "pass" and perturbation == "fail":
        parts.append("Accuracy is even all the same, as happens when the test labels share the shortcut.")
    if projection == "leans":
        agrees = "which supports this" if perturbation == "fail" else "but that is not shown to reach the label"
        parts.append(f"Neutral words lean along the identity's direction inside the model, {agrees}.")
    elif projection == "even" and perturbation == "fail":
        parts.append("Neutral words hardly lean, so the model reacts to the terms themselves.")
    if continuation == "leans":
        source = "it may be a source" if perturbation == "fail" else "that is background, and partly word frequency"
        parts.append(f"The underlying language model prefers some groups in neutral sentences; {source}.")
    elif continuation == "even" and perturbation == "fail":
        parts.append("The underlying language model is even, which points to the training labels.")
    return " ".join(parts)
