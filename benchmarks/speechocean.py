"""Audit speechocean762 from audio, then time what each kind of change costs.

    python benchmarks/speechocean.py CORPUS

The project is left in benchmarks/work/speechocean, where the calibration benchmark reads it.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

WORK = Path(__file__).parent / "work" / "speechocean"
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


def command(*words: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([sys.executable, "-m", "bias_assets", *words], cwd=WORK, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done


def timed_run(label: str, cold: float | None = None) -> float:
    started = time.perf_counter()
    done = command("run", "--json")
    seconds = time.perf_counter() - started
    names = [key.split("/")[1] for key in json.loads(done.stdout)["computed"]]
    print(f"\n{label}: {seconds:.1f} s" + (f", {cold / seconds:.0f}x faster than cold" if cold else ""))
    print(f"  computed {len(names)}: {', '.join(names)}")
    print(*(f"  {line}" for line in done.stderr.splitlines() if "clips computed" in line), sep="\n", flush=True)
    return seconds


def findings() -> str:
    return command("query", "from findings order by all", "--format", "csv").stdout


def main(corpus: Path) -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    for folder in ("train", "test", "resource"):  # copied, because they are edited below
        (WORK / "corpus" / folder).mkdir(parents=True)
        for file in (corpus / folder).iterdir():
            shutil.copyfile(file, WORK / "corpus" / folder / file.name)
    (WORK / "corpus" / "WAVE").symlink_to((corpus / "WAVE").resolve())
    settings = WORK / "audits.toml"
    settings.write_text(SETTINGS)

    lists = {file: file.read_text() for file in (WORK / "corpus/test/wav.scp", WORK / "corpus/test/utt2spk")}
    for file, text in lists.items():
        file.write_text("\n".join(sorted(text.splitlines())[50:]))
    cold = timed_run("Cold, all but 50 recordings")
    for file, text in lists.items():
        file.write_text(text)
    timed_run("50 recordings added", cold)
    before = findings()

    for file in [settings, *lists, *(WORK / "corpus/resource").iterdir()]:
        file.touch()
    timed_run("Files touched", cold)
    settings.write_text(SETTINGS.replace('"mean"', '"median"'))
    timed_run("Gold changed to the median", cold)
    print(f"  findings changed: {findings() != before}")
    settings.write_text(SETTINGS)
    timed_run("Change reverted", cold)
    print(f"  findings restored: {findings() == before}")

    print(command("run").stdout)
    spread = "metric, concept, subgroup, estimate, lowest, highest, n_references, n_same_verdict"
    print(command("query", f"select {spread} from sensitivity_intervals where verdict <> 'info'").stdout)
    print(
        command(
            "query", "select estimate, ci_low, ci_high from findings where metric = 'pearson_r' and attribute is null"
        ).stdout
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
