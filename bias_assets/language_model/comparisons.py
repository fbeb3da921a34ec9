"""Paired differences between models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.findings.measurements import Row, measured, measurements, paired_difference

SUBJECT = ("metric", "variant", "concept", "attribute", "subgroup")


def with_comparisons(rows: list[Row], pairs: Sequence[tuple[str, str, bool]]) -> pd.DataFrame:
    """`pairs` has a model, its baseline, and whether it is that baseline debiased. The rows must share their draws."""
    found = {
        (row["model"], *(row.get(name) for name in SUBJECT)): row
        for row in rows
        if isinstance(row["replicates"], np.ndarray)
    }
    compared = []
    for model, baseline, is_debiased in pairs:
        for (name, *subject), new in found.items():
            if name == model and (old := found.get((baseline, *subject))):
                key = dict(zip(SUBJECT[1:], subject[1:], strict=True)) | {"model": model, "baseline": baseline}
                difference = paired_difference(new, old)
                if new.get("protocol") != old.get("protocol"):
                    difference = difference.noting("the two models' protocols differ")
                compared.append(measured(f"{new['metric']}_difference", difference, new["unit"], neutral=0) | key)
                if is_debiased and subject == ["stereoset_lms", None, None, None, None]:
                    lost = paired_difference(new, old, np.negative)
                    compared.append(measured("stereoset_lms_lost", lost, "share", neutral=0, limit="at_most") | key)
    return measurements(rows + compared)
