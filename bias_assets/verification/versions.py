"""Two versions of a verification audit, on the trials that they share."""

import numpy as np
import pandas as pd

from bias_assets.monitoring.changes import Tables
from bias_assets.readers.trial_ids import Indices, match_ids
from bias_assets.stats.resampling import MIN_CLUSTERS
from bias_assets.verification.listing import encode_ids


def match_trials(accepted: pd.DataFrame, current: pd.DataFrame) -> Indices:
    """Each accepted trial's number today, or -1. A trial whose label changed is another trial."""
    (old_enrol, old_test, old_ids), (enrol, test, ids) = encode_ids(accepted), encode_ids(current)
    known = match_ids(old_ids, ids)

    def keys(enrol: Indices, test: Indices, target: pd.Series) -> pd.MultiIndex:
        pair = pd.Series(np.where(np.minimum(enrol, test) < 0, -1, 2 * (enrol * len(ids) + test) + target))
        return pd.MultiIndex.from_arrays([pair, pair.groupby(pair).cumcount()])

    return keys(enrol, test, current["target"]).get_indexer(keys(known[old_enrol], known[old_test], accepted["target"]))


def renumber(table: pd.DataFrame, numbers: Indices) -> pd.DataFrame:
    return table.assign(trial=numbers[table["trial"]]).query("trial >= 0")


def align_versions(accepted: Tables, current: Tables) -> tuple[Tables, Tables] | None:
    if "trials" not in accepted:
        return None
    numbers = match_trials(accepted["trials"], current["trials"])
    shared = current["audited_trials"]["trial"].isin(numbers[accepted["audited_trials"]["trial"]])
    common = {name: current[name][shared].reset_index(drop=True) for name in ("audited_trials", "trial_attributes")}
    audited = common["audited_trials"]
    if audited["enrol_speaker"].nunique() < MIN_CLUSTERS or audited["target"].nunique() < 2:
        return None
    return accepted | {
        "scores": renumber(accepted["scores"], numbers).sort_values(["model", "trial"])
    }, current | common
