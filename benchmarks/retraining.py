"""How often the comparison with the accepted version fails a scorer that was only retrained with another seed.

python -m benchmarks.retraining [PROJECT] [SEEDS]

PROJECT is a speaking audit that has been run; by default the one that benchmarks/speechocean.py leaves.
"""

import sys
import tempfile
from datetime import datetime
from itertools import permutations
from pathlib import Path

import pandas as pd

from benchmarks.timing import WORK
from bias_assets.findings.verdicts import judge
from bias_assets.monitoring.changes import compare_with_accepted
from bias_assets.monitoring.sign_off import SignOff
from bias_assets.project import load_project
from bias_assets.speaking.scorer import predict
from bias_assets.speaking.tcav import linearise
from bias_assets.speaking.training import train_scorer
from bias_assets.store.hashing import file_digest
from bias_assets.workspace import Workspace


def main(project: Path = WORK / "speechocean", seeds: int = 8) -> None:
    workspace = Workspace(load_project(Path(project) / "audits.toml"))
    [state] = workspace.states.values()
    state.refresh()
    step = state.assets["paired_changes"]
    tables = {name: pd.read_parquet(state.artifact(name)) for name in (*step.inputs[1:], "embeddings", "splits")}

    def retrain(seed: int, gold: pd.DataFrame = tables["gold"]) -> dict[str, pd.DataFrame]:
        scorer = train_scorer(tables["embeddings"], gold, tables["splits"], encoder=None, seed=seed).rows
        return {name: tables[name] for name in step.inputs[1:]} | {
            "predictions": predict(scorer, tables["embeddings"], tables["splits"]).rows,
            "linearised_scores": linearise(tables["audited_items"], scorer, tables["embeddings"]),
        }

    def compare(accepted: dict[str, pd.DataFrame], current: dict[str, pd.DataFrame]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            files = {}
            for name, table in accepted.items():
                table.to_parquet(file := Path(folder, name))
                files[name] = file.rename(file.with_name(f"{file_digest(file)}.parquet"))
            record = {"audit": "", "run": 1, "accepted_by": "", "reason": "", "waivers": [], "rules": {}, "gated": []}
            signed = SignOff(**record, accepted_at=datetime.now(), waived_until=None, tables=files)
            rows = compare_with_accepted(
                pd.DataFrame({"sign_off": [signed.model_dump_json()]}), *current.values(), **step.settings
            )
        verdicts = set(judge(rows, tolerances={})["verdict"])
        return next(verdict for verdict in ("fail", "inconclusive", "pass") if verdict in verdicts)

    versions = [retrain(seed) for seed in range(int(seeds))]
    print("Another seed:", pd.Series([compare(*pair) for pair in permutations(versions, 2)]).value_counts().to_dict())
    female = tables["gold"]["item"].isin(tables["groups"].query("subgroup == 'f'")["item"])
    biased = retrain(0, tables["gold"].assign(value=tables["gold"]["value"] + 0.5 * female))
    print(
        "0.5 points added to one gender's labels:",
        pd.Series([compare(v, biased) for v in versions]).value_counts().to_dict(),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
