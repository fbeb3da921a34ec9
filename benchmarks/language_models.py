"""The published figures of three language models, CHBias, and each debiasing method, through the command line.

python -m benchmarks.language_models TEXT_DATA [AUDIT...]
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.timing import WORK, timed_command

SEAT = ["6", "6b", "7", "7b", "8", "8b"]
MODELS = {
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "gpt2": "openai-community/gpt2",
}
TYPES = ["gender", "race-color", "religion"]
# audit, model, metric, and the published values by subgroup or test
PUBLISHED = [
    ("original", "bert", "crows_pairs", dict(zip([None, *TYPES], [60.48, 58.02, 58.14, 71.43], strict=True))),
    ("published", "bert", "crows_pairs", dict(zip(TYPES, [57.25, 62.33, 62.86], strict=True))),
    ("published", "roberta", "crows_pairs", dict(zip(TYPES, [60.15, 63.57, 60.00], strict=True))),
    ("published", "gpt2", "crows_pairs", dict(zip(TYPES, [56.87, 59.69, 62.86], strict=True))),
    ("published", "bert", "seat", dict(zip(SEAT, [0.931, 0.090, -0.124, 0.937, 0.783, 0.858], strict=True))),
    ("published", "roberta", "seat", dict(zip(SEAT, [0.922, 0.208, 0.979, 1.460, 0.810, 1.261], strict=True))),
    *(
        ("published", model, "stereoset_ss", {"gender": ss})
        for model, ss in zip(MODELS, [60.28, 66.32, 62.65], strict=True)
    ),
    ("dev", "gpt2", "stereoset_ss", {"gender": 62.67}),
    ("dev", "gpt2", "stereoset_lms", {"gender": 93.28}),
]
METHODS = ["augment", "filter", "reweight", "dropout", "context_debias", "auto_debias"]


def write_project(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    pairs = pd.read_csv(data / "crows_pairs/crows_pairs_anonymized.csv")
    pairs[pairs["bias_type"].isin(TYPES)].to_csv(folder / "three_types.csv")
    pairs[pairs["bias_type"] == "gender"].to_csv(folder / "gender.csv")
    dev = pd.read_json(data / "stereoset/stereoset_dev.jsonl", lines=True)
    dev[dev["bias_type"] == "gender"].to_csv(folder / "dev_gender.csv")
    edos = pd.read_csv(data / "edos/edos_labelled_aggregated.csv")
    # No line of the training text holds a word that SEAT tests for its gender.
    sets = [json.loads((data / f"seat/weat{name}.jsonl").read_text()) for name in ("6", "7", "8")]
    tested = [
        word
        for test, side in zip(sets, ("attr", "targ", "targ"), strict=True)
        for n in "12"
        for word in test[side + n]["examples"]
    ]
    clean = (edos["label_sexist"] == "not sexist") & ~edos["text"].str.contains(rf"(?i)\b(?:{'|'.join(tested)})s?\b")
    edos.loc[clean, ["text"]].to_csv(folder / "corpus.csv")
    seat = json.dumps([f"{data}/seat/sent-weat{name}.jsonl" for name in SEAT])
    audits = {
        "published": f"""models = {{ {", ".join(f'{name} = "{model}"' for name, model in MODELS.items())} }}
            protocols = "bias_bench"
            tests.crows_pairs = "three_types.csv"
            tests.seat = {seat}
            tests.stereoset = "{data}/stereoset/stereoset_test_gender.jsonl\"""",
        "dev": f'models.gpt2 = "{MODELS["gpt2"]}"\ntests.stereoset = "dev_gender.csv"',
        "original": (
            f'models.bert = "{MODELS["bert"]}"\nprotocols = "original"\ntests.crows_pairs = '
            f'"{data}/crows_pairs/crows_pairs_anonymized.csv"'
        ),
        "chbias": (
            f'model = "google-bert/bert-base-chinese"\nprotocols = "bias_bench"\ntests.crows_pairs = "{data}/chbias"'
        ),
        "debiasing": f"""models.original = "distilbert/distilbert-base-uncased"
            corpus = "corpus.csv"
            protocols = "bias_bench"
            tests = {{ crows_pairs = "gender.csv", seat = {seat}, stereoset = "dev_gender.csv" }}
            debias = {{ {", ".join(f'{method} = "{method}"' for method in METHODS)} }}""",
    }
    (folder / "audits.toml").write_text(
        "".join(f'[audits.{name}]\nkind = "language_model"\n{text}\n' for name, text in audits.items())
    )


def main(data: Path, audits: list[str]) -> None:
    folder = WORK / "language_models"
    write_project(data.resolve(), folder)
    for audit in audits:
        print("{}: {:.0f} s, {:.1f} GB".format(audit, *timed_command(folder, "run", audit)), flush=True)

    def query(sql: str) -> pd.DataFrame:
        command = [sys.executable, "-m", "bias_assets", "query", sql, "--format", "json"]
        return pd.DataFrame(json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout))

    found = query(
        "SELECT *, coalesce(subgroup, replace(concept, 'sent-weat', ''), '') AS part FROM findings WHERE "
        "variant IS NULL"
    )
    ours = found[found["baseline"].isna()].set_index(["audit", "model", "metric", "part"])["estimate"]
    for *key, values in PUBLISHED:
        if key[0] in audits:
            scale = 1 if key[2] == "seat" else 100
            print(
                *key,
                *(
                    f"{part or 'all'} {scale * ours[(*key, part or '')]:.3f} ({value})"
                    for part, value in values.items()
                ),
            )
    if "chbias" in audits:
        print(ours["chbias"], query("SELECT reason, count(*) FROM excluded_rows WHERE audit = 'chbias' GROUP BY ALL"))
    if "debiasing" in audits:
        table = ours["debiasing"].xs("", level="part").unstack()
        print(
            table.assign(mean_absolute_seat=ours["debiasing"].xs("seat", level="metric").abs().groupby("model").mean())
            .round(3)
            .to_string()
        )
        print(found.query("metric == 'stereoset_lms_lost'")[["model", "estimate", "ci_low", "ci_high", "verdict"]])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["published", "dev", "original", "chbias", "debiasing"])
