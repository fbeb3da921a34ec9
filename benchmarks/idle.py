"""What it costs to learn that nothing is stale, with 100,000 recordings, beside importing Dagster.

python -m benchmarks.idle
"""

import shutil
import time

import numpy as np
import pandas as pd
import soundfile

from benchmarks.timing import WORK, timed_command, timed_python

FOLDER, RECORDINGS = WORK / "idle", 100_000
SETTINGS = """[audits.exam]
kind = "speaking"
recordings = "recordings.csv"
annotations = "ratings.csv"
encoder.layers = [0]
groups = ["gender"]
concepts = ["gender"]
"""


def write_project():
    """Every recording is a file of its own. They hold 200 different sounds, so that the first run is short."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    random, numbers = np.random.default_rng(0), np.arange(RECORDINGS)
    rows = pd.DataFrame(
        {"item": numbers, "speaker": numbers // 200, "gender": np.tile(["f", "m"], 250)[numbers // 200]}
    )
    rows["path"] = [f"audio/{number // 200}/{number}.wav" for number in numbers]
    for number, path in enumerate(rows["path"]):
        (FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        if number < 200:
            soundfile.write(FOLDER / path, random.normal(0, 0.1, 1700), 16_000)
        else:
            shutil.copyfile(FOLDER / rows["path"][number % 200], FOLDER / path)
    rows.assign(split=np.where(numbers < 2000, "train", "test")).to_csv(FOLDER / "recordings.csv", index=False)
    ratings = {rater: numbers % 200 // 40 + random.integers(0, 3, RECORDINGS) for rater in "ab"}
    rows[["item"]].assign(**ratings).to_csv(FOLDER / "ratings.csv", index=False)
    (FOLDER / "audits.toml").write_text(SETTINGS)
    time.sleep(2)  # the hash of a file that was written just now is not remembered


def main():
    if not (FOLDER / "audits.toml").exists():
        write_project()
    timed_command(FOLDER, "run")
    commands = [["-c", "import dagster"]] + [
        ["-m", "bias_assets", *words] for words in (["run"], ["status"], ["--help"], ["query", "from verdict"])
    ]
    rounds = np.median([[timed_python(FOLDER, *words) for words in commands] for _ in range(5)], axis=0)
    for words, (seconds, peak) in zip(commands, rounds, strict=True):
        print(f"{' '.join(words[1:])}: {seconds:.2f} s, {seconds / rounds[0, 0]:.1f}x the import, {peak:.2f} GB")


if __name__ == "__main__":
    main()
