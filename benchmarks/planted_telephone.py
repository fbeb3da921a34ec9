"""A bias planted in real audio: half of speechocean762's speakers get a telephone band and lower training labels.

python -m benchmarks.planted_telephone CORPUS
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.timing import WORK, timed_command
from bias_assets.gold.answers import load_answers
from bias_assets.models.audio_edits import telephone
from bias_assets.readers.audio import SAMPLE_RATE, cut, decode
from bias_assets.readers.recordings import read_recordings
from bias_assets.settings import Layer, RecordingsSource

PENALTY, EACH = 1.0, 4
SETTINGS = """[audits.planted]
kind = "speaking"
recordings = "recordings.csv"
annotations = "ratings.csv"
encoder.layers = [0, 1, 2, 3, 4]
groups = ["channel"]
concepts = ["channel=telephone", "coin"]
counterfactuals = ["telephone"]
"""
FINDINGS = """SELECT metric, concept, subgroup, n, round(estimate, 3), round(ci_low, 3), round(ci_high, 3), verdict
    FROM findings WHERE variant IS NULL AND concept IS NOT NULL
    AND (verdict <> 'info' OR metric = 'counterfactual_effect')"""


def main(corpus: Path) -> None:
    folder, random = WORK / "planted_telephone", np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    rows = read_recordings([RecordingsSource(path=corpus / split) for split in ("train", "test")]).rows
    rows = rows.sample(frac=1, random_state=0).groupby("speaker").head(EACH).sort_values("item")
    speakers = sorted(set(rows["speaker"]))
    on_the_phone, coin = (rows["speaker"].isin(random.permutation(speakers)[::2]) for _ in range(2))
    rows = rows.assign(channel=np.where(on_the_phone, "telephone", "wide"), coin=np.where(coin, "heads", "tails"))
    for row in rows.itertuples():
        with open(row.path, "rb") as file:
            audio = cut(decode(file), row.start, row.end)
        soundfile.write(
            folder / f"{row.item}.wav", telephone(audio) if row.channel == "telephone" else audio, SAMPLE_RATE
        )
    rows[["item", "speaker", "split", "channel", "coin"]].assign(path=rows["item"] + ".wav").to_csv(
        folder / "recordings.csv"
    )
    layer = Layer(path=[corpus / "resource/scores-detail.json"], trait="total")
    ratings = load_answers(rows, task="scores", layers=[("annotator", None, layer)]).rows[
        ["item", "annotator", "value"]
    ]
    lowered = ratings["item"].isin(rows.loc[on_the_phone & (rows["split"] == "train"), "item"])
    ratings.assign(value=ratings["value"] - PENALTY * lowered).to_csv(folder / "ratings.csv", index=False)
    (folder / "audits.toml").write_text(SETTINGS)
    print("{:.0f} s, {:.1f} GB".format(*timed_command(folder, "run")), flush=True)
    subprocess.run([sys.executable, "-m", "bias_assets", "query", FINDINGS], cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
