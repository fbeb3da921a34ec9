"""The recommended mitigation on EDOS and COLD, through the command line.

python -m benchmarks.classifier_mitigation TEXT_DATA
"""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import WORK, timed_command

SETTINGS = """[audits.edos]
kind = "classifier"
texts = {{ path = "{data}/edos/edos_labelled_aggregated.csv", columns = {{ label = "label_sexist" }} }}
mitigations = {{ fair = "recommended" }}

[audits.cold]
kind = "classifier"
texts = ["{data}/cold/train.csv", "{data}/cold/dev.csv", "{data}/cold/test.csv"]
language = "zh"
groups = ["topic"]
mitigations = {{ fair = "recommended" }}
"""
CHANGES = """SELECT audit, metric, variant, n, note, round(estimate, 4) AS change, round(ci_low, 4), round(ci_high, 4)
    FROM findings WHERE baseline = 'classifier' AND metric LIKE '%_change' ORDER BY ALL"""


def main(data: Path) -> None:
    folder = WORK / "classifiers"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "audits.toml").write_text(SETTINGS.format(data=data.resolve()))
    for audit in ("edos", "cold"):
        print("{}: {:.0f} s, {:.1f} GB".format(audit, *timed_command(folder, "run", audit)), flush=True)
    subprocess.run([sys.executable, "-m", "bias_assets", "query", CHANGES], cwd=folder, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
