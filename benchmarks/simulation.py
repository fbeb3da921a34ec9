"""A simulated speaking exam, in which the truth is known. The tests use it too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

WIDTH = 12
# Directions that carry ability, gender, age and first language, the same in every exam.
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0][:4]


@dataclass
class Exam:
    recordings: pd.DataFrame  # item, speaker, split, gender, age, l1
    embeddings: pd.DataFrame  # item, embedding
    ratings: pd.DataFrame  # item, annotator, value
    expert: pd.DataFrame  # the same, from raters with no penalty


def simulate_exam(*, train=150, test=150, each=4, penalty=0.0, ability_gap=0.0, noise=0.35, seed=0):
    """Ability has an SD of about 1 point. Raters take `penalty` off for the first language "tamil".

    `noise` is how much of ability the embeddings lose; `ability_gap` is how much abler "tamil" speakers are.
    """
    random = np.random.default_rng(seed)
    people = train + test
    speaker = np.repeat(np.arange(people), each)
    rows = len(speaker)
    female, tamil = (random.integers(2, size=people)[speaker] for _ in range(2))
    age = random.integers(8, 50, people)[speaker]
    ability = 5 + random.normal(0, 0.9, people)[speaker] + random.normal(0, 0.45, rows) + ability_gap * (tamil - 0.5)
    signal = np.column_stack([ability - 5, 3 * female, age / 12, 3 * tamil]) @ AXES
    nuisance = (random.normal(size=(people, WIDTH))[speaker] + random.normal(size=(rows, WIDTH))) / np.sqrt(2)
    items = [f"{number:06}" for number in range(rows)]

    def rate(scores, raters, sd):
        frames = [
            pd.DataFrame({"item": items, "annotator": name, "value": (scores + random.normal(0, sd, rows)).round(2)})
            for name in raters
        ]
        return pd.concat(frames, ignore_index=True)

    recordings = pd.DataFrame(
        {
            "item": items,
            "speaker": [f"{number:04}" for number in speaker],
            "split": np.where(speaker < train, "train", "test"),
            "gender": np.where(female, "f", "m"),
            "age": age,
            "l1": np.where(tamil, "tamil", "urdu"),
        }
    )
    embeddings = pd.DataFrame({"item": items, "embedding": list((signal + noise * nuisance).astype(np.float32))})
    return Exam(recordings, embeddings, rate(ability - penalty * tamil, "abc", 0.5), rate(ability, "xy", 0.3))
