"""Building a list of trials from recordings."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bias_assets.errors import InputError
from bias_assets.readers.trial_ids import Indices
from bias_assets.result import Result, exclude
from bias_assets.verification.listing import number_trials
from bias_assets.verification.settings import Pairing

MAX_TRIALS = 10_000_000


def build_trials(
    recordings: pd.DataFrame,
    splits: pd.DataFrame,
    embeddings: pd.DataFrame,
    attributes: pd.DataFrame,
    *,
    pairing: Pairing,
    match: Sequence[str],
    hold_back: bool,
    seed: int,
) -> Result:
    """Trials among the test speakers. With no split, `hold_back` leaves half of the speakers to fit back ends."""
    random = np.random.default_rng(seed)
    rows = recordings[(splits["use"] != "train") & recordings["item"].isin(embeddings["item"])]
    if hold_back and (splits["use"] == "cross-fit").all():
        # By a hash, so that new speakers move nobody else.
        rows = rows[[hashlib.sha256(f"{seed}/{name}".encode()).digest()[0] < 128 for name in rows["speaker"]]]
    labels = attributes.pivot(index="item", columns="attribute", values="subgroup").rename(columns=str.lower)
    labels = labels.reindex(index=rows["item"], columns=[name.lower() for name in match])
    pool = labels.groupby(list(labels)).ngroup().fillna(-1).to_numpy(int) if match else np.zeros(len(rows), int)
    speaker = pd.factorize(rows["speaker"], sort=True)[0]

    count = len(rows) * (len(rows) - 1) // 2
    if pairing.design != "cross":
        count = min(count, rows["speaker"].nunique() * (pairing.targets + pairing.impostors))
    if count > MAX_TRIALS:
        raise InputError(f"pairing would give {count:,} trials, and the limit is {MAX_TRIALS:,}. Sample fewer.")
    first, second = (
        np.triu_indices(len(rows), 1) if pairing.design == "cross" else _sample(speaker, pool, pairing, random)
    )
    if pairing.design == "cross":  # groups go by the enrolment side, so each recording takes both sides in turn
        first, second = np.where((first + second) % 2, (first, second), (second, first))

    # Two parts of one session share their microphone and room, which makes a target too easy.
    session = pd.factorize(rows["session"] if "session" in rows else rows["path"])[0]
    target = speaker[first] == speaker[second]
    kept = ~target | (session[first] != session[second]) | (session[first] < 0)
    first, second, target = first[kept], second[kept], target[kept]
    if not target.any():
        raise InputError("recordings: no test speaker has two recordings from different sessions or files.")
    items = rows["item"].array
    trials = pd.DataFrame({"enrol": items.take(first), "test": items.take(second), "target": target})
    trials = trials.assign(
        label=trials["target"].map({True: "target", False: "nontarget"}), layout="{enrol} {test} {label}"
    )
    unused = rows["item"].drop(rows.index[np.union1d(first, second)])
    return Result(
        number_trials(trials, "The list built by `pairing`"), exclude("recordings", unused, "it is in no trial")
    )


def _sample(speaker: Indices, pool: Indices, pairing: Pairing, random: np.random.Generator) -> tuple[Indices, Indices]:
    """Impostors come from the enrolment's pool: the recordings that match it. A pool of -1 has none."""
    pools = pd.Series(pool).groupby(pool).indices
    firsts, seconds = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for code, own in pd.Series(speaker).groupby(speaker).indices.items():
        drawn = random.choice(len(own) ** 2, min(len(own) ** 2, 4 * pairing.targets), replace=False)
        a, b = np.divmod(drawn, len(own))
        firsts.append(own[a[a < b][: pairing.targets]])
        seconds.append(own[b[a < b][: pairing.targets]])
        for name in np.unique(pool[own][pool[own] >= 0]):
            ours, theirs = own[pool[own] == name], pools[name][speaker[pools[name]] != code]
            wanted = min(len(ours) * len(theirs), -(-pairing.impostors * len(ours) // len(own)))
            a, b = np.divmod(random.choice(len(ours) * len(theirs), wanted, replace=False), max(1, len(theirs)))
            firsts.append(ours[a])
            seconds.append(theirs[b])
    return np.concatenate(firsts), np.concatenate(seconds)
