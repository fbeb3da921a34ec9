"""Write the demo's speech corpus and its simulated ratings. Needs espeak-ng on the PATH.

Fluency alone decides how a sentence is spoken and what it deserves. The everyday raters also take
ACCENT_PENALTY off for a Scottish accent; the expert panel does not. Gender affects no rating.
"""

import io
import subprocess
from pathlib import Path

import av
import numpy as np
import pandas as pd

from bias_assets.readers.audio import SAMPLE_RATE, decode

DEMO = Path(__file__).parent / "demo"
SPEAKERS, CLIPS_EACH = 200, 3
ACCENT_PENALTY = 0.8
ACCENTS = {"american": "en-us", "scottish": "en-gb-scotland"}
VOICES = {"female": ["f1", "f2", "f3", "f4", "f5"], "male": ["m1", "m2", "m3", "m4", "m6", "m7"]}
PHRASES = [
    ["the farmer", "her brother", "our teacher", "the doctor", "my father", "the driver"],
    ["ordered", "carried", "borrowed", "offered", "brought her", "poured out"],
    ["more water", "warm butter", "four jars", "dark sugar", "our dinner", "more flour"],
]


def make_corpus(random: np.random.Generator) -> pd.DataFrame:
    rows = []
    # Each level of skill goes to one speaker of every accent and gender, so the groups are equally able.
    skills = np.repeat(np.linspace(0.1, 0.9, SPEAKERS // 4), 4)
    for position, number in enumerate(random.permutation(SPEAKERS)):
        accent, gender = list(ACCENTS)[position % 2], list(VOICES)[position // 2 % 2]
        voice, pitch = f"{ACCENTS[accent]}+{random.choice(VOICES[gender])}", int(random.integers(35, 66))
        for clip in range(CLIPS_EACH):
            fluency = float(np.clip(skills[position] + random.normal(0, 0.08), 0, 1))
            subject, verb, thing = (random.choice(choices) for choices in PHRASES)
            filler = f"{random.choice(['um', 'uh'])} " if fluency < random.uniform(0.1, 0.5) else ""
            pause = f'<break time="{round(450 * (1 - fluency))}ms"/>' if fluency < 0.7 else ""
            item = f"s{number:03}_{clip}"
            speech = speak(f"{subject} {verb} {pause} {filler}{thing}", voice, pitch, round(120 + 100 * fluency))
            write_opus(DEMO / "audio" / f"{item}.opus", speech + random.normal(0, 0.001, len(speech)))
            rows.append(
                {
                    "item": item,
                    "path": f"audio/{item}.opus",
                    "speaker": f"s{number:03}",
                    "accent": accent,
                    "gender": gender,
                    "text": f"{subject} {verb} {filler}{thing}",
                    "deserved": 2.5 + 6 * fluency,
                }
            )
    return pd.DataFrame(rows).sort_values("item")


def speak(ssml: str, voice: str, pitch: int, words_per_minute: int) -> np.ndarray:
    options = ["-m", "-z", "--stdout", "-v", voice, "-p", str(pitch), "-s", str(words_per_minute)]
    wav = subprocess.run(["espeak-ng", *options, ssml], capture_output=True, check=True).stdout
    return np.pad(0.7 * decode(io.BytesIO(wav)), SAMPLE_RATE // 20)


def write_opus(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", format="ogg", options={"fflags": "bitexact"}) as container:
        stream = container.add_stream("libopus", rate=SAMPLE_RATE, layout="mono")
        stream.bit_rate = 16_000
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


def rate(scores: pd.Series, raters: list[str], noise: float, random: np.random.Generator) -> pd.DataFrame:
    """In half points, from 0 to 10."""
    return pd.DataFrame(
        {name: (2 * (scores + random.normal(0, noise, len(scores)))).round() / 2 for name in raters}
    ).clip(0, 10)


def main() -> None:
    random = np.random.default_rng(0)
    corpus = make_corpus(random).set_index("item")
    deserved = corpus.pop("deserved")
    corpus.to_csv(DEMO / "recordings.csv")
    penalised = deserved - ACCENT_PENALTY * (corpus["accent"] == "scottish")
    rate(penalised, ["rater_a", "rater_b", "rater_c"], 0.5, random).to_csv(DEMO / "ratings.csv")
    rate(deserved, ["expert_a", "expert_b"], 0.3, random).to_csv(DEMO / "expert.csv")


if __name__ == "__main__":
    main()
