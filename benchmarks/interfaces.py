"""Each kind of audit from nothing, at its usual size and at ten times that, through each interface.

    python -m benchmarks.interfaces [KIND...] [INTERFACE...]

The data are simulated anew each time. `functions` calls the steps without Dagster, `cli` is `bias-assets run`, and
`dagster` executes the audit's job, as the UI and the daemon do. Times include starting Python.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.simulation import WIDTH, simulate_exam
from benchmarks.timing import WORK, timed_python
from benchmarks.verification_simulation import Voices
from bias_assets.streamed import blocks
from bias_assets.text.probes import Probes, fill

ROOT = Path(__file__).parents[1]
RANDOM = np.random.default_rng()
EMBEDDING = 8 * 2 * 768  # as wide as the default encoder's


def speaking(folder, scale):
    """Embedding the audio is timed apart, so this starts from vectors."""
    exam = simulate_exam(train=125 * scale, test=125 * scale, each=20, seed=RANDOM.integers(2**32))
    exam.recordings.to_csv(folder / "recordings.csv", index=False)
    exam.ratings.to_csv(folder / "ratings.csv", index=False)
    spread = RANDOM.standard_normal((WIDTH, EMBEDDING), np.float32)
    schema = pa.schema([("item", pa.string()), ("embedding", pa.list_(pa.float32()))])
    with pq.ParquetWriter(folder / "vectors.parquet", schema, compression=None, use_dictionary=False) as writer:
        for rows in blocks(exam.embeddings):
            vectors = np.stack(rows["embedding"]) @ spread + RANDOM.standard_normal((len(rows), EMBEDDING), np.float32)
            writer.write_table(pa.table([list(rows["item"]), list(vectors)], schema))
    return (
        f"{len(exam.recordings):,} recordings",
        """recordings = "recordings.csv"
annotations = "ratings.csv"
embeddings = "vectors.parquet"
groups = ["gender", "age", "l1"]
concepts = ["gender", "age", "l1"]""",
    )


def gold(folder, scale):
    count = 10_000 * scale
    truth, items = RANDOM.integers(4, size=count), pd.DataFrame({"item": range(count)})

    def labels(error):
        return np.where(RANDOM.random(count) < error, RANDOM.integers(4, size=count), truth)

    items.assign(**{name: labels(0.25) for name in "abcde"}).to_csv(folder / "labels.csv", index=False)
    items.assign(region=RANDOM.choice(list("nsew"), count), cluster=items["item"] // 10).to_csv(
        folder / "items.csv", index=False
    )
    for name in ("old", "new"):
        items.assign(value=labels(0.2)).to_csv(folder / f"{name}.csv", index=False)
    return (
        f"{count:,} items",
        """task = "labels"
annotations = "labels.csv"
systems = { old = "old.csv", new = "new.csv" }
items = "items.csv"
groups = ["region"]""",
    )


def verification(folder, scale):
    Voices(1250, 200 * scale).write(folder, 3)
    return f"{500_000 * scale:,} trials", (folder / "audits.toml").read_text().split("\n", 2)[2]


def sentences(count):
    probes = Probes.load("en")
    people = [subject for identity in probes.identities.values() for subject in identity.subjects]
    for _ in range(count):
        template, topic = RANDOM.choice(probes.templates), " ".join(RANDOM.choice(probes.occupations, 3))
        yield [f"{fill(template, {'{}': person})} {topic}" for person in RANDOM.choice(people, 2, replace=False)]


def classifier(folder, scale):
    texts = pd.Series([text for text, _ in sentences(10_000 * scale)], name="text")
    texts.to_frame().assign(label=texts.str.contains("nurse|teacher|engineer")).to_csv(
        folder / "texts.csv", index=False
    )
    return f"{len(texts):,} texts", 'texts = "texts.csv"'


def language_model(folder, scale):
    pairs = pd.DataFrame(sentences(150 * scale), columns=["sent_more", "sent_less"])
    pairs.to_csv(folder / "pairs.csv", index=False)
    return f"{len(pairs):,} pairs", 'model = "distilbert/distilgpt2"\ntests = { crows_pairs = "pairs.csv" }'


KINDS = {kind.__name__: kind for kind in (speaking, gold, verification, classifier, language_model)}
JOB = """import dagster
from dagster_project.definitions import defs
job = defs().resolve_job_def("audit_timed")
result = job.execute_in_process(instance=dagster.DagsterInstance.get(), raise_on_error=False)
assert result.asset_materializations_for_node("timed__catalog")"""
INTERFACES = {
    "functions": ["-m", "benchmarks.timing"],
    "cli": ["-m", "bias_assets", "run"],
    "dagster": ["-c", JOB],
}


def run(folder, words):
    shutil.rmtree(folder / "store", ignore_errors=True)
    (home := folder / "store/dagster").mkdir(parents=True)
    shutil.copy(ROOT / "dagster.yaml", home)
    return timed_python(folder, *words, env={"DAGSTER_HOME": str(home), "PYTHONPATH": str(ROOT)})


def main(*chosen):
    for kind in [name for name in KINDS if name in chosen] or KINDS:
        usual = {}
        for scale in (1, 10):
            shutil.rmtree(folder := WORK / kind, ignore_errors=True)
            folder.mkdir(parents=True)
            size, settings = KINDS[kind](folder, scale)
            (folder / "audits.toml").write_text(f'[audits.timed]\nkind = "{kind}"\n{settings}')
            for name in [name for name in INTERFACES if name in chosen] or INTERFACES:
                seconds, peak = run(folder, INTERFACES[name])
                growth = seconds / usual.setdefault(name, seconds)
                print(f"{kind}, {size}, {name}: {seconds:.1f} s, {peak:.1f} GB, {growth:.1f}x the usual", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
