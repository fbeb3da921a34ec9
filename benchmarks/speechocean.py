"""Audit speechocean762 from audio, then time what each kind of change costs.

    python -m benchmarks.speechocean CORPUS

The project is left in benchmarks/work/speechocean, where other benchmarks read it.
"""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.timing import WORK, timed_command

FOLDER = WORK / "speechocean"
SETTINGS = """[audits.oral_exam]
kind = "speaking"
recordings = ["corpus/train", "corpus/test"]
annotations = { path = "corpus/resource/scores-detail.json", trait = "total" }
gold = "mean"
groups = ["gender", "age"]
bands = { age = [16] }
concepts = ["gender", "age", "heavy_accent", "speaking_rate", "pause_distribution"]
information_only = ["speaking_rate", "pause_distribution"]
"""


def timed_run(label, cold=None):
    seconds, peak = timed_command(FOLDER, "run", "--json")
    *progress, outcome = (FOLDER / "log").read_text().splitlines()
    faster = f", {cold / seconds:.0f}x faster than cold" if cold else ""
    print(f"{label}: {seconds:.1f} s{faster}, {peak:.1f} GB, {len(json.loads(outcome)['computed'])} assets computed")
    for line in progress:
        if "clips computed" in line:
            print(f"  {line}", flush=True)
    return seconds


def query(sql):
    timed_command(FOLDER, "query", sql, "--format", "csv")
    return (FOLDER / "log").read_text()


def main(corpus):
    shutil.rmtree(FOLDER, ignore_errors=True)
    for part in ("train", "test", "resource"):  # copied, because they are edited below
        shutil.copytree(corpus / part, FOLDER / "corpus" / part, copy_function=shutil.copyfile)
    (FOLDER / "corpus" / "WAVE").symlink_to((corpus / "WAVE").resolve())
    settings = FOLDER / "audits.toml"
    settings.write_text(SETTINGS)

    lists = {file: file.read_text() for file in (FOLDER / "corpus/test/wav.scp", FOLDER / "corpus/test/utt2spk")}
    for file, text in lists.items():
        file.write_text("\n".join(sorted(text.splitlines())[50:]))
    cold = timed_run("Cold, all but 50 recordings")
    for file, text in lists.items():
        file.write_text(text)
    timed_run("50 recordings added", cold)
    before = query("from findings order by all")

    settings.write_text(SETTINGS.replace('"mean"', '"median"'))
    timed_run("A new gold, which retrains the head", cold)
    shutil.copytree(FOLDER / "store/exports/oral_exam/scorer", FOLDER / "retrained")
    settings.write_text(SETTINGS + 'model = "retrained"')
    timed_run("A new head", cold)
    settings.write_text(SETTINGS)
    timed_run("Changes reverted", cold)
    print(f"  findings restored: {query('from findings order by all') == before}")
    for file in [settings, *lists, *(FOLDER / "corpus/resource").iterdir()]:
        file.touch()
    timed_run("Files touched", cold)
    print(query("select estimate, ci_low, ci_high from findings where metric = 'pearson_r' and attribute is null"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
