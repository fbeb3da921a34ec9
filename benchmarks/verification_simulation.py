"""Simulated speaker-verification scores, whose true error rates are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

SEPARATION = 3.3


@dataclass(frozen=True)
class Voices:
    """Scores have variance 1. As in real systems, some speakers are hard to accept, and some pairs sound alike."""

    speakers: int = 200
    trials_each: int = 100  # of each class
    minority: float = 0.5
    shift: float = 0  # raises the minority's non-target scores

    def draw(self, random: np.random.Generator, systems: int = 1) -> pd.DataFrame:
        n = 2 * self.speakers * self.trials_each
        enrol, target = np.arange(n) // 2 % self.speakers, np.arange(n) % 2 == 0
        cut = round(self.minority * self.speakers)
        first, size = np.where(enrol < cut, 0, cut), np.where(enrol < cut, cut, self.speakers - cut)
        test = np.where(target, enrol, first + (enrol - first + random.integers(1, size)) % size)
        goat, wolf = random.normal(size=(2, self.speakers))
        traits = random.choice([-1, 1], (self.speakers, 16))
        likeness = sum(trait[enrol] * trait[test] for trait in traits.T) / 4
        shared = np.where(
            target,
            SEPARATION + np.sqrt(0.2) * goat[enrol] + np.sqrt(0.55) * random.normal(size=n),
            np.sqrt(0.05) * (wolf[enrol] + wolf[test])
            + np.sqrt(0.15) * likeness
            + np.sqrt(0.5) * random.normal(size=n),
        )
        shared += self.shift * (~target & (enrol < cut))
        trials = pd.DataFrame({"enrol": enrol, "test": test, "target": target})
        scores = {f"system_{k}": shared + 0.5 * random.normal(size=n) for k in range(systems)}
        return trials.assign(group=np.where(enrol < cut, "minority", "majority"), **scores)

    @property
    def eer(self) -> float:
        return float(ndtr(-SEPARATION / 2))

    def write(self, folder: Path, systems: int = 2, seed: int = 0) -> pd.DataFrame:
        """A project in VoxCeleb's formats."""
        random = np.random.default_rng(seed)
        trials = self.draw(random, systems)
        ids = pd.Series(
            [f"id{10000 + s}/video_{u // 5:05}/{u:05}.wav" for s in range(self.speakers) for u in range(100)]
        )
        speakers = trials.groupby("enrol")["group"].first().rename(lambda s: f"id{10000 + s}").rename_axis("speaker")
        for side in ("enrol", "test"):
            trials[side] = ids.array.take(100 * trials[side].to_numpy() + random.integers(100, size=len(trials)))
        trials["label"] = trials["target"].astype(int)
        folder.mkdir(parents=True, exist_ok=True)
        speakers.to_csv(folder / "speakers.csv")
        trials[["label", "enrol", "test"]].to_csv(folder / "trials.txt", sep=" ", header=False, index=False)
        names = [f"system_{k}" for k in range(systems)]
        for name in names:
            lines = trials[[name, "enrol", "test"]].round({name: 6})
            lines.to_csv(folder / f"{name}.txt", sep=" ", header=False, index=False)
        (folder / "audits.toml").write_text(
            '[audits.voice]\nkind = "verification"\ntrials = "trials.txt"\n'
            'speakers = "speakers.csv"\ngroups = ["group"]\n'
            + "".join(f'systems.{name} = "{name}.txt"\n' for name in names)
        )
        return trials
