"""Projects on disk, used as a user would use them."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.simulation import simulate_exam
from benchmarks.timing import compute_without_dagster
from bias_assets.accept import accept
from bias_assets.project import load_project
from bias_assets.store.compute import compute
from bias_assets.workspace import Workspace
from dagster_project import runner

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"


def cli(*words, cwd):
    command = [sys.executable, "-m", "bias_assets", *map(str, words)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def wait_for(condition, seconds=150, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return outcome


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Folder:
    def __init__(self, path, settings=None):
        self.path, self.config = path, path / "audits.toml"
        if settings:
            path.mkdir(exist_ok=True)
            self.config.write_text(settings)

    def copy_to(self, path):
        shutil.copytree(self.path, path, symlinks=True)
        return Folder(path)

    def edit(self, old, new, file="audits.toml"):
        text = (self.path / file).read_text()
        assert old in text
        (self.path / file).write_text(text.replace(old, new, 1))

    def append(self, line, file="audits.toml"):
        with (self.path / file).open("a") as opened:
            opened.write(line + "\n")

    def run(self):
        """The names of the assets that were computed."""
        return {key.split("/")[1] for key in runner.run(load_project(self.config)).computed}

    def compute(self):
        return compute_without_dagster(self.config)

    def counts(self, audit, last):
        """Of the work that one asset did, after computing what comes before it."""
        workspace = Workspace(load_project(self.config))
        with workspace.store.writing():
            for name in (state := workspace.states[audit]).assets:
                counts = None if name in state.refresh() else compute(state, audit, name, workspace.project.services)
                if name == last:
                    return counts
        raise KeyError(last)

    def accept(self, audit, **waiver):
        accept(load_project(self.config), audit, by="the test", reason="a baseline", **waiver)
        self.compute()

    def verdict(self):
        self.compute()
        return self.value("SELECT verdict FROM verdict")

    def stale(self, audit="exam"):
        return Workspace(load_project(self.config)).stale(audit)

    def sql(self, query):
        with duckdb.connect((self.path / "store" / "audits.duckdb").resolve(), read_only=True) as database:
            return database.sql(query).df()

    def value(self, query):
        [[value]] = self.sql(query).to_numpy()
        return value

    def findings(self):
        return self.sql("FROM findings_by_reference ORDER BY ALL")


class ExamProject(Folder):
    SETTINGS = """[audits.exam]
kind = "speaking"
recordings = "recordings.csv"
annotations = "ratings.csv"
embeddings = "vectors.parquet"
references = { expert = "expert.csv" }
gold = "mean"
groups = ["gender", "l1"]
concepts = ["gender", "l1"]
cav_repeats = 4
replicates = 400
"""

    def __init__(self, path):
        super().__init__(path, self.SETTINGS)
        exam = simulate_exam(train=300, test=200, each=2, penalty=0.5, noise=0.15)
        exam.recordings.to_csv(path / "recordings.csv", index=False)
        exam.ratings.to_csv(path / "ratings.csv", index=False)
        exam.expert.to_csv(path / "expert.csv", index=False)
        exam.embeddings.to_parquet(path / "vectors.parquet")


class VendorProject(Folder):
    """A vendor's scores of dated essays. The scores are fair and accurate until `rescore` changes them."""

    SETTINGS = """[audits.essays]
kind = "gold"
task = "scores"
annotations = "ratings.csv"
systems = { vendor = "scores.csv" }
items = "items.csv"
groups = ["l1"]
pass_mark = 5
score_annotators = false
replicates = 300
"""

    def __init__(self, path, essays=1500):
        super().__init__(path, self.SETTINGS)
        random = np.random.default_rng(0)
        self.items = pd.DataFrame(
            {"item": [f"essay{n:04}" for n in range(essays)], "l1": np.tile(["tamil", "urdu"], essays // 2)}
        )
        self.items["date"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(essays) // 10, "D")
        self.items.to_csv(path / "items.csv", index=False)
        truth, self.tamil = random.normal(5, 1, essays), (self.items["l1"] == "tamil").to_numpy()
        raters = {name: (truth + random.normal(0, 0.2, essays)).round(2) for name in ("Ada Obi", "Li Wen", "Sam Roy")}
        self.ratings = self.items[["item"]].assign(**raters).melt("item", var_name="annotator")
        self.ratings.to_csv(path / "ratings.csv", index=False)
        self.scores = truth + random.normal(0, 0.1, essays)
        self.rescore(0)

    def rescore(self, change):
        self.items[["item"]].assign(value=self.scores + change).to_csv(self.path / "scores.csv", index=False)


class Listener(HTTPServer):
    """A webhook on loopback that keeps what it is sent."""

    def __init__(self):
        self.messages, self.status = [], 200
        super().__init__(("127.0.0.1", 0), _Keep)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-token"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Keep(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()
