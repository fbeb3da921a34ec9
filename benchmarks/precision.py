"""How far bfloat16 moves each finding of an audit, as a share of that finding's interval in float32.

    python -m benchmarks.precision [PROJECT [SETTING]]

PROJECT is a speaking audit that has been run; by default the one that benchmarks/speechocean.py leaves. SETTING is the
line that makes it float32, such as `embeddings = "..."` for vectors that are at hand.
"""

import sys
from pathlib import Path

import duckdb

from benchmarks.timing import WORK, compute_without_dagster
from bias_assets.findings.tables import KEY


def findings(folder, settings):
    (config := folder / "precision.toml").write_text(settings)
    compute_without_dagster(config)
    with duckdb.connect((folder / "store/audits.duckdb").resolve(), read_only=True) as catalog:
        return catalog.sql("FROM findings_by_reference").df()


def main(project=WORK / "speechocean", setting='encoder.precision = "float32"'):
    settings = (Path(project) / "audits.toml").read_text()
    exact, default = (findings(Path(project), text) for text in (f"{settings}\n{setting}", settings))
    both = exact.merge(default, on=list(KEY), suffixes=("", "_default"))
    both["moved"] = (both["estimate_default"] - both["estimate"]).abs() / (both["ci_high"] - both["ci_low"])
    print(both.groupby("metric")["moved"].agg(["count", "median", "max"]).query("max > 0").round(3))
    print(f"{both['moved'].count()} findings with intervals; the largest move is {both['moved'].max():.3f} of one")
    print(f"{(both['verdict'] != both['verdict_default']).sum()} verdicts differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
